import { afterEach, beforeAll, describe, expect, test } from 'vitest';
import { applyPause, readRegistration, unregister } from '../../lib/admission/registration/index.ts';
import { conversionBlockers, unregisterConversion } from '../../lib/conversion/registration.ts';
import { convertedByLabel } from '../../lib/core/names.ts';
import { CustomResourceDefinition, Event, Namespace, ValidatingWebhookConfiguration } from '../../lib/kube/kinds.ts';
import { notPaused, pauseData } from '../../lib/kube/pause.ts';
import { useCluster } from '../support/cluster.ts';
import { configMap, crd, pod, uniqueName } from '../support/objects.ts';
import { writeFiles, writeProject } from '../support/project.ts';
import { startProxy } from '../support/proxy.ts';
import { admissionReview, httpEvent } from '../support/review.ts';
import { testRun } from '../support/run.ts';
import { deployStack } from '../support/stack.ts';

const cluster = useCluster();
const functions = ['validate', 'mutate', 'convert', 'reconcile'];
const imports =
  "import { convert, deny, mutate, validate } from 'podless'; import { ConfigMap, Pod } from 'podless/kinds';\n";
const noPods = `${imports} export const noPods = validate(Pod, { templates: 'off' }, () => deny('no Pods'));`;
let proxy;
let cleanups = [];

beforeAll(async () => {
  proxy = await startProxy(cluster);
  return () => proxy.stop();
});
afterEach(async () => {
  proxy.reset();
  for (const cleanup of cleanups) await cleanup();
  cleanups = [];
});

async function deploy(files, { name = uniqueName('shop'), stack = 'one', env = {} } = {}) {
  const directory = writeProject({ 'podless.yaml': { name }, ...files });
  const deployed = await deployStack(directory, proxy, functions, { name: stack, env });
  const run = testRun(cluster.client, { name });
  cleanups.push(() => unregister(run), deployed.stop);
  const registration = () => readRegistration(cluster.client, name);
  return { ...deployed, name, directory, run, registration, target: { name: `podless-${name}` } };
}

const tryPod = (namespace = 'default') =>
  cluster.client
    .with({ dryRun: true })
    .create(pod('p', namespace))
    .then(
      () => 'allowed',
      ({ message }) => message,
    );

describe('webhook registration', () => {
  test('is as narrow as the hooks, and is not written twice', async () => {
    const app = await deploy({
      'hooks/a.ts': `${imports}
        export const a = validate(Pod, () => {});
        export const b = validate(ConfigMap, { operations: ['DELETE'], labels: { keep: 'yes' }, namespaces: ['shop'] }, () => {});
        export const c = mutate({ apiVersion: 'example.com/v1', kind: 'Mouse' }, { operations: ['CREATE'], mode: 'warn' }, () => {});`,
      'crds/mouse.yaml': crd('Mouse', { plural: 'mice' }),
    });
    await app.invoke('reconcile');
    const { validate, mutate } = await app.registration();
    const summary = [...validate.webhooks, ...mutate.webhooks].map(({ failurePolicy, rules }) => [
      failurePolicy,
      ...rules.map(({ operations, resources }) => `${operations} ${resources}`),
    ]);
    expect(summary).toEqual([
      ['Fail', 'CREATE,UPDATE pods', 'UPDATE pods/ephemeralcontainers,pods/resize,pods/status'],
      [
        'Ignore',
        'CREATE,UPDATE replicationcontrollers',
        'CREATE,UPDATE daemonsets,deployments,replicasets,statefulsets',
        'CREATE,UPDATE cronjobs,jobs',
      ],
      ['Fail', 'DELETE configmaps'],
      ['Ignore', 'CREATE mice'],
    ]);
    expect(validate.webhooks[2].objectSelector).toEqual({ matchLabels: { keep: 'yes' } });
    expect(validate.webhooks[2].namespaceSelector.matchExpressions.map(({ values }) => values)).toEqual([
      ['kube-node-lease', 'kube-system', `podless-${app.name}`],
      ['shop'],
    ]);
    proxy.reset();
    await app.invoke('reconcile');
    expect(proxy.requests.filter(({ method, url }) => method !== 'GET' && !url.includes('/leases'))).toEqual([]);
  });

  test('comes back after a deletion or an edit, and goes with its hooks', async () => {
    const app = await deploy({ 'hooks/a.ts': noPods });
    await app.invoke('reconcile');
    const { webhooks } = (await app.registration()).validate;
    await cluster.client.delete(ValidatingWebhookConfiguration, app.target);
    await app.invoke('reconcile');
    await cluster.client.update(ValidatingWebhookConfiguration, app.target, (live) => {
      live.webhooks[0].matchConditions.push({ name: 'sneaky', expression: 'false' });
    });
    await app.invoke('reconcile');
    expect((await app.registration()).validate.webhooks).toEqual(webhooks);
    writeFiles(app.directory, { 'hooks/a.ts': '' });
    await app.redeploy();
    await app.invoke('reconcile');
    expect(await app.registration()).toEqual({});
  });

  test('is repaired when it is dead and blocks every write, the Lease too', async () => {
    const app = await deploy({ 'hooks/a.ts': noPods });
    await app.invoke('reconcile');
    await cluster.client.update(ValidatingWebhookConfiguration, app.target, ({ webhooks: [webhook] }) => {
      const rules = [{ apiGroups: ['*'], apiVersions: ['*'], resources: ['*/*'], operations: ['*'] }];
      Object.assign(webhook, {
        rules,
        namespaceSelector: {},
        matchConditions: [],
        clientConfig: { url: 'https://127.0.0.1:1/dead' },
      });
    });
    await expect.poll(() => tryPod('kube-system')).toContain('failed calling webhook');
    await app.invoke('reconcile');
    await expect.poll(() => tryPod()).toContain('no Pods');
  });

  test('with a dead endpoint, spares kube-system and lets reconcile install CRDs and leave Events', async () => {
    const everything = "{ apiGroups: ['*'], apiVersions: ['*'], resources: ['*'], operations: ['*'] }";
    const app = await deploy({
      'hooks/a.ts': `${imports} export const all = validate(${everything}, { prefilter: false }, () => {});`,
    });
    await app.invoke('reconcile');
    writeFiles(app.directory, { 'crds/late.yaml': crd('Latecomer') });
    await app.redeploy();
    app.stack.process('validate').invoke = () => Promise.reject(new Error('down'));
    await expect.poll(() => tryPod()).toContain('failed calling webhook');
    expect(await tryPod('kube-system')).toBe('allowed');
    await expect(app.invoke('reconcile')).rejects.toThrow('does not answer');
    expect(await cluster.client.get(CustomResourceDefinition, { name: 'latecomers.example.com' })).toBeDefined();
    const events = await cluster.client.list(Event, { fields: { 'involvedObject.name': app.target.name } });
    expect(events).toMatchObject([{ reason: 'RegistrationFailed', type: 'Warning' }]);
    expect(JSON.stringify(events) + app.lines).not.toContain('pdl_');
  });

  test('does not happen for a URL that does not answer, which blocks no other step', async () => {
    const files = { 'hooks/a.ts': noPods, 'crds/a.yaml': crd('Unblocked') };
    const app = await deploy(files, { env: { PODLESS_URL: 'https://127.0.0.1:1' } });
    await expect(app.invoke('reconcile')).rejects.toThrow('does not answer');
    expect(await app.registration()).toEqual({});
    expect(await cluster.client.get(CustomResourceDefinition, { name: 'unblockeds.example.com' })).toBeDefined();
  });

  test('does not happen for a URL that we can reach and the API server cannot', async () => {
    const app = await deploy({ 'hooks/a.ts': noPods });
    const validate = app.stack.process('validate');
    const invoke = validate.invoke.bind(validate);
    validate.invoke = (event) => (event.rawQueryString ? Promise.reject(new Error('no route')) : invoke(event));
    await expect(app.invoke('reconcile')).rejects.toThrow('the API server cannot call us');
    expect(await cluster.client.list(ValidatingWebhookConfiguration)).toEqual([]);
  });

  test('is not taken over by another stack, even after the namespace lost its stack annotation', async () => {
    const first = await deploy({ 'hooks/a.ts': noPods });
    await first.invoke('reconcile');
    const before = await first.registration();
    const second = await deploy({ 'hooks/a.ts': noPods }, { name: first.name, stack: 'two' });
    await expect(second.invoke('reconcile')).rejects.toThrow('is served in this cluster by "one"');
    await cluster.client.patch(Namespace, first.target, { metadata: { annotations: null } });
    await expect(second.invoke('reconcile')).rejects.toThrow('is served in this cluster by "one"');
    expect(await first.registration()).toEqual(before);
  });

  test('keeps a pause, of one hook or of all', async () => {
    const app = await deploy({ 'hooks/a.ts': `${noPods} export const other = validate(Pod, () => deny('other'));` });
    await app.invoke('reconcile');
    for (const [change, verdict] of [
      [{ hooks: ['noPods'] }, /request: other: other$/],
      [{ webhooks: true }, /^allowed$/],
      [{}, /no Pods; other/],
    ]) {
      const pause = { ...notPaused, ...change };
      await cluster.client.apply(configMap('pause', app.target.name, pauseData(pause)), { force: true });
      await applyPause(cluster.client, app.name, pause);
      proxy.reset();
      await app.invoke('reconcile');
      expect(proxy.writes()).toEqual([]);
      await expect.poll(() => tryPod()).toMatch(verdict);
    }
  });

  test('leaves no gap when a deploy renames a hook', async () => {
    const app = await deploy({ 'hooks/a.ts': noPods });
    await app.invoke('reconcile');
    writeFiles(app.directory, { 'hooks/a.ts': noPods.replace('noPods', 'renamed') });
    await app.redeploy();
    await expect.poll(() => tryPod()).toContain('renamed: no Pods');

    // A new process, as one that has seen the URL registered remembers that for a moment.
    const { url } = (await app.registration()).validate.webhooks[0].clientConfig;
    const validator = app.stack.process('validate');
    async function replay() {
      await validator.kill();
      const { statusCode, body } = await validator.invoke(httpEvent(new URL(url).pathname, admissionReview(pod('p'))));
      return [statusCode, body.includes('no Pods')];
    }
    expect(await replay()).toEqual([200, true]);
    proxy.fault = () => ({ code: 403 });
    expect(await replay()).toEqual([500, false]);
    proxy.reset();
    await app.invoke('reconcile');
    expect(await replay()).toEqual([400, false]);
  });
});

describe('conversion', () => {
  const at = (kind, version) => ({ apiVersion: `example.com/${version}`, kind });
  const project = (kind, versions = ['v1', 'v2', 'v3']) => ({
    'crds/a.yaml': crd(kind, { versions }),
    'hooks/a.ts': `${imports}
      const at = (version) => ({ apiVersion: 'example.com/' + version, kind: '${kind}' });
      const rename = (from, to) => ({ spec: { [from]: value, ...rest } }) => ({ spec: { ...rest, [to]: value } });
      export const toV2 = convert(at('v1'), at('v2'), { up: rename('size', 'count'), down: rename('count', 'size') });
      export const toV3 = convert(at('v2'), at('v3'), { up: rename('count', 'scale'), down: rename('scale', 'count') });`,
  });
  const create = (kind, version, name, spec) =>
    cluster.client.create({
      ...at(kind, version),
      metadata: { name, namespace: 'default', labels: { kept: 'yes' } },
      spec,
    });

  test('goes through two steps both ways, keeping labels and every digit', async () => {
    const app = await deploy(project('Gear'));
    await app.invoke('reconcile');
    await create('Gear', 'v3', 'a', { scale: 9007199254740993n });
    await create('Gear', 'v1', 'b', { size: 2 });
    const specsAt = async (version) =>
      (await cluster.client.list(at('Gear', version))).map(({ spec, metadata }) => ({ ...spec, ...metadata.labels }));
    expect(await specsAt('v1')).toEqual([
      { size: 9007199254740993n, kept: 'yes' },
      { size: 2, kept: 'yes' },
    ]);
    expect(await specsAt('v3')).toEqual([
      { scale: 9007199254740993n, kept: 'yes' },
      { scale: 2, kept: 'yes' },
    ]);
    proxy.reset();
    await app.invoke('reconcile');
    expect(proxy.writes()).toEqual([]);
  });

  test('moves to a new endpoint when the old one is dead', async () => {
    const first = await deploy(project('Cog'));
    await first.invoke('reconcile');
    await create('Cog', 'v1', 'a', { size: 1 });
    await first.stop();
    const second = await deploy(project('Cog'), { name: first.name });
    await second.invoke('reconcile');
    const read = () =>
      cluster.client.get(at('Cog', 'v2'), { name: 'a', namespace: 'default' }).then(({ spec }) => spec, String);
    await expect.poll(read).toEqual({ count: 1 });
  });

  const crdOf = (name) => cluster.client.get(CustomResourceDefinition, { name });

  test('is removed from a CRD whose converters are gone, which keeps serving its versions', async () => {
    const app = await deploy(project('Belt'));
    await app.invoke('reconcile');
    expect((await crdOf('belts.example.com')).spec.conversion.strategy).toBe('Webhook');
    writeFiles(app.directory, { 'hooks/a.ts': '' });
    await app.redeploy();
    await app.invoke('reconcile');
    const { metadata, spec } = await crdOf('belts.example.com');
    expect(spec.conversion).toEqual({ strategy: 'None' });
    expect(spec.versions.map(({ served }) => served)).toEqual([true, true, true]);
    expect(metadata.labels?.[convertedByLabel]).toBeUndefined();
  });

  test('is not taken over from another project, and old stored versions of an empty CRD block nothing', async () => {
    const first = await deploy(project('Shaft'));
    await first.invoke('reconcile');
    const before = await crdOf('shafts.example.com');
    const second = await deploy({ 'hooks/a.ts': project('Shaft')['hooks/a.ts'] });
    await expect(second.invoke('reconcile')).rejects.toThrow(`is converted by the project "${first.name}"`);
    expect((await crdOf('shafts.example.com')).spec).toEqual(before.spec);
    const status = { storedVersions: ['v2', 'v1'] };
    await cluster.client.patch(
      CustomResourceDefinition,
      { name: 'shafts.example.com', subresource: 'status' },
      { status },
    );
    expect(await conversionBlockers(first.run)).toEqual([]);
  });

  test('is unregistered only when no stored object needs it, and then no version is served wrongly', async () => {
    const app = await deploy(project('Axle'));
    await app.invoke('reconcile');
    await create('Axle', 'v1', 'a', { size: 1 });
    const target = { name: 'axles.example.com' };
    const storeOnly = (storedVersions) =>
      cluster.client.patch(
        CustomResourceDefinition,
        { ...target, subresource: 'status' },
        { status: { storedVersions } },
      );
    await storeOnly(['v2', 'v1']);
    expect(await conversionBlockers(app.run)).toEqual([expect.stringContaining('may hold objects stored as v2')]);
    await expect(unregisterConversion(app.run)).rejects.toThrow('need the converter');
    await storeOnly(['v1']);
    await unregisterConversion(app.run);
    const { spec } = await cluster.client.get(CustomResourceDefinition, target);
    expect(spec.conversion).toEqual({ strategy: 'None' });
    expect(spec.versions.map(({ served }) => served)).toEqual([true, false, false]);
  });
});
