import { expect, onTestFinished, test, vi } from 'vitest';
import { startInBatch, TimeoutError } from '../../lib/core/time-limit.ts';
import { deny, validate } from '../../lib/index.ts';
import { ConfigMap } from '../../lib/kinds.ts';
import { admit } from '../../lib/testing/index.ts';
import { configMap } from '../support/objects.ts';

const queue = (work, limitMs) =>
  new Promise((resolve) => startInBatch({ limitMs: () => limitMs, start: () => resolve(work()), onError: resolve }));

function loop() {
  for (;;);
}

function busy(ms) {
  for (const until = Date.now() + ms; Date.now() < until; );
  return 'done';
}

test('work that never yields is stopped, and the work queued around it is not', async () => {
  const results = await Promise.all([queue(() => 1, 1000), queue(loop, 1000), queue(() => 3, 1000)]);
  expect(results).toEqual([1, expect.any(TimeoutError), 3]);
});

test('work has its own time limit, whatever was queued before it', async () => {
  const results = await Promise.all([queue(loop, 50), queue(() => busy(150), 60_000), queue(loop, 50)]);
  expect(results).toEqual([expect.any(TimeoutError), 'done', expect.any(TimeoutError)]);
});

test('work that throws, or has no time left, fails alone', async () => {
  const results = await Promise.all([queue(() => 1, 0), queue(() => JSON.parse('{'), 9000), queue(() => 3, 9000)]);
  expect(results).toEqual([expect.any(TimeoutError), expect.any(SyntaxError), 3]);
});

test('work that queues more work gets it started', async () => {
  expect(await queue(() => queue(() => 'inner', 9000), 9000)).toBe('inner');
});

test("a single review needs no timer, so a user's test may fake them", async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const { denials } = await admit(
    validate(ConfigMap, () => deny('no')),
    configMap('a'),
  );
  expect(denials).toEqual(['no']);
});
