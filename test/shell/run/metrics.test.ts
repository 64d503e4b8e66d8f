import { describe, expect, test } from 'vitest';
import { readMetrics } from '../../../lib/shell/run/metrics.ts';
import { recordingLog } from '../../support/run.ts';

describe('METRICS_PATH', () => {
  const metricsIn = (...operations) => {
    const { log, records } = recordingLog();
    const samples = readMetrics(operations.map((each) => JSON.stringify(each)).join('\n'), log);
    return [...samples.map(({ name, action, value }) => `${name} ${action} ${value}`), ...records.map((r) => r.level)];
  };

  test('metrics take shorthands, expire drops a group, and an unknown action is skipped', () => {
    expect(
      metricsIn(
        { name: 'a', add: 0 },
        { name: 'b', set: 2, group: 'g' },
        { group: 'g', action: 'expire' },
        { name: 'c', action: 'observe', value: 3, buckets: [1, 5] },
        { name: 'd', action: 'double', value: 1 },
      ),
    ).toEqual(['a add 0', 'c observe 3', 'warn']);
  });

  test.each([
    [{ action: 'add', value: 1 }, /metric 1: "add" needs a name and a value/],
    [{ name: 'a', set: '1' }, /metric 1: set: expected number/],
    [{ name: '_aws', set: 1 }, /reserved/],
    [{ name: 'a', action: 'observe', value: 1 }, /needs buckets/],
  ])('the metric %j is refused', (operation, message) => {
    expect(() => metricsIn(operation)).toThrow(message);
  });
});
