import { deny, validate } from 'podless';
import { Deployment, Job, Pod, ReplicaSet } from 'podless/kinds';
import { afterAll, afterEach, beforeAll, expect, test, vi } from 'vitest';
import { useCluster } from '../support/cluster.ts';
import { crd, createNamespace, deployment, pod } from '../support/objects.ts';
import { startProxy } from '../support/proxy.ts';
import { auditor, installCrd, installReportCrds, reportsOf, resultsIn } from './support.ts';

const api = useCluster({ controllers: true });
const waitFor = (check) => vi.waitFor(check, { timeout: 90_000, interval: 100 });
let proxy;

beforeAll(async () => {
  proxy = await startProxy(api);
  await Promise.all([installReportCrds(api.client), installCrd(api.client, crd('Rollout'))]);
  for (const name of ['node-a', 'node-b'])
    await api.client.create({ apiVersion: 'v1', kind: 'Node', metadata: { name } });
});
afterEach(() => proxy.reset());
afterAll(() => proxy?.stop());

const root = { securityContext: { runAsUser: 0 } };
const noRootIn = (namespace, options = {}) => ({
  noRoot: validate(Pod, { namespaces: [namespace], ...options }, ({ object: { metadata, spec } }) =>
    spec.containers.map(({ securityContext }) => securityContext?.runAsUser === 0 && deny(`${metadata.name} is root`)),
  ),
});
const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => ({
  ownerReferences: [{ apiVersion, kind, name, uid, controller: true }],
});
const podCount = (namespace, count) =>
  waitFor(async () => expect(await api.client.list(Pod, { namespace })).toHaveLength(count));
const linesOf = ({ findings }) =>
  findings.map(({ kind, name, foundIn }) => `${kind} ${name}${foundIn ? ` (${foundIn.kind})` : ''}`).sort();

function workload(kind, name, namespace, spec = {}, metadata = {}) {
  const base = deployment(name, namespace, root, metadata);
  const tolerations = [{ operator: 'Exists' }];
  Object.assign(base.spec.template.spec, { tolerations });
  return { ...base, kind, spec: { ...base.spec, ...spec } };
}

async function newNamespace() {
  const namespace = await createNamespace(api.client);
  await waitFor(async () =>
    expect(
      await api.client.get({ apiVersion: 'v1', kind: 'ServiceAccount' }, { name: 'default', namespace }),
    ).toBeDefined(),
  );
  return namespace;
}

test('each kind of workload has its finding once, in the log, the summary, the metrics and the reports', async () => {
  const namespace = await newNamespace();
  const create = (object) => api.client.create(object);
  const jobSpec = { parallelism: 2, template: { spec: { ...pod('', '', root).spec, restartPolicy: 'Never' } } };
  const batch = (kind, name, spec, more = {}) => ({
    apiVersion: 'batch/v1',
    kind,
    metadata: { name, namespace, ...more },
    spec,
  });
  await create(workload('Deployment', 'web', namespace, { replicas: 3 }));
  await create(workload('StatefulSet', 'db', namespace, { replicas: 2, podManagementPolicy: 'Parallel' }));
  await create(workload('DaemonSet', 'agent', namespace));
  await create(batch('Job', 'once', jobSpec));
  const nightly = await create(
    batch('CronJob', 'nightly', { schedule: '@daily', suspend: true, jobTemplate: { spec: jobSpec } }),
  );
  for (const name of ['nightly-1', 'nightly-2']) await create(batch('Job', name, jobSpec, ownedBy(nightly)));
  const custom = (name) => create({ apiVersion: 'example.com/v1', kind: 'Rollout', metadata: { name, namespace } });
  const [canary, direct] = [await custom('canary'), await custom('direct')];
  for (const [name, replicas] of Object.entries({ 'canary-1': 0, 'canary-2': 2, 'canary-3': 1 })) {
    await create(workload('ReplicaSet', name, namespace, { replicas }, ownedBy(canary)));
  }
  for (const name of ['x', 'y']) await create(pod(`direct-${name}`, namespace, root, ownedBy(direct)));
  await create(pod('bare', namespace, root));
  await podCount(namespace, 19);

  const once = await auditor(proxy.client, noRootIn(namespace));
  const result = await once();
  expect(linesOf(result)).toEqual([
    ...['CronJob nightly', 'DaemonSet agent', 'Deployment web', 'Job once', 'Pod bare'],
    ...['Rollout canary (ReplicaSet)', 'Rollout direct (Pod)', 'StatefulSet db'],
  ]);
  expect(result.state.last.hooks).toMatchObject([{ denials: 8, examples: { length: 8 } }]);
  expect(result.metrics).toContainEqual({ name: 'AuditDenials', value: 8, dimensions: { hook: 'noRoot' } });
  const reports = await reportsOf(api.client, once.project);
  expect(
    reports.map(({ scope, results }) => `${scope.kind} ${scope.name} ${results.map(({ result }) => result)}`).sort(),
  ).toEqual(linesOf(result).map((line) => `${line.replace(/ \(.*/, '')} fail`));

  const podsOnly = await once({ hooks: noRootIn(namespace, { templates: 'off' }) });
  expect(linesOf(podsOnly)).toEqual([
    ...['CronJob nightly (Pod)', 'DaemonSet agent (Pod)', 'Deployment web (Pod)', 'Job once (Pod)', 'Pod bare'],
    ...['Rollout canary (Pod)', 'Rollout direct (Pod)', 'StatefulSet db (Pod)'],
  ]);
});

test('the Pods of an old ReplicaSet are reported under their Deployment, or without the permission under it', async () => {
  const namespace = await newNamespace();
  const web = await api.client.create(workload('Deployment', 'web', namespace, { replicas: 4 }));
  await podCount(namespace, 4);
  // No Pod becomes ready here, so the rollout stops halfway.
  await api.client.update(Deployment, web.metadata, ({ spec }) => {
    spec.template.spec.containers[0].securityContext = {};
  });
  await waitFor(async () => expect(await api.client.list(ReplicaSet, { namespace })).toHaveLength(2));
  const once = await auditor(proxy.client, noRootIn(namespace));
  expect(linesOf(await once())).toEqual(['Deployment web (Pod)']);
  const reports = await reportsOf(api.client, once.project);
  expect(resultsIn(reports)).toEqual([
    expect.stringMatching(/^Deployment web: noRoot fail: web-/),
    'Deployment web: noRoot pass',
  ]);

  const listsOwners = ({ url }) => url.includes(`${namespace}/replicasets`);
  proxy.inject(listsOwners, { code: 400 });
  expect((await once()).failures).toEqual(['v1/pods could not be audited: injected 400']);
  expect(await reportsOf(api.client, once.project)).toEqual(reports);
  proxy.inject(listsOwners, { code: 403 });
  expect(linesOf(await once())).toEqual([expect.stringMatching(/^ReplicaSet web-\w+ \(Pod\)$/)]);
});

test("a custom workload's template stands for its ReplicaSets and Pods, also when a read to confirm it fails", async () => {
  const namespace = await newNamespace();
  const kind = { apiVersion: 'example.com/v1', kind: 'Fleet' };
  await installCrd(api.client, crd('Fleet', { plural: 'fleetsofships' }));
  const fleet = await api.client.create({ ...workload('Fleet', 'ships', namespace), ...kind });
  await api.client.create(workload('ReplicaSet', 'ships-1', namespace, { replicas: 2 }, ownedBy(fleet)));
  await podCount(namespace, 2);
  const once = await auditor(proxy.client, noRootIn(namespace, { workloads: [kind] }));
  expect(linesOf(await once())).toEqual(['Fleet ships']);
  proxy.fault = ({ url }) => (url.includes('/priorityclasses') ? { code: 403 } : undefined);
  expect((await once()).findings).toMatchObject([{ kind: 'Fleet', message: expect.stringContaining('may be denied') }]);
});

test("a sidecar's finding is kept, though the template has one with the same message", async () => {
  const namespace = await newNamespace();
  const agent = workload('ReplicaSet', 'agent', namespace, { replicas: 2 });
  agent.spec.template.spec.containers.push({ name: 'sidecar', image: 'proxy', ...root });
  await api.client.create(agent);
  await podCount(namespace, 2);
  // The Pods keep the sidecar that their template no longer has, as if a webhook had injected it.
  await api.client.update(ReplicaSet, agent.metadata, ({ spec }) => void spec.template.spec.containers.pop());
  const once = await auditor(proxy.client, noRootIn(namespace));
  expect(linesOf(await once())).toEqual(['ReplicaSet agent', 'ReplicaSet agent (Pod)']);
});

test("a validator of Jobs reports a CronJob's runs once, and a Node's static Pods are each their own", async () => {
  const namespace = await newNamespace();
  const template = { spec: { ...pod('', '').spec, restartPolicy: 'Never' } };
  const head = (kind, name, more = {}) => ({ apiVersion: 'batch/v1', kind, metadata: { name, namespace, ...more } });
  const spec = { schedule: '@daily', suspend: true, jobTemplate: { spec: { template } } };
  const nightly = await api.client.create({ ...head('CronJob', 'nightly'), spec });
  const node = await api.client.get({ apiVersion: 'v1', kind: 'Node' }, { name: 'node-a' });
  for (const name of ['a', 'b']) {
    await api.client.create({ ...head('Job', name, ownedBy(nightly)), spec: { suspend: true, template } });
    await api.client.create(pod(name, namespace, root, ownedBy(node)));
  }
  const jobs = validate(Job, { namespaces: [namespace] }, () => deny('no'));
  const once = await auditor(proxy.client, { jobs, ...noRootIn(namespace) });
  expect(linesOf(await once())).toEqual(['CronJob nightly (Job)', 'Pod a', 'Pod b']);
});

test('the garbage collector removes a report with its subject', async () => {
  const namespace = await newNamespace();
  await api.client.create(workload('Deployment', 'web', namespace));
  await api.client.create(pod('bare', namespace, root));
  await podCount(namespace, 2);
  const { noRoot: ofPods } = noRootIn(namespace, { templates: 'off' });
  const once = await auditor(proxy.client, { ...noRootIn(namespace), ofPods });
  await once();
  const subjects = async () => (await reportsOf(api.client, once.project)).map(({ scope }) => scope.name).sort();
  expect(await subjects()).toEqual(['bare', 'web', 'web']);
  await api.client.delete(Deployment, { name: 'web', namespace });
  await waitFor(async () => expect(await subjects()).toEqual(['bare']));
});
