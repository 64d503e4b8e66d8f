import pMap from 'p-map';
import { deny, validate, warn } from 'podless';
import { ClusterRole, ConfigMap, Namespace, Pod, Secret } from 'podless/kinds';
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { podless } from '../support/cli.ts';
import { useCluster } from '../support/cluster.ts';
import { configMap, createNamespace, pod } from '../support/objects.ts';
import { writeFiles, writeProject } from '../support/project.ts';
import { startProxy } from '../support/proxy.ts';
import { deployStack } from '../support/stack.ts';
import { auditor, ClusterPolicyReport, installReportCrds, PolicyReport, reportsOf, resultsIn } from './support.ts';

const api = useCluster();
let proxy;

beforeAll(async () => {
  proxy = await startProxy(api);
  await installReportCrds(api.client);
});
afterEach(() => proxy.reset());
afterAll(() => proxy?.stop());

const isAboutReports = ({ url }) => /reports(\/|\?|$)/.test(url);
const reportWrites = () =>
  proxy
    .writes()
    .filter(isAboutReports)
    .map(({ method }) => method);
const results = async (once) => resultsIn(await reportsOf(api.client, once.project));

/** A namespace with the ConfigMaps a and b, and an audit that denies those with the key `bad`. */
async function twoMaps() {
  const namespace = await createNamespace(api.client);
  await api.client.create(configMap('a', namespace, { bad: 'yes' }));
  await api.client.create(configMap('b', namespace));
  const hooks = {
    good: validate(ConfigMap, { namespaces: [namespace] }, ({ object }) => [object.data?.bad && deny('bad')]),
  };
  const once = await auditor(proxy.client, hooks);
  expect((await once()).failures).toEqual([]);
  proxy.reset();
  return { namespace, hooks, once };
}
const twoResults = ['ConfigMap a: good fail: bad', 'ConfigMap b: good pass'];

test('a report has a result for each validator that ran, and no text of an exception or a Secret', async () => {
  const namespace = await createNamespace(api.client);
  const stringData = { key: 'hunter2-hunter2' };
  const secret = await api.client.create({ ...configMap('login', namespace), kind: 'Secret', stringData });
  const hook = (code, options = {}) => validate(Secret, { namespaces: [namespace], ...options }, code);
  const once = await auditor(proxy.client, {
    passes: hook(() => {}),
    denies: hook(({ object }) =>
      deny(`is ${atob(object.data.key)}`, { field: 'data.key', url: 'https://example.com' }),
    ),
    warns: hook(() => warn('hm')),
    softened: hook(() => deny('no'), { mode: 'warn' }),
    excepted: hook(() => deny('no')),
    throws: hook(() => Promise.reject(new Error('http://svc:PASSWORD@db'))),
    badCondition: hook(() => {}, { matchConditions: ['object.PASSWORD == 1'] }),
    unmatched: hook(() => deny('no'), { labels: { other: 'yes' } }),
  });
  const exceptions = [{ hook: 'excepted', namespace, reason: 'agreed', until: '2999-01-01' }];
  await once({ settings: { admission: { exceptions } } });
  const [report, ...others] = await reportsOf(api.client, once.project);
  const owner = { apiVersion: 'v1', kind: 'Secret', name: 'login', uid: secret.metadata.uid };
  expect([report.scope, report.metadata.ownerReferences, others]).toEqual([{ ...owner, namespace }, [owner], []]);
  expect(report.summary).toEqual({ pass: 1, fail: 1, warn: 2, error: 2, skip: 1 });
  expect(report.results.map(({ policy, result }) => `${policy} ${result}`)).toEqual([
    ...['badCondition error', 'denies fail', 'excepted skip', 'passes pass'],
    ...['softened warn', 'throws error', 'warns warn'],
  ]);
  expect(report.results[1]).toEqual({
    ...{ policy: 'denies', result: 'fail', message: 'is ***', source: 'podless', category: once.project, scored: true },
    properties: { field: 'data.key', url: 'https://example.com' },
    timestamp: { seconds: expect.any(Number), nanos: 0 },
  });
  expect(JSON.stringify(report)).not.toMatch(/hunter2|PASSWORD/);
});

test('a cluster-scoped object gets a ClusterPolicyReport, and a report gets none', async () => {
  const labels = { audited: 'yes' };
  await api.client.create({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'ClusterRole',
    metadata: { name: 'a:B', labels },
  });
  const once = await auditor(proxy.client, {
    roles: validate(ClusterRole, { labels }, () => deny('no')),
    reports: validate(ClusterPolicyReport, () => {}),
  });
  await once();
  await once();
  const reports = await reportsOf(api.client, once.project, ClusterPolicyReport);
  expect([resultsIn(reports), reportWrites()]).toEqual([['ClusterRole a:B: roles fail: no'], ['POST']]);
});

test('only what changed is written, and an edited report is put right', async () => {
  const { namespace, once } = await twoMaps();
  await api.client.patch(ConfigMap, { name: 'b', namespace }, { data: { other: 'yes' } });
  await once();
  expect([await results(once), reportWrites()]).toEqual([twoResults, []]);

  const reports = await reportsOf(api.client, once.project);
  await api.client.replace({ ...reports.find(({ scope }) => scope.name === 'a'), results: [] });
  await api.client.patch(ConfigMap, { name: 'b', namespace }, { data: { bad: 'yes' } });
  await once();
  expect(await results(once)).toEqual(['ConfigMap a: good fail: bad', 'ConfigMap b: good fail: bad']);
  expect(reportWrites()).toEqual(['PUT', 'PUT']);
});

test.each([
  ['its hook is removed', () => ({ hooks: { other: validate(Namespace, { labels: { no: 'ne' } }, () => {}) } })],
  ['all hooks are removed', () => ({ hooks: null })],
  ['its hook no longer matches', () => ({ hooks: { good: validate(ConfigMap, { namespaces: ['none'] }, () => {}) } })],
  [
    'its namespace is exempt',
    (namespace) => ({ settings: { admission: { exempt: ['kube-system', 'kube-node-lease', namespace] } } }),
  ],
])("a report is deleted when %s, and another tool's or project's is not", async (_when, change) => {
  const { namespace, hooks, once } = await twoMaps();
  const other = await auditor(proxy.client, hooks);
  await other();
  const [{ scope, metadata }] = await reportsOf(api.client, once.project);
  const labels = { 'podless.dev/project': once.project };
  const foreign = await api.client.create({
    ...PolicyReport,
    metadata: { name: metadata.uid, namespace, labels },
    scope,
  });
  expect((await once(change(namespace))).failures).toEqual([]);
  expect([await reportsOf(api.client, once.project), await results(other)]).toEqual([[foreign], twoResults]);
});

test.each([
  ['the objects', ({ url }) => url.startsWith('/api/v1/configmaps?'), 'v1/configmaps could not be audited'],
  ['the reports', isAboutReports, 'the reports could not be brought up to date'],
  ['discovery', ({ url }) => url === '/api/v1', 'v1/configmaps could not be audited'],
])('a failed read of %s changes no report, and fails the run', async (_what, matches, failure) => {
  const { once } = await twoMaps();
  proxy.fault = (seen) => (matches(seen) ? { code: 400 } : undefined);
  const { failures } = await once();
  expect([failures, reportWrites(), await results(once)]).toEqual([[`${failure}: injected 400`], [], twoResults]);
});

test('a refused write fails the run, and the other reports are written; a lost reply fails nothing', async () => {
  const { hooks } = await twoMaps();
  const once = await auditor(proxy.client, hooks);
  const creates = (seen) => isAboutReports(seen) && seen.method === 'POST';
  proxy.inject((seen) => creates(seen) && seen.body.includes('"fail":1'), { code: 403 });
  expect((await once()).failures).toEqual([
    expect.stringMatching(/^PolicyReport .* could not be written: injected 403/),
  ]);
  expect(await results(once)).toEqual([twoResults[1]]);
  proxy.inject(creates, 'lose-reply');
  expect([(await once()).failures, await results(once)]).toEqual([[], twoResults]);
});

test("a report stays within the API server's size limit, counts all results, and is not written again", async () => {
  const { namespace } = await twoMaps();
  const inNamespace = { namespaces: [namespace] };
  const long = `${'<'.repeat(499)}😀`.repeat(9);
  const once = await auditor(proxy.client, {
    many: validate(ConfigMap, inNamespace, () => Array(3000).fill(deny(long, { field: long, url: long }))),
    one: validate(ConfigMap, inNamespace, () => deny('no')),
  });
  expect([(await once()).failures, (await once()).failures, reportWrites()]).toEqual([[], [], ['POST', 'POST']]);
  const [{ metadata, summary, results: kept }] = await reportsOf(api.client, once.project);
  expect([summary.fail, kept.length + Number(metadata.annotations['podless.dev/omitted-results'])]).toEqual([
    3001, 3001,
  ]);
  expect(kept.at(-1)).toMatchObject({ policy: 'one' });
});

test('runs that are cut short, at any point, end with the same reports and delete none that is due', async () => {
  const namespaces = [await createNamespace(api.client), await createNamespace(api.client)];
  // The replicas of each workload are spread over the namespace.
  const pods = namespaces.flatMap((namespace) =>
    Array.from({ length: 50 }, (_, index) => {
      const name = `set-${index % 30}`;
      const owner = { apiVersion: 'example.com/v1', kind: 'Set', name, uid: namespace + name, controller: true };
      return pod(`pod-${100 + index}`, namespace, {}, { ownerReferences: index % 7 ? [owner] : [] });
    }),
  );
  await pMap(pods, (object) => api.client.create(object), { concurrency: 20 });
  const hooksSaying = (word) => ({
    half: validate(Pod, { namespaces, templates: 'off' }, ({ object }) =>
      deny(`${word} ${object.metadata.name < 'pod-130'}`),
    ),
  });
  const [whole, cut] = [
    await auditor(proxy.client, hooksSaying('old')),
    await auditor(proxy.client, hooksSaying('old')),
  ];
  const expected = await whole({ hooks: hooksSaying('new') });
  await cut();
  proxy.reset();
  const runs = [];
  do {
    const time = new AbortController();
    let writes = 0;
    proxy.fault = (seen) => void (isAboutReports(seen) && seen.method !== 'GET' && ++writes === 2 && time.abort());
    runs.push(await cut({ signal: time.signal, hooks: hooksSaying('new') }));
  } while (runs.at(-1).state.current && runs.length < 50);
  const reports = await reportsOf(api.client, cut.project);
  expect(runs.length).toBeGreaterThan(4);
  expect([resultsIn(reports), reportWrites()]).toEqual([await results(whole), reports.map(() => 'PUT')]);
  expect(runs.flatMap(({ findings }) => findings)).toHaveLength(expected.findings.length);
});

describe('the packaged function', () => {
  const project = writeProject({
    'podless.yaml': { name: 'test' },
    'hooks/all.ts': `import { deny, validate } from 'podless'; import { ConfigMap, Namespace } from 'podless/kinds';
      export const no = validate([ConfigMap, Namespace], { labels: { packaged: 'yes' } }, () => deny('no'));`,
  });
  const command = (...args) => podless([...args, '--project', project, '--kubeconfig', proxy.kubeconfig]);
  const inGroup = async (...kinds) =>
    resultsIn((await Promise.all(kinds.map((kind) => reportsOf(api.client, 'test', kind)))).flat());
  const written = () => inGroup(PolicyReport, ClusterPolicyReport);
  const expected = ['ConfigMap a: no fail: no', 'Namespace packaged: no fail: no'];
  let stack;

  beforeAll(async () => {
    const labels = { packaged: 'yes' };
    await api.client.create(configMap('a', await createNamespace(api.client, 'packaged', labels), {}, { labels }));
    stack = await deployStack(project, api, ['validate', 'reconcile', 'audit']);
    await stack.invoke('reconcile');
  });
  afterAll(() => stack?.stop());

  test('audits without the permissions for reports, says so, and writes them after an install', async () => {
    const { metadata } = (await api.client.list(ClusterRole)).find(({ rules }) =>
      rules?.some(({ resources }) => resources?.includes('policyreports')),
    );
    await api.client.update(ClusterRole, metadata, (role) => {
      role.rules = role.rules.filter(({ apiGroups }) => !apiGroups.includes('wgpolicyk8s.io'));
    });
    const user = 'system:serviceaccount:podless-test:audit';
    const resourceAttributes = { verb: 'list', group: 'wgpolicyk8s.io', resource: 'policyreports' };
    const review = { apiVersion: 'authorization.k8s.io/v1', kind: 'SubjectAccessReview', metadata: {} };
    await vi.waitFor(async () => {
      expect((await api.client.create({ ...review, spec: { user, resourceAttributes } })).status.allowed).toBe(false);
    }, 10_000);

    expect([await stack.invoke('audit'), await written()]).toEqual([{ default: { failures: [] } }, []]);
    expect(stack.lines.filter((line) => line.includes('podless install'))).toHaveLength(1);
    expect(await command('audit', '--last')).toMatchObject({
      stdout: expect.stringContaining('2 denials'),
      stderr: expect.stringContaining('run "podless install"'),
    });
    expect((await command('install')).code).toBe(0);
    expect([await stack.invoke('audit'), await written()]).toEqual([{ default: { failures: [] } }, expected]);
  });

  test('has its reports left alone by the command', async () => {
    await command('audit', '-n', 'default');
    expect(proxy.writes()).toEqual([]);
  });

  test('moves to OpenReports, and install --prune and uninstall leave no report behind', async () => {
    await installReportCrds(api.client, 'openreports.io');
    const open = ['Report', 'ClusterReport'].map((kind) => ({ apiVersion: 'openreports.io/v1alpha1', kind }));
    await stack.invoke('audit');
    writeFiles(project, { 'podless.yaml': { name: 'test', audit: { reports: 'openreports.io' } } });
    await stack.redeploy();
    await stack.invoke('audit');
    const deletesTwo = { code: 0, stderr: '', stdout: expect.stringContaining('deleted reports: 2') };
    expect(await command('install', '--prune')).toEqual(deletesTwo);
    expect([await written(), await inGroup(...open)]).toEqual([[], expected]);
    proxy.inject(({ url }) => url.includes('/policyreports'), { code: 403 });
    expect(await command('uninstall')).toEqual({ ...deletesTwo, stderr: expect.stringContaining('may not list') });
    expect(await inGroup(...open)).toEqual([]);
  });
});
