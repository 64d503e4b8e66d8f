import { expect, test } from 'vitest';
import { removeFinalizer, removeFinalizers, removeStaleFinalizers } from '../../../lib/events/finalizers.ts';
import { onStartup, watch } from '../../../lib/hooks/events.ts';
import { ConfigMap } from '../../../lib/kube/kinds.ts';
import { testRun } from '../../support/run.ts';
import { newKind, newOperator, recorder, stopClock } from '../operator.ts';

const ours = 'example.com/cleanup';
const theirs = 'example.com/other';

export function finalizers(cluster) {
  async function holding(then = undefined, metadata = {}) {
    const op = await newOperator(cluster);
    const seen = recorder(then);
    const hooksWith = (options) => ({ seen: watch(ConfigMap, { ...op.here, finalizer: ours, ...options }, seen) });
    const hooks = hooksWith({});
    await op.put('a', { bucket: 'b-1' }, metadata);
    await op.run(hooks);
    const held = async () => (await op.get('a'))?.metadata.finalizers;
    return { op, seen, hooks, hooksWith, held, admin: testRun(cluster.client, { name: op.name }) };
  }

  test('is there only when asked for, under a name that stays the same between releases', async () => {
    const op = await newOperator(cluster);
    await op.put('a');
    await op.run({ seen: watch(ConfigMap, op.here, () => {}) });
    expect((await op.get('a')).metadata.finalizers).toBeUndefined();
    await op.run({ seen: watch(ConfigMap, { ...op.here, finalizer: true }, () => {}) });
    expect((await op.get('a')).metadata.finalizers).toEqual([`podless.dev/${op.name}-7208794c`]);
  });

  test("comes before the Added, gives one Deleted with the whole object, and leaves others' alone", async () => {
    const { op, seen, hooks, held } = await holding(undefined, { finalizers: [theirs] });
    expect(seen.calls[0].object.metadata.finalizers).toEqual([theirs, ours]);
    await op.remove('a');
    await op.run(hooks);
    expect(await held()).toEqual([theirs]);
    await op.run(hooks);
    await cluster.client.patch(ConfigMap, { name: 'a', namespace: op.namespace }, { metadata: { finalizers: null } });
    await op.run(hooks);
    expect(seen.calls[1].object.data).toEqual({ bucket: 'b-1' });
    expect(seen.take()).toEqual(['Added a', 'Deleted a']);
  });

  test('stays while the hook fails or asks for more time', async () => {
    const steps = [() => Promise.reject(new Error('in use')), ({ requeueAfter }) => requeueAfter('5m'), () => {}];
    const { op, hooks, held } = await holding((context) => context.type === 'Deleted' && steps.shift()(context));
    const pass = stopClock();
    await op.remove('a');
    for (const seconds of [60, 60, 240]) {
      await op.run(hooks);
      expect(await held()).toEqual([ours]);
      pass(seconds);
    }
    expect(await op.run(hooks)).toEqual({ failures: [] });
    expect(await op.get('a')).toBeUndefined();
  });

  test('is taken off an object that leaves the selector', async () => {
    const { op, seen, hooksWith, held } = await holding(undefined, { labels: { app: 'web' } });
    const hooks = hooksWith({ labels: { app: 'web' } });
    await op.run(hooks);
    await op.put('a');
    await op.run(hooks);
    expect([seen.take(), await held()]).toEqual([['Added a', 'Deleted a'], undefined]);
  });

  test.each([
    ['drops the option', (hooksWith) => hooksWith({ finalizer: false })],
    ['narrows the labels', (hooksWith) => hooksWith({ labels: { app: 'web' } })],
    ['narrows the names', (hooksWith) => hooksWith({ names: ['b'] })],
    ['removes the hook', () => ({ other: onStartup(() => {}) })],
  ])('is taken off, with no Deleted, when a deploy %s', async (_title, next) => {
    const { op, seen, hooksWith, held } = await holding();
    expect(await op.run(next(hooksWith))).toEqual({ failures: [] });
    expect(await held()).toBeUndefined();
    expect(seen.take()).not.toContain('Deleted a');
  });

  test('that the function may no longer remove is reported, until an admin has removed it', async () => {
    const { op, held, admin } = await holding();
    const hooks = { other: onStartup(() => {}) };
    cluster.proxy.inject(({ url }) => url.includes(`/${op.namespace}/`), { code: 403 }, 100);
    expect((await op.run(hooks)).failures).toEqual([expect.stringContaining('run "podless install"')]);
    expect(await removeStaleFinalizers(admin, [])).toBe(1);
    expect([await op.run(hooks), await held()]).toEqual([{ failures: [] }, undefined]);
  });

  test('is removed for an uninstall, and comes back with the next run', async () => {
    const { op, hooks, held, admin } = await holding(undefined, { finalizers: [theirs] });
    expect(await removeFinalizers(admin, [])).toBe(1);
    expect(await held()).toEqual([theirs]);
    await op.run(hooks);
    expect(await held()).toEqual([theirs, ours]);
  });

  test('is not taken off a newer object of the same name', async () => {
    const op = await newOperator(cluster);
    const { metadata: old } = await op.put('a');
    await op.remove('a');
    await op.put('a', {}, { finalizers: [ours] });
    expect(await removeFinalizer(cluster.client, ConfigMap, old, ours)).toBe(false);
    expect((await op.get('a')).metadata.finalizers).toEqual([ours]);
  });

  test('of a removed hook is forgotten when the cluster does not serve its kind', async () => {
    const op = await newOperator(cluster);
    await op.run({ seen: watch(newKind(), { finalizer: ours }, () => {}) });
    expect(await op.storedText()).toContain(ours);
    expect(await op.run({ other: onStartup(() => {}) })).toEqual({ failures: [] });
    expect(await op.storedText()).not.toContain(ours);
  });
}
