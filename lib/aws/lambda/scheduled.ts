import middy, { type MiddyfiedHandler } from '@middy/core';
import type { Context } from 'aws-lambda';
import { Deadline } from '../../core/deadline.ts';
import { messageOf } from '../../core/errors.ts';
import type { Logger } from '../../core/log.ts';
import type { ScheduledFunction } from '../../core/names.ts';
import { withoutTokens } from '../../core/redact.ts';
import type { Settings } from '../../core/settings/index.ts';
import { beforeDeadline } from '../../core/time-limit.ts';
import { readStateNamespace, refuseTakeover } from '../../kube/claim.ts';
import { type Pause, readPause } from '../../kube/pause.ts';
import { type Outcome, type Run, underLease } from '../../kube/run.ts';
import type { Bundle } from './bundle.ts';
import { clientFor } from './clusters.ts';
import { stackName } from './environment.ts';
import { clusterFields, flushLogs, functionLog } from './logging.ts';

/** Undefined when it had no turn: the cluster is paused, or another run holds the Lease. */
export type Job = (run: Run) => Promise<Outcome | undefined>;

/** By cluster name. */
export type ScheduledResult = Record<string, Outcome | { skipped: true }>;

export type ScheduledHandler = MiddyfiedHandler<unknown, ScheduledResult>;

const answerMs = 1000;
const savingMs = 8000;

/** A function on a schedule: it runs `job` on all clusters at once, and fails if it failed on any. */
export function scheduled(name: ScheduledFunction, { clusters }: Bundle, job: Job): ScheduledHandler {
  const log = functionLog(name);

  async function runOn(settings: Settings, availableMs: number, clusterLog: Logger): Promise<Outcome | undefined> {
    const last = new Deadline(availableMs);
    const deadline = new Deadline(availableMs - Math.min(savingMs, availableMs / 4));
    try {
      const client = await beforeDeadline(clientFor(name, settings), last);
      const scoped = client.with({ deadline: last, onWarning: clusterLog.warn });
      return await job({ settings, client: scoped, log: clusterLog, deadline });
    } catch (error) {
      return { failures: [messageOf(error)] };
    }
  }

  async function handleSchedule(_event: unknown, context: Context): Promise<ScheduledResult> {
    const result: ScheduledResult = {};
    const failures: string[] = [];
    await Promise.all(
      clusters.map(async (settings) => {
        const clusterLog = log.child(clusterFields(settings));
        const started = Date.now();
        const outcome = await runOn(settings, context.getRemainingTimeInMillis() - answerMs, clusterLog);
        result[settings.cluster.name] = outcome ?? { skipped: true };
        if (outcome) report(clusterLog, outcome, Date.now() - started);
        failures.push(...(outcome?.failures.map((failure) => `${settings.cluster.name}: ${failure}`) ?? []));
      }),
    );
    if (failures.length > 0) throw new Error(withoutTokens(failures.slice(0, 20).join('\n')));
    return result;
  }

  return middy<unknown, ScheduledResult>({ timeoutEarlyInMillis: answerMs / 4 })
    .use(flushLogs())
    .handler(handleSchedule);
}

function report(log: Logger, { failures }: Outcome, durationMs: number): void {
  for (const failure of failures) log.error(failure);
  log.metrics(
    { name: 'GoodRuns', value: Number(failures.length === 0) },
    { name: 'RunDuration', value: durationMs, unit: 'Milliseconds' },
  );
}

/** Runs `job` only on a cluster that `reconcile` has claimed for this stack, and that is not paused. */
export function whenServing(job: (run: Run, pause: Pause) => Promise<Outcome | undefined>): Job {
  return async (run) => {
    const { client, settings, log } = run;
    const [namespace, pause] = await Promise.all([
      readStateNamespace(client, settings.name),
      readPause(client, settings.name),
    ]);
    refuseTakeover([namespace], settings.name, stackName());
    if (namespace && !pause.all) return job(run, pause);
    log.info(namespace ? 'paused' : 'waiting for reconcile to set the cluster up');
    return undefined;
  };
}

/** `whenServing`, under the function's Lease. */
export const exclusively = (name: ScheduledFunction, job: (run: Run, pause: Pause) => Promise<Outcome>): Job =>
  whenServing((run, pause) => underLease(run, { name }, (leased) => job(leased, pause)));
