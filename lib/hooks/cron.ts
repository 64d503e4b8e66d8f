import { Cron } from 'croner';

export interface Timing {
  /** A croner pattern of five or six fields. */
  cron: string;
  /** A fixed interval, in place of `cron`. */
  everyMs?: number;
  /** The day of the month and the day of the week must both match. By default, either is enough. */
  bothDays?: boolean;
  options: { timeZone?: string };
}

export interface Timetable {
  /** The first time after `last`. Infinity if there is none. */
  next(last: number): number;
  /** The latest time after `last` that is due at `now`, given that one is. */
  latest(last: number, now: number): number;
}

/** Throws for a pattern that cannot be read. */
export function timetableOf({ cron, everyMs, bothDays = false, options }: Timing): Timetable {
  if (everyMs) return { next: (last) => last + everyMs, latest: (last, now) => now - ((now - last) % everyMs) };
  const pattern = new Cron(cron, { timezone: options.timeZone ?? 'UTC', domAndDow: bothDays, mode: '5-or-6-parts' });
  const next = (last: number): number => pattern.nextRun(new Date(last))?.getTime() ?? Number.POSITIVE_INFINITY;
  return {
    next,
    // Bisecting on `next` takes few steps after any outage, and cannot disagree with it when the clocks change.
    latest(last, now) {
      let [low, high] = [last, now];
      while (next(next(low)) <= now) {
        const middle = Math.floor((low + high) / 2);
        if (next(middle) <= now) low = middle;
        else high = middle;
      }
      return next(low);
    },
  };
}
