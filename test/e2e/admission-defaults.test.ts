// What hooks guard, and what they leave alone, in a cluster whose controllers run.
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { ConfigMap, Deployment, Pod, ReplicaSet, ServiceAccount } from '../../lib/kube/kinds.ts';
import { useCluster } from '../support/cluster.ts';
import { configMap, createNamespace, deployment, pod } from '../support/objects.ts';
import { writeProject } from '../support/project.ts';
import { deployStack } from '../support/stack.ts';

const hooks = `
import { deny, mutate, validate, watch } from 'podless';
import { ConfigMap, Deployment, Node, Pod, Service, ServiceAccount } from 'podless/kinds';

const only = (namespace, more) => ({ namespaces: [namespace], ...more });
const locked = { labels: { locked: 'yes' } };
const all = ({ spec }) => [...spec.containers, ...(spec.ephemeralContainers ?? [])];
const isPrivileged = (c) => c.securityContext?.privileged;

export const noShell = validate(Pod, only('sub', { subresources: ['exec'] }), ({ object }) =>
  object.command.includes('sh') ? deny('no shell') : undefined);
export const sealed = validate(Pod, only('sub', { subresources: ['exec', 'attach'], operations: ['CONNECT'], ...locked }), () => deny('sealed'));
export const noTunnel = validate(Pod, only('sub', { subresources: ['portforward'], ...locked }), () => deny('no tunnel'));
export const noSsh = validate(Pod, only('sub', { subresources: ['portforward'] }), ({ object }) =>
  object.ports?.includes(22) ? deny('no ssh') : undefined);
export const noInput = validate(Pod, only('sub', { subresources: ['attach'] }), ({ object }) =>
  object.stdin ? deny('no input to ' + object.container) : undefined);
export const noDebug = validate([Pod, Service, Node], only('sub', { subresources: ['proxy'], ...locked }), ({ object }) =>
  object.path?.startsWith('/debug') ? deny(object.kind + ' ' + object.path) : undefined);
export const noMetrics = validate(Service, only('via', { subresources: ['proxy'] }), ({ object }) =>
  object.path === '/metrics' ? deny('no metrics') : undefined);
export const brief = validate(ServiceAccount, only('sub', { subresources: ['token'] }), ({ object }) =>
  object.spec.expirationSeconds > 3600 ? deny('at most an hour') : undefined);
export const noToken = validate(ServiceAccount, only('sub', { subresources: ['token'], ...locked }), () => deny('no token'));
export const noPasswords = validate(ConfigMap, ({ object }) => object.data?.password ? deny('use a Secret') : undefined);
export const few = validate(Deployment, only('sub', { subresources: ['', 'scale'], ...locked }), ({ object }) =>
  object.spec.replicas > 3 ? deny('at most 3') : undefined);
export const some = validate(Deployment, only('via', { alsoVia: ['scale'] }), ({ object: { spec }, oldObject }) =>
  spec.replicas > 3 ? deny(oldObject.spec.replicas + ' to ' + spec.replicas + ' of ' + spec.template.spec.containers[0].name) : undefined);
export const kept = validate(Pod, only('via', { operations: ['DELETE'], alsoVia: ['eviction'] }), ({ object, operation }) =>
  object.metadata.annotations?.keep ? deny('no ' + operation) : undefined);
export const noAdmin = validate(Pod, only('via', { alsoVia: ['binding'] }), ({ object }) =>
  object.metadata.annotations?.admin ? deny('no admin on ' + object.spec.nodeName) : undefined);

export const onlyAdmin = validate(Deployment, only('owned'), ({ userInfo }) => userInfo.username === 'admin' ? undefined : deny('only admin'));
export const noSneaking = validate(Deployment, only('owned'), ({ object }) => object.metadata.annotations?.sneaked ? deny('sneaked') : undefined);
export const needsOwner = validate(ConfigMap, only('old'), ({ object }) => object.data?.owner ? undefined : deny('needs an owner'));
export const keepHold = validate(ConfigMap, only('old'), ({ object, oldObject }) =>
  oldObject?.metadata.finalizers?.includes('example.com/hold') && !object.metadata.finalizers?.includes('example.com/hold') ? deny('keep the hold') : undefined);
export const cleanUp = watch(ConfigMap, { namespaces: ['old'], finalizer: 'example.com/clean-up' }, () => {});

export const noPrivileged = validate(Pod, only('old'), ({ object }) => all(object).filter(isPrivileged).map(() => deny('privileged')));
export const pool = mutate(Pod, only('old'), ({ object }) => {
  object.spec.nodeSelector = { pool: 'shared' };
  for (const c of object.spec.containers) c.image = c.image.replace(/^registry/, 'mirror');
  object.metadata.annotations = { seen: 'yes' };
});

export const harden = mutate(Pod, only('mesh', { operations: ['CREATE'] }), ({ object }) => {
  for (const c of all(object)) c.securityContext = { ...c.securityContext, runAsNonRoot: true };
});
const inject = (name) => ({ object: { metadata, spec } }) => {
  if (metadata.labels?.[name] && !spec.containers.some((c) => c.name === name)) spec.containers.push({ name, image: 'proxy:1' });
};
export const sameWebhook = mutate(Pod, only('mesh', { operations: ['CREATE'] }), inject('near'));
export const laterWebhook = mutate(Pod, only('mesh', { operations: ['CREATE'], reinvocationPolicy: 'Never' }), inject('far'));
export const nonRoot = validate(Pod, only('mesh'), ({ object }) => all(object).map((c) => !c.securityContext?.runAsNonRoot && deny(c.name + ' may be root')));
`;

const cluster = useCluster({ controllers: true });
const privileged = { securityContext: { privileged: true } };
const locked = { labels: { locked: 'yes' } };
let deployed;
let client;
let warnings = [];

const outcome = (request) =>
  request.then(
    () => 'allowed',
    ({ message }) => message,
  );
const post = (path, body) => outcome(client.api.request({ method: 'POST', path: `/api/v1/namespaces/${path}`, body }));

beforeAll(async () => {
  client = cluster.client.with({ onWarning: (warning) => warnings.push(warning) });
  for (const namespace of ['sub', 'via', 'owned', 'old', 'mesh']) {
    await createNamespace(client, namespace);
    await vi.waitUntil(() => client.get(ServiceAccount, { name: 'default', namespace }), 60_000);
  }
  for (const name of ['labelled', 'updated']) await client.create(pod(name, 'old', privileged));
  await client.create(configMap('ownerless', 'old'));
  const exception = { hook: 'noMetrics', namespace: 'via', name: 'scraped', reason: 'is scraped', until: '2999-01-01' };
  const admission = { guardSystemNamespaces: ['kube-system'], exceptions: [exception] };
  const directory = writeProject({ 'hooks/all.ts': hooks, 'podless.yaml': { name: 'test', admission } });
  deployed = await deployStack(directory, cluster, ['validate', 'mutate', 'reconcile', 'events']);
  await deployed.invoke('reconcile');
  const dryRun = client.with({ dryRun: true });
  const gives = (object, text) => async () => (await outcome(dryRun.create(object))).includes(text);
  await vi.waitUntil(gives(configMap('new', 'old'), 'needs an owner'), 60_000);
  await vi.waitUntil(gives(pod('new', 'mesh'), 'allowed'), 60_000);
});
afterAll(() => deployed?.stop());

describe('subresources', () => {
  // An exec that is admitted gets as far as finding that the Pod is on no node.
  const admitted = 'does not have a host assigned';

  test('an exec is reviewed with no operations given, and labels are those of its Pod', async () => {
    await client.create(pod('open', 'sub'));
    await client.create(pod('locked', 'sub', {}, locked));
    expect(await post('sub/pods/open/exec?command=sh&stdout=true')).toContain('noShell: no shell');
    expect(await post('sub/pods/open/exec?command=ls&stdout=true')).toContain(admitted);
    expect(await post('sub/pods/locked/exec?command=ls&stdout=true')).toContain('sealed: sealed');
    expect(await post('sub/pods/locked/attach?stdout=true')).toContain('sealed: sealed');
  });

  const get = (path) => outcome(client.api.request({ method: 'GET', path: `/api/v1/${path}` }));

  test.each(['POST', 'GET'])('an attach and a port-forward are reviewed when they start with a %s', async (method) => {
    const open = (path, query) =>
      outcome(client.api.request({ method, path: `/api/v1/namespaces/sub/${path}`, query }));
    const name = method.toLowerCase();
    await client.create(pod(name, 'sub'));
    await client.create(pod(`${name}-locked`, 'sub', {}, locked));
    expect(await open(`pods/${name}/attach`, { stdin: true, container: 'main' })).toContain(
      'noInput: no input to main',
    );
    expect(await open(`pods/${name}/attach`, { stdout: true })).toContain(admitted);
    expect(await open(`pods/${name}/portforward`, { ports: '80,22' })).toContain('noSsh: no ssh');
    expect(await open(`pods/${name}/portforward`)).toContain(admitted);
    expect(await open(`pods/${name}-locked/portforward`)).toContain('noTunnel: no tunnel');
  });

  // None of these has an address, so a request that is admitted ends inside the API server.
  async function service(name, more) {
    const metadata = { name, namespace: 'sub', ...more };
    await client.apply({ apiVersion: 'v1', kind: 'Endpoints', metadata });
    await client.apply({ apiVersion: 'v1', kind: 'Service', metadata, spec: { ports: [{ port: 80 }] } });
  }
  const node = (name, metadata) => client.create({ apiVersion: 'v1', kind: 'Node', metadata: { name, ...metadata } });

  test.each([
    [
      'Pod',
      'namespaces/sub/pods',
      (name, metadata) => client.create(pod(name, 'sub', {}, metadata)),
      'address not allowed',
    ],
    ['Service', 'namespaces/sub/services', service, 'no endpoints available'],
    ['Node', 'nodes', node, 'no preferred addresses'],
  ])('a proxy to a %s is selected by its labels, with a scheme and a port too', async (kind, path, make, passed) => {
    await make('plain');
    await make('hidden', locked);
    for (const [scheme, port] of [
      ['', ''],
      ['', ':80'],
      ['https:', ':80'],
    ]) {
      const proxy = (name, rest) => get(`${path}/${scheme}${name}${port}/proxy/${rest}`);
      expect(await proxy('hidden', 'debug/vars')).toContain(`noDebug: ${kind}ProxyOptions /debug/vars`);
      expect(await proxy('hidden', 'healthz')).toContain(passed);
      expect(await proxy('plain', 'debug/vars')).toContain(passed);
    }
  });

  test.each(['scraped', 'scraped:80', 'https:scraped:80'])('an exception covers a proxy to %s', async (name) => {
    await service('scraped', { namespace: 'via' });
    const metrics = (target) => get(`namespaces/via/services/${target}/proxy/metrics`);
    expect(await metrics(name)).toContain('no endpoints available');
    expect(await metrics(name.replace('scraped', 'other'))).toContain('noMetrics: no metrics');
  });

  test("a token request is reviewed, and labels are its ServiceAccount's and not its own", async () => {
    const token = (name, expirationSeconds, metadata) =>
      post(`sub/serviceaccounts/${name}/token`, {
        apiVersion: 'authentication.k8s.io/v1',
        kind: 'TokenRequest',
        metadata,
        spec: { expirationSeconds },
      });
    await client.create({
      apiVersion: 'v1',
      kind: 'ServiceAccount',
      metadata: { name: 'vault', namespace: 'sub', ...locked },
    });
    expect(await token('default', 7200)).toContain('brief: at most an hour');
    expect([await token('default', 3600), await token('default', 600, locked)]).toEqual(['allowed', 'allowed']);
    expect(await token('vault', 600, { labels: { locked: 'no' } })).toContain('noToken: no token');
  });

  const scale = (name, namespace, replicas) =>
    outcome(
      client
        .with({ dryRun: true })
        .patch(Deployment, { name, namespace, subresource: 'scale' }, { spec: { replicas } }),
    );

  test("a scale is selected by its Deployment's labels", async () => {
    await client.create(deployment('open', 'sub'));
    await client.create(deployment('locked', 'sub', {}, locked));
    expect(await scale('locked', 'sub', 50)).toContain('few: at most 3');
    expect([await scale('locked', 'sub', 3), await scale('open', 'sub', 50)]).toEqual(['allowed', 'allowed']);
  });

  test('alsoVia shows a scale as an update of the workload', async () => {
    await client.create(deployment('web', 'via'));
    expect(await scale('web', 'via', 50)).toContain('some: 1 to 50 of main');
    expect(await scale('web', 'via', 0)).toBe('allowed');
  });

  test('alsoVia shows an eviction as a deletion of the Pod', async () => {
    const evict = (name) =>
      post(`via/pods/${name}/eviction`, { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } });
    await client.create(pod('kept', 'via', {}, { annotations: { keep: 'yes' } }));
    await client.create(pod('free', 'via'));
    expect(await evict('kept')).toContain('kept: no DELETE');
    expect(await evict('free')).toBe('allowed');
    expect(await evict('absent')).toContain('not found');
  });

  test.each([
    ['new', 'pods/new/binding'],
    ['legacy', 'bindings'],
  ])('alsoVia shows a %s binding as an update of the Pod', async (name, path) => {
    const bind = (annotations) =>
      post(`via/${path}`, {
        apiVersion: 'v1',
        kind: 'Binding',
        metadata: { name, annotations },
        target: { name: 'node-1' },
      });
    await client.create(pod(name, 'via'));
    expect(await bind({ admin: 'yes' })).toContain('noAdmin: no admin on node-1');
    expect(await bind()).toBe('allowed');
  });
});

test('guardSystemNamespaces has the namespace that it names reviewed, and no other exempt one', async () => {
  const write = (namespace, data) => outcome(client.with({ dryRun: true }).create(configMap('db', namespace, data)));
  expect(await write('kube-system', { password: 'x' })).toContain('noPasswords: use a Secret');
  expect(await write('kube-system', { user: 'x' })).toBe('allowed');
  expect(await write('kube-node-lease', { password: 'x' })).toBe('allowed');
  expect(await write('podless-test', { password: 'x' })).toBe('allowed');
});

describe('bookkeeping', () => {
  test("a rollout goes on under a validator that allows one user, and a user's annotation through /status is reviewed", async () => {
    const target = { name: 'web', namespace: 'owned' };
    const revision = async () =>
      (await client.get(Deployment, target)).metadata.annotations?.['deployment.kubernetes.io/revision'];
    await client.create(deployment('web', 'owned'));
    await expect.poll(revision).toBe('1');
    await client.patch(Deployment, target, { spec: { template: { metadata: { annotations: { a: 'b' } } } } });
    await expect.poll(revision).toBe('2');
    expect(await client.list(ReplicaSet, { namespace: 'owned' })).toHaveLength(2);
    const sneaked = { metadata: { annotations: { sneaked: 'yes' } } };
    expect(await outcome(client.patch(Deployment, { ...target, subresource: 'status' }, sneaked))).toContain('sneaked');
  });

  test('events adds its finalizer to an object that a validator would deny, and a user may not add one', async () => {
    const target = { name: 'ownerless', namespace: 'old' };
    await deployed.invoke('events');
    const { finalizers } = (await client.get(ConfigMap, target)).metadata;
    expect(finalizers).toEqual(['example.com/clean-up']);
    const more = { metadata: { finalizers: [...finalizers, 'example.com/more'] } };
    expect(await outcome(client.patch(ConfigMap, target, more))).toContain('needs an owner');
  });

  test('only a rule about the removal of a finalizer denies it', async () => {
    const finalizers = ['example.com/hold', 'example.com/other'];
    const { metadata } = await client.create(configMap('held', 'old', { owner: 'me' }, { finalizers }));
    const keep = (target, left) => outcome(client.patch(ConfigMap, target, { metadata: { finalizers: left } }));
    expect(await keep(metadata, ['example.com/other'])).toContain('keepHold: keep the hold');
    expect(await keep(metadata, ['example.com/hold'])).toBe('allowed');
    expect(await keep({ name: 'ownerless', namespace: 'old' }, null)).toBe('allowed');
  });
});

describe('a Pod that is older than its rules', () => {
  test('can be labelled, with a warning, and a mutator edits its metadata but not its spec', async () => {
    warnings = [];
    const { metadata, spec } = await client.patch(
      Pod,
      { name: 'labelled', namespace: 'old' },
      { metadata: { labels: { quarantine: 'yes' } } },
    );
    expect(warnings).toEqual(["noPrivileged: privileged (allowed, as this update does not change the Pod's spec)"]);
    expect([metadata.annotations, spec.nodeSelector, spec.containers[0].image]).toEqual([
      { seen: 'yes' },
      undefined,
      'registry.example/app:1',
    ]);
  });

  const setImage = (name) =>
    client.patch(Pod, { name, namespace: 'old' }, [
      { op: 'replace', path: '/spec/containers/0/image', value: 'registry.example/app:2' },
    ]);

  test('cannot change its spec, whereas a good Pod can, and has its new image mutated', async () => {
    expect(await outcome(setImage('updated'))).toContain('noPrivileged: privileged');
    await client.create(pod('good', 'old'));
    expect((await setImage('good')).spec.containers[0].image).toBe('mirror.example/app:2');
  });
});

describe('mutators', () => {
  test.each(['near', 'far'])('reach the sidecar %s, which a later mutator injects', async (name) => {
    const { spec } = await client.create(pod(name, 'mesh', {}, { labels: { [name]: 'yes' } }));
    expect(spec.containers[1]).toMatchObject({ name, securityContext: { runAsNonRoot: true } });
  });

  test('reach an ephemeral container', async () => {
    await client.create(pod('debugged', 'mesh'));
    const target = { name: 'debugged', namespace: 'mesh', subresource: 'ephemeralcontainers' };
    const { spec } = await client.patch(Pod, target, {
      spec: { ephemeralContainers: [{ name: 'debug', image: 'busybox:1' }] },
    });
    expect(spec.ephemeralContainers).toMatchObject([{ securityContext: { runAsNonRoot: true } }]);
  });
});
