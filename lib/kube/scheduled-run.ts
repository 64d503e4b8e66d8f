/** The order of a scheduled run: each cluster, its deadlines, the stack's claim, the pause, and the Lease. */
import { Deadline } from '../core/deadline.ts';
import { messageOf } from '../core/errors.ts';
import type { Logger } from '../core/log.ts';
import type { ScheduledFunction } from '../core/names.ts';
import { withoutTokens } from '../core/redact.ts';
import type { Settings } from '../core/settings/index.ts';
import { beforeDeadline } from '../core/time-limit.ts';
import { readStateNamespace, refuseTakeover } from './claim.ts';
import type { KubeClient } from './client.ts';
import { type Pause, readPause } from './pause.ts';
import { type Outcome, type Run, underLease } from './run.ts';

/**
 * The work on one cluster. It gives undefined if it was skipped, as in a pause or while another run holds the Lease.
 */
export type Job = (run: Run, stack: string) => Promise<Outcome | undefined>;

/** By cluster name. */
export type ScheduledResult = Record<string, Outcome | { skipped: true }>;

/** What the platform provides for one invocation. */
export interface RunOptions {
  /** The name under which this deployment claims clusters. */
  stack: string;
  clusters: Settings[];
  availableMs: number;
  connect(settings: Settings): Promise<KubeClient>;
  logFor(settings: Settings): Logger;
}

/** How long the client outlives the job's deadline, so that the job can save its progress. */
const savingMs = 8000;
const maxReportedFailures = 20;

/** Runs `job` on all clusters at once, and throws if it failed on any. */
export async function runOnClusters(job: Job, options: RunOptions): Promise<ScheduledResult> {
  const result: ScheduledResult = {};
  const failures: string[] = [];
  await Promise.all(
    options.clusters.map(async (settings) => {
      const { name } = settings.cluster;
      const outcome = await runOnCluster(job, options, settings);
      result[name] = outcome ?? { skipped: true };
      for (const failure of outcome?.failures ?? []) failures.push(`${name}: ${failure}`);
    }),
  );
  if (failures.length > 0) throw new Error(withoutTokens(failures.slice(0, maxReportedFailures).join('\n')));
  return result;
}

async function runOnCluster(job: Job, options: RunOptions, settings: Settings): Promise<Outcome | undefined> {
  const { stack, availableMs, connect } = options;
  const log = options.logFor(settings);
  const started = Date.now();
  const clientDeadline = new Deadline(availableMs);
  const deadline = new Deadline(availableMs - Math.min(savingMs, availableMs / 4));
  const outcome = await beforeDeadline(connect(settings), clientDeadline)
    .then((client) => client.with({ deadline: clientDeadline, onWarning: log.warn }))
    .then((client) => job({ settings, client, log, deadline }, stack))
    .catch((error) => ({ failures: [messageOf(error)] }));
  if (!outcome) return undefined;
  for (const failure of outcome.failures) log.error(failure);
  log.metrics(
    { name: 'GoodRuns', value: Number(outcome.failures.length === 0) },
    { name: 'RunDuration', value: Date.now() - started, unit: 'Milliseconds' },
  );
  return outcome;
}

/** Runs `job` only on a cluster that `reconcile` has claimed for this stack, and that is not paused. */
export function whenServing(job: (run: Run, pause: Pause) => Promise<Outcome | undefined>): Job {
  return async (run, stack) => {
    const { client, settings, log } = run;
    const [namespace, pause] = await Promise.all([
      readStateNamespace(client, settings.name),
      readPause(client, settings.name),
    ]);
    refuseTakeover([namespace], settings.name, stack);
    if (namespace && !pause.all) return job(run, pause);
    log.info(namespace ? 'paused' : 'waiting for reconcile to set the cluster up');
    return undefined;
  };
}

/** `whenServing`, under the function's Lease. */
export const exclusively = (name: ScheduledFunction, job: (run: Run, pause: Pause) => Promise<Outcome>): Job =>
  whenServing((run, pause) => underLease(run, { name }, (leased) => job(leased, pause)));
