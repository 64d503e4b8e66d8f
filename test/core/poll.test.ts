import { expect, test, vi } from 'vitest';
import { Deadline } from '../../lib/core/deadline.ts';
import { poll } from '../../lib/core/poll.ts';

test('only undefined means "not yet"', async () => {
  const results = [undefined, undefined, false, true];
  expect(await poll(new Deadline(), async () => results.shift(), { intervalMs: 1 })).toBe(false);
});

test('a deadline that has passed still allows one check', async () => {
  expect(await poll(new Deadline(0), async () => 'ready')).toBe('ready');
});

test.each([
  [true, 2],
  [false, 0],
])('with immediate: %s, a wait that is cancelled in its first pause makes %i checks', async (immediate, checks) => {
  const cancel = new AbortController();
  const check = vi.fn(async () => undefined);
  const waiting = poll(new Deadline(undefined, cancel.signal), check, { intervalMs: 3_600_000, immediate });
  setImmediate(() => cancel.abort());
  expect(await waiting).toBeUndefined();
  expect(check).toHaveBeenCalledTimes(checks);
});

test('an error ends the wait', async () => {
  await expect(poll(new Deadline(), () => Promise.reject(new Error('forbidden')))).rejects.toThrow('forbidden');
});
