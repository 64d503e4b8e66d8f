import { expect, test } from 'vitest';
import { timetableOf } from '../../../lib/hooks/cron.ts';
import { timingOf } from '../../../lib/shell/config/crontab.ts';

// From Thursday 1 January 2026.
test.each([
  ['*/5 * * * *', '01-01T00:05:00'],
  ['*/10 * * * * *', '01-01T00:00:10'],
  ['20/15 * * * *', '01-01T00:20:00'],
  ['*/90 * * * *', '01-01T01:00:00'],
  ['0 0 ? feb mon', '02-02T00:00:00'],
  ['0 0 13 * fri', '01-02T00:00:00'],
  ['0 0 */2 * fri', '01-09T00:00:00'],
  ['0 0 * * tue/3', '01-02T00:00:00'],
  ['@weekly', '01-04T00:00:00'],
  ['@every 1h30m', '01-01T01:30:00'],
  ['TZ=Asia/Tokyo 0 12 * * *', '01-01T03:00:00'],
])('the crontab %s is next due at %s', (crontab, due) => {
  const { timeZone, ...timing } = timingOf(crontab);
  const next = timetableOf({ ...timing, options: { timeZone } }).next(Date.parse('2026-01-01T00:00:00Z'));
  expect(new Date(next).toISOString()).toBe(`2026-${due}.000Z`);
});
