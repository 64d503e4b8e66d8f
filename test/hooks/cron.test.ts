import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { timetableOf } from '../../lib/hooks/cron.ts';

function timesOf(cron, timeZone, from, count) {
  const { next } = timetableOf({ cron, options: { timeZone } });
  let last = Date.parse(from);
  return Array.from({ length: count }, () => {
    last = next(last);
    return new Date(last).toISOString().slice(5, 16);
  });
}

describe('a timetable', () => {
  test('runs a daily time once on the days when the clocks change', () => {
    expect(timesOf('30 2 * * *', 'Europe/Berlin', '2027-03-27T00:00Z', 3)).toEqual([
      '03-27T01:30',
      '03-28T01:00',
      '03-29T00:30',
    ]);
    expect(timesOf('30 2 * * *', 'Europe/Berlin', '2027-10-30T00:00Z', 3)).toEqual([
      '10-30T00:30',
      '10-31T00:30',
      '11-01T01:30',
    ]);
  });

  test('reads nicknames', () => {
    expect(timesOf('@daily', 'UTC', '2027-03-27T00:00Z', 1)).toEqual(['03-28T00:00']);
  });

  const timing = fc.record({
    cron: fc.constantFrom('*/10 * * * *', '30 2 * * *', '0 * * * *', '15 1,2,3 * * 0', '*/20 2 * * *', '0 0 * * *'),
    options: fc.record({
      timeZone: fc.constantFrom('UTC', 'Europe/Berlin', 'America/New_York', 'Australia/Lord_Howe'),
    }),
  });
  const clockChanges = [
    '2027-03-14T07:00Z',
    '2027-03-28T01:00Z',
    '2027-04-03T15:00Z',
    '2027-10-31T01:00Z',
    '2027-11-07T06:00Z',
  ];
  const nearChange = fc
    .tuple(fc.constantFrom(...clockChanges), fc.noBias(fc.integer({ min: -180, max: 120 })))
    .map(([change, minutes]) => Date.parse(change) + minutes * 60_000);

  test('always moves forward', async () => {
    await fc.assert(
      fc.property(
        timing,
        nearChange,
        (given, last) => void expect(timetableOf(given).next(last)).toBeGreaterThan(last),
      ),
    );
  });

  test('finds the latest due time that stepping through them all would', async () => {
    await fc.assert(
      fc.property(timing, nearChange, fc.noBias(fc.nat(240)), (given, last, minutes) => {
        const { next, latest } = timetableOf(given);
        let due = next(last);
        const now = due + minutes * 60_000;
        for (let steps = 0; next(due) <= now && steps < 100; steps++) due = next(due);
        expect(latest(last, now)).toBe(due);
      }),
      { numRuns: 100 },
    );
  });
});
