// The packaged events function against a real API server, beside the least that a client could do.
import assert from 'node:assert/strict';
import pMap from 'p-map';
import { startCluster } from '../../lib/dev/local/cluster.ts';
import { ConfigMap } from '../../lib/kube/kinds.ts';
import { breakLease } from '../../lib/kube/lease.ts';
import { readBody } from '../../lib/kube/transport.ts';
import { configMap, createNamespace } from '../support/objects.ts';
import { writeProject } from '../support/project.ts';
import { deployStack } from '../support/stack.ts';
import { median, memoryOf, ms, percentile, report, sideBySide, timed } from './measure.ts';

const watched = Number(process.env.PODLESS_OBJECTS ?? 10_000);
const changes = watched / 2;
const namespace = 'watched';
const metadataList = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';

const cluster = await startCluster();
const { client } = cluster;
const stacks = [];

async function deploy(settings, hook) {
  const directory = writeProject({
    'podless.yaml': settings,
    'hooks/hook.ts': `import { watch } from 'podless'; import { ConfigMap } from 'podless/kinds';\n${hook}`,
  });
  stacks.push(await deployStack(directory, cluster, ['events']));
  return stacks.at(-1);
}

const forRange = (from, to, work) =>
  pMap(
    Array.from({ length: to - from }, (_, index) => from + index),
    work,
    { concurrency: 32 },
  );

const sample = (index, round) =>
  configMap(
    `app-${index}`,
    namespace,
    { round: String(round), 'app.properties': `index=${index}\n`.repeat(20) },
    { labels: { app: `app-${index % 500}`, tier: index % 3 ? 'web' : 'data' } },
  );

/** One request with no paging, and `JSON.parse`. */
async function bareList(count, accept = 'application/json') {
  const path = `/api/v1/namespaces/${namespace}/configmaps`;
  const response = await client.api.transport.send({ method: 'GET', path, headers: { accept }, stallMs: 60_000 });
  assert.equal(JSON.parse(await readBody(response)).items.length, count);
}

/** Times one run, and checks by its own metric how often it called the hook. */
async function timeRun(app, calls) {
  app.lines.length = 0;
  const took = await timed(() => app.invoke('events'));
  while (!app.lines.some((line) => line.includes('GoodRuns'))) await new Promise((resolve) => setTimeout(resolve, 5));
  assert.equal(JSON.parse(app.lines.find((line) => line.includes('HookRuns')) ?? '{"HookRuns":0}').HookRuns, calls);
  return took;
}

const storedState = () => client.list(ConfigMap, { namespace: 'podless-bench' });

function compare(name, { run, list }, floor, atMost = 2) {
  report(name, run / list, 'x', { atMost, detail: `${ms(run)} against ${ms(list)} for ${floor}` });
}

async function catchingUp(app) {
  await forRange(0, changes, (index) => client.create(sample(index, 0)));
  const list = () => timed(() => bareList(changes));
  const forget = async () => {
    for (const { metadata } of await storedState()) await client.delete(ConfigMap, metadata);
  };
  const added = await sideBySide(9, { run: () => forget().then(() => timeRun(app, changes)), list });
  compare(`catching up on ${changes} new objects`, added, 'listing and parsing them');

  // Putting an old checkpoint back makes the same changes new again, at far less cost than making more.
  const before = await storedState();
  await forRange(0, changes, (index) => client.replace(sample(index, 1)));
  async function run() {
    await forget();
    for (const { metadata, ...stored } of before) {
      await client.create({ ...stored, metadata: { ...metadata, resourceVersion: undefined } });
    }
    return timeRun(app, changes);
  }
  compare(`catching up on ${changes} changes`, await sideBySide(11, { run, list }), 'listing and parsing them');
}

async function idling(app) {
  await forRange(changes, watched, (index) => client.create(sample(index, 0)));
  await timeRun(app, watched - changes);
  const list = () => timed(() => bareList(watched, metadataList));
  const stored = await storedState();
  const idle = await sideBySide(11, { run: () => timeRun(app, 0), list });
  compare(`idle run over ${watched} objects`, idle, 'a metadata-only list');
  assert.deepEqual(await storedState(), stored, 'an idle run wrote a checkpoint');

  let round = 1;
  async function run() {
    round++;
    await forRange(0, 20, (index) => client.replace(sample((index * watched) / 20, round)));
    return timeRun(app, 20);
  }
  compare(`20 changes among ${watched} objects`, await sideBySide(7, { run, list }), 'a metadata-only list', 0);
  report('peak memory', memoryOf(app.stack.process('events').pid), ' MiB', { atMost: 300 });
}

async function listening() {
  const app = await deploy(
    { name: 'listener', events: { listen: true } },
    `export const delay = watch(ConfigMap, { namespaces: ['${namespace}'] }, ({ object: { data }, log }) => {
      if (data.sentAt) log.info('arrived', { delay: Date.now() - Number(data.sentAt) });
    });`,
  );
  app.invoke('events').catch(() => {});
  const delays = () => app.lines.filter((line) => line.includes('arrived')).map((line) => JSON.parse(line).delay);
  for (let sent = 0; sent <= 100; sent++) {
    await client.create(configMap(`sent-${sent}`, namespace, { sentAt: String(Date.now()) }));
    while (delays().length <= sent) await new Promise((resolve) => setTimeout(resolve, 5));
  }
  // The first waited for the run to start.
  const samples = delays().slice(1);
  report(`listening to ${watched} objects, from create to hook, p99`, percentile(samples, 0.99), ' ms', {
    atMost: 1000,
    detail: `median ${ms(median(samples))}`,
  });
}

async function waking() {
  const directory = writeProject({
    'podless.yaml': { name: 'waker' },
    'hooks/hook.ts': `import { watch } from 'podless'; import { ConfigMap } from 'podless/kinds';
      export const delay = watch(ConfigMap, { namespaces: ['woken'], wake: true }, ({ object: { data }, log }) =>
        log.info('arrived', { delay: Date.now() - Number(data.sentAt) }));`,
  });
  await createNamespace(client, 'woken');
  const app = await deployStack(directory, cluster, ['reconcile', 'events', 'wake']);
  stacks.push(app);
  await app.invoke('reconcile');
  const delays = () => app.lines.filter((line) => line.includes('arrived')).map((line) => JSON.parse(line).delay);
  const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
  async function measure(count, cold) {
    const before = delays().length;
    for (let sent = before; sent < before + count; sent++) {
      // The last run saves its checkpoint within a second.
      await pause(1500);
      await Promise.all(cold.map((name) => app.stack.process(name).kill()));
      await breakLease(client, { name: 'events', namespace: 'podless-waker' });
      await client.create(configMap(`sent-${sent}`, 'woken', { sentAt: String(Date.now()) }));
      while (delays().length <= sent) await pause(5);
    }
    return delays().slice(before);
  }
  const bothCold = await measure(5, ['events', 'wake']);
  const samples = await measure(25, ['events']);
  report('waking a cold events, from create to hook, p99', percentile(samples, 0.99), ' ms', {
    atMost: 1500,
    detail: `median ${ms(median(samples))}; ${ms(median(bothCold))} when wake is cold too`,
  });
}

try {
  await waking();
  await createNamespace(client, namespace);
  const app = await deploy(
    { name: 'bench' },
    `export const check = watch(ConfigMap, { namespaces: ['${namespace}'] }, async ({ object }) => {
      if (!object.data?.round) throw new Error('the object has no body');
    });`,
  );
  await catchingUp(app);
  await idling(app);
  await listening();
} finally {
  for (const stack of stacks) await stack.stop();
  await cluster.stop();
}
