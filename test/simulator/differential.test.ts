import { join } from 'node:path';
import * as fc from 'fast-check';
import { admit, loadObjects } from 'podless/testing';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { patchBetween } from '../../lib/admission/patch.ts';
import { describeFinding } from '../../lib/admission/review.ts';
import { silentLog } from '../../lib/core/log.ts';
import { canonicalQuantity } from '../../lib/kube/quantity.ts';
import { RestMapper } from '../../lib/kube/rest-mapper.ts';
import { loadProject } from '../../lib/project/load.ts';
import { checkObjects } from '../../lib/simulator/check.ts';
import { asReceived } from '../../lib/simulator/defaults.ts';
import { useCluster } from '../support/cluster.ts';
import { errorReference } from '../support/errors.ts';
import { configMap, deployment, pod } from '../support/objects.ts';
import { dataFolder, writeProject } from '../support/project.ts';
import { deployStack } from '../support/stack.ts';
import { projectFiles } from './project.ts';

const api = useCluster();
const directory = writeProject(projectFiles);
const namespaces = [['pay', { team: 'pay' }], ['plain'], ['cni', { team: 'net' }]].map(([name, labels]) => ({
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name, labels },
}));
let stack;

// A webhook only refers to its log, where `check` shows the cause. Every hook here that throws says the same.
const withCause = (text) => text.replace(errorReference, 'oops');

async function dryRun(object) {
  // A set, as the client tries again after a hook's failure.
  const warnings = new Set();
  const client = api.client.with({ dryRun: true, onWarning: (text) => warnings.add(withCause(text)) });
  return client.create(object).then(
    (stored) => ({ stored, warnings }),
    ({ message }) => ({
      denial: /denied the request: (.*)/s.exec(withCause(message))?.[1] ?? `refused: ${message}`,
      warnings,
    }),
  );
}

const gadget = (version, namespace, spec, labels) => ({
  apiVersion: `example.com/${version}`,
  kind: 'Gadget',
  metadata: { name: 'x', namespace, labels },
  spec,
});

beforeAll(async () => {
  await Promise.all(namespaces.map((namespace) => api.client.create(namespace)));
  stack = await deployStack(directory, api, ['validate', 'mutate', 'convert', 'reconcile']);
  await stack.invoke('reconcile');
  // Denied only once it has been converted, mutated and validated.
  const probe = gadget('v2', 'plain', { count: 4 }, { tier: 'web' });
  await vi.waitUntil(async () => (await dryRun(probe)).denial?.startsWith('small'), { timeout: 60_000 });
});
afterAll(() => stack?.stop());

function* everyObject() {
  const containers = [
    {},
    { image: 'app' },
    { securityContext: { privileged: true } },
    { resources: { limits: {} } },
    { resources: { limits: { cpu: 1 } } },
  ];
  for (const namespace of ['pay', 'plain', 'cni', 'kube-system']) {
    for (const labels of [undefined, { tier: 'web' }, { tier: 'db', marked: 'no' }]) {
      for (const container of containers) {
        yield pod('x', namespace, container, { labels });
        const workload = deployment('x', namespace, container);
        Object.assign(workload.spec.template.metadata.labels, labels);
        yield workload;
      }
      yield configMap('x', namespace, {}, { labels });
      yield {
        apiVersion: 'v1',
        kind: 'Secret',
        metadata: { name: 'x', namespace, labels },
        stringData: { key: 'value' },
      };
      for (const spec of [{}, { size: 4, count: 4 }, { size: 9, count: 1 }]) {
        yield* ['v1', 'v2'].map((version) => gadget(version, namespace, spec, labels));
      }
    }
  }
}

test('check gives the verdict, the denials and the warnings of the real webhooks', async () => {
  const project = await loadProject(directory);
  const sourced = (object) => ({ object, file: 'test', line: 1 });
  const heard = new Set();
  for (const object of everyObject()) {
    const real = await dryRun(object);
    const {
      objects: [{ allowed, findings }],
    } = await checkObjects(project, {
      objects: [sourced(object)],
      context: namespaces.map(sourced),
      settings: project.settings,
      namespace: 'default',
      userInfo: {},
      log: silentLog,
      // The dry run is not strict, so that the server prunes the Gadgets' unknown fields.
      schema: false,
    });
    const said = (wanted) => findings.filter(({ verdict }) => verdict === wanted).map(describeFinding);
    const about = JSON.stringify(object);
    expect(allowed, about).toBe(!real.denial);
    // Of several webhooks that deny, the API server reports one.
    if (real.denial) expect(said('deny'), about).toEqual(expect.arrayContaining(real.denial.split('; ')));
    const warnings = said('warn').filter((text) => !text.includes('is not idempotent'));
    expect(warnings.sort(), about).toEqual(
      [...real.warnings].filter((text) => !text.startsWith('unknown field')).sort(),
    );
    for (const { hook } of findings) heard.add(hook);
  }
  expect([...heard].sort().join(' ')).toBe(
    'broken double lenient limited marks opaque privileged pulled sidecar small stop trial web',
  );
});

test('mutators leave the same object as on a cluster', async () => {
  const { found, crds } = await loadProject(directory);
  const hooks = Object.fromEntries(found.map(({ hook }) => [hook.name, hook]));
  const objects = [...namespaces, crds[0].object];
  for (const object of [
    gadget('v1', 'plain', { size: 2 }, { tier: 'web' }),
    // Reinvocation shows in the order of the steps.
    configMap('x', 'plain', { steps: '' }, { labels: { tier: 'steps' } }),
    pod('x', 'pay', { resources: { limits: { cpu: 1 } } }),
  ]) {
    const [{ stored }, offline] = [await dryRun(object), await admit(hooks, object, { objects })];
    expect(patchBetween(object, offline.object)).not.toEqual([]);
    expect(differences(offline.object, stored)).toEqual([]);
  }
});

/** What a server allocates or sets on storing. The local one also lacks the plugin that names a service account. */
const unknowable =
  /^\/status|^\/metadata\/(uid|creationTimestamp|managedFields|generation|finalizers)|^\/spec\/(clusterIPs?|ipFamil\w+|ports\/\d+\/nodePort|finalizers|serviceAccount(Name)?)$/;

const differences = (offline, stored) => patchBetween(offline, stored).filter(({ path }) => !unknowable.test(path));

async function defaultsMissed(objects) {
  const missed = [];
  for (const written of objects) {
    // No hook sees this namespace.
    const object = { ...written, metadata: { ...written.metadata, namespace: 'kube-system' } };
    const { stored, denial } = await dryRun(object);
    expect(denial).toBeUndefined();
    const offline = asReceived(object, new RestMapper([], []), 'default');
    missed.push(...differences(offline, stored).map(({ path }) => `${object.kind} ${path}`));
  }
  return missed;
}

test('hooks see built-in kinds with the defaults that the API server gives them', async () => {
  expect(await defaultsMissed(loadObjects(join(import.meta.dirname, 'built-in-kinds.yaml')))).toEqual([
    'DaemonSet /metadata/annotations',
    'Job /metadata/labels',
    'Job /spec/selector',
    'Job /spec/podReplacementPolicy',
    'Job /spec/template/metadata',
    'CronJob /spec/jobTemplate/metadata',
    'CronJob /spec/jobTemplate/spec/template/metadata',
    'Namespace /spec',
  ]);
});

test.skipIf(!dataFolder)('and so for the manifests of Argo CD and the Prometheus operator', async () => {
  const objects = ['argo-cd-install.yaml', 'prometheus-operator-bundle.yaml']
    .flatMap((file) => loadObjects(join(dataFolder, 'manifests', file)))
    .filter(({ kind }) => kind !== 'CustomResourceDefinition');
  expect(objects.length).toBeGreaterThan(50);
  expect(await defaultsMissed(objects)).toEqual([]);
});

test('quantities are printed as the API server prints them', async () => {
  const number = fc.oneof(fc.constantFrom(0, 1000, 1024, 2048, 1536, 1_000_000), fc.nat(5000));
  const unit = fc.constantFrom('', 'm', 'k', 'M', 'G', 'Ki', 'Mi', 'Gi', 'e3', 'e-2', 'E1');
  const written = (
    await fc.sample(fc.tuple(number, fc.constantFrom('', '', '.5', '.25', '.125', '.0', '.0001'), unit), 300)
  ).map((parts) => parts.join(''));
  const containers = written.map((cpu, index) => ({
    name: `c${index}`,
    image: 'app:1',
    resources: { limits: { cpu } },
  }));
  const stored = await api.client.with({ dryRun: true }).create({ ...pod('x', 'kube-system'), spec: { containers } });
  const printed = stored.spec.containers.map(({ resources }, index) => [written[index], resources.limits.cpu]);
  expect(written.map((text) => [text, canonicalQuantity(text)])).toEqual(printed);
});
