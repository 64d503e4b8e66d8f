// The library's validators, packaged and registered with a real API server.
import * as fc from 'fast-check';
import pMap from 'p-map';
import { noClusterAdmin, noWildcardRbac, requiredLabels } from 'podless/policies';
import { admit } from 'podless/testing';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { ProjectPrefilters } from '../../lib/build/prefilters.ts';
import { functionGroup } from '../../lib/core/names.ts';
import { ClusterRole, ClusterRoleBinding, Ingress, Namespace, Pod, Service } from '../../lib/kube/kinds.ts';
import { loadProject } from '../../lib/project/load.ts';
import { statusPermissions } from '../../lib/status/permissions.ts';
import { createNamespace, deployment } from '../support/objects.ts';
import { writeProject } from '../support/project.ts';
import { testSettings } from '../support/run.ts';
import { deployStack } from '../support/stack.ts';
import { cases, podOf } from './cases.ts';
import { minor, useClusterWithImageVolumes } from './cluster.ts';

const cluster = useClusterWithImageVolumes();
const isOfPods = (name) => /^(registries|pinned|digests|resources|probes)$/.test(name);
const optionsOf = (namespace, ofPods) =>
  JSON.stringify({ namespaces: [namespace], templates: ofPods ? 'deny' : undefined });

const directory = writeProject({
  'hooks/all.ts': `
    import { deny, validate } from 'podless';
    import { ConfigMap, Pod } from 'podless/kinds';
    import { allowedRegistries, allowedServiceTypes, compareQuantities, isQuantity, noClusterAdmin, noWildcardRbac, parseImage, parseQuantity,
      pinnedImages, podSecurity, requiredLabels, requiredProbes, requiredResources, uniqueIngressHosts } from 'podless/policies';
    ${Object.entries(cases)
      .map(([name, { code }]) => `export const ${name} = ((options) => ${code})(${optionsOf(name, isOfPods(name))});`)
      .join('\n')}
    export const hosts = uniqueIngressHosts({ namespaces: ['shop', 'blog'] });
    export const shared = uniqueIngressHosts({ namespaces: ['canary'], shareWithinNamespace: true });

    const together = ${optionsOf('together', true)};
    export const pss = podSecurity({ ...together, level: 'restricted' });
    export const all = {
      registries: allowedRegistries({ ...together, registries: ['123456789012.dkr.ecr.eu-west-1.amazonaws.com', 'docker.io/istio'] }),
      pinned: pinnedImages(together),
      labels: requiredLabels({ ...together, kinds: [Pod], keys: ['app', 'team'] }),
      resources: requiredResources({ ...together, min: { cpu: '10m', memory: '16Mi' }, max: { cpu: 8, memory: '32Gi' } }),
      probes: requiredProbes(together),
    };`,
});

const project = await loadProject(directory);
let deployed;
let warnings = [];
let client;

const outcome = (request) =>
  request.then(
    () => 'allowed',
    ({ message }) => message,
  );
const within = (namespace, object) =>
  object.kind.startsWith('Cluster') ? object : { ...object, metadata: { ...object.metadata, namespace } };
const attempt = (namespace, object) => outcome(client.with({ dryRun: true }).create(within(namespace, object)));

function asDeployment({ metadata: { labels = { app: 'web' }, annotations }, spec }) {
  const template = { metadata: { labels, annotations }, spec };
  return { ...deployment('web'), spec: { selector: { matchLabels: labels }, template } };
}

/** Some of the Pods come as the template of a Deployment. */
async function samplesOf(arbitrary) {
  const objects = await fc.sample(arbitrary, Math.ceil(fc.readConfigureGlobal().numRuns / 8));
  return objects.map((object, index) =>
    index % 4 === 3 && object.kind === 'Pod' && !object.spec.restartPolicy ? asDeployment(object) : object,
  );
}

const rbac = 'rbac.authorization.k8s.io';
const user = (name) => ({ kind: 'User', name });
const ingress = (name, ...hosts) => ({
  apiVersion: Ingress.apiVersion,
  kind: 'Ingress',
  metadata: { name },
  spec: { rules: hosts.map((host) => ({ host })) },
});
const anything = { apiGroups: ['*'], resources: ['*'], verbs: ['get'] };
const older = {
  labels: { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'old', labels: { tier: 'web', cost: '1' } } },
  services: {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: 'old' },
    spec: { type: 'NodePort', ports: [{ port: 80 }] },
  },
  admins: {
    apiVersion: `${rbac}/v1`,
    kind: 'RoleBinding',
    metadata: { name: 'old' },
    roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [user('a'), user('b')],
  },
  wildcards: { apiVersion: `${rbac}/v1`, kind: 'Role', metadata: { name: 'old' }, rules: [anything] },
  shop: ingress('old', 'twice.example'),
  blog: ingress('old', 'twice.example'),
};

/** As a service mesh and a cloud's own webhooks would leave it. */
function ordinaryPod() {
  const range = (length, make) => Array.from({ length }, (_, index) => make(index));
  const container = (name, image) => ({
    name,
    image,
    env: range(40, (index) => ({ name: `SETTING_${index}`, value: 'x'.repeat(200) })),
    ports: range(5, (index) => ({ containerPort: 8000 + index })),
    resources: { requests: { cpu: '0.25', memory: '1.5Gi' }, limits: { cpu: 2, memory: '2G' } },
    readinessProbe: { httpGet: { port: 8000, path: '/ready' } },
    securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'], add: ['NET_BIND_SERVICE'] } },
  });
  const image = `123456789012.dkr.ecr.eu-west-1.amazonaws.com/payments/checkout-api:2.14.0-rc.1@sha256:${'ab'.repeat(32)}`;
  const annotations = range(20, (index) => [`example.com/note-${index}`, 'é'.repeat(index === 0 ? 4000 : 50)]);
  return podOf(
    {
      securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
      initContainers: [
        { ...container('migrate', image), readinessProbe: undefined },
        { ...container('proxy', 'istio/proxyv2:1.27.1'), restartPolicy: 'Always' },
      ],
      containers: range(5, (index) => container(`app-${index}`, image)),
      volumes: range(20, (index) => ({ name: `v${index}`, secret: { secretName: 'a' } })),
    },
    { labels: { app: 'checkout', team: 'payments' }, annotations: Object.fromEntries(annotations) },
  );
}

beforeAll(async () => {
  client = cluster.client.with({ onWarning: (warning) => warnings.push(warning) });
  for (const name of [...Object.keys(cases), 'shop', 'blog', 'canary', 'together']) await createNamespace(client, name);
  for (const [namespace, object] of Object.entries(older)) await client.create(within(namespace, object));
  deployed = await deployStack(directory, cluster, ['validate', 'reconcile']);
  await deployed.invoke('reconcile');
  const nodePort = { ...older.services, metadata: { name: 'new' } };
  await vi.waitUntil(async () => (await attempt('services', nodePort)).includes('services: '), 60_000);
});
afterAll(() => deployed?.stop());

test('each one with no lookup is called only when it has something to say', async () => {
  const calls = (await ProjectPrefilters.load(project)).calls(project.settings);
  const others = [...calls].filter(([, each]) => each.calls !== 'when-needed');
  expect(others.map(([name, each]) => `${name} ${each.calls}`)).toEqual(['hosts some-paths', 'shared some-paths']);
});

test.each(Object.keys(cases))(
  '%s denies each violating object, and its code passes each compliant one',
  async (name) => {
    await pMap(
      await samplesOf(cases[name].bad),
      async (object) =>
        expect(await attempt(name, object), JSON.stringify(object)).toMatch(
          new RegExp(`denied the request: ${name}: (?!.*failed)`),
        ),
      { concurrency: 4 },
    );
    // The API server will not call the function for these, so it is run here.
    const hook = project.hooks.find((each) => each.name === name);
    for (const object of await samplesOf(cases[name].good))
      expect((await admit(hook, within(name, object))).findings, JSON.stringify(object)).toEqual([]);
  },
);

test('a denial points at the field', async () => {
  const [good] = ordinaryPod().spec.containers;
  const { metadata, spec } = ordinaryPod();
  const odd = {
    ...good,
    name: 'odd',
    image: 'nginx',
    ports: [{ containerPort: 1 }, { containerPort: 2, hostPort: 2 }],
  };
  const message = await attempt('together', asDeployment({ metadata, spec: { ...spec, containers: [good, odd] } }));
  expect(message).toContain('pin it to a version or a digest (at spec.template.spec.containers[1].image)');
  expect(message).toContain('(at spec.template.spec.containers[1].ports[1].hostPort, see https://kubernetes.io/docs/');
});

test('a debug container and an in-place resize are reviewed', async () => {
  const { spec } = await client.create(within('together', ordinaryPod()));
  const patch = (subresource, body) =>
    outcome(client.patch(Pod, { name: 'p', namespace: 'together', subresource }, body));
  const { securityContext } = spec.containers[0];
  const debug = (image) =>
    patch('ephemeralcontainers', { spec: { ephemeralContainers: [{ name: 'debug', image, securityContext }] } });
  expect(await debug('busybox:1')).toContain('all.registries: container debug pulls docker.io/library/busybox');
  expect(await debug('istio/base:1')).toBe('allowed');
  if (minor < 33) return;
  const resize = (value) =>
    patch('resize', [{ op: 'replace', path: '/spec/containers/0/resources/limits/cpu', value }]);
  expect(await resize('9')).toContain('must set resources.limits.cpu to at most 8, not 9');
  expect(await resize('8')).toBe('allowed');
});

test.each([
  ['labels', { data: { a: 'b' } }, { metadata: { labels: { tier: null } } }],
  ['services', { spec: { selector: { color: 'green' } } }, { spec: { ports: [{ port: 22 }] } }],
  ['admins', { subjects: [user('a')] }, { subjects: [user('a'), user('c')] }],
  [
    'wildcards',
    { rules: [{ ...anything, apiGroups: [''], resources: ['pods'] }, anything] },
    { rules: [{ ...anything, verbs: ['delete'] }] },
  ],
])(
  '%s warns of an update that keeps an old violation, and denies one that adds to it',
  async (namespace, keeps, adds) => {
    const update = (patch) =>
      outcome(client.with({ dryRun: true }).patch(older[namespace], { name: 'old', namespace }, patch));
    warnings = [];
    expect(await update(keeps)).toBe('allowed');
    expect(warnings[0]).toContain('(allowed, as this update does not change that)');
    expect(await update(adds)).toContain(`denied the request: ${namespace}: `);
  },
);

describe("the control plane's own objects", () => {
  const hooks = [noClusterAdmin(), noWildcardRbac()];

  test('pass an audit', async () => {
    const lists = await Promise.all(
      [ClusterRole, ClusterRoleBinding].map((kind) =>
        client.list(kind, { labels: { 'kubernetes.io/bootstrapping': 'rbac-defaults' } }),
      ),
    );
    expect(lists.flat().length).toBeGreaterThan(80);
    for (const object of lists.flat())
      expect(
        (await admit(hooks, object, { userInfo: { username: 'podless:audit' } })).findings,
        object.metadata.name,
      ).toEqual([]);
    const labels = requiredLabels({ kinds: [Namespace, Service], keys: ['team'] });
    const own = [
      client.get(Namespace, { name: 'default' }),
      client.get(Service, { name: 'kubernetes', namespace: 'default' }),
    ];
    for (const object of await Promise.all(own)) expect((await admit(labels, object)).findings).toEqual([]);
  });

  test("include the roles of podless's own functions", async () => {
    const status = {
      apiVersion: `${rbac}/v1`,
      kind: 'ClusterRole',
      metadata: { name: functionGroup('test', 'status') },
    };
    const rules = statusPermissions(testSettings({ status: { annotateComponents: true } })).map(
      ({ namespace: _, ...rule }) => rule,
    );
    expect(rules.flatMap(({ resources }) => resources)).toContain('*');
    expect(await attempt('', { ...status, rules })).toBe('allowed');
    expect(await attempt('', { ...status, rules: [{ apiGroups: [''], resources: ['*'], verbs: ['list'] }] })).toContain(
      'wildcard',
    );
    for (const group of [rbac, 'admissionregistration.k8s.io']) {
      const granting = (verb) =>
        attempt('', { ...status, rules: [{ apiGroups: [group], resources: ['*'], verbs: [verb] }] });
      expect(await granting('list')).toBe('allowed');
      expect(await granting('patch')).toContain('wildcard');
    }
  });

  test('are no cover for a user', async () => {
    const remade = {
      apiVersion: `${rbac}/v1`,
      kind: 'ClusterRole',
      metadata: { name: 'cluster-admin' },
      rules: [anything],
    };
    expect(await attempt('', remade)).toContain('wildcard');
    const patch = (kind, name, body) => outcome(client.with({ dryRun: true }).patch(kind, { name }, body));
    const subjects = [{ kind: 'Group', name: 'system:masters' }, user('dev')];
    expect(await patch(ClusterRoleBinding, 'cluster-admin', { subjects })).toContain('must not bind');
    expect(await patch(ClusterRole, 'system:kube-controller-manager', { rules: [anything] })).toContain('wildcard');
  });

  test.each([
    ['system:apiserver', 'system:new', true],
    ['system:serviceaccount:kube-system:clusterrole-aggregation-controller', 'admin', true],
    ['system:serviceaccount:kube-system:clusterrole-aggregation-controller', 'mine', false],
    ['system:serviceaccount:kube-system:default', 'admin', false],
  ])('may %s give a wildcard to %s: %s', async (username, name, allowed) => {
    const oldObject = { apiVersion: `${rbac}/v1`, kind: 'ClusterRole', metadata: { name } };
    expect(
      await admit(hooks, { ...oldObject, rules: [anything] }, { oldObject, userInfo: { username } }),
    ).toMatchObject({ allowed });
  });
});

describe('Ingress hosts', () => {
  beforeAll(async () => {
    await client.create(within('shop', ingress('web', 'shop.example', '*.apps.example')));
    await client.create(within('canary', ingress('web', 'canary.example')));
  });

  test.each([
    ['blog', 'shop.example', 'by an Ingress in another namespace (at spec.rules[1].host)'],
    ['shop', 'shop.example', 'by the Ingress web'],
    ['blog', 'a.apps.example', 'already served'],
    ['blog', '*.apps.example', 'the host *.apps.example is already served'],
    ['blog', '*.example', 'the wildcard *.example covers a host that is already served'],
    ['blog', 'apps.example', 'allowed'],
    ['blog', 'a.b.apps.example', 'allowed'],
    ['blog', '*.b.apps.example', 'allowed'],
    ['canary', 'canary.example', 'allowed'],
    ['canary', 'shop.example', 'already served'],
  ])('in %s, %s: %s', async (namespace, host, expected) => {
    expect(await attempt(namespace, ingress(namespace === 'blog' ? 'web' : 'new', undefined, host))).toContain(
      expected,
    );
  });

  test('an update is held only to the hosts that it adds, and not against itself', async () => {
    const update = (name, ...hosts) =>
      outcome(client.patch(Ingress, { name, namespace: 'shop' }, { spec: ingress(name, ...hosts).spec }));
    expect(await update('web', 'shop.example', '*.apps.example', 'a.apps.example')).toBe('allowed');
    expect(await update('old', 'twice.example', 'new.example')).toBe('allowed');
    expect(await update('old', 'twice.example', 'shop.example')).toContain('already served');
  });
});

describe('with the function down, so that any call fails', () => {
  beforeAll(() => deployed.stack.undeploy());

  test.each(Object.keys(cases))('%s admits each compliant object', async (name) => {
    const admitted = async (object) => expect(await attempt(name, object), JSON.stringify(object)).toBe('allowed');
    await pMap(await samplesOf(cases[name].good), admitted, { concurrency: 4 });
    const [violating] = await samplesOf(cases[name].bad);
    expect(await attempt(name, violating)).toContain('failed calling webhook');
  });

  test('all of them together with podSecurity admit an ordinary Pod, and its Deployment', async () => {
    const pod = { ...ordinaryPod(), metadata: { ...ordinaryPod().metadata, name: 'other' } };
    expect([await attempt('together', pod), await attempt('together', asDeployment(pod))]).toEqual([
      'allowed',
      'allowed',
    ]);
  });
});
