import { type ScheduledFunction, scheduledFunctions, stateNamespace } from '../core/names.ts';
import { Lease } from '../kube/kinds.ts';
import { readPause } from '../kube/pause.ts';
import { lastFailureAnnotation, lastSuccessAnnotation } from '../kube/run.ts';
import { isIdle } from '../project/function-hooks.ts';
import { readService } from '../project/service-file.ts';
import { type Finding, ok, type Patient, problem, warning } from './finding.ts';
import { staleAfterMinutes } from './staleness.ts';

/** The rates of the default serverless.yml. */
const defaultEvents = (name: ScheduledFunction): unknown[] => [
  { schedule: name === 'audit' ? 'rate(1 hour)' : 'rate(1 minute)' },
];

function describeAge(minutes: number): string {
  if (minutes < 2) return `${Math.round(minutes * 60)} s`;
  return minutes < 120 ? `${Math.round(minutes)} min` : `${Math.round(minutes / 60)} h`;
}

function judge(name: ScheduledFunction, lease: Lease | undefined, limitMinutes = Number.POSITIVE_INFINITY): Finding {
  const { [lastSuccessAnnotation]: success, [lastFailureAnnotation]: failure } = lease?.metadata.annotations ?? {};
  const fix = `serverless logs -f ${name}`;
  const age = Math.max(0, Date.now() - Date.parse(success ?? '')) / 60_000;
  const last = success ? `its last good run was ${describeAge(age)} ago` : 'it has had no good run';
  if (failure) return problem(`${name} failed at ${failure}\n${last}`, fix);
  if (!success) return (name === 'reconcile' ? problem : warning)(`${name}: ${last}`, `wait for its turn, then ${fix}`);
  return age > limitMinutes
    ? problem(`${name} has stopped: ${last}`, `check that its schedule is enabled, then ${fix}`)
    : ok(`${name}: ${last}`);
}

export async function checkRuns({ run: { client, settings }, project }: Patient): Promise<Finding[]> {
  const [leases, pause] = await Promise.all([
    client.list(Lease, { namespace: stateNamespace(settings.name) }),
    readPause(client, settings.name),
  ]);
  const leaseOf = (name: string): Lease | undefined => leases.find(({ metadata }) => metadata.name === name);
  const service = project && readService(project.directory);
  return scheduledFunctions
    .filter((name) => (service ? service.functions.includes(name) && !isIdle(name, project.hooks) : leaseOf(name)))
    .filter((name) => !pause.all || name === 'reconcile')
    .map((name) => {
      const events = service?.events(name) ?? [];
      return judge(name, leaseOf(name), staleAfterMinutes(events.length > 0 ? events : defaultEvents(name)));
    });
}
