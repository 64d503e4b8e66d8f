import { randomBytes, randomUUID } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import pMap from 'p-map';
import { expect, test } from 'vitest';
import { jsonEqual } from '../../../lib/core/json.ts';
import { Checkpoint } from '../../../lib/events/watch/checkpoint.ts';
import { onStartup, schedule, watch } from '../../../lib/hooks/events.ts';
import { ConfigMap, Lease, Namespace, Secret } from '../../../lib/kube/kinds.ts';
import { loggedCause } from '../../support/errors.ts';
import { testRun } from '../../support/run.ts';
import { newOperator, recorder, stopClock } from '../operator.ts';

const range = (length) => Array.from({ length }, (_, index) => index);

export function checkpoints(cluster) {
  test('is not written by an idle run, which reads only metadata', async () => {
    const op = await newOperator(cluster);
    const hooks = {
      a: watch(ConfigMap, op.here, () => {}),
      b: schedule('0 0 1 1 *', () => {}),
      c: onStartup(() => {}),
    };
    await op.put('a');
    await op.run(hooks);
    cluster.proxy.reset();
    await op.run(hooks);
    expect(cluster.proxy.writes()).toEqual([]);
    const reads = cluster.proxy.requests.filter(({ url }) => url.includes(`/${op.namespace}/`));
    expect(reads.map(({ headers }) => headers.accept)).toEqual([expect.stringContaining('PartialObjectMetadataList')]);
  });

  test('is not delivered to a hook on all ConfigMaps, of this project or another', async () => {
    const [one, two] = [await newOperator(cluster), await newOperator(cluster)];
    const seen = recorder();
    const hooks = {
      seen: watch(
        ConfigMap,
        {
          labels: { matchExpressions: [{ key: 'podless.dev/project', operator: 'In', values: [one.name, two.name] }] },
        },
        seen,
      ),
    };
    await one.put('events', {}, { labels: { 'podless.dev/project': one.name } });
    for (const op of [one, two, one, two]) await op.run(hooks);
    expect(seen.calls.map(({ object }) => object.metadata.namespace)).toEqual([one.namespace, one.namespace]);
  });

  test("holds none of a Secret's values, and nor do the log and the Event of a failure", async () => {
    const op = await newOperator(cluster);
    const value = 'correct-horse-battery';
    const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': value };
    const metadata = { name: 'key', namespace: op.namespace, annotations };
    await cluster.client.create({ apiVersion: 'v1', kind: 'Secret', metadata, stringData: { value } });
    const leaks = watch(Secret, op.here, ({ object }) => Promise.reject(new Error(`bad: ${atob(object.data.value)}`)));
    const printed = { ...watch(Secret, op.here, () => {}), fingerprint: (all) => all.map(({ data }) => data.value) };
    const parses = watch(Secret, op.here, ({ object }) => JSON.parse(atob(object.data.value)));
    const { failures } = await op.run({ leaks, parses, printed });
    expect(failures.map((failure) => loggedCause(failure, op.records))).toEqual([
      expect.stringContaining('bad: ***'),
      expect.stringContaining(': *** is not valid JSON'),
    ]);
    const sent = cluster.proxy.writes().map(({ body }) => body);
    const everything = JSON.stringify([await op.storedText(), op.records, sent]);
    expect(everything).toContain(`${op.namespace}/key`);
    expect(everything).not.toMatch(new RegExp(`${value.slice(0, 7)}|${btoa(value)}`));
  });

  test('grows past the size of one object, and then saves a small change cheaply', async () => {
    const op = await newOperator(cluster);
    const noise = () => `a${randomBytes(30).toString('hex')}z`;
    const labels = () => Object.fromEntries(range(70).map(() => [noise(), noise()]));
    await pMap(range(260), (index) => op.put(`n${index}`, {}, { labels: labels() }), { concurrency: 16 });
    const seen = recorder();
    const hooks = { seen: watch(ConfigMap, op.here, seen) };
    await op.run(hooks);
    expect(new Set(seen.take()).size).toBe(260);
    expect(JSON.stringify(await op.stored()).length * 0.75).toBeGreaterThan(2 ** 20);

    const { metadata } = await op.get('n259');
    await Promise.all([op.put('n1'), op.remove('n259')]);
    cluster.proxy.reset();
    await op.run(hooks);
    expect(seen.calls.find(({ type }) => type === 'Deleted').object.metadata.labels).toEqual(metadata.labels);
    expect(seen.take().sort()).toEqual(['Deleted n259', 'Modified n1']);
    expect(Math.max(...cluster.proxy.writes().map(({ body }) => body.length))).toBeLessThan(20_000);
    await op.run(hooks);
    expect(seen.take()).toEqual([]);

    await op.run({ other: onStartup(() => {}) });
    expect((await op.stored()).map(({ metadata }) => metadata.name)).toEqual(['events']);
  });

  test('takes a few writes for any number of objects added, re-created or deleted', async () => {
    const op = await newOperator(cluster);
    const seen = recorder();
    const hooks = { seen: watch(ConfigMap, op.here, seen) };
    const recreate = (name) => op.remove(name).then(() => op.put(name));
    for (const [change, calls] of [
      [op.put, 96],
      [recreate, 192],
      [op.remove, 96],
    ]) {
      await pMap(range(96), (index) => change(`n${index}`), { concurrency: 16 });
      cluster.proxy.reset();
      await op.run(hooks);
      expect(seen.take()).toHaveLength(calls);
      expect(cluster.proxy.writes().length).toBeLessThan(6);
    }
  });

  test('that is damaged stops its own hook alone, and says what to do', async () => {
    const op = await newOperator(cluster);
    const [seen, other] = [recorder(), recorder()];
    await op.run({ seen: watch(ConfigMap, op.here, seen) });
    const { metadata } = (await op.stored()).find(({ metadata }) => metadata.name.startsWith('events-'));
    await cluster.client.patch(ConfigMap, metadata, { binaryData: { 'json.gz': btoa('junk') } });
    await op.put('a');
    const { failures } = await op.run({
      seen: watch(ConfigMap, op.here, seen),
      other: watch(ConfigMap, op.here, other),
    });
    expect(failures).toEqual([
      expect.stringMatching(/^seen: the ConfigMap .* is damaged .* delete it to start afresh/),
    ]);
    expect([seen.take(), other.take()]).toEqual([[], ['Added a']]);
  });

  test('of format 1 opens, with all else that a run stores', async () => {
    const op = await newOperator(cluster);
    stopClock(new Date('2027-03-01T10:30:00Z'));
    const live = {};
    for (const name of ['same', 'changed', 'failing', 'due', 'recreated']) live[name] = (await op.put(name)).metadata;
    await op.put('held', {}, { finalizers: ['example.com/old'] });
    const known = (name) => `"key":"${op.namespace}/${name}","uid":"${live[name].uid}"`;
    const current = (name) => `${known(name)},"version":"${live[name].resourceVersion}"`;
    const head = '{"kind":{"apiVersion":"v1","kind":"ConfigMap"},"selection":"0","synchronized":"one"}';
    const documents = {
      events: `{"startup":{"contentId":"one","done":["prepare"]},"watches":["seen"],
        "schedules":[{"hook":"hourly","timing":"ce5089e85ef6bf11","last":1803888000000,"retry":{"failures":1,"at":1803888001000}}]}`,
      'events-finalizers': `[{"finalizer":"example.com/old","apiVersion":"v1","kind":"ConfigMap","namespaces":["${op.namespace}"]}]`,
      'events-7208794c984ea1c7': `{"hook":"seen","epoch":"e1","head":${head},"removed":[],"entries":[
        {${known('same')},"version":"1"},
        {${known('changed')},"version":"1","print":"=1","owned":"?"},
        {${current('failing')},"retry":{"failures":2,"at":1803888001000,"state":"1 ","holds":false}},
        {${current('due')},"due":1803888001000},
        {${known('recreated')},"version":"","earlier":[{"uid":"u0"}]},
        {"key":"${op.namespace}/gone","uid":"u1","version":"1","labels":"app=web,empty="},
        {"key":"${op.namespace}/forgotten","uid":"u2","version":"1"}]}`,
      'events-7208794c984ea1c7-recent': `{"hook":"seen","epoch":"e1","head":${head},
        "entries":[{${current('same')}}],"removed":["${op.namespace}/forgotten"]}`,
    };
    for (const [name, text] of Object.entries(documents)) {
      await cluster.client.create({
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { name, namespace: `podless-${op.name}` },
        data: { format: '1', generation: '1' },
        binaryData: { 'json.gz': gzipSync(text).toString('base64') },
      });
    }
    const seen = recorder();
    const ran = [];
    const outcome = await op.run({
      prepare: onStartup(() => ran.push('prepare')),
      hourly: schedule('0 * * * *', ({ scheduledAt }) => ran.push(scheduledAt.toISOString())),
      seen: watch(ConfigMap, op.here, seen),
    });
    expect(outcome).toEqual({ failures: [] });
    expect(seen.calls.find(({ text }) => text === 'Deleted gone').object.metadata.labels).toEqual({
      app: 'web',
      empty: '',
    });
    expect(ran).toEqual(['2027-03-01T10:00:00.000Z']);
    expect(seen.take().sort()).toEqual([
      'Added held',
      'Added recreated',
      'Deleted gone',
      'Deleted recreated',
      'Modified changed',
      'Modified due',
      'Modified failing',
    ]);
    expect((await op.get('held')).metadata.finalizers).toBeUndefined();
  });

  test('saves a change in a few KiB however many came before it, and loads them all back', async () => {
    const op = await newOperator(cluster);
    const run = testRun(cluster.proxy.client, { name: op.name });
    const entry = (index) => ({
      key: `ns/n${index}`,
      uid: randomUUID(),
      phase: { type: 'handled', resourceVersion: String(index) },
    });
    const loaded = async () => {
      const checkpoint = new Checkpoint(run, 'seen');
      await checkpoint.load();
      return checkpoint;
    };
    let checkpoint = await loaded();
    for (const index of range(24_000)) checkpoint.set(entry(index));
    await checkpoint.save();
    cluster.proxy.reset();
    for (const round of range(40)) {
      for (const index of range(64)) checkpoint.set(entry(24_000 + round * 64 + index));
      checkpoint.remove(`ns/n${round}`);
      checkpoint.remove(`ns/n${24_000 + round * 30}`);
      await checkpoint.save();
      if (round % 13 !== 0) continue;
      const { entries } = checkpoint;
      checkpoint = await loaded();
      expect(jsonEqual(Object.fromEntries(checkpoint.entries), Object.fromEntries(entries))).toBe(true);
    }
    expect(Math.max(...cluster.proxy.writes().map(({ body }) => body.length))).toBeLessThan(8 * 1024);

    // A new base makes the old segments stale.
    for (const index of range(4000)) checkpoint.remove(`ns/n${23_000 + index}`);
    await checkpoint.save();
    expect((await loaded()).entries.size).toBe(checkpoint.entries.size);
    await checkpoint.delete();
    expect(await op.stored()).toEqual([]);
  });

  test("and the project's Leases and namespace reach no hook, and get no finalizer", async () => {
    const op = await newOperator(cluster);
    const own = `podless-${op.name}`;
    const seen = recorder();
    await cluster.client.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'users', namespace: own } });
    const hooks = {
      spaces: watch(Namespace, { names: [own], finalizer: true }, seen),
      leases: watch(Lease, { namespaces: [own] }, seen),
      held: watch(ConfigMap, { namespaces: [own], finalizer: true }, seen),
      observed: watch(ConfigMap, { namespaces: [own] }, seen),
    };
    await op.pause({});
    await op.run(hooks);
    await op.run(hooks);
    expect(seen.take()).toEqual(['Added users']);
    expect((await cluster.client.get(Namespace, { name: own })).metadata.finalizers).toBeUndefined();
  });

  test("that holds the project's namespace, from an earlier release, lets it go without a Deleted", async () => {
    const op = await newOperator(cluster);
    const own = `podless-${op.name}`;
    const seen = recorder();
    const hooks = { seen: watch(Namespace, { names: [own], finalizer: 'example.com/held' }, seen) };
    await op.run(hooks);
    const { metadata } = await cluster.client.patch(
      Namespace,
      { name: own },
      { metadata: { finalizers: ['example.com/held'] } },
    );
    const checkpoint = new Checkpoint(testRun(cluster.client, { name: op.name }), 'seen');
    await checkpoint.load();
    checkpoint.set({
      key: own,
      uid: metadata.uid,
      phase: { type: 'handled', resourceVersion: metadata.resourceVersion },
    });
    await checkpoint.save();
    expect([await op.run(hooks), seen.take()]).toEqual([{ failures: [] }, []]);
    expect((await cluster.client.get(Namespace, { name: own })).metadata.finalizers).toBeUndefined();
  });
}
