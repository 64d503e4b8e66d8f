import { expect, it } from 'vitest';
import { staleAfterMinutes } from '../../lib/operations/check-runs.ts';

it.each([
  [[{ schedule: 'rate(1 minute)' }], 15],
  [[{ schedule: { rate: ['rate(2 hours)', 'rate(1 day)'] } }], 360],
  [[{ schedule: { rate: 'rate(1 minute)', enabled: false } }], undefined],
  [[{ schedule: 'cron(0 3 * * ? *)' }], undefined],
])('a function with the events %j is stale after %s minutes', (events, minutes) => {
  expect(staleAfterMinutes(events)).toBe(minutes);
});
