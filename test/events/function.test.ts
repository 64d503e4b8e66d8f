import * as fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Deadline } from '../../lib/core/deadline.ts';
import { messageOf } from '../../lib/core/errors.ts';
import { ConfigMap, Event, Namespace, Role } from '../../lib/kube/kinds.ts';
import { breakLease } from '../../lib/kube/lease.ts';
import { watchChanges } from '../../lib/kube/watch.ts';
import { expireLease } from '../support/lease.ts';
import { configMap, createNamespace, uniqueName } from '../support/objects.ts';
import { writeProject } from '../support/project.ts';
import { deployStack } from '../support/stack.ts';
import { journalledHooks, mirrorOf, newJournal, outOfOrder } from './journal.ts';
import { useProxiedCluster } from './operator.ts';

// With no cache, the history of a watch ends where etcd was last compacted.
const cluster = useProxiedCluster({ flags: ['--watch-cache=false', '--etcd-compaction-interval=1s'] });

const change = fc.record({
  hook: fc.constantFrom('plain', 'held'),
  name: fc.constantFrom('a', 'b', 'c', 'd'),
  action: fc.constantFrom('put', 'put', 'delete', 'recreate', 'unlabel'),
});

async function journalled({ listen = false, copies = 1 } = {}) {
  const { client, proxy } = cluster;
  const name = uniqueName('shop');
  const namespaces = { plain: await createNamespace(client), held: await createNamespace(client) };
  const journal = newJournal();
  const directory = writeProject({
    'podless.yaml': { name, events: { listen } },
    'hooks/a.ts': journalledHooks(namespaces.plain, namespaces.held),
  });
  const apps = [];
  while (apps.length < copies)
    apps.push(await deployStack(directory, proxy, ['events'], { env: { JOURNAL: journal.path } }));
  for (const app of apps) onTestFinished(app.stop);
  proxy.reset();

  let value = 0;
  async function make({ hook, name, action }) {
    const namespace = namespaces[hook];
    if (action === 'delete' || action === 'recreate') await client.delete(ConfigMap, { name, namespace });
    const labels = { watched: action === 'unlabel' ? 'no' : 'yes' };
    if (action !== 'delete') await client.apply(configMap(name, namespace, { value: String(++value) }, { labels }));
  }

  const linesOf = (hook) => journal.read().filter((line) => line.hook === hook);

  /** For each hook, what the cluster holds and what the hook would, by name and by uid. */
  async function views() {
    const [live, mirrored] = [[], []];
    for (const [hook, namespace] of Object.entries(namespaces)) {
      const objects = await client.list(ConfigMap, { namespace, labels: hook === 'plain' ? { watched: 'yes' } : {} });
      for (const key of ['name', 'uid']) {
        live.push(Object.fromEntries(objects.map(({ metadata, data }) => [metadata[key], Number(data.value)])));
        mirrored.push(mirrorOf(linesOf(hook), key));
      }
    }
    return { live, mirrored };
  }

  async function expectAllArrived() {
    const { live, mirrored } = await views();
    expect(mirrored).toEqual(live);
    expect([...outOfOrder(linesOf('plain')), ...outOfOrder(linesOf('held'))]).toEqual([]);
  }

  const freeLease = () => breakLease(client, { name: 'events', namespace: `podless-${name}` });
  const untilAllArrived = () => vi.waitFor(expectAllArrived, { timeout: 60_000, interval: 100 });
  return { app: apps[0], apps, journal, make, expectAllArrived, untilAllArrived, freeLease };
}

const inOrder = (lines) => lines.map(({ hook }) => ({ first: 1, second: 2 })[hook] ?? 3).join('');

test('loses no final state when it is killed at random points', async () => {
  const { app, journal, make, expectAllArrived, freeLease } = await journalled();
  const round = fc.record({
    changes: fc.array(change, { minLength: 2, maxLength: 6 }),
    request: fc.noBias(fc.integer({ min: 7, max: 30 })),
    fault: fc.constantFrom('reset', 'lose-reply'),
  });
  let kills = 0;
  for (const [index, { changes, request, fault }] of (await fc.sample(round, { numRuns: 48 })).entries()) {
    for (const one of changes) await make(one);
    // The first rounds step through the onStartup hooks. The request that it dies at takes effect, or does not.
    let left = index < 6 ? 7 + index : request;
    cluster.proxy.fault = async () => {
      if (--left !== 0) return undefined;
      kills++;
      await app.stack.process('events').kill();
      return fault;
    };
    await app.invoke('events').catch(() => {});
    cluster.proxy.reset();
    await freeLease();
    if (index % 8 < 7) continue;
    // A write that was on its way at the kill can still spoil one run.
    await expect.poll(() => freeLease().then(() => app.invoke('events'))).toEqual({ default: { failures: [] } });
    await expectAllArrived();
  }
  expect(kills).toBeGreaterThan(24);
  expect(journal.read().filter(({ done }) => !done).length).toBeGreaterThan(journal.read().length / 2);
  // Once its success is stored, and so once a later hook has begun, an onStartup hook never runs again.
  expect(inOrder(journal.read())).toMatch(/^1+2+3+$/);
});

test('repeats nothing when two copies start together', async () => {
  const { apps, journal, make, expectAllArrived } = await journalled({ copies: 2 });
  const outcomes = [];
  for (const changes of await fc.sample(fc.array(change, { minLength: 3, maxLength: 6 }), { numRuns: 15 })) {
    for (const one of changes) await make(one);
    outcomes.push(...(await Promise.all(apps.map((app) => app.invoke('events')))));
    await expectAllArrived();
  }
  expect(outcomes).toContainEqual({ default: { skipped: true } });
  const calls = journal.read().filter(({ done }) => done);
  expect(inOrder(calls)).toMatch(/^123+$/);
  // An object can leave the selector more than once.
  const states = calls.filter(({ type }) => type !== 'Deleted').map(({ hook, value }) => `${hook} ${value}`);
  expect(states).toEqual([...new Set(states)]);
});

test('hands over between copies that listen, while objects keep changing', async () => {
  const { apps, journal, make, untilAllArrived } = await journalled({ listen: true, copies: 2 });
  const changes = await fc.sample(change, { numRuns: 50 });
  const ended = [];
  const start = (app) =>
    app.invoke('events').then(
      (outcome) => ended.push(outcome),
      (error) => ended.push(error),
    );
  const heardLast = (app) => journal.read().at(-1)?.pid === app.stack.process('events').pid;
  let made = 0;
  for (const [turn, app] of [apps[0], apps[1], apps[0]].entries()) {
    void start(app);
    const isServing = () => make(changes[made++ % 50]).then(() => ended.length === turn && heardLast(app));
    await expect.poll(isServing, { interval: 10 }).toBe(true);
  }
  expect(ended).toEqual([{ default: { failures: [] } }, { default: { failures: [] } }]);
  await untilAllArrived();
  expect(inOrder(journal.read())).toMatch(/^11223+$/);
});

test('loses no final state when the history of its watch expires', async () => {
  const { client, proxy } = cluster;
  const { app, journal, make, untilAllArrived } = await journalled({ listen: true });
  const isWatch = ({ url }) => url.includes('watch=');
  for (const name of ['a', 'b', 'c']) for (const hook of ['plain', 'held']) await make({ hook, name, action: 'put' });
  app.invoke('events').catch(() => {});
  await expect.poll(() => proxy.requests.filter(isWatch).length).toBe(2);
  await untilAllArrived();

  const reconnect = Promise.withResolvers();
  proxy.reset();
  proxy.fault = (seen) => (isWatch(seen) ? reconnect.promise : undefined);
  proxy.dropConnections();
  await expect.poll(() => proxy.requests.filter(isWatch).length).toBe(2);
  const { resourceVersion } = (await client.create(configMap('marker'))).metadata;
  for (const hook of ['plain', 'held']) {
    const actions = { a: 'put', b: 'delete', c: 'recreate', d: 'put' };
    for (const [name, action] of Object.entries(actions)) await make({ hook, name, action });
  }
  async function refusal() {
    const { api } = client.with({ deadline: new Deadline(1000) });
    const changes = watchChanges(api, await client.resource(ConfigMap), { resourceVersion });
    return changes
      .next()
      .catch(({ code }) => code)
      .finally(() => changes.return(undefined));
  }
  await expect.poll(refusal).toBe(410);
  const before = journal.read().length;
  reconnect.resolve(undefined);

  await untilAllArrived();
  // Only a list leaves a deleted object without its body.
  const since = journal.read().slice(before);
  expect(since).toContainEqual(expect.objectContaining({ hook: 'plain', type: 'Deleted', name: 'b', value: null }));
});

test('has the permissions for each kind of filter, and to report a failure', async () => {
  const { client, proxy } = cluster;
  const namespace = await createNamespace(client, 'narrow', { team: 'a' });
  const app = await deployStack(
    writeProject({
      'podless.yaml': { name: 'narrow', events: { listen: true } },
      'hooks/a.ts': `import { watch } from 'podless'; import { ConfigMap, Namespace, Secret, Service } from 'podless/kinds';
        const fail = () => { throw new Error('no'); };
        export const named = watch(ConfigMap, { namespaces: ['narrow'], names: ['a'], finalizer: true, owns: [Service] }, fail);
        export const selected = watch(Secret, { namespaceSelector: { team: 'a' } }, fail);
        export const unscoped = watch(Namespace, { names: ['narrow'] }, fail);`,
    }),
    proxy,
    ['events'],
  );
  onTestFinished(app.stop);
  app.invoke('events').catch(() => {});
  await expect.poll(() => proxy.requests.filter(({ url }) => url.includes('watch=')).length).toBe(5);
  await client.create(configMap('a', namespace));
  await client.create({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'a', namespace } });
  const reported = async () =>
    (await client.list(Event, { fields: { reason: 'HookFailed' } })).map(({ message }) => message);
  await expect
    .poll(() => reported().then((messages) => messages.sort()))
    .toEqual(['named', 'selected', 'unscoped'].map((hook) => expect.stringMatching(`^${hook}: see error`)));
  expect(app.lines.join('\n')).not.toContain('forbidden');
});

/** A project whose hooks print what they hear. `run` gives that, and the failure of the run. */
async function printing(hooks, settings = {}) {
  const name = uniqueName('shop');
  const app = await deployStack(
    writeProject({
      'podless.yaml': { name, ...settings },
      'hooks/a.ts': `import { watch } from 'podless'; import { ConfigMap, Service } from 'podless/kinds';
        const tell = ({ type, object, log }) => log.info('heard ' + type + ' ' + object.metadata.name); ${hooks}`,
    }),
    cluster.proxy,
    ['events'],
  );
  onTestFinished(app.stop);
  const heard = () => app.lines.flatMap((line) => /heard (\w+ \w+)/.exec(line)?.[1] ?? []);
  const run = () => app.invoke('events').then(() => 'good', messageOf);
  const lease = { name: 'events', namespace: `podless-${name}` };
  return { app, heard, run, expire: () => expireLease(cluster.client, lease) };
}

test.each([
  [
    'crashes',
    "void Promise.reject(new Error('forgotten')); await new Promise(() => {});",
    6,
    /^default: bad: set aside, as it ended a run.*attempt 5/,
  ],
  ['loops after an await', "await null; writeSync(1, 'looping\\n'); for (;;);", 3, /^the function exited/],
])('serves the other hooks when one %s', async (_title, fault, deaths, outcome) => {
  const namespace = await createNamespace(cluster.client);
  const { app, heard, run, expire } = await printing(`
    import { writeSync } from 'node:fs';
    export const bad = watch(ConfigMap, { namespaces: ['${namespace}'] }, async () => { ${fault} });
    export const good = watch(ConfigMap, { namespaces: ['${namespace}'] }, async (context) => {
      await new Promise((resolve) => setTimeout(resolve, 300));
      tell(context);
    });`);
  await cluster.client.create(configMap('a', namespace));
  // In place of Lambda's timeout, which a loaded machine could reach before the hook has begun.
  const loops = () => app.lines.filter((line) => line === 'looping').length;
  let killed = 0;
  const timer = setInterval(() => {
    if (loops() === killed) return;
    killed = loops();
    void app.stack.process('events').kill();
  }, 20);
  onTestFinished(() => clearInterval(timer));
  // Once among the others, and then alone.
  for (let death = 0; death < deaths; death++) {
    expect(await run()).toMatch(/^the function exited/);
    await expire();
  }
  await cluster.client.create(configMap('b', namespace));
  expect(await run()).toMatch(outcome);
  await expect.poll(heard).toEqual(['Added a', 'Added b']);
});

test('goes on in its other namespaces when one is deleted, and with it the Role', async () => {
  const { client } = cluster;
  const [doomed, other] = [await createNamespace(client), await createNamespace(client)];
  const { app, heard, run } = await printing(
    `export const seen = watch(ConfigMap, { namespaces: ['${doomed}', '${other}'], owns: [Service] }, tell);`,
  );
  await client.create(configMap('a', doomed));
  expect(await run()).toBe('good');

  // No controller runs here to empty the namespace.
  await client.delete(Namespace, { name: doomed });
  for (const { metadata } of await client.list(Role, { namespace: doomed })) await client.delete(Role, metadata);
  await expect.poll(() => run()).toMatch(/forbidden in the namespace .*: it is being deleted/);
  await client.create(configMap('b', other));
  await run();
  await expect.poll(heard).toEqual(['Added a', 'Added b']);

  await client.delete(ConfigMap, { name: 'a', namespace: doomed });
  await client.replace({ ...(await client.get(Namespace, { name: doomed })), spec: { finalizers: [] } }, 'finalize');
  expect(await run()).toBe('good');
  await expect.poll(heard).toEqual(['Added a', 'Added b', 'Deleted a']);

  await client.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: doomed } });
  await client.create(configMap('c', doomed));
  expect(await run()).toContain('run "podless install"');
  await app.redeploy();
  expect(await run()).toBe('good');
  await expect.poll(heard).toContain('Added c');
});

test('takes a namespace up, while listening, once it has its permissions there', async () => {
  const { client, proxy } = cluster;
  const namespace = await createNamespace(client);
  const { heard, run } = await printing(
    `export const seen = watch(ConfigMap, { namespaces: ['${namespace}'] }, tell);`,
    { events: { listen: true } },
  );
  const [role] = await client.list(Role, { namespace });
  await client.delete(Role, role.metadata);
  await client.create(configMap('a', namespace));
  void run();
  await expect.poll(() => proxy.requests.some(({ url }) => /limit=1(&|$)/.test(url))).toBe(true);
  expect(heard()).toEqual([]);
  await client.create({ ...role, metadata: { name: role.metadata.name, namespace } });
  await expect.poll(heard).toEqual(['Added a']);
});
