import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { Deadline } from '../../../lib/core/deadline.ts';
import { WorkQueue } from '../../../lib/events/queue/work-queue.ts';

test('a work queue runs every task, those of one key in order, and no more at once than its concurrency', async () => {
  const keys = fc.array(fc.constantFrom('a', 'b', 'c', 'd'), { maxLength: 20 });
  await fc.assert(
    fc.asyncProperty(fc.scheduler(), keys, fc.integer({ min: 1, max: 3 }), async (scheduler, tasks, concurrency) => {
      const queue = new WorkQueue(concurrency, new Deadline());
      queue.start();
      const [running, overlaps, ended] = [new Set(), [], []];
      for (const [index, key] of tasks.entries()) {
        const run = async () => {
          if (running.has(key) || running.add(key).size > concurrency) overlaps.push(index);
          await scheduler.schedule(Promise.resolve());
          running.delete(key);
          ended.push([index, key]);
        };
        queue.add({ key, run });
      }
      await scheduler.waitFor(queue.idle());
      const byKey = (entries) => Object.groupBy(entries, ([, key]) => key);
      expect([overlaps, byKey(ended)]).toEqual([[], byKey(tasks.entries())]);
    }),
  );
});

test('a blocked work queue runs only tasks with priority, and the rest in order once it is unblocked', async () => {
  const queue = new WorkQueue(1, new Deadline());
  const ran = [];
  const add = (key, priority = false) => queue.add({ key, priority, run: async () => void ran.push(key) });
  add('a');
  queue.setBlocked('failing', true);
  queue.start();
  add('b');
  add('retry', true);
  await queue.idle();
  expect(ran).toEqual(['retry']);
  queue.setBlocked('failing', false);
  await queue.idle();
  expect(ran).toEqual(['retry', 'a', 'b']);
});
