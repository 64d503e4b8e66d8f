import { durationMs } from '../../core/duration.ts';
import { messageOf } from '../../core/errors.ts';
import { timetableOf } from '../../hooks/cron.ts';

export interface Timing {
  cron: string;
  everyMs?: number;
  bothDays?: boolean;
  timeZone?: string;
}

const descriptors = new Map([
  ['@yearly', '0 0 1 1 *'],
  ['@annually', '0 0 1 1 *'],
  ['@monthly', '0 0 1 * *'],
  ['@weekly', '0 0 * * 0'],
  ['@daily', '0 0 * * *'],
  ['@midnight', '0 0 * * *'],
  ['@hourly', '0 * * * *'],
]);

type Bounds = [lowest: number, highest: number];

const bounds: Bounds[] = [
  [0, 59],
  [0, 59],
  [0, 23],
  [1, 31],
  [1, 12],
  [0, 6],
];

/** croner has no `N/step`, and refuses a step that is longer than the field. */
function inCronerTerms(term: string, [lowest, highest]: Bounds): string {
  const [, range = term, step] = /^(.+)\/(\d+)$/.exec(term) ?? [];
  if (step === undefined) return term;
  if (Number(step) > highest) return range === '*' ? String(lowest) : (range.split('-')[0] as string);
  return range === '*' || range.includes('-') ? term : `${range}-${highest}/${step}`;
}

function patternOf(text: string): Timing {
  const given = (descriptors.get(text) ?? text).replaceAll('?', '*').split(/\s+/);
  if (given.length !== 5 && given.length !== 6) throw new Error('expected five or six fields, or @hourly and the like');
  const fields = given.map((field, index) =>
    field
      .split(',')
      .map((term) => inCronerTerms(term, bounds.at(index - given.length) as Bounds))
      .join(','),
  );
  const [dayOfMonth, , dayOfWeek] = given.slice(-3);
  return { cron: fields.join(' '), bothDays: `${dayOfMonth}${dayOfWeek}`.includes('*') };
}

/** Parses a crontab in shell-operator's syntax. Throws if it is invalid or never comes due. */
export function timingOf(crontab: string): Timing {
  const [, timeZone, text = ''] = /^(?:(?:CRON_)?TZ=(\S+)\s+)?(.*)$/s.exec(crontab.trim()) ?? [];
  const interval = /^@every\s+(.*)$/.exec(text)?.[1];
  // shell-operator counts in whole seconds.
  if (interval) return { cron: text, everyMs: Math.max(1, Math.floor(durationMs(interval) / 1000)) * 1000 };
  const timing = { ...patternOf(text), timeZone };
  try {
    timetableOf({ ...timing, options: { timeZone } }).next(Date.now());
  } catch (error) {
    throw new Error(messageOf(error).replace(/^Cron\w*: /, ''));
  }
  return timing;
}
