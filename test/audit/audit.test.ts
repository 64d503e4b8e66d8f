import { gunzipSync, gzipSync } from 'node:zlib';
import pMap from 'p-map';
import { deny, validate, warn } from 'podless';
import { ConfigMap, Pod, Secret } from 'podless/kinds';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { auditPermissions } from '../../lib/audit/permissions.ts';
import { hooksIn } from '../../lib/testing/fixture.ts';
import { podless } from '../support/cli.ts';
import { useCluster } from '../support/cluster.ts';
import { configMap, createNamespace, deployment, pod } from '../support/objects.ts';
import { writeProject } from '../support/project.ts';
import { startProxy } from '../support/proxy.ts';
import { testSettings } from '../support/run.ts';
import { deployStack } from '../support/stack.ts';
import { auditor } from './support.ts';

const api = useCluster();
const many = 1100;
const names = Array.from({ length: many }, (_, index) => `item-${String(index).padStart(4, '0')}`);
let proxy;

beforeAll(async () => {
  proxy = await startProxy(api);
  await Promise.all(['many', 'few'].map((name) => createNamespace(api.client, name)));
  const objects = [
    ...names.map((name) => configMap(name, 'many')),
    ...['a', 'b'].map((name) => configMap(name, 'few')),
  ];
  await pMap(objects, (object) => api.client.create(object), { concurrency: 20 });
});
afterEach(() => proxy.reset());
afterAll(() => proxy?.stop());

const inMany = { namespaces: ['many'] };
const namesIn = (...runs) => runs.flatMap(({ findings }) => findings.map(({ name }) => name));
const listsConfigMaps = ({ url }) => url.startsWith('/api/v1/configmaps?');

test('every finding is logged and counted, and the cluster keeps only a few', async () => {
  const once = await auditor(proxy.client, { all: validate(ConfigMap, inMany, () => deny('x'.repeat(2000))) });
  const result = await once();
  expect([result.failures, namesIn(result)]).toEqual([[], names]);
  expect(result.metrics).toContainEqual({ name: 'AuditDenials', value: many, dimensions: { hook: 'all' } });
  expect(proxy.requests.filter(listsConfigMaps)).toHaveLength(3);
  const { binaryData } = await api.client.get(ConfigMap, once.head);
  expect(gunzipSync(Buffer.from(binaryData['json.gz'], 'base64')).length).toBeLessThan(8000);
  expect(result.state).toMatchObject({ last: { hooks: [{ denials: many, examples: { length: 10 } }] } });
});

test.each([
  ['its page token', () => {}],
  ['an expired page token', () => proxy.inject(({ url }) => url.includes('continue='), { code: 410 })],
])('a run that is out of time resumes from %s, and nothing is missed or counted twice', async (_what, meanwhile) => {
  const time = new AbortController();
  const once = await auditor(proxy.client, {
    all: validate(ConfigMap, inMany, ({ object }) => {
      if (object.metadata.name === names[700]) time.abort();
      return deny('no');
    }),
  });
  const first = await once({ signal: time.signal });
  expect([first.failures, first.state.last, first.metrics]).toEqual([[], undefined, []]);
  expect(first.findings.length).toBeGreaterThan(600);
  meanwhile();
  const second = await once();
  expect(namesIn(first, second)).toEqual(names);
  expect(second.state).toEqual({
    last: expect.objectContaining({ hooks: [expect.objectContaining({ denials: many })] }),
  });
});

test('a run that gets no further than the one before fails', async () => {
  let time;
  const once = await auditor(proxy.client, { all: validate(ConfigMap, inMany, () => {}) });
  proxy.fault = (seen) => void (listsConfigMaps(seen) && time.abort());
  const failuresOfRun = async () => {
    time = new AbortController();
    return (await once({ signal: time.signal })).failures;
  };
  expect([await failuresOfRun(), await failuresOfRun()]).toEqual([
    [],
    ['a whole run got no further with v1/configmaps'],
  ]);
});

test('a kind that cannot be listed, or a hook that throws, fails the run and does not stop it', async () => {
  const once = await auditor(proxy.client, {
    secrets: validate(Secret, () => {}),
    fussy: validate(ConfigMap, { namespaces: ['few'] }, ({ object }) =>
      object.metadata.name === 'a' ? object.x.y : warn('hm'),
    ),
  });
  proxy.inject(({ url }) => url.includes('/secrets'), { code: 403 });
  const { failures, state } = await once();
  expect(failures).toEqual(['v1/secrets could not be audited: injected 403', 'fussy failed on 1 object']);
  expect(state.last.hooks[0]).toMatchObject({ hook: 'fussy', denials: 0, warnings: 1, failures: 1 });
});

test("a hook's reads are shared and leave out the object itself, and its writes are not sent", async () => {
  const once = await auditor(proxy.client, {
    others: validate(ConfigMap, { namespaces: ['few'], writes: [ConfigMap] }, async ({ kube, namespace }) => {
      const others = await kube.list(ConfigMap, { namespace });
      await kube.delete(ConfigMap, others[0].metadata);
      return warn(others.map(({ metadata }) => metadata.name).join());
    }),
  });
  const { findings } = await once();
  expect(findings.map(({ name, message }) => [name, message])).toEqual([
    ['a', 'b'],
    ['b', 'a'],
  ]);
  expect(proxy.requests.filter(({ url }) => url.includes('/few/configmaps?'))).toHaveLength(1);
  expect(proxy.writes().filter(({ url }) => !url.includes(once.head.namespace))).toEqual([]);
});

test('a rule for every version is audited once for each, and a get leaves out the object itself', async () => {
  const rule = { apiGroups: [''], apiVersions: ['*'], resources: ['configmaps'], operations: ['CREATE'] };
  const once = await auditor(proxy.client, {
    seesA: validate([rule, ConfigMap], { namespaces: ['few'], reads: [ConfigMap] }, async ({ kube, namespace }) =>
      warn((await kube.get(ConfigMap, { name: 'a', namespace })) ? 'found' : 'absent'),
    ),
  });
  expect((await once()).findings.map(({ name, message }) => `${name} ${message}`)).toEqual(['a absent', 'b found']);
});

test('state of format 1 is opened, and the audit resumes from it', async () => {
  const once = await auditor(proxy.client, { all: validate(ConfigMap, inMany, () => deny('no')) });
  const stored = `{"current":{"place":{"subject":"v1/configmaps","after":"many/item-1097"},
    "summary":{"startedAt":"2027-01-04T00:00:00.000Z","objects":5,"unread":[],"hooks":[{"hook":"all","denials":5,"warnings":0,"failures":0,
    "examples":[{"apiVersion":"v1","kind":"ConfigMap","namespace":"many","name":"item-0000","hook":"all","verdict":"deny","message":"no"}]}]}}}`;
  await api.client.create({
    ...configMap('audit', once.head.namespace, { format: '1', generation: '1' }),
    binaryData: { 'json.gz': gzipSync(stored).toString('base64') },
  });
  const result = await once();
  expect(namesIn(result)).toEqual(names.slice(-2));
  expect(result.state.last).toMatchObject({ startedAt: '2027-01-04T00:00:00.000Z', hooks: [{ denials: 7 }] });
});

test('the function may list only what it audits', () => {
  const everything = { apiGroups: ['*'], apiVersions: ['*'], resources: ['*'], operations: ['*'] };
  const hooks = hooksIn(
    { maps: validate(ConfigMap, () => {}), secrets: validate(Secret, () => {}), any: validate(everything, () => {}) },
    'validate',
  );
  expect(auditPermissions(hooks, testSettings({ audit: { skip: ['secrets'] } }))).toEqual([
    { apiGroups: [''], resources: ['configmaps'], verbs: ['list'] },
  ]);
});

test("SARIF holds no exception's text, and a replica's finding keeps its fingerprint when the Pod is replaced", async () => {
  const namespace = await createNamespace(api.client);
  const cwd = writeProject({
    'hooks/all.ts': `import { deny, validate } from 'podless'; import { Pod } from 'podless/kinds';
      export const named = validate(Pod, ({ object }) => deny(object.metadata.name));
      export const throws = validate(Pod, () => { throw new Error('PASSWORD ' + Math.random()); });`,
  });
  const ownerReferences = [{ apiVersion: 'example.com/v1', kind: 'Set', name: 'set', uid: '1', controller: true }];
  const fingerprints = [];
  for (const name of ['set-a', 'set-b']) {
    await api.client.create(pod(name, namespace, {}, { ownerReferences }));
    const { stdout, stderr } = await podless(['audit', '-n', namespace, '--sarif', '--kubeconfig', api.kubeconfig], {
      cwd,
    });
    await api.client.delete(Pod, { name, namespace });
    expect([stdout.includes('PASSWORD'), stderr.includes('PASSWORD')]).toEqual([false, true]);
    fingerprints.push(JSON.parse(stdout).runs[0].results.map((result) => result.partialFingerprints));
  }
  expect([fingerprints[0].length, fingerprints[0]]).toEqual([2, fingerprints[1]]);
});

describe('a project', () => {
  const exceptions = [{ hook: 'noRoot', namespace: 'agents', name: 'agent', reason: 'agreed', until: '2999-01-01' }];
  const project = writeProject({
    'podless.yaml': { name: 'test', admission: { exceptions } },
    'hooks/all.ts': `import { deny, mutate, validate } from 'podless'; import { Namespace, Pod } from 'podless/kinds';
      export const team = mutate(Pod, { reads: [Namespace] }, async ({ object, namespace, kube }) => {
        object.metadata.labels = { ...(await kube.get(Namespace, { name: namespace })).metadata.labels };
      });
      export const hasTeam = validate(Pod, { mode: 'warn', namespaceSelector: { audited: 'yes' } }, ({ object }) => [!object.metadata.labels?.team && deny('no team')]);
      export const noRoot = validate(Pod, ({ object }) => [object.spec.containers[0].securityContext?.runAsUser === 0 && deny('root')]);
      export const keep = validate(Namespace, { operations: ['DELETE'] }, () => deny('never'));`,
  });
  const command = (...args) => podless(['audit', '--project', project, '--kubeconfig', api.kubeconfig, ...args]);
  const root = { securityContext: { runAsUser: 0 } };
  const report = `Deployment shop/web: denied: noRoot: the Pods of this Deployment will be denied: root
Pod shop/bare: warning: hasTeam: no team
`;

  beforeAll(async () => {
    await createNamespace(api.client, 'shop', { audited: 'yes', team: 'checkout' });
    const web = await api.client.create(deployment('web', 'shop', root));
    const ownerReferences = [
      { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web', uid: web.metadata.uid, controller: true },
    ];
    const unreported = [
      { ...deployment('web-1', 'shop', root, { ownerReferences }), kind: 'ReplicaSet' },
      pod('exempt', 'kube-system', root),
      pod('unselected', 'few'),
    ];
    await Promise.all([pod('bare', 'shop'), ...unreported].map((object) => api.client.create(object)));
  });

  test('is audited by the command, which says what it leaves out', async () => {
    expect(await command()).toEqual({
      code: 1,
      stdout: `${report}4 objects audited: 1 denial, 1 warning\n`,
      stderr: 'keep is not audited: it does not guard the creation of a kind that it names\n',
    });
  });

  test.each([
    ['--hook hasTeam', 0, '0 denials, 1 warning'],
    ['--hook hasTeam --strict', 1, '0 denials, 1 warning'],
    ['-n few', 0, '1 object audited'],
    ['-n shpo', 2, 'there is no namespace shpo'],
    ['--hook noroot', 2, 'did you mean "noRoot"'],
    ['--hook keep', 2, 'keep cannot be audited'],
    ['--last --sarif', 2, 'cannot be used with'],
    ['--last', 1, 'has not finished an audit'],
  ])('audit %s exits with %i', async (args, code, text) => {
    const result = await command(...args.split(' '));
    expect([result.code, result.stdout + result.stderr]).toEqual([code, expect.stringContaining(text)]);
  });

  test("--sarif points each finding at its hook's file, and says when the audit is incomplete", async () => {
    const sarif = async () => {
      const { code, stdout } = await podless(['audit', '--kubeconfig', proxy.kubeconfig, '--sarif'], { cwd: project });
      return { code, ...JSON.parse(stdout).runs[0] };
    };
    const whole = await sarif();
    const locations = [{ physicalLocation: { artifactLocation: { uri: 'hooks/all.ts' }, region: { startLine: 1 } } }];
    expect(whole).toMatchObject({
      code: 1,
      invocations: [{ executionSuccessful: true }],
      results: [
        {
          ruleId: 'noRoot',
          level: 'error',
          message: { text: expect.stringMatching(/^Deployment shop\/web: /) },
          locations,
        },
        { ruleId: 'hasTeam', level: 'warning', message: { text: 'Pod shop/bare: no team' }, locations },
      ],
    });
    expect(new Set(whole.results.map((result) => result.partialFingerprints.primaryLocationLineHash)).size).toBe(2);
    proxy.inject(({ url }) => url.includes('/deployments'), { code: 403 });
    expect(await sarif()).toMatchObject({
      code: 1,
      invocations: [{ executionSuccessful: false, toolExecutionNotifications: [{ level: 'error' }] }],
      results: [whole.results[1]],
    });
  });

  test('--strict passes what an exception approves', async () => {
    await createNamespace(api.client, 'agents');
    const agent = await api.client.create(deployment('agent', 'agents', root));
    const result = await command('-n', 'agents', '--strict');
    await api.client.delete(agent, agent.metadata);
    expect([result.code, result.stdout]).toEqual([0, expect.stringContaining('(excepted until 2999-01-01: agreed)')]);
  });

  test('is audited alike by the packaged function, with only its own permissions', async () => {
    const stack = await deployStack(project, api, ['validate', 'mutate', 'reconcile', 'audit']);
    try {
      await stack.invoke('reconcile');
      expect(await stack.invoke('audit')).toEqual({ default: { failures: [] } });
      const { stdout } = await command('--last');
      expect(stdout.split('\n')).toEqual(expect.arrayContaining(report.split('\n')));
      expect(stdout).toMatch(/4 objects audited at \S+: 1 denial, 1 warning/);
    } finally {
      await stack.stop();
    }
  });
});
