import { describe, expect, it } from 'vitest';
import { printYaml } from '../../lib/core/yaml/index.ts';
import { kubectl } from '../support/cli.ts';
import { configMap, deployment } from '../support/objects.ts';
import { manyConfigMaps, newProject, patchAs, read, secret, service, useProxiedCluster, withSpec } from './support.ts';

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
    expect(counts).toEqual([3, 3]);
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
    expect(both.proxy.writes()).toEqual([]);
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
    const warnings = ['.spec.replicas is left to kube-controller-manager, which set another value'];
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
    expect((await apply()).failures).toEqual([]);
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
