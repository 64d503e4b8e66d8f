import { expect, test } from 'vitest';
import { Deadline } from '../../../lib/core/deadline.ts';
import { NotStarted, watch } from '../../../lib/hooks/events.ts';
import { ConfigMap } from '../../../lib/kube/kinds.ts';
import { withDelivery } from '../../../lib/shell/run/delivery.ts';
import { loggedCause } from '../../support/errors.ts';
import { newOperator, recorder, stopClock } from '../operator.ts';

/** The log's message for each failure of a run. */
const causes = async (op, hooks) => (await op.run(hooks)).failures.map((failure) => loggedCause(failure, op.records));

export function adapters(cluster) {
  async function adapted(fields, then = undefined) {
    const op = await newOperator(cluster);
    const seen = recorder(then);
    return { op, seen, hooks: { seen: withDelivery({ ...watch(ConfigMap, op.here, seen), ...fields }) } };
  }

  test('a queue keeps the order of changes, and a failure holds back the rest across runs', async () => {
    let broken = true;
    const failOnB = ({ object }) => broken && object.metadata.name === 'b' && Promise.reject(new Error('no'));
    const { op, seen, hooks } = await adapted({ queue: 'main' }, failOnB);
    const pass = stopClock();
    for (const name of ['c', 'b', 'a']) await op.put(name);
    await op.run(hooks);
    await op.run(hooks);
    expect(seen.take()).toEqual(['Added c', 'Added b']);
    broken = false;
    pass(5);
    expect(await op.run(hooks)).toEqual({ failures: [] });
    expect(seen.take()).toEqual(['Added b', 'Added a']);
  });

  test('a failure that is allowed is logged and dropped', async () => {
    const { op, seen, hooks } = await adapted({ allowFailure: true }, () => Promise.reject(new Error('no')));
    await op.put('a');
    expect([await op.run(hooks), await op.run(hooks)]).toEqual([{ failures: [] }, { failures: [] }]);
    expect(seen.take()).toEqual(['Added a']);
    expect(op.records).toMatchObject([{ level: 'error', message: expect.stringContaining('failure is allowed') }]);
  });

  test('a call that never started is not dropped, even where failure is allowed', async () => {
    const stopping = new AbortController();
    const notStarted = () => Promise.reject(new NotStarted('no snapshot'));
    const steps = [() => notStarted(stopping.abort()), notStarted, () => {}];
    const { op, seen, hooks } = await adapted({ allowFailure: true }, () => steps.shift()());
    const pass = stopClock();
    await op.put('a');
    expect(await op.run(hooks, { deadline: new Deadline(100_000, stopping.signal) })).toEqual({ failures: [] });
    expect(await causes(op, hooks)).toEqual([expect.stringContaining('no snapshot')]);
    pass(1);
    expect(await op.run(hooks)).toEqual({ failures: [] });
    expect(seen.take()).toEqual(['Added a', 'Added a', 'Added a']);
  });

  test('a group runs once for the changes that it found together', async () => {
    const { op, seen, hooks } = await adapted({ queue: 'main', group: 'all' });
    for (const name of ['a', 'b', 'c']) await op.put(name);
    await op.run(hooks);
    await op.run(hooks);
    expect(seen.take()).toHaveLength(1);
  });

  test('a fingerprint decides what is Modified, and outlives its object', async () => {
    const prints = [];
    const fingerprint = (objects) => objects.map(({ data }) => data.x);
    const { op, seen, hooks } = await adapted({ fingerprint }, ({ lastFingerprint }) => prints.push(lastFingerprint));
    for (const data of [{ x: '1' }, { x: '1', y: '1' }, { x: '2' }]) await op.put('a', data).then(() => op.run(hooks));
    await op.remove('a');
    await op.run(hooks);
    expect(seen.take()).toEqual(['Added a', 'Modified a', 'Deleted a']);
    expect(prints).toEqual([undefined, undefined, '2']);
  });

  test('a synchronization stands for the first Added, holds events while it fails, and follows each deploy', async () => {
    const given = [];
    const synchronize = ({ objects }) => {
      if (given.push(objects.length) === 1) throw new Error('no');
    };
    const { op, seen, hooks } = await adapted({ synchronize });
    const pass = stopClock();
    await op.put('a');
    expect(await causes(op, hooks)).toEqual([expect.stringContaining('Synchronization failed: no')]);
    pass(5);
    await op.run(hooks);
    await op.run(hooks);
    expect([given, seen.take()]).toEqual([[1, 1], []]);
    await op.put('b');
    await op.run(hooks, { contentId: 'two' });
    expect([given, seen.take()]).toEqual([[1, 1, 2], ['Added b']]);
  });
}
