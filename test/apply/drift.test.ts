import { describe, expect, it } from 'vitest';
import { printYaml } from '../../lib/core/yaml/index.ts';
import { kubectl } from '../support/cli.ts';
import { configMap, crd, deployment, uniqueName } from '../support/objects.ts';
import {
  annotated,
  deadWebhook,
  instance,
  manyConfigMaps,
  newProject,
  patchAs,
  read,
  secret,
  service,
  useProxiedCluster,
  withSpec,
  writtenNames,
} from './support.ts';

const both = useProxiedCluster();
const { cluster } = both;

describe('drift', () => {
  it('makes no write when nothing changed, and as many requests for 120 objects as for 2', async () => {
    const counts = [];
    for (const size of [1, 60]) {
      const { ns, apply } = await newProject(both);
      await apply(manyConfigMaps(size, ns).flatMap((map) => [map, secret(map.metadata.name, ns, { a: 'b' })]));
      expect((await apply()).lines).toEqual([]);
      expect(both.proxy.requests.filter(({ method }) => method !== 'GET')).toEqual([]);
      counts.push(both.proxy.requests.filter(({ url }) => url !== '/api/v1').length);
    }
    expect(counts).toEqual([4, 4]);
  });

  const env = [
    { name: 'A', value: '1' },
    { name: 'B', value: '$(A)' },
  ];
  const main = '/spec/template/spec/containers/0';
  it.each([
    ['a changed field', 'kubectl-patch', [{ op: 'replace', path: `${main}/image`, value: 'other' }]],
    ['a removed field', 'script', [{ op: 'remove', path: `${main}/env/1` }]],
    ['a reordered list', 'script', [{ op: 'move', from: `${main}/env/1`, path: `${main}/env/0` }]],
    ['a removed label', 'script', [{ op: 'remove', path: '/metadata/labels' }]],
    ['what kubectl edit added', 'kubectl-edit', [{ op: 'add', path: `${main}/args`, value: ['--debug'] }]],
    [
      'a value that kubectl edit made a reference',
      'kubectl-edit',
      [
        {
          op: 'replace',
          path: `${main}/env/0`,
          value: { name: 'A', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
        },
      ],
    ],
    [
      'a change behind wiped managedFields',
      'script',
      [
        { op: 'replace', path: `${main}/image`, value: 'other' },
        { op: 'replace', path: '/metadata/managedFields', value: [{}] },
      ],
    ],
  ])('repairs %s', async (_what, manager, patch) => {
    const { ns, apply } = await newProject(both);
    const web = deployment('web', ns, { env });
    await apply([web]);
    const before = await read(cluster, web);
    await patchAs(cluster, manager, web, patch);
    expect((await apply()).lines).toEqual(['configured Deployment web']);
    expect(await read(cluster, web)).toMatchObject({ metadata: { labels: before.metadata.labels } });
    expect((await read(cluster, web)).spec).toEqual(before.spec);
    await apply();
    expect(both.proxy.writes()).toEqual([]);
  });

  it('makes a deleted object again', async () => {
    const { ns, apply } = await newProject(both);
    await apply([configMap('map', ns)]);
    await cluster.client.delete(configMap('map'), { name: 'map', namespace: ns });
    expect((await apply()).lines).toEqual(['created ConfigMap map']);
  });

  it('takes neither status nor what others add for drift', async () => {
    const { ns, apply } = await newProject(both);
    const web = deployment('web', ns);
    await apply([web]);
    await patchAs(cluster, 'controller', web, { status: { replicas: 1 } }, 'status');
    await patchAs(cluster, 'kubectl-rollout', web, {
      spec: { template: { metadata: { annotations: { restartedAt: 'now' } } } },
    });
    await patchAs(cluster, 'injector', web, [
      { op: 'add', path: '/spec/template/spec/containers/0', value: { name: 'side', image: 'car' } },
    ]);
    await apply();
    expect(both.proxy.writes()).toEqual([]);
  });

  it('does not take a failed list for an empty one', async () => {
    const { ns, apply } = await newProject(both);
    await apply([configMap('map', ns)]);
    both.proxy.fault = ({ url }) => (url.includes('labelSelector') ? { code: 400 } : undefined);
    expect((await apply()).lines).toEqual(['failed ConfigMap map']);
    expect(writtenNames(both.proxy)).toEqual([]);
  });

  it('leaves a suspended object alone until the annotation goes', async () => {
    const { ns, apply } = await newProject(both);
    const map = configMap('map', ns, { a: '1' });
    await apply([map]);
    await patchAs(cluster, 'kubectl-edit', map, {
      metadata: { annotations: { 'podless.dev/suspend': 'true' } },
      data: { a: '2' },
    });
    expect((await apply()).lines).toEqual(['skipped ConfigMap map']);
    expect(both.proxy.writes()).toEqual([]);
    await patchAs(cluster, 'kubectl-edit', map, { metadata: { annotations: null } });
    await apply();
    expect((await read(cluster, map)).data).toEqual({ a: '1' });
  });
});

describe('conflicts', () => {
  it("leaves an autoscaler's replicas to it, and still undoes a kubectl edit", async () => {
    const { ns, apply } = await newProject(both);
    const web = withSpec(deployment('web', ns), { replicas: 2, minReadySeconds: 1 });
    await apply([web]);
    await patchAs(cluster, 'kube-controller-manager', web, { spec: { replicas: 7 } }, 'scale');
    await patchAs(cluster, 'kubectl-edit', web, { spec: { minReadySeconds: 9 } });
    const warnings = [];
    expect((await apply()).changes).toMatchObject([{ action: 'configured', warnings }]);
    expect((await read(cluster, web)).spec).toMatchObject({ replicas: 7, minReadySeconds: 1 });
    await patchAs(cluster, 'kube-controller-manager', web, { spec: { replicas: 8 } }, 'scale');
    expect((await apply()).changes).toMatchObject([{ action: 'unchanged', warnings }]);
    expect(both.proxy.writes()).toEqual([]);
    await apply(undefined, { forceConflicts: true });
    expect((await read(cluster, web)).spec.replicas).toBe(2);
  });

  it('takes a field back once its other manager has removed it', async () => {
    const { ns, apply } = await newProject(both);
    const map = configMap('map', ns, { 'a.b': '1', c: '1' });
    await apply([map]);
    await patchAs(cluster, 'operator', map, { data: { 'a.b': '2' } });
    await apply();
    expect((await read(cluster, map)).data['a.b']).toBe('2');
    await patchAs(cluster, 'operator', map, { data: { 'a.b': null } });
    await apply();
    expect((await read(cluster, map)).data).toEqual(map.data);
  });

  it('finds a field of a list item whose position and key differ from the manifest', async () => {
    const { ns, apply } = await newProject(both);
    const ports = [
      { name: 'a', port: 80, targetPort: 1 },
      { name: 'b', port: 81, targetPort: 2 },
    ];
    await apply([service('web', ns, { ports })]);
    await patchAs(cluster, 'mesh', service('web', ns), [{ op: 'replace', path: '/spec/ports/1/targetPort', value: 9 }]);
    await apply([service('web', ns, { ports: [ports[1], { ...ports[0], targetPort: 3 }] })]);
    expect((await read(cluster, service('web', ns))).spec.ports.map(({ targetPort }) => targetPort)).toEqual([9, 3]);
  });

  it.each([
    [{ 'kluctl.io/force-apply': 'true' }, 'operator', 'ours ours'],
    [{ 'kluctl.io/force-apply-field-1': 'data["a.b"]' }, 'operator', 'ours theirs'],
    [{ 'kluctl.io/force-apply-manager': 'oper.*' }, 'operator', 'ours ours'],
    [{ 'kluctl.io/force-apply-manager': 'oper' }, 'operator', 'theirs theirs'],
    [{ 'kluctl.io/ignore-conflicts': 'true' }, 'kubectl-edit', 'theirs theirs'],
    [{ 'kluctl.io/ignore-conflicts-field': '$.data.c' }, 'kubectl-edit', 'ours theirs'],
    [{ 'kluctl.io/force-apply': 'true', 'kluctl.io/ignore-conflicts-field': 'data.*' }, 'operator', 'theirs theirs'],
    [{}, 'k9s', 'ours ours'],
    [{}, 'not-kubectl', 'theirs theirs'],
  ])('with %j, a change by %s ends as: %s', async (annotations, manager, values) => {
    const { ns, apply } = await newProject(both);
    const map = configMap('map', ns, { 'a.b': 'ours', c: 'ours' }, { annotations });
    await apply([map]);
    await patchAs(cluster, manager, map, { data: { 'a.b': 'theirs', c: 'theirs' } });
    await apply();
    expect(Object.values((await read(cluster, map)).data).join(' ')).toBe(values);
  });

  it('follows conflictResolution, unless an annotation outranks it', async () => {
    const { ns, apply } = await newProject(both);
    const maps = ['plain', 'annotated', 'unmatched'].map((name) => configMap(name, ns, { a: 'ours' }));
    maps[1].metadata.annotations = { 'kluctl.io/ignore-conflicts': 'true' };
    const conflictResolution = ['plain', 'annotated'].map((name) => ({
      fieldPathRegex: '^data\\.a$',
      name,
      action: 'force-apply',
    }));
    await apply({ 'deployment.yaml': { deployments: [{ path: 'app' }], conflictResolution }, 'app/maps.yaml': maps });
    for (const map of maps) await patchAs(cluster, 'operator', map, { data: { a: 'theirs' } });
    await apply();
    const live = await Promise.all(maps.map((map) => read(cluster, map)));
    expect(live.map(({ data }) => data.a)).toEqual(['ours', 'theirs', 'theirs']);
  });

  it('fills a map that another manager left empty', async () => {
    const { ns, apply } = await newProject(both);
    await cluster.client.apply(configMap('map', ns, {}));
    await apply([configMap('map', ns, { a: '1' })]);
    expect((await read(cluster, configMap('map', ns))).data).toEqual({ a: '1' });
  });

  it('judges again when the object changes just before the forced write', async () => {
    const { ns, apply } = await newProject(both);
    const map = configMap('map', ns, { a: 'ours', b: 'ours' });
    await apply([map]);
    await patchAs(cluster, 'kubectl-patch', map, { data: { a: 'edited' } });
    both.proxy.fault = async ({ url }) => {
      if (url.includes('force=true')) await patchAs(cluster, 'operator', map, { data: { b: 'theirs' } });
    };
    expect((await apply()).lines).toEqual(['conflict ConfigMap map']);
    expect((await read(cluster, map)).data).toEqual({ a: 'ours', b: 'theirs' });
  });

  it('leaves the rules of an aggregated ClusterRole to its controller, even when forcing', async () => {
    const { ns, apply } = await newProject(both, { forceConflicts: true });
    const aggregationRule = { clusterRoleSelectors: [{ matchLabels: { ns } }] };
    const role = {
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRole',
      metadata: { name: ns },
      aggregationRule,
      rules: [],
    };
    await apply([role]);
    await patchAs(cluster, 'aggregator', role, { rules: [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }] });
    await apply();
    expect(both.proxy.writes()).toEqual([]);
  });

  it.each([
    ['client-side kubectl', []],
    ['server-side kubectl', ['--server-side']],
    ['kluctl', ['--server-side', '--field-manager=kluctl']],
  ])('takes over from %s, so that a dropped field goes', async (_who, flags) => {
    const { ns, apply } = await newProject(both);
    const probe = (check) => deployment('web', ns, { livenessProbe: check });
    const old = [configMap('map', ns, { a: '1', b: '2' }), probe({ httpGet: { port: 80 } })];
    await kubectl(cluster, ['apply', ...flags, '-f-'], old.map((object) => printYaml(object)).join('---\n'));
    await patchAs(cluster, 'operator', old[0], { data: { c: '3' } });
    const [previewed] = (await apply([configMap('map', ns, { a: '1' })], { dryRun: true })).changes;
    expect(previewed.after.data).toEqual({ a: '1', c: '3' });
    const { lines } = await apply([configMap('map', ns, { a: '1' }), probe({ exec: { command: ['true'] } })]);
    expect(lines).toEqual(['configured ConfigMap map', 'configured Deployment web']);
    const live = await read(cluster, old[0]);
    expect([live.data, live.metadata.annotations]).toEqual([{ a: '1', c: '3' }, undefined]);
    await apply();
    expect(both.proxy.writes()).toEqual([]);
  });

  it("refuses another project's object, even when forcing", async () => {
    const [first, second] = [await newProject(both), await newProject(both, { forceConflicts: true })];
    const map = configMap('map', first.ns, { a: 'first' });
    await first.apply([map]);
    const { failures } = await second.apply([{ ...map, data: { a: 'second' } }]);
    expect(failures).toEqual([expect.stringContaining(`it belongs to the project "${first.name}"`)]);
    await second.apply([configMap('other', first.ns)]);
    expect((await read(cluster, map)).data).toEqual(map.data);
  });
});

describe('a field that another manager changed', () => {
  const image = '/spec/template/spec/containers/0/image';

  it('is a conflict until a rule settles it, or it gets the value of the manifest', async () => {
    const { ns, apply } = await newProject(both);
    const web = deployment('web', ns);
    const setImage = (value) => patchAs(cluster, 'Mozilla', web, [{ op: 'replace', path: image, value }]);
    await apply([web]);
    await setImage('edited');
    const field = 'spec.template.spec.containers[0].image';
    const failures = [expect.stringContaining(`Mozilla set another value in ${field}; annotate`)];
    expect(await apply()).toMatchObject({ lines: ['conflict Deployment web'], failures });
    expect(await apply()).toMatchObject({ lines: ['conflict Deployment web'], failures });
    expect(both.proxy.writes()).toEqual([]);
    await setImage(web.spec.template.spec.containers[0].image);
    expect((await apply()).failures).toEqual([]);

    await setImage('edited');
    const imageAfter = async (rule) => {
      expect((await apply([annotated(web, { [`kluctl.io/${rule}-field`]: field })])).failures).toEqual([]);
      return (await read(cluster, web)).spec.template.spec.containers[0].image;
    };
    expect([await imageAfter('ignore-conflicts'), await imageAfter('force-apply')]).toEqual([
      'edited',
      'registry.example/app:1',
    ]);
  });

  it.each([
    ['keda', undefined, []],
    ['custom-scaler', 'scale', []],
    ['k3s', 'scale', []],
    ['node-fetch', 'scale', ['conflict Deployment web']],
    ['Mozilla', 'scale', ['conflict Deployment web']],
    ['script', undefined, ['conflict Deployment web']],
  ])('when %s sets replicas through %s, gives %j', async (manager, subresource, lines) => {
    const { ns, apply } = await newProject(both);
    const web = withSpec(deployment('web', ns), { replicas: 2 });
    await apply([web]);
    await patchAs(cluster, manager, web, { spec: { replicas: 7 } }, subresource);
    expect((await apply()).lines).toEqual(lines);
  });

  it("is no conflict when it is an injected caBundle, or an exported manifest's revision", async () => {
    const { ns, apply } = await newProject(both);
    const guard = deadWebhook(ns, ns, ['none'], [ns]);
    guard.webhooks[0].clientConfig.caBundle = 'Cg==';
    const web = annotated(deployment('web', ns), { 'deployment.kubernetes.io/revision': '7' });
    await apply([guard, web]);
    await patchAs(cluster, 'cainjector', guard, [
      { op: 'replace', path: '/webhooks/0/clientConfig/caBundle', value: 'eA==' },
    ]);
    await patchAs(cluster, 'kube-controller-manager', web, {
      metadata: { annotations: { 'deployment.kubernetes.io/revision': '1' } },
    });
    expect(await apply()).toMatchObject({ lines: [], failures: [] });
  });
});

describe('taking over', () => {
  const as = (fieldManager) => cluster.client.with({ fieldManager });

  it.each([
    ['helm', 'create'],
    ['helm', 'apply'],
    ['helm-controller', 'create'],
    ['kustomize-controller', 'apply'],
    ['argocd-controller', 'create'],
    ['argocd-controller', 'apply'],
    ['Terraform', 'apply'],
    ['pulumi-kubernetes-9880894e', 'apply'],
  ])('makes what %s made by %s follow the manifest', async (manager, verb) => {
    const { ns, apply } = await newProject(both);
    const env = [
      { name: 'A', value: '1' },
      { name: 'B', value: '2' },
    ];
    await as(manager)[verb](deployment('web', ns, { image: 'old', env }));
    const next = [deployment('web', ns, { image: 'new', env: env.slice(0, 1) })];
    const container = ({ spec }) => spec.template.spec.containers[0];
    const expected = { image: 'new', env: env.slice(0, 1) };
    expect(container((await apply(next, { dryRun: true })).changes[0].after)).toMatchObject(expected);
    expect((await apply()).lines).toEqual(['configured Deployment web']);
    expect(container(await read(cluster, next[0]))).toMatchObject(expected);
    await apply();
    expect(both.proxy.writes()).toEqual([]);
  });

  it('leaves a GitOps controller the finalizer that it put on an object of its own kind', async () => {
    const { ns, apply } = await newProject(both);
    const releases = crd('HelmRelease', { group: `${ns}.fluxcd.io` });
    const release = instance(releases, 'one', ns);
    await apply([releases, release]);
    await patchAs(cluster, 'helm-controller', release, { metadata: { finalizers: ['finalizers.fluxcd.io/a'] } });
    expect((await apply()).lines).toEqual([]);
    expect((await read(cluster, release)).metadata.finalizers).toHaveLength(1);
  });

  it('leaves Argo CD the keys that its server wrote into its own Secret', async () => {
    const { ns, apply } = await newProject(both);
    const empty = secret('argocd-secret', ns);
    await apply([empty]);
    await patchAs(cluster, 'argocd-server', empty, { data: { 'admin.password': 'eA==' } });
    await apply([annotated(empty, { a: 'b' })]);
    expect((await read(cluster, empty)).data).toEqual({ 'admin.password': 'eA==' });
  });

  const node = (labels) => ({ apiVersion: 'v1', kind: 'Node', metadata: { name: uniqueName('node'), labels } });

  it('leaves a drained Node cordoned, and never prunes it', async () => {
    const { ns, apply } = await newProject(both);
    const worker = node({ pool: 'a' });
    await as('kubelet').create({ ...worker, metadata: { name: worker.metadata.name } });
    await kubectl(cluster, ['cordon', worker.metadata.name]);
    await kubectl(cluster, ['taint', 'node', worker.metadata.name, 'a=b:NoSchedule']);
    const { spec } = await read(cluster, worker);
    await apply([worker]);
    expect(await read(cluster, worker)).toMatchObject({
      metadata: { labels: { pool: 'a' } },
      spec: { ...spec, unschedulable: true },
    });
    expect((await apply([configMap('map', ns)])).lines).toContain(`skipped Node ${worker.metadata.name}`);
  });

  it.each(['kubectl', 'before-first-apply'])(
    'takes from %s only what the last-applied annotation lists',
    async (manager) => {
      const { apply } = await newProject(both);
      const worker = node({ pool: 'a', old: 'a' });
      const copy = {
        'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify({
          ...worker,
          metadata: { ...worker.metadata, annotations: {} },
        }),
      };
      await as('kubectl').create({ ...annotated(worker, copy), spec: { unschedulable: true } });
      if (manager !== 'kubectl') await patchAs(cluster, 'wiper', worker, { metadata: { managedFields: [{}] } });
      await apply([{ ...worker, metadata: { ...worker.metadata, labels: { pool: 'a' } } }]);
      const { metadata, spec } = await read(cluster, worker);
      expect([metadata.labels.old, spec.unschedulable]).toEqual([undefined, true]);
      await apply();
      expect(both.proxy.writes()).toEqual([]);
    },
  );

  it('hands an object to another project with no gap, as the error says', async () => {
    const [first, second] = [await newProject(both), await newProject(both)];
    const things = crd('Thing', { group: `${first.ns}.example.com` });
    const [balancer, stays] = [
      service('web', first.ns, { type: 'LoadBalancer', sessionAffinity: 'ClientIP' }),
      configMap('stays', first.ns),
    ];
    await first.apply([balancer, things, stays]);
    const before = await read(cluster, balancer);
    const moved = service('web', first.ns, { type: 'LoadBalancer' });
    expect((await second.apply([moved])).failures).toEqual([
      expect.stringContaining(`podless.dev/adopt-from: ${first.name}`),
    ]);
    const adopting = [moved, things].map((each) => annotated(each, { 'podless.dev/adopt-from': first.name }));
    expect((await second.apply(adopting, { dryRun: true })).failures).toEqual([]);
    expect((await second.apply()).failures).toEqual([]);
    expect(await first.apply()).toMatchObject({ failures: [], lines: ['skipped Service web'] });
    expect((await first.apply([stays], { pruneAlso: ['CustomResourceDefinition'] })).failures).toEqual([]);
    expect(both.proxy.requests.filter(({ method }) => method === 'DELETE')).toEqual([]);
    expect(await read(cluster, balancer)).toMatchObject({
      metadata: { uid: before.metadata.uid },
      spec: { clusterIP: before.spec.clusterIP, ports: before.spec.ports, sessionAffinity: 'None' },
    });
    expect((await second.apply([configMap('other', second.ns)])).lines).toContain(`deleted Service ${first.ns}/web`);
  });
});
