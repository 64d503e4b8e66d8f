import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { printYaml } from '../../lib/core/yaml/index.ts';
import { kubectl } from '../support/cli.ts';
import { configMap, crd, deployment, uniqueName } from '../support/objects.ts';
import {
  annotated,
  claim,
  instance,
  job,
  namespace,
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
const many = (count, ns) =>
  Array.from({ length: count }, (_, index) => configMap(`map-${index}`, ns, { index: `${index}` }));

describe('what is sent', () => {
  it('sends YAML as kubectl means it, and JSON keys as they are', async () => {
    const { ns, apply } = await newProject(both);
    const policy = {
      apiVersion: 'networking.k8s.io/v1',
      kind: 'NetworkPolicy',
      metadata: { name: 'web', namespace: ns },
      spec: { podSelector: {}, ingress: [{ from: [{ podSelector: {} }], ports: [{ port: 80 }] }] },
    };
    const { lines } = await apply({
      'policy.JSON': JSON.stringify(policy),
      'pod.yaml': `apiVersion: v1
kind: Pod
metadata: { name: modes, namespace: ${ns}, creationTimestamp: null, annotations: null }
spec:
  containers: [{ name: a, image: a, resources: { limits: { cpu: 1 }, requests: { cpu: 0.5 } }, ports: [{ containerPort: 80 }] }]
  volumes: [{ name: a, secret: { secretName: a, defaultMode: 0644 } }, { name: b, secret: { secretName: a, defaultMode: 0400 } }]
--- # second
{ apiVersion: v1, kind: ConfigMap, metadata: { name: ${ns} } }
`,
    });
    expect(lines).toEqual([`created ConfigMap default/${ns}`, 'created NetworkPolicy web', 'created Pod modes']);
    const { spec } = await cluster.client.get({ apiVersion: 'v1', kind: 'Pod' }, { name: 'modes', namespace: ns });
    expect(spec.volumes.map((volume) => volume.secret.defaultMode)).toEqual([420, 256]);
    expect(spec.containers[0].resources).toEqual({ limits: { cpu: '1' }, requests: { cpu: '500m' } });
    expect((await read(cluster, policy)).spec.ingress[0].from).toEqual([{ podSelector: {} }]);
    await apply();
    expect(both.proxy.writes()).toEqual([]);
  });

  it('takes a key with no value for an absent one, where a schema refuses null', async () => {
    const { ns, apply } = await newProject(both);
    const things = crd('Thing', { group: `${ns}.example.com` });
    const spec = { type: 'object', properties: { a: { type: 'string' }, b: { type: 'string' } } };
    things.spec.versions[0].schema.openAPIV3Schema.properties = { spec };
    expect((await apply([things, instance(things, 'one', ns, { a: null, b: 'x' })])).failures).toEqual([]);
    expect((await read(cluster, instance(things, 'one', ns))).spec).toEqual({ b: 'x' });
  });

  it('removes a key that left stringData', async () => {
    const { ns, apply } = await newProject(both);
    await apply([secret('s', ns, { a: 'x' })]);
    await apply([secret('s', ns, { b: 'x' })]);
    expect((await read(cluster, secret('s', ns))).data).toEqual({ b: 'eA==' });
  });

  it('refuses a misspelt field, and applies the rest', async () => {
    const { ns, apply } = await newProject(both, { onError: 'recreate' });
    await apply([deployment('web', ns)]);
    const { lines, failures } = await apply([withSpec(deployment('web', ns), { replica: 2 }), configMap('other', ns)]);
    expect(lines).toEqual(['created ConfigMap other', 'failed Deployment web']);
    expect(failures).toEqual([expect.stringContaining('.spec.replica: field not declared')]);
    expect(writtenNames(both.proxy)).toEqual(['other', 'web']);
  });

  it("passes on the API server's warnings, and drops the namespace of a cluster-scoped object", async () => {
    const { ns, apply } = await newProject(both);
    const role = {
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRole',
      metadata: { name: ns, namespace: ns },
    };
    const { changes } = await apply([
      role,
      { apiVersion: 'v1', kind: 'Endpoints', metadata: { name: 'old', namespace: ns } },
    ]);
    expect(changes).toMatchObject([
      { kind: 'ClusterRole', action: 'created', namespace: undefined },
      { kind: 'Endpoints', warnings: [expect.stringContaining('deprecated')] },
    ]);
  });
});

describe('order', () => {
  it('writes Namespaces and CRDs first and webhooks last, so a webhook with no backend blocks nothing', async () => {
    const { apply } = await newProject(both);
    const ns = uniqueName('made');
    const things = crd('Thing', { group: `${ns}.example.com` });
    const rules = [{ apiGroups: ['*'], apiVersions: ['*'], operations: ['*'], resources: ['*'], scope: 'Namespaced' }];
    const webhook = {
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingWebhookConfiguration',
      metadata: { name: 'guard' },
      webhooks: [
        {
          name: 'guard.example.com',
          clientConfig: { service: { name: 'absent', namespace: ns } },
          namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': ns } },
          rules,
          sideEffects: 'None',
          admissionReviewVersions: ['v1'],
        },
      ],
    };
    const account = { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'account', namespace: ns } };
    const { failures } = await apply([
      webhook,
      instance(things, 'one', ns),
      configMap('map', ns),
      account,
      things,
      namespace(ns),
    ]);
    expect(failures).toEqual([]);
    expect(writtenNames(both.proxy).slice(2)).toEqual(['account', 'map', 'one', 'guard']);
    expect((await apply()).lines).toEqual([]);
  });

  it('applies a CRD and its instance in one run, though the kind is served late', async () => {
    const { ns, apply } = await newProject(both);
    const things = crd('Thing', { group: `${ns}.example.com` });
    const refusals = new Map([
      ['GET', 3],
      ['PATCH', 2],
    ]);
    both.proxy.fault = ({ method, url }) => {
      if (!url.startsWith(`/apis/${ns}.example.com`) || refusals.get(method) === 0) return undefined;
      refusals.set(method, refusals.get(method) - 1);
      return { code: 404 };
    };
    const { lines } = await apply([instance(things, 'one', ns, { big: 9007199254740993n }), things]);
    expect(lines).toEqual([`created CustomResourceDefinition things.${ns}.example.com`, 'created Thing one']);
    expect((await read(cluster, instance(things, 'one', ns))).spec.big).toBe(9007199254740993n);
  });

  it('fails only the objects of an unknown kind or of a group that does not answer', async () => {
    const { ns, apply } = await newProject(both);
    both.proxy.fault = ({ url }) => (url.startsWith('/apis/apps/') ? { code: 503 } : undefined);
    const { lines, failures } = await apply([
      instance(crd('Nothing'), 'a', ns),
      deployment('web', ns),
      configMap('map', ns),
    ]);
    expect(lines).toEqual(['created ConfigMap map', 'failed Deployment web', 'failed Nothing a']);
    expect(failures[1]).toContain('does not serve Nothing in example.com/v1');
  });

  it('works in parallel within a bound, which narrows after a 429', async () => {
    const { ns, apply } = await newProject(both);
    let [open, count] = [0, 0];
    const widths = [];
    both.proxy.fault = async ({ method }) => {
      if (method !== 'PATCH') return undefined;
      const isRefused = ++count > 64 && count <= 70;
      widths.push(++open);
      await sleep(150);
      open--;
      return isRefused ? { code: 429 } : undefined;
    };
    expect((await apply(many(180, ns))).failures).toEqual([]);
    expect(Math.max(...widths)).toBeLessThanOrEqual(32);
    expect(Math.max(...widths)).toBeGreaterThan(8);
    expect(Math.max(...widths.slice(-50))).toBeLessThanOrEqual(24);
  });

  it('starts nothing new after an error with abortOnError', async () => {
    const { ns, apply } = await newProject(both, { abortOnError: true });
    const { lines } = await apply([configMap('Bad', ns), deployment('web', ns)]);
    expect(lines).toEqual(['failed ConfigMap Bad', 'waiting Deployment web']);
  });

  it('goes on in the next run with what did not fit into one', async () => {
    const { ns, apply } = await newProject(both);
    const stop = new AbortController();
    both.proxy.fault = ({ method }) => (method === 'PATCH' ? stop.abort() : undefined);
    const first = await apply(many(100, ns), { stop: stop.signal });
    const left = first.changes.filter(({ action }) => action === 'waiting').map(({ name }) => name);
    expect(first.failures).toEqual([]);
    expect(left.length).toBeGreaterThan(0);
    both.proxy.reset();
    await apply();
    expect(writtenNames(both.proxy).sort()).toEqual(left);
  });
});

describe('drift', () => {
  it('makes no write when nothing changed, and as many requests for 120 objects as for 2', async () => {
    const counts = [];
    for (const size of [1, 60]) {
      const { ns, apply } = await newProject(both);
      await apply(many(size, ns).flatMap((map) => [map, secret(map.metadata.name, ns, { a: 'b' })]));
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
    const [foreseen] = (await apply([configMap('map', ns, { a: '1' })], { dryRun: true })).changes;
    expect(foreseen.after.data).toEqual({ a: '1', c: '3' });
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

describe('the error ladder', () => {
  const reselected = (ns, container = {}) => {
    const { spec } = deployment('other', ns, container);
    return withSpec(deployment('web', ns), spec);
  };
  const stateful = (ns, serviceName) => ({ ...withSpec(deployment('db', ns), { serviceName }), kind: 'StatefulSet' });
  const binding = (ns, name) => ({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'RoleBinding',
    metadata: { name: 'bound', namespace: ns },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name },
  });
  const deletes = () => both.proxy.requests.filter(({ method }) => method === 'DELETE');

  it.each([
    ['Deployment', (ns) => [deployment('web', ns), reselected(ns)]],
    ['Job', (ns) => [job('once', ns), job('once', ns, undefined, { image: 'other' })]],
    ['StatefulSet', (ns) => [stateful(ns, 'a'), stateful(ns, 'b')]],
    ['RoleBinding', (ns) => [binding(ns, 'view'), binding(ns, 'edit')]],
    ['Service', (ns) => [service('web', ns), service('web', ns, { clusterIP: 'None' })]],
    ['ConfigMap', (ns) => ['1', '2'].map((a) => ({ ...configMap('map', ns, { a }), immutable: true }))],
  ])('recreates a %s whose immutable field changed, but only when told to', async (_kind, versions) => {
    const { ns, apply } = await newProject(both);
    const [first, second] = versions(ns);
    await apply([first]);
    const { uid } = (await read(cluster, first)).metadata;
    for (const onError of ['fail', 'replace']) expect((await apply([second], { onError })).failures).toHaveLength(1);
    expect((await apply([second], { onError: 'recreate', dryRun: true })).notable).toMatchObject([
      { action: 'configured' },
    ]);
    expect((await read(cluster, first)).metadata.uid).toBe(uid);
    expect((await apply([second], { onError: 'recreate' })).notable).toMatchObject([{ action: 'configured' }]);
    expect(await read(cluster, first)).toMatchObject(JSON.parse(JSON.stringify(second)));
    expect((await apply()).lines).toEqual([]);
  });

  it.each([
    ['an invalid manifest', (ns) => [service('web', ns), service('web', ns, { ports: [] })], 'spec.ports: Required'],
    ['an invalid replacement', (ns) => [deployment('web', ns), reselected(ns, { name: 'Bad' })], 'would be refused'],
    [
      'an address that may be taken',
      (ns) => [service('web', ns), service('web', ns, { clusterIP: '10.96.0.1' })],
      'may be taken',
    ],
    [
      'a volume claim',
      (ns) => [claim('data', ns), claim('data', ns, { accessModes: ['ReadWriteMany'] })],
      'holds data',
    ],
    [
      'a protected object',
      (ns) => [annotated(deployment('web', ns), { 'kluctl.io/skip-delete': 'true' }), reselected(ns)],
      'protects',
    ],
  ])('deletes nothing for %s', async (_what, versions, reason) => {
    const { ns, apply } = await newProject(both, { onError: 'recreate', pruneAlso: ['PersistentVolumeClaim'] });
    const [first, second] = versions(ns);
    await apply([first]);
    expect((await apply([second])).failures).toEqual([expect.stringContaining(reason)]);
    expect(deletes()).toEqual([]);
  });

  it.each([400, 403, 422, 501])('does not climb after a bare %d', async (code) => {
    const { ns, apply } = await newProject(both, { onError: 'recreate' });
    await apply([configMap('map', ns)]);
    both.proxy.inject(({ method }) => method === 'PATCH', { code, body: { message: 'field is immutable' } });
    expect((await apply([configMap('map', ns, { a: '1' })])).lines).toEqual(['failed ConfigMap map']);
    expect(writtenNames(both.proxy)).toEqual(['map']);
  });

  it("replaces an object that another manager's field makes invalid, and keeps its finalizers", async () => {
    const { ns, apply } = await newProject(both);
    await apply([deployment('web', ns)]);
    const patch = [
      { op: 'add', path: '/spec/template/spec/containers/0/livenessProbe', value: { httpGet: { port: 80 } } },
      { op: 'add', path: '/metadata/finalizers', value: ['example.com/keep'] },
    ];
    const { uid } = (await patchAs(cluster, 'operator', deployment('web', ns), patch)).metadata;
    const wanted = deployment('web', ns, { livenessProbe: { exec: { command: ['true'] } } });
    expect((await apply([wanted])).lines).toEqual(['failed Deployment web']);
    expect((await apply([wanted], { onError: 'replace' })).lines).toEqual(['configured Deployment web']);
    expect(await read(cluster, wanted)).toMatchObject({
      spec: wanted.spec,
      metadata: { uid, finalizers: ['example.com/keep'] },
    });
    await apply();
    expect(both.proxy.writes()).toEqual([]);
  });
});

describe('a dry run', () => {
  it('stores nothing, and copes with a namespace and a CRD that are still to come', async () => {
    const { apply } = await newProject(both);
    const ns = uniqueName('coming');
    const things = crd('Thing', { group: `${ns}.example.com` });
    const manifests = [
      namespace(ns),
      things,
      instance(things, 'one', ns),
      configMap('map', ns),
      service('bad', ns, { ports: [] }),
    ];
    const { changes } = await apply(manifests, { dryRun: true });
    expect(changes.map(({ kind, action }) => `${action} ${kind}`)).toEqual([
      'created CustomResourceDefinition',
      'created Namespace',
      'created ConfigMap',
      'failed Service',
      'created Thing',
    ]);
    expect(both.proxy.writes()).toEqual([]);
  });
});
