import { isRecord } from '../core/json.ts';

const minutesPer: Record<string, number> = { minute: 1, hour: 60, day: 1440 };
const shortestMinutes = 15;

/**
 * How long a function with these Serverless `events` may go without a good run: three turns, and at least 15 minutes.
 * Undefined unless it has a `rate(…)` that is switched on.
 */
export function staleAfterMinutes(events: unknown[] = []): number | undefined {
  const intervals = events
    .map((event) => (isRecord(event) ? event.schedule : undefined))
    .flatMap((schedule) => (isRecord(schedule) ? schedule.enabled !== false && schedule.rate : schedule))
    .flatMap((rate) => {
      const [, count, unit = ''] = /^rate\((\d+) (minute|hour|day)s?\)$/.exec(String(rate)) ?? [];
      return count ? Number(count) * (minutesPer[unit] as number) : [];
    });
  return intervals.length > 0 ? Math.max(shortestMinutes, 3 * Math.min(...intervals)) : undefined;
}
