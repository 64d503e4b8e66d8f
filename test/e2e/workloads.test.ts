/** Templates and exceptions, against the Pods that the real controllers create. */
import { validate } from 'podless';
import { ClusterRole, Event, Pod } from 'podless/kinds';
import { admit } from 'podless/testing';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { patchBetween } from '../../lib/admission/patch.ts';
import { podOnlyFields } from '../../lib/admission/templates.ts';
import { useCluster } from '../support/cluster.ts';
import { createNamespace, deployment } from '../support/objects.ts';
import { writeProject } from '../support/project.ts';
import { deployStack } from '../support/stack.ts';

const hooks = `
import { deny, validate } from 'podless';
import { ClusterRole, Pod } from 'podless/kinds';

export const baseline = validate(Pod, { namespaces: ['base'] }, () => deny('not here'));
export const roles = validate(ClusterRole, { labels: { reviewed: 'yes' } }, () => deny('no roles'));
export const creator = validate(Pod, { namespaces: ['limited'] }, ({ object, userInfo, dryRun, log }) => {
  if (!dryRun) log.info(object.metadata.labels.app + ' by ' + userInfo.username + ' of ' + userInfo.groups + '.');
});
export const sound = validate(Pod, { namespaces: ['good'] }, ({ object: { metadata, spec } }) => [
  !metadata.ownerReferences && deny('is a bare Pod'),
  !spec.serviceAccountName && deny('has no service account'),
  spec.containers.map(({ resources }) => !resources.requests?.cpu && deny('requests no CPU')),
]);`;

const kinds = ['Deployment', 'ReplicaSet', 'ReplicationController', 'StatefulSet', 'DaemonSet', 'Job', 'CronJob'];
const approved = { reason: 'agreed', until: '2999-01-01' };
const exceptions = [
  ...kinds.map((kind) => ({ hook: 'baseline', namespace: 'base', name: kind.toLowerCase(), ...approved })),
  { hook: 'baseline', namespace: 'base', labels: { app: 'labelled' }, ...approved },
  { hook: 'roles', name: 'approved', ...approved },
];
const limitRange = {
  apiVersion: 'v1',
  kind: 'LimitRange',
  metadata: { name: 'defaults', namespace: 'limited' },
  spec: { limits: [{ type: 'Container', default: { memory: '1Gi' }, max: { cpu: 2 } }] },
};

function workload(kind, name, namespace) {
  const { metadata, spec } = deployment(name, namespace, { resources: { limits: { cpu: '500m' } } });
  const { template } = spec;
  template.spec.automountServiceAccountToken = false;
  if (kind.endsWith('Job')) template.spec.restartPolicy = 'Never';
  const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  const [apiVersion, own] = {
    ReplicationController: ['v1', { template }],
    StatefulSet: [
      'apps/v1',
      { ...spec, serviceName: 'db', volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claim }] },
    ],
    Job: ['batch/v1', { template }],
    CronJob: ['batch/v1', { schedule: '* * * * *', jobTemplate: { spec: { template } } }],
  }[kind] ?? ['apps/v1', spec];
  return { apiVersion, kind, metadata, spec: own };
}

const cluster = useCluster({ controllers: true });
const waiting = { timeout: 90_000, interval: 200 };
const role = (name) => ({
  apiVersion: ClusterRole.apiVersion,
  kind: 'ClusterRole',
  metadata: { name, labels: { reviewed: 'yes' } },
});
let stack;

/** Returns the warnings. A CronJob is given a missed run, so that it starts at once. */
async function create(object) {
  const warnings = [];
  await cluster.client.with({ onWarning: (text) => warnings.push(text) }).create(object);
  if (object.kind === 'CronJob') {
    const status = { lastScheduleTime: new Date(Date.now() - 120_000).toISOString() };
    await cluster.client.patch(object, { ...object.metadata, subresource: 'status' }, { status });
  }
  return warnings;
}

const podsOf = ({ metadata }) =>
  cluster.client.list(Pod, { namespace: metadata.namespace, labels: { app: metadata.name } });
const firstPodOf = (object) => vi.waitUntil(async () => (await podsOf(object))[0], waiting);

beforeAll(async () => {
  const { client } = cluster;
  await Promise.all(['base', 'good', 'limited'].map((name) => createNamespace(client, name)));
  await client.create(limitRange);
  // A DaemonSet needs a Node, and one without the taint that a new Node gets.
  const node = await client.create({ apiVersion: 'v1', kind: 'Node', metadata: { name: 'node' } });
  await client.patch(node, node.metadata, { spec: { taints: null } });
  const project = writeProject({ 'podless.yaml': { name: 'test', admission: { exceptions } }, 'hooks/all.ts': hooks });
  stack = await deployStack(project, cluster, ['validate', 'reconcile']);
  await stack.invoke('reconcile');
  await vi.waitFor(
    () => expect(client.with({ dryRun: true }).create(role('other'))).rejects.toThrow('no roles'),
    waiting,
  );
});
afterAll(() => stack?.stop());

describe.concurrent.each(kinds)('a %s', (kind) => {
  const name = kind.toLowerCase();

  test('with an exception gets its Pods, and one with a similar name does not', async ({ expect }) => {
    const [excepted, similar] = [name, `${name}-2`].map((each) => workload(kind, each, 'base'));
    expect(await create(excepted)).toEqual([expect.stringContaining('excepted until')]);
    expect(await create(similar)).toEqual([expect.stringContaining('will be denied')]);
    await firstPodOf(excepted);
    const isRefusal = ({ involvedObject, message }) =>
      involvedObject.name.startsWith(`${name}-2`) && message.includes('not here');
    await vi.waitUntil(async () => (await cluster.client.list(Event, { namespace: 'base' })).some(isRefusal), waiting);
    expect(await podsOf(similar)).toEqual([]);
  });

  test('whose Pods are admitted gets no warning', async ({ expect }) => {
    const good = workload(kind, name, 'good');
    expect(await create(good)).toEqual([]);
    await firstPodOf(good);
  });

  test('is validated as the Pod that its controller creates', async ({ expect }) => {
    const written = workload(kind, name, 'limited');
    await create(written);
    const real = await firstPodOf(written);
    const see = vi.fn();
    await admit(validate(Pod, see), written, { objects: [limitRange] });
    const [[{ object: predicted, userInfo }]] = see.mock.calls;
    await vi.waitFor(
      () => expect(stack.lines.join()).toContain(`${name} by ${userInfo.username} of ${userInfo.groups}.`),
      waiting,
    );
    // Only the controller knows the Node of a DaemonSet's Pod.
    const { affinity: _, ...spec } = real.spec;
    expect(predicted.spec).toEqual(spec);
    const outline = ({ labels, ownerReferences }) => [Object.keys(labels).sort(), ownerReferences[0].kind];
    expect(outline(predicted.metadata)).toEqual(outline(real.metadata));

    const stored = await cluster.client.get(written, written.metadata);
    const { template } = (stored.spec.jobTemplate ?? stored).spec;
    const fieldOf = ({ path }) => `spec${path.replace(/\/\d+/g, '').replaceAll('/', '.')}`;
    const changed = patchBetween(template.spec, spec).map(fieldOf);
    expect(changed.filter((field) => !podOnlyFields.some((known) => field.startsWith(known)))).toEqual([]);
  });
});

test('an exception selects Pods by label, and cluster-scoped objects by name', async () => {
  const labelled = workload('Deployment', 'labelled', 'base');
  expect(await create(labelled)).toEqual([expect.stringContaining('excepted until')]);
  await firstPodOf(labelled);
  expect(await create(role('approved'))).toEqual(['roles: no roles (excepted until 2999-01-01: agreed)']);
});
