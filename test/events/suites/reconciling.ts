import { expect, test } from 'vitest';
import { ownedBy, watch } from '../../../lib/index.ts';
import { ConfigMap, Secret } from '../../../lib/kube/kinds.ts';
import { loggedCause } from '../../support/errors.ts';
import { newKind, newOperator, recorder, stopClock } from '../operator.ts';

export const keepSecret = ({ type, object, kube }) => {
  if (type === 'Deleted') return undefined;
  const { name, namespace } = object.metadata;
  const metadata = { name, namespace, ownerReferences: [ownedBy(object)] };
  return kube.apply({ ...Secret, metadata, data: { key: btoa('right') } });
};

export function reconciling(cluster) {
  async function owning(owns = [Secret]) {
    const op = await newOperator(cluster);
    const seen = recorder(keepSecret);
    const hooks = { seen: watch(ConfigMap, { ...op.here, owns, writes: [Secret] }, seen) };
    await Promise.all([op.put('a'), op.put('b')]);
    return { op, seen, hooks, owned: { name: 'a', namespace: op.namespace } };
  }

  test('heals what it owns, for that owner alone, and then stops running', async () => {
    const { op, seen, hooks, owned } = await owning([Secret, newKind()]);
    const twice = () => op.run(hooks).then(() => op.run(hooks));
    await twice();
    for (const harm of [
      () => cluster.client.patch(Secret, owned, { data: { key: btoa('wrong') } }),
      () => cluster.client.patch(Secret, owned, { metadata: { ownerReferences: null } }),
      () => cluster.client.delete(Secret, owned),
    ]) {
      seen.take();
      await harm();
      await twice();
      expect(seen.take()).toEqual(['Modified a', 'Modified a']);
      expect(await cluster.client.get(Secret, owned)).toMatchObject({ data: { key: btoa('right') } });
      expect(await op.run(hooks)).toEqual({ failures: [] });
      expect(seen.take()).toEqual([]);
    }
  });

  test('makes again what was deleted before any list showed it', async () => {
    const { op, hooks, owned } = await owning();
    await op.run(hooks);
    await cluster.client.delete(Secret, owned);
    await op.run(hooks);
    expect(await cluster.client.get(Secret, owned)).toBeDefined();
  });

  test('is not run by its own writes once they change nothing', async () => {
    const op = await newOperator(cluster);
    const seen = recorder(async ({ object, kube }) => {
      const { name, namespace } = object.metadata;
      await kube.apply({ ...ConfigMap, metadata: { name, namespace }, data: { applied: 'yes' } });
      await kube.patch(ConfigMap, object.metadata, { data: { patched: 'yes' } });
      await kube.update(ConfigMap, object.metadata, ({ data }) => void Object.assign(data, { updated: 'yes' }));
    });
    await op.put('a');
    for (let run = 0; run < 4; run++)
      await op.run({ seen: watch(ConfigMap, { ...op.here, writes: [ConfigMap] }, seen) });
    expect(seen.take()).toEqual(['Added a', 'Modified a']);
  });

  /** Runs once a minute, and gives the minutes in which the hook ran. */
  async function minutesOf(options, then) {
    const op = await newOperator(cluster);
    const pass = stopClock();
    const seen = recorder(then);
    const minutes = [];
    await op.put('a');
    for (let minute = 0; minute < 8; minute++, pass(60)) {
      await op.run({ seen: watch(ConfigMap, { ...op.here, ...options(minute) }, seen) });
      if (seen.take().length > 0) minutes.push(minute);
    }
    return minutes;
  }

  test('runs again when it asks to', async () => {
    const ask = ({ type, requeueAfter }) => type === 'Added' && requeueAfter('2m30s');
    expect(await minutesOf(() => ({}), ask)).toEqual([0, 3]);
  });

  test('resyncs, and takes up a shorter interval at once', async () => {
    expect(await minutesOf((minute) => ({ resync: minute < 2 ? '1h' : '2m' }))).toEqual([0, 2, 4, 6]);
  });

  test('fails when it asks for a delay that is none', async () => {
    const op = await newOperator(cluster);
    await op.put('a');
    const { failures } = await op.run({ seen: watch(ConfigMap, op.here, ({ requeueAfter }) => requeueAfter('soon')) });
    expect(loggedCause(failures.join(), op.records)).toContain('"soon" is not a duration');
  });
}
