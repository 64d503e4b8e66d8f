import { isRecord } from '../core/json.ts';
import { type ScheduledFunction, scheduledFunctions, stateNamespace } from '../core/names.ts';
import { type Reading, readLease } from '../kube/lease.ts';
import { readPause } from '../kube/pause.ts';
import { lastFailureAnnotation, lastSuccessAnnotation } from '../kube/run.ts';
import { isIdle } from '../project/function-hooks.ts';
import { readService } from '../project/service-file.ts';
import { type CheckInput, type Finding, ok, problem, serverlessCommand, warning } from './finding.ts';

const minutesPer: Record<string, number> = { minute: 1, hour: 60, day: 1440 };
const shortestMinutes = 15;

/** The time between runs of a function with these Serverless `events`. Undefined unless it has an enabled `rate(…)`. */
export function intervalMinutes(events: unknown[] = []): number | undefined {
  const intervals = events
    .map((event) => (isRecord(event) ? event.schedule : undefined))
    .flatMap((schedule) => (isRecord(schedule) ? schedule.enabled !== false && schedule.rate : schedule))
    .flatMap((rate) => {
      const [, count, unit = ''] = /^rate\((\d+) (minute|hour|day)s?\)$/.exec(String(rate)) ?? [];
      return count ? Number(count) * (minutesPer[unit] as number) : [];
    });
  return intervals.length > 0 ? Math.min(...intervals) : undefined;
}

/** How long such a function may go without a good run: three intervals, and at least 15 minutes. */
export function staleAfterMinutes(events?: unknown[]): number | undefined {
  const interval = intervalMinutes(events);
  return interval && Math.max(shortestMinutes, 3 * interval);
}

/** The rates of the default serverless.yml. */
export const defaultEvents = (name: ScheduledFunction): unknown[] => [
  { schedule: name === 'audit' ? 'rate(1 hour)' : 'rate(1 minute)' },
];

function describeAge(minutes: number): string {
  if (minutes < 2) return `${Math.round(minutes * 60)} s`;
  return minutes < 120 ? `${Math.round(minutes)} min` : `${Math.round(minutes / 60)} h`;
}

function checkLastRun(
  input: CheckInput,
  name: ScheduledFunction,
  reading: Reading | undefined,
  limitMinutes = Number.POSITIVE_INFINITY,
): Finding {
  const { lease, now = 0 } = reading ?? {};
  const { [lastSuccessAnnotation]: success, [lastFailureAnnotation]: failure } = lease?.metadata.annotations ?? {};
  const fix = serverlessCommand(input, `logs -f ${name}`);
  const age = Math.max(0, now - Date.parse(success ?? '')) / 60_000;
  const last = success ? `its last good run was ${describeAge(age)} ago` : 'it has had no good run';
  if (failure) return problem(`${name} failed at ${failure}\n${last}`, fix);
  if (!success)
    return (name === 'reconcile' ? problem : warning)(`${name}: ${last}`, `wait for its next run, then ${fix}`);
  return age > limitMinutes
    ? problem(`${name} has stopped: ${last}`, `check that its schedule is enabled, then ${fix}`)
    : ok(`${name}: ${last}`);
}

export async function checkRuns(input: CheckInput): Promise<Finding[]> {
  const { project } = input;
  const { client, settings } = input.run;
  const namespace = stateNamespace(settings.name);
  const [readings, pause] = await Promise.all([
    Promise.all(scheduledFunctions.map((name) => readLease(client, { name, namespace }))),
    readPause(client, settings.name),
  ]);
  const leaseOf = (name: string): Reading | undefined =>
    readings.find((reading) => reading?.lease.metadata.name === name);
  const service = project && readService(project.directory);
  return scheduledFunctions
    .filter((name) => (service ? service.functions.includes(name) && !isIdle(name, project.hooks) : leaseOf(name)))
    .filter((name) => !pause.all || name === 'reconcile')
    .map((name) => {
      const events = service?.events(name) ?? [];
      const limit = staleAfterMinutes(events.length > 0 ? events : defaultEvents(name));
      return checkLastRun(input, name, leaseOf(name), limit);
    });
}
