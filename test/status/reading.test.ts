import { describe, expect, test, vi } from 'vitest';
import { ConfigMap, Namespace, Secret } from '../../lib/kube/kinds.ts';
import { Application } from '../../lib/status/application.ts';
import { configMap, crd, createNamespace, deployment } from '../support/objects.ts';
import { application, condition, crashingPod, nested, of, rolledOut, runningPod, service, web } from './objects.ts';
import { cluster, create, edit, get, members, ns, proxy, runOnce, saying, useStatusRuns } from './runs.ts';

const statusless = crd('Policy', { plural: 'policies' });
statusless.spec.versions[0].subresources = undefined;
const sealed = crd('Sealed');
sealed.spec.versions[0].additionalPrinterColumns = [
  { name: 'Synced', type: 'string', jsonPath: '.status.conditions[0].status' },
];
useStatusRuns([
  statusless,
  sealed,
  crd('Database', { versions: ['v1', 'v2'] }),
  crd('Application', { group: 'argoproj.io' }),
]);

describe('membership', () => {
  test("follows Kubernetes' selectors, but an empty one matches nothing", async () => {
    const selecting = (name, selector) => application(name, ns, ['Service'], {}, { selector });
    const expressing = (name, operator, values) =>
      selecting(name, { matchExpressions: [{ key: 'app', operator, values }] });
    await create(
      ...['a', 'A', 'z', undefined].map((app, index) => service(`s${index}`, ns, of(app))),
      expressing('in', 'In', ['a', 'b']),
      expressing('not-in', 'NotIn', ['a', 'z']),
      expressing('exists', 'Exists'),
      expressing('lacks', 'DoesNotExist'),
      selecting('empty', {}),
      selecting('absent', undefined),
    );
    const { applications, empty } = await runOnce();
    expect(
      Object.fromEntries(applications.map(({ name, components }) => [name, components.map((c) => c.name).join()])),
    ).toEqual({
      in: 's0',
      'not-in': 's1,s3',
      exists: 's0,s1,s2',
      lacks: 's3',
      empty: '',
      absent: '',
    });
    expect(empty).toMatchObject(saying('Unknown', 'matches nothing'));
  });

  test('an Application that cannot be understood widens to nothing, and affects no other', async () => {
    const expressions = [
      { key: '', operator: 'Exists' },
      { key: 'app', operator: '' },
      { key: 'app', operator: 'Like', values: ['good'] },
      { key: 'app', operator: 'In', values: [] },
      { key: 'app', operator: 'In', values: ['x),app in (good'] },
      { key: 'app', operator: 'Exists', values: ['good'] },
    ];
    const bad = [
      ...expressions.map((one, index) =>
        application(
          `e${index}`,
          ns,
          ['Service'],
          {},
          { selector: { matchLabels: { app: 'good' }, matchExpressions: [one] } },
        ),
      ),
      { ...application('no-spec', ns, []), spec: undefined },
      application('no-kinds', ns, []),
      application('bad-namespace', ns, ['Service'], { annotations: { 'kappnav.component.namespaces': '../x' } }),
    ];
    await create(...bad, application('good', ns, ['Service']), service('s', ns, of('good')));
    const found = await runOnce();
    expect(found.failures).toEqual([]);
    expect(found.good.status).toBe('Normal');
    for (const { metadata } of bad) {
      expect(found[metadata.name]).toMatchObject({
        status: 'Unknown',
        reason: expect.stringMatching(/^(spec|kappnav)\./),
        components: [],
      });
    }
  });

  test('takes groups as people write them, and never by the kind alone', async () => {
    const spellings = [
      ...[undefined, '', 'core', 'v1', 'core/v1'].map((group) => ({ group, kind: 'Service' })),
      ...['apps', 'apps/v1', 'extensions'].map((group) => ({ group, kind: 'deployment' })),
    ];
    const naming = (name, componentKinds) =>
      application(name, ns, [], {}, { componentKinds, selector: { matchLabels: { app: 'x' } } });
    await create(
      service('s', ns, of('x')),
      web('d', ns, of('x')),
      { apiVersion: 'v1', kind: 'Endpoints', metadata: { name: 'e', namespace: ns, ...of('x') } },
      ...spellings.map((entry, index) => naming(`a${index}`, [entry])),
      naming('all', [...spellings, { kind: 'Endpoints' }, { group: 'networking.k8s.io', kind: 'Ingress' }]),
      naming('knative', [{ group: 'serving.knative.dev', kind: 'Service' }]),
    );
    const found = await runOnce();
    for (const index of spellings.keys())
      expect(members(found[`a${index}`])).toEqual([index < 5 ? 'Service s' : 'Deployment d']);
    // A listed kind with no objects is no error.
    expect([found.all.status, members(found.all)]).toEqual(['Normal', ['Deployment d', 'Endpoints e', 'Service s']]);
    expect(found.knative).toMatchObject({
      ...saying('Unknown', 'no kind Service in the group serving.knative.dev; the built-in Service is in core'),
      components: [],
    });
  });

  test('reaches the namespaces that it names and the allow-list has, and cluster-scoped objects', async () => {
    const [named, barred, unnamed] = await Promise.all([1, 2, 3].map(() => createNamespace(cluster.client)));
    await create(
      application(ns, ns, ['Service', 'ClusterRole.rbac.authorization.k8s.io'], {
        annotations: { 'kappnav.component.namespaces': `${named}, ${barred}` },
      }),
      ...Object.entries({ own: ns, named, barred, unnamed }).map(([name, namespace]) =>
        service(name, namespace, of(ns)),
      ),
      { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata: { name: 'role', ...of(ns) } },
    );
    const found = await runOnce({ namespaces: [ns, named, unnamed], share: { [named]: [ns], [barred]: ['*'] } });
    expect(members(found[ns])).toEqual(['ClusterRole role', 'Service named', 'Service own']);
    expect(found[ns]).toMatchObject(saying('Unknown', `the namespace ${barred} is not among status.namespaces`));
  });

  test('learns nothing of a namespace that does not share its status, not even whether it exists', async () => {
    const other = await createNamespace(cluster.client);
    const naming = (name) => ({ annotations: { 'kappnav.component.namespaces': name } });
    await create(
      application('a', ns, ['Pod', nested], naming(other)),
      application('guess', ns, ['Pod'], naming('absent')),
      runningPod('own', ns, of('a')),
      crashingPod('payroll', other, of('a')),
      application('payroll', other, ['Pod'], of('a')),
    );
    const run = (more = {}) => runOnce({ namespaces: [ns, other, 'absent'], ...more });
    const shareWith = (readers) =>
      cluster.client.patch(
        Namespace,
        { name: other },
        { metadata: { annotations: { 'podless.dev/share-status-with': readers } } },
      );
    const refused = saying('Unknown', `add ${ns} to that namespace's annotation podless.dev/share-status-with`);
    const all = ['Application payroll', 'Pod own', 'Pod payroll'];

    const first = await run();
    expect(first).toMatchObject({ a: refused, failures: [] });
    expect(first.guess.reason).toBe(first.a.reason.replaceAll(other, 'absent'));
    expect(members((await run({ share: { [other]: [ns] } })).a)).toEqual(all);
    for (const readers of [`someone, ${ns}`, '*']) {
      await shareWith(readers);
      expect(members((await run()).a)).toEqual(all);
    }

    proxy.inject(({ url }) => url.startsWith('/api/v1/namespaces?'), { code: 400 });
    expect(await run()).toMatchObject({
      a: { ...saying('Unknown', 'injected 400'), components: [{ name: 'own' }] },
      failures: Array(2).fill(expect.stringContaining('shares its status')),
    });
    // Without permission to list them, each namespace is read by itself.
    proxy.inject(({ url }) => /^\/api\/v1\/namespaces(\?|\/absent(\?|$))/.test(url), { code: 403 }, 2);
    const { a, guess } = await run();
    expect([members(a), guess]).toMatchObject([all, saying('Unknown', 'injected 403')]);

    await shareWith(`${ns}-2`);
    expect((await run()).a).toMatchObject(refused);
    expect(JSON.stringify(await get(Application, 'a'))).not.toContain('payroll');
  });

  test("an Application holds its namesake elsewhere and Argo CD's, but not itself nor one that opts out", async () => {
    const other = await createNamespace(cluster.client);
    await create(
      application(
        'a',
        ns,
        [nested, 'Application.argoproj.io'],
        of('a', { annotations: { 'kappnav.component.namespaces': other } }),
      ),
      application('a', other, ['Service'], of('a')),
      service('s', other, of('a')),
      application('apart', ns, ['Service'], of('a', { annotations: { 'podless.dev/roll-up': 'false' } })),
      {
        apiVersion: 'argoproj.io/v1',
        kind: 'Application',
        metadata: { name: 'argo', namespace: ns, ...of('a') },
        status: { health: { status: 'Healthy' } },
      },
    );
    const { applications } = await runOnce({ namespaces: [ns, other], share: { [other]: [ns] } });
    expect(applications.find(({ name, namespace }) => name === 'a' && namespace === ns)).toMatchObject({
      status: 'Normal',
      components: [{ name: 'a', namespace: other }, { name: 'argo' }],
    });
  });

  test('lists each kind once for all Applications, by selector, at its stored version', async () => {
    await create(...['a', 'b', 'c'].map((name) => application(name, ns, ['Service', 'Database.example.com'])));
    await runOnce();
    const lists = proxy.requests
      .map(({ url }) => decodeURIComponent(url))
      .filter((url) => /\/(services|databases)\?/.test(url));
    expect(lists.sort()).toEqual([
      `/api/v1/namespaces/${ns}/services?labelSelector=app in (a,b,c)&limit=1000`,
      `/apis/example.com/v1/namespaces/${ns}/databases?labelSelector=app in (a,b,c)&limit=1000`,
    ]);
  });

  test('lists the whole cluster for many namespaces, or each of them where that is forbidden', async () => {
    const namespaces = await Promise.all(Array.from({ length: 9 }, () => createNamespace(cluster.client)));
    await create(...namespaces.flatMap((name) => [application('a', name, ['Service']), service('s', name, of('a'))]));
    async function listsAndCounts() {
      const { applications } = await runOnce({ namespaces });
      return [
        proxy.requests.filter(({ url }) => url.includes('/services?')).length,
        applications.map(({ ready }) => ready).join(''),
      ];
    }
    expect(await listsAndCounts()).toEqual([1, '111111111']);
    proxy.inject(({ url }) => url.startsWith('/api/v1/services?'), { code: 403 });
    expect(await listsAndCounts()).toEqual([10, '111111111']);
  });
});

describe('health', () => {
  const custom = (kind, name) => ({
    apiVersion: 'example.com/v1',
    kind,
    metadata: { name, namespace: ns, ...of(name) },
  });

  test('is the worst of the Deployments, Pods and Services, whatever their annotations say', async () => {
    const stale = { annotations: { 'kappnav.status.value': 'Failed' } };
    await create(
      application('a', ns, ['Deployment.apps', 'Pod', 'Service']),
      web('d', ns, of('a', stale), 1),
      runningPod('p', ns, of('a')),
      service('s', ns, of('a', stale)),
    );
    expect((await runOnce()).a).toMatchObject({
      status: 'In Progress',
      reason: `Deployment ${ns}/d: 1/3 available`,
      ready: 2,
    });
    await create(crashingPod('q', ns, of('a')));
    expect((await runOnce()).a).toMatchObject(saying('Problem', `Pod ${ns}/q: container main: CrashLoopBackOff`));
  });

  test('an object with no status is healthy only if its kind has none', async () => {
    await create(
      custom('Policy', 'a'),
      custom('Database', 'b'),
      application('a', ns, ['Policy.example.com']),
      application('b', ns, ['Database.example.com']),
    );
    expect(await runOnce()).toMatchObject({ a: { status: 'Normal' }, b: saying('Pending', 'has not reported') });
  });

  test('Synced alone is healthy only for a kind whose CRD shows it in place of Ready', async () => {
    const status = { conditions: [condition('Synced', 'True')] };
    await create(
      { ...custom('Sealed', 'a'), status },
      { ...custom('Database', 'b'), status },
      application('a', ns, ['Sealed.example.com']),
      application('b', ns, ['Database.example.com']),
    );
    expect(await runOnce()).toMatchObject({
      a: { status: 'Normal' },
      b: saying('Pending', 'nothing says that it is ready'),
    });
  });

  test('a StatefulSet is a Problem when its Pod crash-loops', async () => {
    const set = { ...deployment('db', ns, {}, of('a')), kind: 'StatefulSet', status: rolledOut(0, 1) };
    await create(
      application('a', ns, ['StatefulSet.apps']),
      set,
      crashingPod('db-0', ns, of('db')),
      crashingPod('a-stranger', ns, of('x')),
    );
    expect((await runOnce()).a).toMatchObject(
      saying('Problem', '0/1 ready; Pod db-0: container main: CrashLoopBackOff'),
    );
  });

  test('a claim that waits for its first consumer is idle', async () => {
    const objectsFor = (name, volumeBindingMode) => [
      {
        apiVersion: 'storage.k8s.io/v1',
        kind: 'StorageClass',
        metadata: { name },
        provisioner: 'example.com/disk',
        volumeBindingMode,
      },
      {
        apiVersion: 'v1',
        kind: 'PersistentVolumeClaim',
        metadata: { name, namespace: ns, ...of(name) },
        spec: { storageClassName: name, accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
      },
      application(name, ns, ['PersistentVolumeClaim']),
    ];
    await create(...objectsFor('late', 'WaitForFirstConsumer'), ...objectsFor('eager', 'Immediate'));
    expect(await runOnce()).toMatchObject({
      late: { status: 'Normal' },
      eager: saying('Pending', 'waiting for a volume'),
    });
  });

  test('an annotation goes before a hook, and a hook that fails harms only its own objects', async () => {
    const answers = {
      hooked: () => ({ status: 'Warning', reason: 'by hook' }),
      pinned: () => ({ status: 'Failed' }),
      passed: () => undefined,
      throws: () => JSON.parse('{'),
      garbled: () => 'Normal',
      unlisted: () => ({ status: 'Broken', reason: 'oh' }),
    };
    const pin = (name) => (name === 'pinned' ? { annotations: { 'podless.dev/health': 'Suspended' } } : {});
    await create(
      ...Object.keys(answers).flatMap((name) => [
        application(name, ns, ['ConfigMap']),
        configMap(name, ns, { name }, of(name, pin(name))),
      ]),
    );
    const hooks = [
      { type: 'health', name: 'judge', kind: ConfigMap, options: {}, run: ({ data }) => answers[data.name]() },
    ];
    expect(await runOnce({}, { hooks })).toMatchObject({
      hooked: saying('Warning', 'by hook'),
      pinned: { status: 'Suspended' },
      passed: { status: 'Normal' },
      throws: saying('Unknown', 'the hook judge failed'),
      garbled: saying('Unknown', 'must return { status, reason }'),
      unlisted: saying('Unknown', '"Broken" is not in the precedence list (oh)'),
    });
  });

  test.each([
    ['is refused', { code: 403 }, 'injected 403'],
    ['is not a list', { code: 200, body: {} }, 'did not answer with a list'],
    ['hangs', 'stall', 'out of time'],
  ])('a list that %s makes Unknown those who need it, and no other', async (_title, fault, cause) => {
    await create(
      application('a', ns, ['Service', 'Pod'], of('parent')),
      application('parent', ns, [nested]),
      application('b', ns, ['Service']),
      service('a', ns, of('a')),
      service('b', ns, of('b')),
    );
    proxy.inject(({ url }) => url.includes('/pods?'), fault, 99);
    const unknown = saying('Unknown', cause);
    expect(await runOnce({}, { deadlineMs: 12_000 })).toMatchObject({
      a: unknown,
      parent: unknown,
      b: { status: 'Normal' },
      failures: [expect.stringMatching(/^could not list Pod/)],
    });
    expect((await get(Application, 'a')).status.conditions).toMatchObject([{ type: 'Ready', status: 'Unknown' }]);
  });

  test('kappnav-config is honoured where the settings are silent, and checked', async () => {
    const data = {
      'app-status-precedence': '\ufeff["Normal",\r\n"In Progress", "Murky"]\r\n',
      'status-unknown': 'Murky',
      'app-namespaces': ns,
    };
    await create(
      configMap('kappnav-config', ns, data),
      application('a', ns, ['Deployment.apps', 'Service']),
      application('empty', ns, ['Pod']),
      web('d', ns, of('a'), 1),
      service('s', ns, of('a')),
    );
    expect((await runOnce({ namespaces: undefined })).applications.map(({ status }) => status)).toEqual([
      'Normal',
      'Murky',
    ]);
    expect(await runOnce({ unknown: 'Hazy' })).toMatchObject({
      a: { status: 'In Progress' },
      empty: { status: 'Hazy' },
    });
    await edit(ConfigMap, 'kappnav-config', { data: { 'app-status-precedence': 'Normal, Murky' } });
    expect(await runOnce()).toMatchObject({
      a: { status: 'In Progress' },
      failures: [expect.stringContaining('kappnav-config: the precedence must be a list')],
    });
  });

  test('a hook that never returns makes its objects Unknown, and is not asked again', async () => {
    await create(
      application('a', ns, ['ConfigMap']),
      ...[...Array(20).keys()].map((n) => configMap(`c${n}`, ns, {}, of('a'))),
    );
    const run = vi.fn(() => new Promise(() => {}));
    const { a } = await runOnce({}, { hooks: [{ type: 'health', name: 'slow', kind: ConfigMap, options: {}, run }] });
    expect(a.components).toMatchObject(Array(20).fill(saying('Unknown', 'the hook slow failed: no answer after')));
    expect(run.mock.calls.length).toBeLessThan(20);
  });

  test('a Secret is read as metadata, and none of its annotations is kept', async () => {
    const annotations = { 'podless.dev/health': 'Failed', 'podless.dev/health-reason': 'hunter2' };
    await create(application('a', ns, ['Secret']), {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 's', namespace: ns, ...of('a', { annotations }) },
      stringData: { password: 'hunter2' },
    });
    const hooks = [
      {
        type: 'health',
        name: 'echo',
        kind: Secret,
        options: {},
        run: (secret) => ({ status: 'Normal', reason: JSON.stringify([secret.data, secret.metadata.annotations]) }),
      },
    ];
    expect((await runOnce({ annotateComponents: true }, { hooks })).a.components).toMatchObject([
      { status: 'Normal', reason: '[null,null]' },
    ]);
    const asked = proxy.requests.filter(({ url }) => url.includes('/secrets'));
    expect(asked.map(({ headers }) => headers.accept)).toEqual([expect.stringContaining('PartialObjectMetadataList')]);
  });
});
