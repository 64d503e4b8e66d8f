import { expect, test } from 'vitest';
import { onStartup, schedule, watch } from '../../../lib/hooks/events.ts';
import { ConfigMap } from '../../../lib/kube/kinds.ts';
import { newOperator, stopClock } from '../operator.ts';

export function startup(cluster) {
  test('runs in order, before any other hook, once for each deployed content', async () => {
    const op = await newOperator(cluster);
    const order = [];
    const hooks = {
      first: onStartup(async () => order.push(await Promise.resolve('first'))),
      second: onStartup(() => order.push('second')),
      seen: watch(ConfigMap, op.here, () => order.push('watch')),
    };
    await op.put('a');
    await op.run(hooks);
    await op.run(hooks);
    expect(order.splice(0)).toEqual(['first', 'second', 'watch']);
    await op.run(hooks, { contentId: 'two' });
    expect(order).toEqual(['first', 'second']);
  });

  test('holds the other hooks while it fails, and goes on from the one that failed', async () => {
    const op = await newOperator(cluster);
    const pass = stopClock();
    const order = [];
    let broken = true;
    const hooks = {
      first: onStartup(() => order.push('first')),
      second: onStartup(() => {
        order.push('second');
        if (broken) throw new Error('no database');
      }),
      seen: watch(ConfigMap, op.here, () => order.push('watch')),
    };
    await op.put('a');
    expect((await op.run(hooks)).failures).toEqual([
      expect.stringMatching(/^second: see error \w+ in the log \(attempt 1; .*other hooks wait for it$/),
    ]);
    broken = false;
    expect((await op.run(hooks)).failures).toHaveLength(1);
    pass(1);
    expect(await op.run(hooks)).toEqual({ failures: [] });
    expect(order).toEqual(['first', 'second', 'second', 'watch']);
  });
}

export function schedules(cluster) {
  async function scheduled(cron, options = {}, then = () => {}) {
    const op = await newOperator(cluster);
    const pass = stopClock(new Date('2027-03-01T10:00:30Z'));
    const times = [];
    const run = ({ scheduledAt }) => {
      times.push(scheduledAt.toISOString().slice(5, 16));
      return then();
    };
    const hooks = { tick: schedule(cron, options, run) };
    await op.run(hooks);
    return { op, hooks, pass, times, run };
  }

  test('runs a due time once, whether triggers are late or come twice', async () => {
    const { op, hooks, pass, times } = await scheduled('*/5 * * * *');
    for (const seconds of [60, 209, 50, 0, 200]) {
      pass(seconds);
      await Promise.all([op.run(hooks), op.run(hooks)]);
    }
    expect(times).toEqual(['03-01T10:05']);
    pass(60);
    await op.run(hooks);
    expect(times).toEqual(['03-01T10:05', '03-01T10:10']);
  });

  test('collapses the times that were missed into the latest, in its time zone', async () => {
    const { op, hooks, pass, times } = await scheduled('0 3 * * *', { timeZone: 'Europe/Berlin' });
    pass(60 * 86_400);
    await op.run(hooks);
    await op.run(hooks);
    expect(times).toEqual(['04-30T01:00']);
  });

  test('counts from the deploy when its pattern changes', async () => {
    const { op, pass, times, run } = await scheduled('0 0 1 1 *');
    pass(86_400);
    await op.run({ tick: schedule('0 * * * *', run) });
    expect(times).toEqual([]);
  });

  test('is retried until it succeeds', async () => {
    const outcomes = [() => Promise.reject(new Error('busy')), () => {}];
    const { op, hooks, pass, times } = await scheduled('0 * * * *', {}, () => outcomes.shift()());
    pass(3600);
    expect((await op.run(hooks)).failures).toEqual([
      expect.stringMatching(/^tick: see error \w+ in the log \(attempt 1/),
    ]);
    pass(60);
    expect(await op.run(hooks)).toEqual({ failures: [] });
    await op.run(hooks);
    expect(times).toEqual(['03-01T11:00', '03-01T11:00']);
  });

  test('waits while it is paused', async () => {
    const { op, hooks, pass, times } = await scheduled('0 * * * *');
    await op.pause({ hooks: ['tick'] });
    pass(7200);
    await op.run(hooks);
    expect(times).toEqual([]);
    await op.pause({});
    await op.run(hooks);
    expect(times).toEqual(['03-01T12:00']);
  });
}
