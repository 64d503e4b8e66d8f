import { defineKind, onStartup, ownedBy, referenced, schedule, watch } from 'podless';
import { ConfigMap, Namespace, Secret } from 'podless/kinds';
import { deliver, stubKube } from 'podless/testing';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { configMap } from '../support/objects.ts';

const shop = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop', labels: { team: 'checkout' } } };

describe('deliver', () => {
  const hooks = {
    greet: watch(
      Namespace,
      { labels: { team: 'checkout' }, events: ['Added'], writes: [ConfigMap] },
      ({ object, kube }) => kube.apply(configMap('hello', object.metadata.name)),
    ),
    sweep: schedule('0 3 * * *', { writes: [ConfigMap] }, ({ kube }) =>
      kube.delete(ConfigMap, { name: 'old', namespace: 'shop' }),
    ),
    prepare: onStartup(({ log, values }) => log.info(values.word)),
  };

  test('runs the watch hooks whose filters match, and keeps their writes', async () => {
    const { ran, writes, kube } = await deliver(hooks, { type: 'Added', object: shop });
    expect([ran, writes]).toEqual([['greet'], [{ verb: 'apply', object: configMap('hello', 'shop') }]]);
    expect(await kube.list(ConfigMap)).toEqual([configMap('hello', 'shop')]);
    expect((await deliver(hooks, { type: 'Deleted', object: shop })).ran).toEqual([]);
    expect((await deliver(hooks, { type: 'Added', object: { ...shop, metadata: { name: 'other' } } })).ran).toEqual([]);
  });

  test('gives the object a uid to own things by, and tells of a requeue', async () => {
    const own = watch(Namespace, { writes: [ConfigMap] }, async ({ object, kube, requeueAfter }) => {
      await kube.apply(configMap('hello', 'shop', {}, { ownerReferences: [ownedBy(object)] }));
      requeueAfter('2m');
    });
    expect(await deliver({ own }, { type: 'Modified', object: shop })).toMatchObject({
      requeueMs: { own: 120_000 },
      writes: [{ object: { metadata: { ownerReferences: [{ name: 'shop', uid: expect.any(String) }] } } }],
    });
  });

  test('runs schedules and start-up hooks', async () => {
    const swept = await deliver(hooks, { scheduledAt: new Date() }, { objects: [configMap('old', 'shop')] });
    expect([swept.ran, await swept.kube.list(ConfigMap)]).toEqual([['sweep'], []]);
    expect((await deliver(hooks, 'startup', { values: { word: 'hi' } })).logs).toMatchObject([{ message: 'hi' }]);
  });
});

describe('deliver, as in production,', () => {
  const spec = z.object({ size: z.int().min(1).default(2), secret: z.string().optional() });
  const Site = defineKind({
    apiVersion: 'example.com/v1',
    kind: 'Site',
    schema: z.object({ spec, status: z.object({ up: z.boolean() }).optional() }),
  });
  const site = (fields = {}) => ({
    apiVersion: Site.apiVersion,
    kind: 'Site',
    metadata: { name: 'a', namespace: 'shop', labels: { a: 'b' } },
    spec: fields,
  });
  async function given(options, event, testOptions = undefined) {
    const seen = [];
    await deliver(
      watch(Site, options, ({ type, object }) => seen.push({ type, ...object })),
      event,
      testOptions,
    );
    return seen;
  }

  test('gives a Deleted its body only with a finalizer, or when listening', async () => {
    const event = { type: 'Deleted', object: site() };
    expect(await given({}, event)).toEqual([
      { ...site(), type: 'Deleted', spec: undefined, metadata: { ...site().metadata, uid: expect.any(String) } },
    ]);
    expect(await given({ finalizer: true }, event)).toMatchObject([
      { spec: { size: 2 }, metadata: { deletionTimestamp: expect.any(String) } },
    ]);
    expect(await given({}, event, { settings: { events: { listen: true } } })).toMatchObject([{ spec: { size: 2 } }]);
  });

  test('counts generations, and filters by them', async () => {
    const options = { generationChanged: true };
    const objects = [site()];
    expect(await given(options, { type: 'Added', object: site() })).toMatchObject([{ metadata: { generation: 1 } }]);
    expect(await given(options, { type: 'Modified', object: site({ size: 3 }) }, { objects })).toMatchObject([
      { metadata: { generation: 2 } },
    ]);
    expect(
      await given(options, { type: 'Modified', object: { ...site(), status: { up: true } } }, { objects }),
    ).toEqual([]);
  });

  test('holds objects and writes to the schema, and keeps status to its subresource', async () => {
    await expect(given({}, { type: 'Added', object: site({ size: 0 }) })).rejects.toThrow(
      'Site shop/a is invalid: spec.size',
    );
    const writing = (write) => deliver(watch(Site, { writes: [Site] }, write), { type: 'Added', object: site() });
    await expect(writing(({ kube, object }) => kube.patchStatus(Site, object.metadata, { up: 'yes' }))).rejects.toThrow(
      'status.up',
    );
    const { writes } = await writing(async ({ kube, object }) => {
      await kube.patchStatus(Site, object.metadata, { up: true, unknown: 1 });
      await kube.patch(Site, object.metadata, { spec: { size: 5 }, status: { up: false } });
    });
    expect(writes.map(({ object }) => [object.metadata.generation, object.status])).toEqual([
      [1, { up: true }],
      [2, { up: true }],
    ]);
  });

  test("refuses an owner in another namespace, and someone else's object", async () => {
    const owning = (namespace) =>
      watch(Site, { writes: [ConfigMap] }, ({ object, kube }) =>
        kube.apply(configMap('x', namespace, {}, { ownerReferences: [ownedBy(object)] })),
      );
    const event = { type: 'Added', object: site() };
    await expect(deliver(owning('other'), event)).rejects.toThrow('Site shop/a cannot own ConfigMap other/x');
    await expect(deliver(owning('shop'), event, { objects: [configMap('x', 'shop')] })).rejects.toThrow(
      'does not belong',
    );
  });

  test('follows references, and collects Events', async () => {
    const references = [referenced(Secret, ({ object }) => [{ name: 'a', namespace: object.metadata.namespace }])];
    const hook = watch(Site, { references, generationChanged: true }, ({ type, recordEvent }) =>
      recordEvent({ reason: type, message: 'hi' }),
    );
    const object = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'key', namespace: 'shop' } };
    expect((await deliver(hook, { type: 'Added', object }, { objects: [site()] })).events).toEqual([
      { type: 'Normal', reason: 'Modified', message: 'hi' },
    ]);
  });
});

test('stubKube selects, patches and updates', async () => {
  const kube = stubKube([configMap('a', 'shop', { x: '1' }, { labels: { on: 'yes' } }), configMap('b')]);
  const target = { name: 'a', namespace: 'shop' };
  await kube.patch(ConfigMap, target, { data: { x: null, y: '2' } });
  await kube.patch(ConfigMap, target, [{ op: 'add', path: '/data/z', value: '3' }]);
  await kube.update(ConfigMap, target, ({ data }) => void Object.assign(data, { y: '4' }));
  expect((await kube.list(ConfigMap, { labels: { on: 'yes' } })).map(({ data }) => data)).toEqual([{ y: '4', z: '3' }]);
  expect(await kube.list(ConfigMap, { fields: { 'metadata.name': 'b' } })).toMatchObject([{ metadata: { name: 'b' } }]);
  await expect(kube.patch(ConfigMap, { ...target, name: 'c' }, {})).rejects.toThrow('ConfigMap shop/c not found');
});
