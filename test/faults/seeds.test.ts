// PODLESS_FAULT_SEEDS=1-200 runs more seeds than the few here.
import { gunzipSync } from 'node:zlib';
import { afterAll, describe, expect, test } from 'vitest';
import { unregister } from '../../lib/admission/registration/index.ts';
import { readInventory } from '../../lib/apply/inventory.ts';
import { appliedBy } from '../../lib/apply/metadata.ts';
import { idOf } from '../../lib/apply/plan.ts';
import { routeUrl } from '../../lib/core/route-token.ts';
import { ConfigMap, Deployment, Event, Lease, Secret } from '../../lib/kube/kinds.ts';
import { podless } from '../support/cli.ts';
import { useCluster } from '../support/cluster.ts';
import { expireLease } from '../support/lease.ts';
import { configMap, createNamespace } from '../support/objects.ts';
import { writeFiles, writeProject } from '../support/project.ts';
import { startProxy } from '../support/proxy.ts';
import { httpEvent } from '../support/review.ts';
import { testRun } from '../support/run.ts';
import { deployStack } from '../support/stack.ts';
import { callerOf, randomFaults, seededRandom } from './inject.ts';
import {
  Application,
  changeCluster,
  exceptionText,
  gear,
  projectAt,
  secret,
  secretValue,
  settingsAt,
} from './project.ts';

const [first, last = first] = (process.env.PODLESS_FAULT_SEEDS ?? '1-3').split('-').map(Number);
const seeds = Array.from({ length: last - first + 1 }, (_, index) => first + index);
const scheduled = ['reconcile', 'events', 'status', 'audit'];
const injected = {};

afterAll(() => {
  if (process.env.PODLESS_FAULT_SEEDS) process.stdout.write(`injected: ${JSON.stringify(injected)}\n`);
});

const dataByName = (objects) => Object.fromEntries(objects.map(({ metadata, data }) => [metadata.name, data]));

class Trial {
  /** Everything that a user could read. */
  shown = [];
  steps = 0;
  applies = 0;
  /** The objects that were sent while the stored inventory lacked them. A kill just then would orphan them. */
  unrecorded = [];

  constructor(fields) {
    Object.assign(this, fields);
  }

  async invoke(name, timeoutMs?) {
    const failure = await this.app.invoke(name, timeoutMs).then(() => undefined, String);
    this.shown.push(failure);
    return failure;
  }

  async readPage() {
    const path = `${new URL(routeUrl(this.app.stack.endpoint, 'page', 'default')).pathname}/clusters/default`;
    const event = httpEvent(path, '', { requestContext: { http: { method: 'GET' } } });
    this.shown.push(await this.app.stack.process('page').invoke(event, 3000).catch(String));
  }

  async tryServices() {
    const expected = {
      get: /frozenBy/,
      list: /frozenBy/,
      stamp: /"stamped":|stamp: failed|failed calling webhook/,
      leak: /leaky/,
    };
    const tries = ['get', 'list', 'get', 'list', 'stamp', 'stamp', 'leak'].map(async (by) => {
      const metadata = { name: 'through', namespace: this.name, labels: { by } };
      const service = { apiVersion: 'v1', kind: 'Service', metadata, spec: { ports: [{ port: 80 }] } };
      const verdict = await this.client.with({ dryRun: true }).create(service).catch(String);
      expect(JSON.stringify(verdict), 'a failed read is no allow').toMatch(expected[by]);
      this.shown.push(verdict);
    });
    await Promise.all(tries);
  }

  async checkWriteAhead(seen) {
    if (callerOf(seen) !== 'reconcile' || !seen.headers['content-type']?.includes('apply-patch')) return;
    const object = JSON.parse(seen.body);
    // podless's own CRD is never pruned, so it is in no inventory.
    if (!appliedBy(object) || object.metadata.name === 'applications.app.k8s.io') return;
    const stored = await readInventory(this.client, this.name);
    this.applies++;
    if (!stored?.objects.some((entry) => idOf(entry) === idOf(object))) this.unrecorded.push(idOf(object));
  }

  /** All the functions at once, some twice, while people change the cluster. */
  async faultyRound() {
    const { app, random, client, name } = this;
    const kill = (caller) => (scheduled.includes(caller) ? app.stack.process(caller).kill() : undefined);
    const inject = randomFaults(random, kill, injected);
    this.proxy.fault = (seen) => this.checkWriteAhead(seen).then(() => inject(seen));
    const twice = scheduled.filter((each) => random(`twice ${each}`) < 0.3);
    await Promise.all([
      ...[...scheduled, ...twice].map((each) => this.invoke(each, 4000)),
      changeCluster(client, name, random, ++this.steps),
      this.isGuarded && this.tryServices(),
      this.readPage(),
    ]);
    this.proxy.fault = (seen) => this.checkWriteAhead(seen);
    // A woken run may still be listening.
    await app.stack.process('events').kill();
    // In place of waiting for the Lease of a killed run to expire.
    for (const each of scheduled) await expireLease(client, { name: each, namespace: `podless-${name}` });
  }

  async observed() {
    const { client, name: namespace } = this;
    const configMaps = await client.list(ConfigMap, { namespace });
    const named = (prefix) => dataByName(configMaps.filter(({ metadata }) => metadata.name.startsWith(prefix)));
    const get = (kind, name) => client.get(kind, { name, namespace }).catch(() => undefined);
    return {
      failures: (await Promise.all(scheduled.map((each) => this.invoke(each)))).filter(Boolean),
      settings: named('setting-'),
      mirrors: named('mirror-'),
      image: (await get(Deployment, 'web'))?.spec.template.spec.containers[0].image,
      password: atob((await get(Secret, 'login'))?.data.password ?? ''),
      gear: (await get(gear(namespace, 'v1'), 'big'))?.spec,
      components: (await get(Application, 'web'))?.status?.componentsReady,
    };
  }

  async converges(revision, settings) {
    const watched = await this.client.list(Secret, { namespace: this.name, labels: { watched: 'yes' } });
    const mirrors = watched
      .filter(({ metadata }) => !metadata.deletionTimestamp)
      .map(({ metadata: { name, uid, labels } }) => [`mirror-${name}`, { uid, step: labels.step }]);
    await expect
      .poll(() => this.observed())
      .toEqual({
        failures: [],
        settings: dataByName(settings),
        mirrors: Object.fromEntries(mirrors),
        image: `web:${revision}`,
        password: `${secretValue}-${revision}`,
        gear: { size: revision },
        components: '0/1',
      });
  }

  async stored() {
    const namespace = `podless-${this.name}`;
    const state = await this.client.list(ConfigMap, { namespace });
    const documents = state.flatMap(({ binaryData = {} }) => Object.values(binaryData));
    return [
      state,
      documents.map((data) => gunzipSync(Buffer.from(data, 'base64')).toString()),
      await Promise.all([Event, Application, Lease].map((kind) => this.client.list(kind))),
    ];
  }
}

async function trySeed(cluster, seed, defer) {
  const { client } = cluster;
  const [name, random] = [`seed-${seed}`, seededRandom(seed)];
  const revisions = [1, 2, 3].map((revision) => settingsAt(name, revision, random));
  const files = (revision) => projectAt(name, revision, revisions[revision - 1], seed % 2 === 0);
  await createNamespace(client, name);
  await client.create(configMap('freeze', name, {}, { labels: { freeze: 'yes' } }));
  await client.create(secret('planted', name, {}, `${secretValue}-read`));
  const proxy = await startProxy(cluster);
  defer(proxy.stop);
  const directory = writeProject(files(1));
  const app = await deployStack(directory, proxy, [...scheduled, 'validate', 'mutate', 'convert', 'page', 'wake']);
  defer(() => unregister(testRun(client, { name })).finally(app.stop));
  const trial = new Trial({ app, client, name, proxy, random });

  await trial.faultyRound();
  await trial.faultyRound();
  await trial.converges(1, revisions[0]);
  trial.isGuarded = true;
  await expect.poll(() => trial.tryServices().then(() => true, String)).toBe(true);

  // The second revision never gets a run without faults, so what it half did is for the third to find.
  for (const revision of [2, 3]) {
    writeFiles(directory, files(revision));
    await app.redeploy();
    if (revision === 2)
      trial.shown.push(await podless(['diff', '--project', directory, '--kubeconfig', cluster.kubeconfig]));
    await trial.faultyRound();
  }
  await trial.faultyRound();
  await trial.converges(3, revisions[2]);

  expect(app.lines.join()).toContain('"Wakes"');
  expect(trial.applies).toBeGreaterThan(0);
  expect(trial.unrecorded, 'every object is in the inventory before it is written').toEqual([]);

  const dropped = revisions.flatMap((settings, index) =>
    settings.filter(({ metadata }) =>
      revisions.slice(index + 1).some((later) => !(metadata.name in dataByName(later))),
    ),
  );
  const mayGo = new RegExp(`/podless-${name}/configmaps/|canary|/mirror-.$`);
  const deleted = proxy.requests
    .filter((seen) => seen.method === 'DELETE' && callerOf(seen))
    .map(({ url }) => url.split('?')[0])
    .filter((path) => !mayGo.test(path) && !(path.split('/').at(-1) in dataByName(dropped)));
  expect(deleted, 'nothing is deleted wrongly').toEqual([]);

  const readable = JSON.stringify([trial.shown, app.lines, await trial.stored()]);
  for (const masked of ['cannot use ***', 'stamping with ***', `${exceptionText} ***`])
    expect(readable).toContain(masked);
  expect(JSON.stringify([trial.shown, await trial.stored()]), 'an exception stays in the log').not.toContain(
    exceptionText,
  );
  const tokens = proxy.requests.map(({ headers }) => headers.authorization.slice(-40));
  for (const hidden of new Set([secretValue, btoa(secretValue), 'pdl_', app.stack.endpoint.secret, ...tokens])) {
    expect(readable.match(new RegExp(`.{0,200}${RegExp.escape(hidden)}`))?.[0], 'no secret is shown').toBeUndefined();
  }
}

// What earlier seeds leave behind would slow later ones.
const batches = Object.values(Object.groupBy(seeds, (seed) => Math.floor((seed - first) / 20)));

describe.each(batches.map((batch) => [batch]))('under faults, kills and double runs', (batch) => {
  const cluster = useCluster();
  test.for(batch)('seed %i converges, and loses, allows and leaks nothing', { timeout: 240_000 }, (seed, context) =>
    trySeed(cluster, seed, context.onTestFinished),
  );
});
