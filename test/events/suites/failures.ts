import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { Deadline } from '../../../lib/core/deadline.ts';
import { watch } from '../../../lib/hooks/events.ts';
import { ConfigMap, Event } from '../../../lib/kube/kinds.ts';
import { errorReference } from '../../support/errors.ts';
import { configMap } from '../../support/objects.ts';
import { newOperator, recorder, stopClock } from '../operator.ts';

const failOnBad = ({ object }) => {
  if (object.data?.bad) throw new Error('cannot use it');
};

export function failures(cluster) {
  test('that ended a run, as stored in format 1, sets its hook aside until its time or the next deploy', async () => {
    const op = await newOperator(cluster);
    const pass = stopClock(new Date('2027-03-01T08:00:00Z'));
    const crash = (hook) =>
      `{"hook":"${hook}","contentId":"one","retry":{"failures":1,"at":${hook === 'soon' ? 1803888060000 : 1803888600000}}}`;
    const text = `{"startup":{"contentId":"one","done":[]},"watches":[],"schedules":[],"crashes":[${crash('soon')},${crash('late')}]}`;
    await cluster.client.create({
      ...configMap('events', `podless-${op.name}`, { format: '1', generation: '1' }),
      binaryData: { 'json.gz': gzipSync(text).toString('base64') },
    });
    const [soon, late] = [recorder(), recorder()];
    const hooks = { soon: watch(ConfigMap, op.here, soon), late: watch(ConfigMap, op.here, late) };
    await op.put('a');
    expect((await op.run(hooks)).failures).toHaveLength(2);
    pass(60);
    const listening = await op.listen(hooks);
    await op.put('b');
    await expect.poll(soon.texts).toEqual(['Added a', 'Added b']);
    expect((await listening.stop()).failures).toEqual([expect.stringMatching(/^late: set aside/)]);
    expect(late.take()).toEqual([]);
    expect(await op.run(hooks, { contentId: 'two' })).toEqual({ failures: [] });
    expect(late.take().sort()).toEqual(['Added a', 'Added b']);
  });

  test('of one object is shown, retried with backoff, and holds back no other', async () => {
    const op = await newOperator(cluster);
    const pass = stopClock();
    const seen = recorder(failOnBad);
    const hooks = { seen: watch(ConfigMap, op.here, seen) };
    await Promise.all([op.put('a', { bad: 'yes' }), op.put('b')]);
    expect((await op.run(hooks)).failures).toEqual([
      expect.stringContaining(`seen: failing on 1 of 2 objects, such as ConfigMap ${op.namespace}/a: see error`),
    ]);
    expect(op.records).toContainEqual(expect.objectContaining({ message: expect.stringContaining('cannot use it') }));
    expect(seen.take().sort()).toEqual(['Added a', 'Added b']);

    const tries = [];
    for (let second = 1; second <= 8; second++) {
      pass(1);
      expect((await op.run(hooks)).failures).toHaveLength(1);
      if (seen.take().includes('Added a')) tries.push(second);
    }
    expect(tries).toEqual([1, 3, 7]);
    expect(await cluster.client.list(Event, { namespace: op.namespace })).toMatchObject([
      {
        type: 'Warning',
        reason: 'HookFailed',
        message: expect.stringMatching(errorReference),
        count: 4,
        involvedObject: { name: 'a' },
      },
    ]);
    expect(op.metrics.findLast(({ name }) => name === 'FailingObjects').value).toBe(1);

    // A fix does not wait out the backoff.
    await op.put('a');
    expect(await op.run(hooks)).toEqual({ failures: [] });
    expect(seen.take()).toEqual(['Added a']);
  });

  test('on an Event breeds no more of them', async () => {
    const op = await newOperator(cluster);
    await op.put('a', { bad: 'yes' });
    const hooks = {
      a: watch(ConfigMap, op.here, failOnBad),
      b: watch(Event, op.here, () => Promise.reject(new Error('no'))),
    };
    await op.run(hooks);
    expect((await op.run(hooks)).failures).toContainEqual(expect.stringContaining('b: failing on 1 of 1'));
    expect(await cluster.client.list(Event, { namespace: op.namespace })).toHaveLength(1);
  });

  test("of a Deleted is retried, and the name's next object waits for it", async () => {
    const op = await newOperator(cluster);
    const pass = stopClock();
    let broken = true;
    const seen = recorder(({ type }) => type === 'Deleted' && broken && Promise.reject(new Error('in use')));
    const hooks = { seen: watch(ConfigMap, op.here, seen) };
    const first = await op.put('a');
    await op.run(hooks);
    await op.remove('a');
    await op.run(hooks);
    const second = await op.put('a');
    await op.run(hooks);
    broken = false;
    pass(60);
    expect(await op.run(hooks)).toEqual({ failures: [] });
    const which = { [first.metadata.uid]: 1, [second.metadata.uid]: 2 };
    expect(seen.calls.map(({ type, object }) => `${type} ${which[object.metadata.uid]}`)).toEqual([
      'Added 1',
      'Deleted 1',
      'Deleted 1',
      'Deleted 1',
      'Added 2',
    ]);
  });

  test.each([
    ['never answers', () => new Promise(() => {})],
    [
      'never yields',
      () => {
        for (;;);
      },
    ],
  ])('is what a hook that %s comes to, and the rest is saved', async (_title, hang) => {
    const op = await newOperator(cluster);
    const seen = recorder(({ object }) => object.data?.bad && hang());
    const hooks = { seen: watch(ConfigMap, op.here, seen) };
    await op.put('a');
    await op.put('b', { bad: 'yes' });
    // The deadline must cover the start of the run, however slow the machine is.
    for (let ms = 500; !seen.texts().includes('Added b'); ms *= 2) await op.run(hooks, { deadline: new Deadline(ms) });
    expect(op.records.map(({ message }) => message)).toContainEqual(expect.stringMatching(/b: no answer after/));
    await op.put('b');
    seen.take();
    await op.run(hooks);
    expect(seen.take()).toEqual(['Added b']);
  });

  test('is not what a call comes to that began late in a run and was cut off', async () => {
    const op = await newOperator(cluster);
    const pass = stopClock();
    // The first call takes most of the run, and the second, which waits for it, the rest.
    const steps = [() => pass(8), () => Promise.reject(new Error('aborted', { cause: pass(2) })), () => {}];
    const seen = recorder(() => steps.shift()());
    const hooks = { seen: watch(ConfigMap, op.here, seen) };
    await op.put('a');
    await op.run({ seen: watch(ConfigMap, op.here, () => {}) });
    await op.remove('a');
    await op.put('a');
    expect(await op.run(hooks, { deadline: new Deadline(10_000) })).toEqual({ failures: [] });
    await op.run(hooks);
    expect(seen.take()).toEqual(['Deleted a', 'Added a', 'Added a']);
  });

  test.each([
    ['is refused', { code: 403 }],
    ['is not a list', { code: 200, body: {} }],
    ['is not found', { code: 404 }],
    ['keeps expiring', { code: 410 }],
  ])('to list is no deletion, when the list %s', async (_title, fault) => {
    const op = await newOperator(cluster);
    const seen = recorder();
    const hooks = { seen: watch(ConfigMap, op.here, seen) };
    await op.put('a');
    await op.run(hooks);
    cluster.proxy.inject(({ url }) => url.includes(`/${op.namespace}/`), fault, 100);
    expect((await op.run(hooks)).failures).toEqual([expect.stringMatching(/^seen: /)]);
    expect(seen.take()).toEqual(['Added a']);
  });

  test('to store an Added keeps it from the hook', async () => {
    const op = await newOperator(cluster);
    const seen = recorder();
    const hooks = { seen: watch(ConfigMap, op.here, seen) };
    await op.run(hooks);
    await op.put('a');
    cluster.proxy.inject(({ method, url }) => method === 'PUT' && url.includes('configmaps'), { code: 403 }, 100);
    expect((await op.run(hooks)).failures).toContain('seen: cannot save its checkpoint: injected 403');
    expect(seen.take()).toEqual([]);
    cluster.proxy.reset();
    await op.run(hooks);
    expect(seen.take()).toEqual(['Added a']);
  });

  test.each(['reset', 'lose-reply', 'cut', { code: 500 }])(
    'of each request once (%j) changes nothing',
    async (fault) => {
      const op = await newOperator(cluster);
      const seen = recorder();
      const hooks = { seen: watch(ConfigMap, { ...op.here, finalizer: true }, seen) };
      await Promise.all([op.put('a'), op.put('b')]);
      await op.run(hooks);
      seen.take();
      await Promise.all([op.remove('a'), op.put('b', { x: '1' }), op.put('c')]);
      const met = new Set();
      cluster.proxy.fault = ({ method, url }) => (met.size < met.add(method + url).size ? fault : undefined);
      expect(await op.run(hooks)).toEqual({ failures: [] });
      expect(seen.take().sort()).toEqual(['Added c', 'Deleted a', 'Modified b']);
      expect(await op.get('a')).toBeUndefined();
    },
  );
}
