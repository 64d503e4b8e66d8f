import { expect, test } from 'vitest';
import { referenced, watch } from '../../../lib/index.ts';
import { ConfigMap, Event, Secret } from '../../../lib/kube/kinds.ts';
import { installKind, newKind, newOperator, recorder, stopClock } from '../operator.ts';

export async function withKind(cluster) {
  const [op, kind] = [await newOperator(cluster), newKind()];
  await installKind(cluster.client, kind);
  const target = { name: 'a', namespace: op.namespace };
  return {
    op,
    kind,
    target,
    create: (name = 'a') => cluster.client.create({ ...kind, metadata: { ...target, name }, spec: { step: 0 } }),
    patch: (patch, subresource = undefined) => cluster.client.patch(kind, { ...target, subresource }, patch),
    get: () => cluster.client.get(kind, target),
  };
}

export function latestState(cluster) {
  /** One create, and four patches while the hook is making the external thing. */
  async function provision(options, isHeldBack = false) {
    const { op, kind, create, patch } = await withKind(cluster);
    const [made, steps] = [[], []];
    const patched = Promise.withResolvers();
    const hook = watch(kind, { writes: [{ ...kind, subresource: 'status' }], ...options }, async ({ object, kube }) => {
      steps.push(`${object.spec.step} ${object.status?.id}`);
      if (object.status?.id) return;
      made.push(object.spec.step);
      await patched.promise;
      await kube.patchStatus(kind, object.metadata, { id: 'x' });
    });
    await op.listen({ hook });
    await create();
    await expect.poll(() => made).toEqual([0]);
    if (isHeldBack) cluster.proxy.dropConnections();
    for (const step of [1, 2, 3, 4]) await patch({ spec: { step } });
    patched.resolve(undefined);
    await expect.poll(() => steps).toContain('4 x');
    return { made, steps };
  }

  test.each([false, true])('is never older than its own write (the watch lags: %s)', async (lags) => {
    expect(await provision({}, lags)).toEqual({ made: [0], steps: ['0 undefined', '4 x'] });
  });

  test('gives way to every state when the hook asks for that', async () => {
    expect((await provision({ delivery: 'each' })).made).toEqual([0, 1, 2, 3, 4]);
  });

  test('with generationChanged skips changes of status and labels, and still resyncs', async () => {
    const { op, kind, create, patch } = await withKind(cluster);
    const seen = recorder();
    const hooks = { seen: watch(kind, { generationChanged: true, resync: '1h' }, seen) };
    const pass = stopClock();
    const after = (change) => Promise.resolve(change).then(() => op.run(hooks).then(seen.take));
    expect(await after(create())).toEqual(['Added a']);
    expect(await after(patch({ status: { up: true } }, 'status'))).toEqual([]);
    expect(await after(patch({ metadata: { labels: { a: 'b' } } }))).toEqual([]);
    expect(await after(patch({ spec: { step: 1 } }))).toEqual(['Modified a']);
    expect(await after(pass(3600))).toEqual(['Modified a']);
  });

  test('is handled for as many objects at a time as `concurrency` says', async () => {
    const op = await newOperator(cluster);
    for (const name of 'abcdef') await op.put(name);
    let [running, most] = [0, 0];
    const hook = watch(ConfigMap, { ...op.here, concurrency: 2 }, async () => {
      most = Math.max(most, ++running);
      await op.get('a');
      running--;
    });
    await op.run({ hook });
    expect(most).toBe(2);
  });

  test('can be reported in Events, which are counted by reason', async () => {
    const op = await newOperator(cluster);
    await op.put('a');
    const hook = watch(ConfigMap, op.here, async ({ recordEvent }) => {
      for (const size of [1, 2, 3]) await recordEvent({ reason: 'Scaled', message: `to ${size}` });
      await recordEvent({ type: 'Warning', reason: 'Slow', message: 'very' });
    });
    await op.run({ hook });
    const events = await cluster.client.list(Event, { namespace: op.namespace });
    expect(events.map(({ type, reason, count, message }) => `${type} ${reason} ${count} ${message}`).sort()).toEqual([
      'Normal Scaled 3 to 3',
      'Warning Slow 1 very',
    ]);
  });
}

export function references(cluster) {
  async function referring(then = undefined) {
    const op = await newOperator(cluster);
    const seen = recorder(then);
    const state = { broken: false };
    const keys = referenced(Secret, async ({ object, kube }) => {
      if (state.broken) throw new Error('no');
      const all = await kube.list(ConfigMap, { namespace: object.metadata.namespace });
      return all.filter(({ data }) => data?.secret === object.metadata.name).map(({ metadata }) => metadata);
    });
    const key = { name: 'key', namespace: op.namespace };
    const putSecret = (value) =>
      cluster.client.apply({
        ...Secret,
        plural: undefined,
        namespaced: undefined,
        metadata: key,
        data: { value: btoa(value) },
      });
    await Promise.all([op.put('a', { secret: 'key' }), op.put('b'), putSecret('1')]);
    return {
      op,
      seen,
      state,
      key,
      putSecret,
      hooks: { seen: watch(ConfigMap, { ...op.here, references: [keys] }, seen) },
    };
  }

  test('runs the hook once for the objects that it is mapped to, when it changes or goes', async () => {
    const { op, seen, hooks, key, putSecret } = await referring();
    const after = (change) => Promise.resolve(change).then(() => op.run(hooks).then(() => seen.take().sort()));
    expect(await after(undefined)).toEqual(['Added a', 'Added b']);
    expect(await after(undefined)).toEqual([]);
    expect(await after(putSecret('2'))).toEqual(['Modified a']);
    expect(await after(Promise.all([putSecret('3'), op.put('a', { secret: 'key', more: '1' })]))).toEqual([
      'Modified a',
    ]);
    expect(await after(cluster.client.delete(Secret, key))).toEqual(['Modified a']);
    await op.run({ seen: watch(ConfigMap, op.here, seen) });
    expect(await op.storedText()).not.toContain('references');
  });

  test('fails if it is mapped to a name without its namespace', async () => {
    const { op } = await referring();
    const hook = watch(ConfigMap, { ...op.here, references: [referenced(Secret, () => [{ name: 'a' }])] }, () => {});
    expect((await op.run({ hook })).failures).toEqual([expect.stringContaining('a list of { name, namespace }')]);
  });

  test('is mapped again after a failure', async () => {
    const { op, seen, hooks, state, putSecret } = await referring();
    const pass = stopClock();
    await op.run(hooks).then(seen.take);
    state.broken = true;
    await putSecret('2');
    expect((await op.run(hooks)).failures).toEqual([expect.stringMatching(/^seen.references.0: failing on 1 of 1/)]);
    state.broken = false;
    pass(1);
    expect([await op.run(hooks), seen.take()]).toEqual([{ failures: [] }, ['Modified a']]);
  });

  test('that changes while the hook is running runs it again', async () => {
    const gate = Promise.withResolvers();
    const { op, seen, hooks, putSecret } = await referring(
      ({ object }) => object.metadata.name === 'a' && gate.promise,
    );
    await op.listen(hooks, { watches: 2 });
    await expect.poll(() => seen.texts().length).toBe(2);
    const lists = () =>
      cluster.proxy.requests.filter(({ url }) => url.split('?')[0].endsWith(`${op.namespace}/configmaps`)).length;
    const before = lists();
    await putSecret('2');
    await expect.poll(lists).toBeGreaterThan(before);
    await op.get('a');
    gate.resolve(undefined);
    await expect.poll(() => seen.texts().slice(2)).toEqual(['Modified a']);
  });
}
