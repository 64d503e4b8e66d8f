// How prefilters are registered, and that a request gets the same answer with and without them.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test } from 'vitest';
import { applyPause, readRegistration, register, unregister } from '../../lib/admission/registration/index.ts';
import { prefilterName, withheldAnnotation } from '../../lib/admission/registration/prefilters.ts';
import { ProjectPrefilters } from '../../lib/build/prefilters.ts';
import { ClusterRole, Pod } from '../../lib/kube/kinds.ts';
import { notPaused } from '../../lib/kube/pause.ts';
import { checkOutage } from '../../lib/operations/check-outage.ts';
import { loadProject } from '../../lib/project/load.ts';
import { useCluster } from '../support/cluster.ts';
import { configMap, createNamespace, deployment, pod, uniqueName } from '../support/objects.ts';
import { writeFiles, writeProject } from '../support/project.ts';
import { testRun } from '../support/run.ts';
import { deployStack } from '../support/stack.ts';

const cluster = useCluster({ controllers: true });
const privileged = { securityContext: { privileged: true } };
const imports =
  "import { deny, mutate, validate } from 'podless'; import { ConfigMap, CustomResourceDefinition, Pod } from 'podless/kinds';\n";
const noPrivileged = `export const noPrivileged = validate(Pod, ({ object }) =>
  object.spec.containers.filter((c) => c.securityContext?.privileged).map(() => deny('privileged')));`;
const harden = (options = '{}') => `export const harden = mutate(Pod, ${options}, ({ object }) => {
  for (const c of object.spec.containers) if (!c.workingDir) c.workingDir = '/app';
});`;
const inject = (options) => `export const inject = mutate(Pod, ${options}, ({ object: { metadata, spec } }) => {
  if (metadata.labels?.mesh && !spec.containers.some((c) => c.name === 'proxy')) spec.containers.push({ name: 'proxy', image: 'proxy:1' });
});`;
const hardened = (metadata = {}) => pod('p', 'default', { workingDir: '/app' }, metadata);
const meshed = hardened({ labels: { mesh: 'yes' } });

let cleanups = [];
afterEach(async () => {
  for (const cleanup of cleanups) await cleanup();
  cleanups = [];
});

const tryCreate = (object) => cluster.client.with({ dryRun: true }).create(object);
const outcome = (object) =>
  tryCreate(object).then(
    () => 'allowed',
    ({ message }) => message,
  );
const hasPrefilter = ({ matchConditions = [] }) => matchConditions.some(({ name }) => name === prefilterName);

async function deploy(code, settings = {}) {
  const name = settings.name ?? uniqueName('shop');
  const directory = writeProject({ 'podless.yaml': { name, ...settings }, 'hooks/a.ts': imports + code });
  const app = await deployStack(directory, cluster, ['validate', 'mutate', 'reconcile']);
  const run = testRun(cluster.client, { name });
  cleanups.push(() => unregister(run), app.stop);
  await app.invoke('reconcile');
  const live = () => readRegistration(cluster.client, name);
  const doctor = async () => checkOutage({ run, project: await loadProject(directory) });
  return { ...app, name, directory, run, live, doctor };
}

test('with the functions killed, a compliant Deployment gets its Pods, and a violating one does not', async () => {
  const namespace = await createNamespace(cluster.client);
  const app = await deploy(noPrivileged.replace('Pod, ', "Pod, { templates: 'deny' }, ") + harden());
  await expect.poll(() => outcome(pod('p', 'default', privileged))).toContain('noPrivileged: privileged');
  expect(await app.doctor()).toEqual([
    { status: 'ok', message: expect.stringContaining('\npods: compliant requests pass') },
  ]);
  await app.stack.undeploy();
  await cluster.client.create(deployment('good', namespace, { workingDir: '/app' }));
  await expect.poll(() => cluster.client.list(Pod, { namespace })).toHaveLength(1);
  expect(await outcome(deployment('bad', namespace, privileged))).toContain('failed calling webhook');
  expect(await outcome(pod('p', 'default', { ...privileged, workingDir: '/app' }))).toContain('failed calling webhook');
  expect(await outcome(pod('unmutated'))).toContain('failed calling webhook');
});

test('a prefilter outlasts a pause, follows a deploy, and is turned off by prefilter: false', async () => {
  const limit = (options) => `export const small = validate(ConfigMap, ${options}, ({ object, values }) =>
    object.data?.size === values.banned ? deny('banned') : undefined);`;
  const sized = (size) => configMap('c', 'default', { size });
  const app = await deploy(limit('{}'), { values: { banned: 'xl' } });
  const before = (await app.live()).validate.webhooks;
  expect(before.map(hasPrefilter)).toEqual([true]);
  await applyPause(cluster.client, app.name, { ...notPaused, webhooks: true });
  await expect.poll(() => outcome(sized('xl'))).toBe('allowed');
  await applyPause(cluster.client, app.name, notPaused);
  expect((await app.live()).validate.webhooks).toEqual(before);
  await expect.poll(() => outcome(sized('xl'))).toContain('banned');

  writeFiles(app.directory, { 'podless.yaml': { name: app.name, values: { banned: 'l' } } });
  await app.redeploy();
  await app.invoke('reconcile');
  await expect.poll(() => outcome(sized('l'))).toContain('banned');

  writeFiles(app.directory, { 'hooks/a.ts': imports + limit('{ prefilter: false }') });
  await app.redeploy();
  await app.invoke('reconcile');
  expect((await app.live()).validate.webhooks.map(hasPrefilter)).toEqual([false]);
  expect((await app.doctor())[0].message).toContain('configmaps: every request for small fails');
});

test("a hook's own condition still refuses when it cannot be evaluated, and 64 conditions leave room for a pause", async () => {
  const rule = "({ object }) => object.data?.bad ? deny('bad') : undefined";
  const app = await deploy(`
    const many = { matchConditions: Array(61).fill('true') };
    const labelled = ({ object }) => object.metadata.labels?.bad ? deny('bad') : undefined;
    export const a = validate(ConfigMap, { matchConditions: ['object.data.team == "a" // only this team'] }, ${rule});
    export const b = validate(CustomResourceDefinition, many, labelled);
    export const c = validate(Pod, { ...many, templates: 'off' }, labelled);`);
  await expect.poll(() => outcome(configMap('c', 'default', { other: 'x' }))).toContain('no such key: team');
  await applyPause(cluster.client, app.name, { ...notPaused, webhooks: true });
  const { webhooks } = (await app.live()).validate;
  expect(webhooks.map(({ matchConditions }) => matchConditions.length)).toEqual([3, 64, 64]);
  expect(webhooks.map(hasPrefilter)).toEqual([true, false, true]);
  await applyPause(cluster.client, app.name, notPaused);
  await app.stack.undeploy();
  await expect.poll(() => outcome(configMap('c', 'default', { team: 'a', bad: 'x' }))).toContain('failed calling');
  expect(await outcome(configMap('c', 'default', { team: 'a' }))).toBe('allowed');
});

test('a condition that the server refuses costs only its own webhook the prefilter, and doctor says why', async () => {
  const app = await deploy(
    `${noPrivileged} export const none = validate(ConfigMap, ({ object }) => object.data?.bad ? deny('bad') : undefined);`,
  );
  const project = await loadProject(app.directory);
  const compiled = (await ProjectPrefilters.load(project)).webhooks(project.settings);
  const prefilters = Object.fromEntries(
    compiled.map(({ key, condition, group }) => [
      key,
      group.hooks[0].name === 'none' ? 'object.fromTheFuture()' : condition,
    ]),
  );
  const desired = { stack: 'test-stack', endpoint: app.stack.endpoint, hooks: project.hooks, prefilters };
  await register(app.run, 'validate', desired);
  const { webhooks, metadata } = (await app.live()).validate;
  expect(webhooks.filter((each) => !hasPrefilter(each)).map(({ name }) => name)).toEqual([
    `configmaps.${app.name}.podless.dev`,
  ]);
  expect((await app.doctor())[1]).toMatchObject({
    status: 'warning',
    message: expect.stringMatching(/refused its condition: .*fromTheFuture/),
  });
  await register(app.run, 'validate', desired);
  expect((await app.live()).validate.metadata.resourceVersion).toBe(metadata.resourceVersion);
  await app.invoke('reconcile');
  expect((await app.live()).validate.metadata.annotations[withheldAnnotation]).toBeUndefined();
});

test('only a hook that must end loses its loop guard, and one that loops beside it is stopped and named', async () => {
  const app = await deploy(`
    export const ends = validate(ConfigMap, { timeoutSeconds: 2 }, ({ object }) => object.data?.bad ? deny('bad') : undefined);
    export const spins = validate(ConfigMap, { timeoutSeconds: 2 }, ({ object }) => { while (object.data?.spin); });`);
  const { folder } = app.built.find(({ name }) => name === 'validate');
  expect(readFileSync(join(folder, 'index.mjs'), 'utf8').match(/mustEnd:![01]/g)).toEqual(['mustEnd:!0', 'mustEnd:!1']);
  await expect
    .poll(() => outcome(configMap('c', 'default', { bad: 'x', spin: 'x' })))
    .toMatch(/ends: bad; spins: failed: no answer after/);
});

describe('a mutator with nothing to do at first', () => {
  const proxyOf = async () => (await tryCreate(meshed)).spec.containers[1];

  test('is reinvoked for a sidecar from a later webhook of its own project, and is still skipped without one', async () => {
    const app = await deploy(harden() + inject("{ reinvocationPolicy: 'Never' }"));
    expect((await app.live()).mutate.webhooks.map(hasPrefilter)).toEqual([true, true]);
    await expect.poll(proxyOf).toMatchObject({ workingDir: '/app' });
    await app.stack.undeploy();
    expect(await outcome(hardened())).toBe('allowed');
  });

  test("is reinvoked for another webhook's sidecar, and gets its prefilter back when that is gone", async () => {
    const injector = await deploy(inject("{ reinvocationPolicy: 'Never' }"), { name: 'zz-mesh' });
    const app = await deploy(harden());
    await expect.poll(proxyOf).toMatchObject({ workingDir: '/app' });
    expect((await app.doctor())[1]).toEqual({
      status: 'warning',
      message: expect.stringContaining('after an edit by the webhook pods.zz-mesh.podless.dev'),
      fix: expect.stringContaining("reinvocationPolicy: 'Never'"),
    });
    await unregister(injector.run);
    await app.invoke('reconcile');
    expect((await app.live()).mutate.webhooks.map(hasPrefilter)).toEqual([true]);

    await cluster.client.update(ClusterRole, { name: `podless:${app.name}:reconcile` }, (role) => {
      role.rules = role.rules.filter(
        ({ resources, verbs }) => !(resources.includes('mutatingwebhookconfigurations') && verbs.includes('list')),
      );
    });
    await expect
      .poll(async () => app.invoke('reconcile').then(app.doctor))
      .toContainEqual(expect.objectContaining({ fix: 'run "podless install"' }));
    expect((await app.live()).mutate.webhooks.map(hasPrefilter)).toEqual([false]);
  });

  test('is reinvoked for the second pass of an earlier webhook, on any kind', async () => {
    const step = (name, needs, options) => `export const ${name} = mutate(ConfigMap, ${options}, ({ object }) => {
      if (object.data?.${needs} && !object.data.${name}) object.data.${name} = 'yes';
    });`;
    const app = await deploy(
      step('second', 'first', '{}') +
        step('first', 'start', "{ reinvocationPolicy: 'Never' }") +
        step('third', 'second', '{}'),
    );
    expect((await app.live()).mutate.webhooks.map(hasPrefilter)).toEqual([true, true, false]);
    await expect
      .poll(async () => (await tryCreate(configMap('c', 'default', { start: 'yes' }))).data.third)
      .toBe('yes');
  });

  test("is reinvoked for what the API server's own plugins add to an earlier webhook's sidecar", async () => {
    const readOnly = `export const mounts = mutate(Pod, ({ object }) => {
      for (const c of object.spec.containers) if (c.name === 'proxy' && c.volumeMounts) c.workingDir = '/mounted';
    });`;
    const app = await deploy(inject("{ reinvocationPolicy: 'Never' }") + readOnly);
    expect((await app.live()).mutate.webhooks.map(hasPrefilter)).toEqual([true, false]);
    await expect.poll(proxyOf).toMatchObject({ workingDir: '/mounted' });
  });
});
