/** What a user, the function's log and the API server's audit log are told of a verdict. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { validate } from 'podless';
import { ClusterRole, Pod, ServiceAccount } from 'podless/kinds';
import { admit } from 'podless/testing';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { kubectl } from '../support/cli.ts';
import { useCluster } from '../support/cluster.ts';
import { crd, createNamespace, deployment, pod } from '../support/objects.ts';
import { writeProject } from '../support/project.ts';
import { deployStack } from '../support/stack.ts';

const hooks = `
import { deny, mutate, validate, warn } from 'podless';
import { Pod } from 'podless/kinds';

const workloads = [
  { apiVersion: 'argoproj.io/v1alpha1', kind: 'Rollout' },
  { apiVersion: 'example.com/v1', kind: 'Goose', template: 'spec.in[*].template' },
];
const url = 'https://example.com/rules?a=%s#b';

export const $privileged = validate(Pod, { namespaces: ['shop'], workloads }, ({ object }) =>
  object.spec.containers.map((c, index) =>
    c.securityContext?.privileged && deny('is privileged', { field: 'spec.containers[' + index + '].securityContext.privileged', url })));
export const odd = validate(Pod, { namespaces: ['shop'] }, ({ object }) =>
  object.metadata.labels?.odd ? warn('is odd', { field: 'metadata.labels[a\\n\\u001b[2J]', url }) : undefined);
export const nonRoot = validate(Pod, { namespaces: ['old'] }, ({ object }) => {
  if (!object.spec.securityContext?.runAsNonRoot) return deny('must run as non-root');
  if (object.metadata.labels?.admin) return deny('must not be labelled admin');
});
export const complete = validate(Pod, { namespaces: ['given', 'bare'], templates: 'deny' }, ({ object: { spec } }) => [
  spec.containers.map((c) => !c.resources.limits?.memory && deny('no limit')),
  !spec.imagePullSecrets && deny('no pull secret'),
  !spec.priority && deny('no priority'),
  !spec.nodeSelector?.sandbox && deny('no sandbox'),
  spec.hostname === 'meshed' && deny('meshed'),
]);
export const mesh = mutate(Pod, { namespaceSelector: { mesh: 'on' } }, ({ object }) => {
  object.spec.hostname = 'meshed';
});`;

const exceptions = [{ hook: '$privileged', namespace: 'shop', name: 'agent', reason: 'agreed', until: '2999-01-01' }];
const project = writeProject({
  'podless.yaml': { name: 'test', admission: { exceptions } },
  'hooks/all.ts': hooks,
  'audit-policy.json': JSON.stringify({
    apiVersion: 'audit.k8s.io/v1',
    kind: 'Policy',
    omitStages: ['RequestReceived'],
    rules: [{ level: 'Metadata', namespaces: ['shop'], verbs: ['create'] }],
  }),
});
const auditLog = join(project, 'audit.log');
const cluster = useCluster({
  controllers: true,
  flags: [`--audit-policy-file=${join(project, 'audit-policy.json')}`, `--audit-log-path=${auditLog}`],
});

const waiting = { timeout: 60_000, interval: 100 };
const privileged = { securityContext: { privileged: true } };
const details = 'spec.containers[0].securityContext.privileged, see https://example.com/rules?a=%s#b)';
const inGiven = (name) => ({ name, namespace: 'given' });
const givers = [
  {
    apiVersion: 'v1',
    kind: 'LimitRange',
    metadata: inGiven('defaults'),
    spec: { limits: [{ type: 'Container', default: { memory: '1Gi' } }] },
  },
  { apiVersion: 'v1', kind: 'ServiceAccount', metadata: inGiven('default'), imagePullSecrets: [{ name: 'registry' }] },
  {
    apiVersion: 'scheduling.k8s.io/v1',
    kind: 'PriorityClass',
    metadata: { name: 'usual' },
    value: 7,
    globalDefault: true,
  },
  {
    apiVersion: 'node.k8s.io/v1',
    kind: 'RuntimeClass',
    metadata: { name: 'sandbox' },
    handler: 'sandbox',
    overhead: { podFixed: { cpu: '100m' } },
    scheduling: { nodeSelector: { sandbox: 'yes' }, tolerations: [{ key: 'sandbox', operator: 'Exists' }] },
  },
];
let stack;

const stderrOf = async (args, object) => (await kubectl(cluster, args, object && JSON.stringify(object))).stderr;

/** The warnings, and then the error. */
async function told(write) {
  const said = [];
  await write(cluster.client.with({ onWarning: (text) => said.push(text) })).catch(({ message }) => said.push(message));
  return said;
}
const create = (object) => told((client) => client.create(object));

const logged = (name) =>
  vi.waitUntil(() => stack.lines.filter((line) => line.includes(`"name":"${name}"`)).map(JSON.parse)[0], waiting);

beforeAll(async () => {
  const { client } = cluster;
  for (const namespace of ['shop', 'old', 'given', 'bare']) {
    await createNamespace(client, namespace);
    await vi.waitUntil(() => client.get(ServiceAccount, { name: 'default', namespace }), waiting);
  }
  const crds = [crd('Rollout', { group: 'argoproj.io', versions: ['v1alpha1'] }), crd('Goose', { plural: 'geese' })];
  for (const object of [...givers, ...crds]) await client.apply(object);
  await client.create(pod('old', 'old'));
  stack = await deployStack(project, cluster, ['validate', 'mutate', 'reconcile']);
  await stack.invoke('reconcile');
  await vi.waitFor(
    () => expect(client.with({ dryRun: true }).create(pod('a', 'old'))).rejects.toThrow('non-root'),
    waiting,
  );
});
afterAll(() => stack?.stop());

describe('a finding', () => {
  test("has its field and URL in kubectl's error and warning", async () => {
    const said = await stderrOf(['create', '-f-'], pod('bad', 'shop', privileged, { labels: { odd: 'yes' } }));
    expect(said).toContain(`denied the request: $privileged: is privileged (at ${details}\n`);
    expect(said).toContain('Warning: odd: is odd (at metadata.labels[a [2J], see https://example.com/rules?a=%s#b)\n');
  });

  test("has its field among the error's causes", async () => {
    const error = await cluster.client.create(pod('cause', 'shop', privileged)).catch((thrown) => thrown);
    expect(error.details.causes).toMatchObject([{ field: 'spec.containers[0].securityContext.privileged' }]);
  });

  test.each([
    ['denied', pod, 'pods.test.podless.dev/denials', { field: 'spec.containers[0].securityContext.privileged' }],
    ['agent', pod, 'pods.test.podless.dev/warnings', { softened: 'exception' }],
    ['warned', deployment, 'workloads.test.podless.dev/warnings', { softened: 'template' }],
  ])("about %s is in the API server's audit log", async (name, objectOf, key, entry) => {
    await create(objectOf(name, 'shop', privileged));
    const events = () => readFileSync(auditLog, 'utf8').split('\n').slice(0, -1).map(JSON.parse);
    const { annotations } = await vi.waitUntil(
      () => events().find(({ objectRef }) => objectRef.name === name),
      waiting,
    );
    const found = Object.entries(annotations).find(([each]) => each.replace(/-\d+\./, '.') === key);
    expect(JSON.parse(found[1])).toMatchObject([{ hook: '$privileged', ...entry }]);
  });

  test('is logged with the dry run, the groups and the subresource', async () => {
    await told((client) => client.with({ dryRun: true }).create(pod('tried', 'shop', privileged)));
    expect(await logged('tried')).toMatchObject({
      verdict: 'deny',
      dryRun: true,
      groups: ['system:masters', 'system:authenticated'],
    });
    await create(pod('sneaked', 'shop'));
    const target = { name: 'sneaked', namespace: 'shop', subresource: 'status' };
    await told((client) => client.patch(Pod, target, { metadata: { labels: { odd: 'yes' } } }));
    expect(await logged('sneaked')).toMatchObject({ verdict: 'warn', dryRun: false, subresource: 'status' });
  });
});

test('a Pod that lacks a required field can be labelled, unless a later rule is about that label', async () => {
  expect(await stderrOf(['label', '-n', 'old', 'pod', 'old', 'x=y'])).toBe(
    "Warning: nonRoot: must run as non-root (allowed, as this update does not change the Pod's spec)\n",
  );
  expect(await stderrOf(['label', '-n', 'old', 'pod', 'old', 'admin=y'])).toContain('denied the request');
});

describe('a custom workload', () => {
  const rollout = (name) => ({
    ...deployment(name, 'shop', privileged),
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'Rollout',
  });

  test('is warned of a template that is new or changed, and of no other', async () => {
    const warning = `$privileged: the Pods of this Rollout will be denied: is privileged (at spec.template.${details}`;
    const object = rollout('canary');
    const patch = (spec) => told((client) => client.patch(object, object.metadata, { spec }));
    expect(await create(object)).toEqual([warning]);
    expect(await patch({ replicas: 2 })).toEqual([]);
    expect(await patch({ template: { spec: { hostname: 'a' } } })).toEqual([warning]);
  });

  test('may have several templates, and a resource name that cannot be guessed', async () => {
    const { metadata, spec } = deployment('flock', 'shop', privileged);
    const object = { apiVersion: 'example.com/v1', kind: 'Goose', metadata, spec: { in: [] } };
    expect(await create(object)).toEqual([]);
    expect(await told((client) => client.patch(object, metadata, { spec: { in: [{}, spec] } }))).toEqual([
      expect.stringContaining(`(at spec.in[1].template.${details}`),
    ]);
  });

  test("has an exception that covers its ReplicaSet and that one's Pods", async () => {
    const object = rollout('agent');
    const excepted = [expect.stringContaining('excepted until')];
    expect(await create(object)).toEqual(excepted);
    const { apiVersion, kind, metadata, spec } = await cluster.client.get(object, object.metadata);
    // Argo's controller does not run here, so this is the ReplicaSet that it would create.
    const labels = { app: 'agent', 'rollouts-pod-template-hash': '5d8f7' };
    const ownerReferences = [{ apiVersion, kind, name: 'agent', uid: metadata.uid, controller: true }];
    const replicaSet = {
      apiVersion: 'apps/v1',
      kind: 'ReplicaSet',
      metadata: { name: 'agent-5d8f7', namespace: 'shop', labels, ownerReferences },
      spec: { selector: { matchLabels: labels }, template: { ...spec.template, metadata: { labels } } },
    };
    expect(await create(replicaSet)).toEqual(excepted);
    await expect.poll(() => cluster.client.list(Pod, { namespace: 'shop', labels }), waiting).toHaveLength(1);
  });
});

describe('what the API server gives only to Pods', () => {
  function sandboxed(name, namespace) {
    const object = deployment(name, namespace);
    Object.assign(object.spec.template.spec, { runtimeClassName: 'sandbox', automountServiceAccountToken: false });
    return object;
  }

  test('counts for a template, in the webhook as in admit', async () => {
    const object = sandboxed('good', 'given');
    expect(await create(object)).toEqual([]);
    const real = await vi.waitUntil(async () => (await cluster.client.list(Pod, { namespace: 'given' }))[0], waiting);
    const see = vi.fn();
    await admit(validate(Pod, see), object, { objects: givers });
    expect(see.mock.calls[0][0].object.spec).toEqual(real.spec);
  });

  test("does not count from another namespace's objects", async () => {
    const [error] = await create(sandboxed('bad', 'bare'));
    expect(error.match(/will be denied: [\w ]+/g)).toEqual([
      'will be denied: no limit',
      'will be denied: no pull secret',
    ]);
  });

  test('leaves a denial standing, and says why, under RBAC rules that do not let it be read', async () => {
    const roles = await cluster.client.list(ClusterRole);
    const role = roles.find(({ metadata }) => /^podless.*validate$/.test(metadata.name));
    const rules = role.rules.filter(({ apiGroups }) => apiGroups.includes('admissionregistration.k8s.io'));
    await cluster.client.patch(ClusterRole, role.metadata, { rules });
    const attempt = () => told((client) => client.with({ dryRun: true }).create(sandboxed('unsure', 'given')));
    await expect.poll(attempt, waiting).toEqual([expect.stringContaining('may be denied: no limit (could not read')]);
    await expect.poll(() => stack.lines.join(), waiting).toContain('podless install');
  });
});
