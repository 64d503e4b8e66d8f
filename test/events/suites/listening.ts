import { expect, test, vi } from 'vitest';
import { schedule, watch } from '../../../lib/hooks/events.ts';
import { ConfigMap, Secret } from '../../../lib/kube/kinds.ts';
import { createNamespace } from '../../support/objects.ts';
import { installKind, newKind, newOperator, recorder } from '../operator.ts';
import { keepSecret } from './reconciling.ts';

export function listening(cluster) {
  async function listener(options = {}, then = undefined, watches = 1) {
    const op = await newOperator(cluster);
    const seen = recorder(then);
    const hooks = { seen: watch(ConfigMap, { ...op.here, ...options }, seen) };
    return { op, seen, hooks, run: await op.listen(hooks, { watches }) };
  }

  test('gives every state in order, and the whole of a deleted object', async () => {
    const { op, seen, hooks, run } = await listener();
    for (const step of ['1', '2', '3']) await op.put('a', { step });
    await op.remove('a');
    await op.put('a', { step: '4' });
    await expect
      .poll(() => seen.calls.map(({ type, object }) => `${type} ${object.data.step}`))
      .toEqual(['Added 1', 'Modified 2', 'Modified 3', 'Deleted 3', 'Added 4']);
    expect(await run.stop()).toEqual({ failures: [] });
    await op.run(hooks);
    expect(seen.calls).toHaveLength(5);
  });

  test('goes on where it was when its connection drops', async () => {
    const { op, seen } = await listener();
    await op.put('a');
    await expect.poll(seen.texts).toEqual(['Added a']);
    cluster.proxy.dropConnections();
    await op.put('b');
    await op.remove('b');
    await expect.poll(seen.texts).toEqual(['Added a', 'Added b', 'Deleted b']);
  });

  test('hands over to the next run, and nothing is lost or repeated', async () => {
    const { op, seen, hooks, run } = await listener();
    let next;
    const taking = op.listen(hooks).then((started) => {
      next = started;
    });
    const expected = [];
    while (!next) expected.push(`Added ${(await op.put(`n${expected.length}`)).metadata.name}`);
    await taking;
    expect(await run.done).toEqual({ failures: [] });
    await expect.poll(() => seen.texts().sort()).toEqual(expected.sort());
  });

  test('heals what is owned', async () => {
    const { op } = await listener({ owns: [Secret], writes: [Secret] }, keepSecret, 2);
    const owned = { name: 'a', namespace: op.namespace };
    const value = async () => (await cluster.client.get(Secret, owned))?.data.key;
    await op.put('a');
    await expect.poll(value).toBe(btoa('right'));
    await cluster.client.delete(Secret, owned);
    await expect.poll(value).toBe(btoa('right'));
  });

  test('retries, requeues and keeps schedules by its own clock', async () => {
    const op = await newOperator(cluster);
    const steps = [() => Promise.reject(new Error('not yet')), ({ requeueAfter }) => requeueAfter('50ms'), () => {}];
    const seen = recorder((context) => steps.shift()(context));
    const times = [];
    const tick = schedule('* * * * * *', ({ scheduledAt }) => times.push(scheduledAt.getTime()));
    await op.put('a');
    await op.listen({ seen: watch(ConfigMap, op.here, seen), tick });
    await expect.poll(seen.texts).toEqual(['Added a', 'Added a', 'Modified a']);
    await expect.poll(() => times.length).toBeGreaterThan(1);
    expect(new Set(times).size).toBe(times.length);
  });

  test('follows namespaces into and out of its selector', async () => {
    const { op, seen } = await listener({ namespaces: undefined, namespaceSelector: { team: 'blue' } }, undefined, 2);
    await op.put('a');
    await createNamespace(cluster.client, op.namespace, { team: 'blue' });
    await expect.poll(seen.texts).toEqual(['Added a']);
    await op.put('b');
    await expect.poll(seen.texts).toEqual(['Added a', 'Added b']);
    await createNamespace(cluster.client, op.namespace);
    await expect.poll(() => seen.texts().slice(2).sort()).toEqual(['Deleted a', 'Deleted b']);
  });

  test('picks up a kind when its CRD comes', async () => {
    const op = await newOperator(cluster);
    const [kind, seen] = [newKind(), recorder()];
    await op.listen({ late: watch(kind, seen), other: watch(ConfigMap, op.here, () => {}) });
    await installKind(cluster.client, kind);
    await cluster.client.create({ ...kind, metadata: { name: 'a', namespace: op.namespace } });
    await expect.poll(seen.texts).toEqual(['Added a']);
  });

  test('heeds a pause without waiting for the next run', async () => {
    const { op, run } = await listener();
    const ended = vi.fn();
    run.done.then(ended);
    await op.pause({ all: true });
    await expect.poll(() => ended).toHaveBeenCalledWith({ failures: [] });
  });
}
