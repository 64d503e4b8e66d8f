import { expect, test } from 'vitest';
import { Deadline } from '../../../lib/core/deadline.ts';
import { RateLimit } from '../../../lib/shell/run/runner.ts';

test('the rate limit lets a burst through, makes the rest wait, and charges nothing to a caller that times out', async () => {
  const limit = new RateLimit({ intervalMs: 300, burst: 2 });
  const startedAt = Date.now();
  await Promise.all([1, 2].map(() => limit.wait(new Deadline(1))));
  const late = limit.wait(new Deadline(1));
  const waiting = Promise.all([1, 2].map(() => limit.wait(new Deadline(800))));
  await expect(late).rejects.toThrow(/executionMinInterval/);
  await waiting;
  expect(Date.now() - startedAt).toBeGreaterThanOrEqual(595);
});
