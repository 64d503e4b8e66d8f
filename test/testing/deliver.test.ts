import { onStartup, ownedBy, schedule, watch } from 'podless';
import { ConfigMap, Namespace } from 'podless/kinds';
import { deliver, stubKube } from 'podless/testing';
import { describe, expect, test } from 'vitest';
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
