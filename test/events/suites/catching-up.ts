import { once, setMaxListeners } from 'node:events';
import * as fc from 'fast-check';
import pMap from 'p-map';
import { expect, test, vi } from 'vitest';
import { Deadline } from '../../../lib/core/deadline.ts';
import { watch } from '../../../lib/hooks/events.ts';
import { ConfigMap, CustomResourceDefinition, Secret } from '../../../lib/kube/kinds.ts';
import { configMap, crd, createNamespace } from '../../support/objects.ts';
import { installKind, newKind, newOperator, recorder } from '../operator.ts';

export function catchingUp(cluster) {
  async function watching(options = {}, then = undefined) {
    const op = await newOperator(cluster);
    const seen = recorder(then);
    const hooks = { seen: watch(ConfigMap, { ...op.here, ...options }, seen) };
    /** Runs once, and gives what the hook heard. */
    async function heard(now = hooks) {
      expect(await op.run(now)).toEqual({ failures: [] });
      return seen.take();
    }
    return { op, seen, hooks, heard };
  }

  test('gives what exists as Added, and then each difference once', async () => {
    const { op, heard } = await watching();
    await Promise.all(['a', 'b', 'c'].map((name) => op.put(name)));
    expect((await heard()).sort()).toEqual(['Added a', 'Added b', 'Added c']);
    await Promise.all([op.put('a', { x: '1' }), op.remove('b'), op.put('d')]);
    expect((await heard()).sort()).toEqual(['Added d', 'Deleted b', 'Modified a']);
    expect(await heard()).toEqual([]);
  });

  test('gives exactly the differences, wherever among its pages they are dense or sparse', async () => {
    const { op, heard } = await watching();
    const nameOf = (index) => `n${String(index).padStart(3, '0')}`;
    const live = new Set();
    async function change([name, deletes], round) {
      await (deletes ? op.remove(name) : op.put(name, { round: String(round) }));
      if (deletes) return live.delete(name) ? `Deleted ${name}` : [];
      return live.size < live.add(name).size ? `Added ${name}` : `Modified ${name}`;
    }
    const stretch = fc.record({ from: fc.nat(220), length: fc.nat(60), deletes: fc.boolean() });
    const rounds = await fc.sample(fc.noBias(fc.array(stretch, { minLength: 1, maxLength: 3 })), { numRuns: 8 });
    for (const [round, stretches] of [[{ from: 0, length: 220 }], ...rounds].entries()) {
      const changes = new Map();
      for (const { from, length, deletes } of stretches) {
        for (let index = from; index < from + length; index++) changes.set(nameOf(index), deletes);
      }
      const expected = (await pMap(changes, (one) => change(one, round), { concurrency: 16 })).flat();
      expect((await heard()).sort()).toEqual(expected.sort());
    }
  });

  test('gives a re-created object as Deleted, with what is left of it, and then as Added', async () => {
    const { op, seen, hooks, heard } = await watching();
    const { uid } = (await op.put('a', { x: '1' }, { labels: { app: 'web' } })).metadata;
    await heard();
    await op.remove('a');
    const second = await op.put('a', { x: '2' });
    await op.run(hooks);
    const metadata = { name: 'a', namespace: op.namespace, uid, labels: { app: 'web' } };
    expect(seen.calls.map(({ type, object }) => [type, object])).toEqual([
      ['Deleted', { apiVersion: 'v1', kind: 'ConfigMap', metadata }],
      ['Added', second],
    ]);
  });

  test('tracks objects whichever events the hook wants', async () => {
    const { op, heard } = await watching({ events: ['Deleted'] });
    await op.put('a');
    expect(await heard()).toEqual([]);
    await op.remove('a');
    expect(await heard()).toEqual(['Deleted a']);
  });

  test('takes entering and leaving a selector for Added and Deleted', async () => {
    const { op, heard } = await watching({ labels: { app: 'web' }, names: ['a', 'b'] });
    await Promise.all([op.put('a'), op.put('c', {}, { labels: { app: 'web' } })]);
    expect(await heard()).toEqual([]);
    await op.put('a', {}, { labels: { app: 'web' } });
    expect(await heard()).toEqual(['Added a']);
    await op.put('a', {}, { labels: { app: 'db' } });
    expect(await heard()).toEqual(['Deleted a']);
  });

  test('follows the labels of namespaces', async () => {
    const { op, heard } = await watching({ namespaces: undefined, namespaceSelector: { team: 'red' } });
    await op.put('a');
    expect(await heard()).toEqual([]);
    await createNamespace(cluster.client, op.namespace, { team: 'red' });
    expect(await heard()).toEqual(['Added a']);
    await createNamespace(cluster.client, op.namespace);
    expect(await heard()).toEqual(['Deleted a']);
  });

  test('gives no Deleted for living objects when a deploy narrows its filters', async () => {
    const other = await createNamespace(cluster.client);
    const { op, seen, heard } = await watching();
    await Promise.all([op.put('stays'), op.put('goes'), cluster.client.create(configMap('elsewhere', other))]);
    expect(await heard({ seen: watch(ConfigMap, { namespaces: [op.namespace, other] }, seen) })).toHaveLength(3);
    await op.remove('goes');
    expect(await heard({ seen: watch(ConfigMap, { ...op.here, labels: { a: 'b' } }, seen) })).toEqual(['Deleted goes']);
    expect(await heard()).toEqual(['Added stays']);
  });

  test('waits for a kind whose CRD comes later, and sees its objects go with it', async () => {
    const { op, seen, hooks, heard } = await watching();
    const kind = newKind();
    const all = {
      early: watch(kind, seen),
      typed: watch({ ...kind, plural: `${kind.kind.toLowerCase()}s`, namespaced: true }, seen),
      ...hooks,
    };
    await op.put('a');
    expect(await heard(all)).toEqual(['Added a']);
    await installKind(cluster.client, kind);
    await cluster.client.create({ ...kind, metadata: { name: 'late', namespace: op.namespace } });
    expect(await heard(all)).toEqual(['Added late', 'Added late']);

    await cluster.client.delete(CustomResourceDefinition, crd(kind.kind).metadata);
    const { api, discovery } = cluster.client;
    const served = async () => (await discovery.resourcesOf(api, kind.apiVersion)).map((resource) => resource.kind);
    await expect.poll(served).not.toContain(kind.kind);
    await expect.poll(() => cluster.proxy.client.list(all.typed.kind).catch(({ code }) => code)).toBe(404);
    expect(await heard(all)).toEqual(['Deleted late', 'Deleted late']);
  });

  test('does not take a version that is withdrawn for the end of its objects', async () => {
    const { op, seen, heard } = await watching();
    const kind = newKind();
    const hooks = { seen: watch(kind, seen) };
    await installKind(cluster.client, kind, { versions: ['v1', 'v2'] });
    await cluster.client.create({ ...kind, metadata: { name: 'a', namespace: op.namespace } });
    await heard(hooks);
    await cluster.client.update(CustomResourceDefinition, crd(kind.kind).metadata, ({ spec }) => {
      spec.versions[0].served = false;
    });
    await expect
      .poll(async () => (await op.run(hooks)).failures)
      .toEqual([`seen: the cluster serves ${kind.kind} only in example.com/v2`]);
    expect(seen.take()).toEqual([]);
  });

  test('sees an object go while its first page is read again in full', async () => {
    const { op, heard } = await watching();
    const names = ['a', 'b', 'c', 'd'];
    await Promise.all(['gone', ...names].map((name) => op.put(name)));
    await heard();
    await Promise.all(names.map((name) => op.put(name, { x: '1' })));
    cluster.proxy.fault = async ({ url, headers }) => {
      if (url.includes(`${op.namespace}/configmaps`) && !headers.accept.includes('Partial')) await op.remove('gone');
    };
    expect(await heard()).toContain('Deleted gone');
  });

  test('stops at its deadline, and the next run starts with what was left', async () => {
    let stopping = new AbortController();
    const { op, seen, hooks } = await watching({}, async () => {
      if (seen.calls.length % 16 === 0) stopping.abort();
      else await once(stopping.signal, 'abort');
    });
    const names = Array.from({ length: 40 }, (_, index) => `n${index}`);
    // Every object changes between runs, and no run has time for all.
    for (let round = 0; round < 4; round++) {
      await Promise.all(names.map((name) => op.put(name, { round: String(round) })));
      stopping = new AbortController();
      setMaxListeners(0, stopping.signal);
      expect(await op.run(hooks, { deadline: new Deadline(100_000, stopping.signal) })).toEqual({ failures: [] });
      expect(seen.calls).toHaveLength(16 * (round + 1));
    }
    expect(new Set(seen.calls.map(({ object }) => object.metadata.name))).toEqual(new Set(names));
  });

  test('skips its turn while another run holds the Lease', async () => {
    const finish = Promise.withResolvers();
    const { op, seen, hooks } = await watching({}, () => finish.promise);
    await op.put('a');
    const first = op.run(hooks);
    await vi.waitUntil(() => seen.calls.length > 0, { timeout: 60_000 });
    expect(await op.run(hooks)).toBeUndefined();
    finish.resolve();
    await first;
    expect(seen.take()).toEqual(['Added a']);
  });

  test('forgets the objects of its old kind when a deploy changes the kind', async () => {
    const op = await newOperator(cluster);
    const seen = recorder();
    await op.put('a');
    await cluster.client.create({ ...Secret, metadata: { name: 'b', namespace: op.namespace } });
    for (const kind of [ConfigMap, Secret, Secret]) await op.run({ seen: watch(kind, op.here, seen) });
    expect(seen.take()).toEqual(['Added a', 'Added b']);
  });

  test('gives each object once when they are too large to be held together', async () => {
    const op = await newOperator(cluster);
    const names = Array.from({ length: 24 }, (_, index) => `n${index}`);
    for (const name of names) await op.put(name, { text: 'x'.repeat(900_000) });
    const seen = [];
    const hooks = {
      seen: watch(ConfigMap, op.here, ({ type, object }) => seen.push(`${type} ${object.metadata.name}`)),
    };
    expect([await op.run(hooks), await op.run(hooks)]).toEqual([{ failures: [] }, { failures: [] }]);
    expect(seen.sort()).toEqual(names.map((name) => `Added ${name}`).sort());
    for (const name of 'abcdefghij') await op.put(name);
    const pages = await Array.fromAsync(cluster.client.pages(ConfigMap, { namespace: op.namespace }));
    expect(pages.flatMap(({ items }) => items.map(({ metadata }) => metadata.name))).toEqual([
      ...'abcdefghij',
      ...names.sort(),
    ]);
    expect(Math.max(...pages.map(({ bytes }) => bytes))).toBeLessThanOrEqual(12 * 2 ** 20);
    await Promise.all(names.map(op.remove));
  });
}
