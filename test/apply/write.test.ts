import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { printYaml } from '../../lib/core/yaml/index.ts';
import { kubectl } from '../support/cli.ts';
import { configMap, crd, createNamespace, deployment, uniqueName } from '../support/objects.ts';
import {
  annotated,
  claim,
  deadWebhook,
  instance,
  job,
  manyConfigMaps,
  namespace,
  newProject,
  patchAs,
  read,
  secret,
  service,
  untilRefused,
  useProxiedCluster,
  withSpec,
  writtenNames,
} from './support.ts';

const both = useProxiedCluster();
const { cluster } = both;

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

  it('keeps a null in a free-form field, beside typed ones that are dropped', async () => {
    const { ns, apply } = await newProject(both);
    const things = crd('Thing', { group: `${ns}.example.com` });
    const text = { type: 'string' };
    const properties = {
      name: text,
      labels: { type: 'object', additionalProperties: text },
      items: { type: 'array', items: { type: 'object', properties: { a: text, b: text } } },
      values: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
    };
    things.spec.versions[0].schema.openAPIV3Schema.properties = { spec: { type: 'object', properties } };
    const values = { cpu: null, name: null, deep: { a: null } };
    const spec = { name: null, labels: { 'a.b/c': null, d: 'x' }, items: [{ a: 'x' }, { a: null, b: 'x' }], values };
    expect((await apply([things, instance(things, 'one', ns, spec)])).failures).toEqual([]);
    expect((await read(cluster, instance(things, 'one', ns))).spec).toEqual({
      labels: { d: 'x' },
      items: [{ a: 'x' }, { b: 'x' }],
      values,
    });
    await apply();
    expect(both.proxy.writes()).toEqual([]);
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
      {
        apiVersion: 'v1',
        kind: 'Pod',
        metadata: { name: 'old', namespace: ns },
        spec: { containers: [{ name: 'a', image: 'a' }], nodeSelector: { 'beta.kubernetes.io/os': 'linux' } },
      },
    ]);
    expect(changes).toMatchObject([
      { kind: 'ClusterRole', action: 'created', namespace: undefined },
      { kind: 'Pod', warnings: [expect.stringContaining('deprecated')] },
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
    expect((await apply(manyConfigMaps(180, ns))).failures).toEqual([]);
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
    const first = await apply(manyConfigMaps(100, ns), { stop: stop.signal });
    const left = first.changes.filter(({ action }) => action === 'waiting').map(({ name }) => name);
    expect(first.failures).toEqual([]);
    expect(left.length).toBeGreaterThan(0);
    both.proxy.reset();
    await apply();
    expect(writtenNames(both.proxy).sort()).toEqual(left);
  });
});

describe('apply.onError', () => {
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
      'a StatefulSet that would take its claims along',
      (ns) =>
        ['a', 'b'].map((name) =>
          withSpec(stateful(ns, name), { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' } }),
        ),
      'volume claims would be deleted',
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

  it('recreates no Secret into which a controller has written', async () => {
    const { ns, apply } = await newProject(both, { onError: 'recreate' });
    await apply([secret('s', ns, { a: 'x' })]);
    await patchAs(cluster, 'issuer', secret('s', ns), { data: { key: 'eA==' } });
    const { failures } = await apply([{ ...secret('s', ns, { a: 'x' }), type: 'example.com/other' }]);
    expect([failures, deletes()]).toEqual([[expect.stringContaining('does not set: key')], []]);
  });

  it('recreates a custom resource without its dependents, and not if a finalizer could delete data', async () => {
    const { ns, apply } = await newProject(both, { onError: 'recreate' });
    const things = crd('Thing', { group: `${ns}.example.com` });
    const size = {
      type: 'integer',
      'x-kubernetes-validations': [{ rule: 'self == oldSelf', message: 'is immutable' }],
    };
    things.spec.versions[0].schema.openAPIV3Schema.properties = { spec: { type: 'object', properties: { size } } };
    const [first, second] = [1, 2].map((each) => instance(things, 'db', ns, { size: each }));
    await apply([things, first]);
    await patchAs(cluster, 'operator', first, { metadata: { finalizers: ['example.com/drop-database'] } });
    expect((await apply([things, second])).failures).toEqual([
      expect.stringContaining('drop-database may delete data'),
    ]);
    await patchAs(cluster, 'operator', first, { metadata: { finalizers: null } });
    // This does what the garbage collector would, once it has orphaned the dependents.
    both.proxy.fault = async ({ method }) => {
      if (method === 'GET' && (await read(cluster, first))?.metadata.finalizers?.includes('orphan'))
        await patchAs(cluster, 'collector', first, { metadata: { finalizers: null } });
    };
    expect((await apply()).lines).toEqual(['configured Thing db']);
    expect(deletes().map(({ body }) => JSON.parse(body).propagationPolicy)).toEqual(['Orphan']);
  });

  it.each([400, 403, 422, 501])('neither replaces nor recreates after a bare %d', async (code) => {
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

describe('a manifest that is invalid only beside the live object', () => {
  const withPodSpec = (ns, fields, container = {}) => {
    const web = deployment('web', ns, container);
    Object.assign(web.spec.template.spec, fields);
    return web;
  };
  const volume = (ns, source) => withPodSpec(ns, { volumes: [{ name: 'a', ...source }] });
  const probed = (ns, check) => deployment('web', ns, { livenessProbe: check });
  const main = '/spec/template/spec/containers/0';
  const cases = {
    'a strategy of Recreate': (ns) => [
      deployment('web', ns),
      withSpec(deployment('web', ns), { strategy: { type: 'Recreate' } }),
    ],
    'a source for a volume that had none': (ns) => [volume(ns, {}), volume(ns, { configMap: { name: 'a' } })],
    'another source for a volume': (ns) => [
      volume(ns, { configMap: { name: 'a' } }),
      volume(ns, { secret: { secretName: 'a' } }),
    ],
    'another handler for a probe': (ns) => [
      probed(ns, { httpGet: { port: 80 } }),
      probed(ns, { tcpSocket: { port: 80 } }),
    ],
    'a reference in place of a value': (ns) =>
      [{ value: 'a' }, { valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } }].map((each) =>
        deployment('web', ns, { env: [{ name: 'A', ...each }] }),
      ),
    'a StatefulSet that updates OnDelete': (ns) =>
      [{}, { updateStrategy: { type: 'OnDelete' } }].map((each) => ({
        ...withSpec(deployment('web', ns), each),
        kind: 'StatefulSet',
      })),
    'another number for a named port': (ns) =>
      [80, 81].map((port) => service('web', ns, { ports: [{ name: 'http', port }] })),
    'a LoadBalancer that becomes a ClusterIP': (ns) => [
      service('web', ns, { type: 'LoadBalancer' }),
      service('web', ns, { type: 'ClusterIP' }),
    ],
  };
  const asKubectl = (verb, object) => kubectl(cluster, [verb, '-f-'], printYaml(object));
  const specOf = async (object) => {
    const { clusterIP: _address, clusterIPs: _addresses, ...spec } = (await read(cluster, object)).spec;
    return spec;
  };

  // The oracle is the object that kubectl makes of the second manifest.
  it.each(
    Object.keys(cases).flatMap((name) => ['podless', 'kubectl create', 'helm'].map((creator) => [name, creator])),
  )('applies %s, to an object that %s made', async (name, creator) => {
    const { ns, apply } = await newProject(both);
    const [first, second] = cases[name](ns);
    const expected = cases[name](await createNamespace(cluster.client))[1];
    await Promise.all([
      asKubectl('apply', expected),
      creator === 'podless'
        ? apply([first])
        : cluster.client.with({ fieldManager: creator.replace(' ', '-') }).create(first),
    ]);
    const before = await read(cluster, first);
    expect(await apply([second], { dryRun: true })).toMatchObject({
      failures: [],
      changes: [{ action: 'configured' }],
    });
    expect(await read(cluster, first)).toEqual(before);
    expect(await apply()).toMatchObject({ failures: [], changes: [{ action: 'configured' }] });
    expect(await specOf(second)).toEqual(await specOf(expected));
    await apply();
    expect(both.proxy.writes()).toEqual([]);
  });

  it("drops no more than it must, and keeps an autoscaler's replicas and an injected container", async () => {
    const { ns, apply } = await newProject(both);
    const first = withSpec(probed(ns, { httpGet: { port: 80 } }), { replicas: 2, minReadySeconds: 5 });
    await apply([first]);
    await patchAs(cluster, 'kube-controller-manager', first, { spec: { replicas: 7 } }, 'scale');
    await patchAs(cluster, 'tuner', first, [{ op: 'replace', path: `${main}/livenessProbe/timeoutSeconds`, value: 9 }]);
    await patchAs(cluster, 'kubectl-patch', first, [{ op: 'add', path: `${main}/args`, value: ['--debug'] }]);
    await patchAs(cluster, 'injector', first, [{ op: 'add', path: main, value: { name: 'side', image: 'car' } }]);
    const second = withSpec(deployment('web', ns), { replicas: 2, strategy: { type: 'Recreate' } });
    expect((await apply([second])).failures).toEqual([]);
    const { spec } = await read(cluster, second);
    expect(spec).toMatchObject({
      replicas: 7,
      template: { spec: { containers: [{ name: 'side' }, { args: ['--debug'] }] } },
    });
    expect([spec.strategy, spec.minReadySeconds, spec.template.spec.containers[1].livenessProbe]).toEqual([
      { type: 'Recreate' },
      undefined,
      undefined,
    ]);
  });

  it('changes nothing for a manifest that is invalid in itself', async () => {
    const { ns, apply } = await newProject(both);
    await apply([deployment('web', ns)]);
    const before = await read(cluster, deployment('web', ns));
    const { failures } = await apply([
      withSpec(deployment('web', ns), { strategy: { type: 'Recreate', rollingUpdate: { maxSurge: 1 } } }),
    ]);
    expect([failures, await read(cluster, before)]).toEqual([
      [expect.stringContaining('rollingUpdate: Forbidden')],
      before,
    ]);
  });

  it('takes a conversion webhook off a CRD, though its caBundle was injected', async () => {
    const { ns, apply } = await newProject(both);
    const things = crd('Thing', { group: `${ns}.example.com` });
    const webhook = { clientConfig: { service: { name: 'a', namespace: 'b' } }, conversionReviewVersions: ['v1'] };
    await apply([withSpec(things, { conversion: { strategy: 'Webhook', webhook } })]);
    await patchAs(cluster, 'injector', things, {
      spec: { conversion: { webhook: { clientConfig: { caBundle: btoa(cluster.certificate.cert) } } } },
    });
    expect((await apply([things])).failures).toEqual([]);
    expect((await read(cluster, things)).spec.conversion).toEqual({ strategy: 'None' });
    expect((await apply()).lines).toEqual([]);
  });
});

describe('admission among the manifests that refuses the release which repairs it', () => {
  async function blocked(namespaces, more = (_ns) => []) {
    const project = await newProject(both);
    const { name, ns, apply } = project;
    const guard = deadWebhook(name, ns, ['configmaps'], namespaces(project));
    const lenient = { ...guard, webhooks: [{ ...guard.webhooks[0], failurePolicy: 'Ignore' }] };
    await apply([lenient, configMap('old', ns), ...more(ns)]);
    await patchAs(cluster, `podless-${name}:replace`, guard, [
      { op: 'replace', path: '/webhooks/0/failurePolicy', value: 'Fail' },
    ]);
    await untilRefused(cluster, namespaces(project)[0]);
    return { ...project, guard, lenient };
  }
  const inventory = ({ name }) => [`podless-${name}`];

  it.each([
    ['the inventory', inventory],
    ['the other objects', ({ ns }) => [ns]],
  ])('is removed or changed first, when it refuses %s', async (_what, namespaces) => {
    const removing = await blocked(namespaces);
    expect((await removing.apply([configMap('new', removing.ns)])).failures).toEqual([]);
    expect(await read(cluster, removing.guard)).toBeUndefined();
    const changing = await blocked(namespaces);
    const { failures, lines } = await changing.apply([changing.lenient, configMap('new', changing.ns)]);
    expect([failures, lines.toSorted()]).toEqual([
      [],
      [`configured ValidatingWebhookConfiguration ${changing.name}`, 'created ConfigMap new', 'deleted ConfigMap old'],
    ]);
  });

  it('gets its backend, and nothing else is written', async () => {
    const backend = (ns, image = 'broken') => [
      service('guard', ns, { selector: { app: 'guard' } }),
      deployment('guard', ns, { image }),
      deployment('other', ns, { image }),
    ];
    const { ns, apply, guard } = await blocked(inventory, backend);
    const stop = new AbortController();
    both.proxy.fault = ({ method, url }) =>
      method === 'PATCH' && url.includes('/deployments/') ? stop.abort() : undefined;
    const { failures } = await apply([guard, configMap('new', ns), ...backend(ns, 'fixed')], { stop: stop.signal });
    expect(failures).toEqual([expect.stringContaining('failed calling webhook')]);
    const images = await Promise.all(
      ['guard', 'other'].map(
        async (name) => (await read(cluster, deployment(name, ns))).spec.template.spec.containers[0].image,
      ),
    );
    expect([images, await read(cluster, configMap('new', ns))]).toEqual([['fixed', 'broken'], undefined]);
  });

  it('stays when it left only because its file is empty', async () => {
    const { ns, apply, guard } = await blocked(inventory);
    await apply({ 'all.yaml': '', 'b.yaml': configMap('new', ns) });
    expect(await read(cluster, guard)).toBeDefined();
  });

  it('is pruned first when it is a policy', async () => {
    const { name, ns, apply } = await newProject(both);
    const type = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name } };
    const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['*'], resources: ['configmaps'] }];
    const validations = [{ expression: `request.namespace != "${ns}"` }];
    const { failures } = await apply([
      { ...type, kind: 'ValidatingAdmissionPolicy', spec: { matchConstraints: { resourceRules }, validations } },
      { ...type, kind: 'ValidatingAdmissionPolicyBinding', spec: { policyName: name, validationActions: ['Deny'] } },
    ]);
    expect(failures).toEqual([]);
    await untilRefused(cluster, ns);
    expect((await apply([configMap('map', ns)])).failures).toEqual([]);
  });

  it("is left alone when it is not the project's", async () => {
    const { name, ns, apply } = await newProject(both);
    await cluster.client.create(deadWebhook(name, ns, ['configmaps'], [ns]));
    await untilRefused(cluster, ns);
    expect((await apply([configMap('map', ns)])).lines).toEqual(['failed ConfigMap map']);
    expect(writtenNames(both.proxy)).toEqual(['map']);
  });
});
