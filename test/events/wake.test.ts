// The packaged `wake` and `events`. No schedule fires here, so only a write can start a run.
import pMap from 'p-map';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { applyPause, unregister } from '../../lib/admission/registration/index.ts';
import { Lease, ServiceAccount, ValidatingWebhookConfiguration } from '../../lib/kube/kinds.ts';
import { acquireLease, requestsFor } from '../../lib/kube/lease.ts';
import { notPaused } from '../../lib/kube/pause.ts';
import { useCluster } from '../support/cluster.ts';
import { configMap, crd, createNamespace } from '../support/objects.ts';
import { writeFiles, writeProject } from '../support/project.ts';
import { testRun } from '../support/run.ts';
import { deployStack } from '../support/stack.ts';

const cluster = useCluster();
const Site = { apiVersion: 'example.com/v1', kind: 'Site' };
const site = (name) => ({ ...Site, metadata: { name, namespace: 'default' } });
const directory = writeProject({
  'podless.yaml': { name: 'shop' },
  'crds/site.yaml': crd('Site'),
  'hooks/a.ts': `import { watch } from 'podless'; import { ConfigMap, Namespace } from 'podless/kinds';
    const Site = ${JSON.stringify(Site)};
    const tell = ({ type, object, log }) => log.info('heard ' + type + ' ' + object.metadata.name);
    export const sites = watch(Site, { writes: [Site] }, async (context) => {
      if (context.object.metadata.name === 'first') await context.kube.patchStatus(Site, context.object.metadata, { up: true });
      tell(context);
    });
    export const spaces = watch(Namespace, { wake: true, labels: { team: 'a' } }, tell);
    export const maps = watch(ConfigMap, { namespaces: ['default'] }, tell);`,
});
let app;

const heard = () => app.lines.flatMap((line) => /heard (\w+ [\w-]+)/.exec(line)?.[1] ?? []);
const wakes = () => app.lines.filter((line) => line.includes('"Wakes"')).length;
const lease = async () => (await cluster.client.get(Lease, { name: 'events', namespace: 'podless-shop' }))?.spec;
const untilExited = () => expect.poll(async () => (await lease()).holderIdentity).toBeUndefined();
const configuration = () => cluster.client.get(ValidatingWebhookConfiguration, { name: 'podless-shop.wake' });

beforeAll(async () => {
  app = await deployStack(directory, cluster, ['reconcile', 'events', 'wake']);
  expect(await app.invoke('reconcile')).toEqual({ default: { failures: [] } });
});
afterAll(() => app.stop());

test('a write starts a run that handles it and exits, and only the right writes do', async () => {
  const { client } = cluster;
  let made = 0;
  // The API server takes a moment to load the configuration.
  await expect
    .poll(() => client.create(site(`early-${made++}`)).then(heard), { interval: 500 })
    .toContain('Added early-0');
  await untilExited();

  const before = wakes();
  await client.with({ dryRun: true }).create(site('dry'));
  await client.create(configMap('unwaking'));
  await createNamespace(client, 'other', { team: 'b' });
  await client.create(site('first'));
  await expect.poll(heard).toContain('Modified first');
  await untilExited();
  expect(wakes() - before, "the hook's own write woke nothing").toBe(1);

  await createNamespace(client, 'ours', { team: 'a' });
  await expect.poll(heard).toContain('Added ours');
  await untilExited();
  expect(await client.get(ServiceAccount, { name: 'wake', namespace: 'podless-shop' })).toBeUndefined();
});

test('a burst starts a few runs, and each of its writes is handled', async () => {
  const [{ leaseTransitions }, startedAt, before] = [await lease(), Date.now(), wakes()];
  const names = Array.from({ length: 1000 }, (_, index) => `burst-${index}`);
  await pMap(names, (name) => cluster.client.create(site(name)), { concurrency: 16 });
  await expect.poll(() => heard().filter((text) => text.startsWith('Added burst')).length).toBe(1000);
  const seconds = (Date.now() - startedAt) / 1000;
  await untilExited();
  expect(wakes() - before).toBeLessThanOrEqual(seconds + 1);
  expect((await lease()).leaseTransitions - leaseTransitions).toBeLessThanOrEqual(2 + seconds / 2.5);
});

test('a write that arrives while a run holds the Lease, but will not list again, is handled after it', async () => {
  const target = { name: 'events', namespace: 'podless-shop' };
  const ending = await acquireLease(cluster.client, { ...target, waitMs: 30_000 });
  await cluster.client.create(site('late'));
  await expect.poll(() => requestsFor(cluster.client, target)).toEqual(['next']);
  await ending.release();
  await expect.poll(heard).toContain('Added late');
  await untilExited();
});

test('the webhooks are written once, follow a pause, and go when the project listens', async () => {
  const registered = await configuration();
  await app.invoke('reconcile');
  expect(await configuration()).toEqual(registered);
  await applyPause(cluster.client, 'shop', { ...notPaused, webhooks: true });
  expect((await configuration()).webhooks.map(({ matchConditions }) => matchConditions.at(-1).expression)).toEqual(
    Array(3).fill('false'),
  );

  writeFiles(directory, { 'podless.yaml': { name: 'shop', events: { listen: true } } });
  await app.redeploy();
  await app.invoke('reconcile');
  expect(await configuration()).toBeUndefined();
});

test('no write fails when the function is down, and uninstalling removes the webhooks', async () => {
  writeFiles(directory, { 'podless.yaml': { name: 'shop' } });
  await app.redeploy();
  await app.invoke('reconcile');
  await app.stop();
  app.stop = () => {};
  expect((await configuration()).webhooks).toMatchObject(Array(3).fill({ failurePolicy: 'Ignore' }));
  await cluster.client.create(site('unheard'));
  await unregister(testRun(cluster.client, { name: 'shop' }));
  expect(await configuration()).toBeUndefined();
});
