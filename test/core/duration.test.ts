import { expect, test } from 'vitest';
import { durationMs } from '../../lib/core/duration.ts';

test('a duration is seconds, or text with units', () => {
  expect([1.5, '250ms', '1h30m', '2d'].map(durationMs)).toEqual([1500, 250, 5_400_000, 172_800_000]);
  for (const wrong of [0, -1, Number.NaN, '', '10', '5 m', '1w', null]) {
    expect(() => durationMs(wrong)).toThrow('is not a duration');
  }
});
