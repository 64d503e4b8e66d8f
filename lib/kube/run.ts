import type { Deadline } from '../core/deadline.ts';
import type { Logger } from '../core/log.ts';
import { projectLabel, stateNamespace } from '../core/names.ts';
import type { Settings } from '../core/settings/index.ts';
import type { KubeClient } from './client.ts';
import { acquireLease, type HeldLease, type LeaseOptions } from './lease.ts';

/** One pass of a job over one cluster. Both the scheduled functions and the CLI give one to a job. */
export interface Run {
  settings: Settings;
  /** It outlives `deadline` by a few seconds, so that a job that ran out of time can still save its progress. */
  client: KubeClient;
  log: Logger;
  /** Start nothing new after this. */
  deadline: Deadline;
}

export interface Outcome {
  /** What went wrong, a line each. A run with none is a good run. */
  failures: string[];
}

/** Annotations on a function's Lease, for `podless doctor`. Their times are the API server's. */
export const lastSuccessAnnotation = 'podless.dev/last-success';
export const lastFailureAnnotation = 'podless.dev/last-failure';

/** Runs `job` while holding a Lease, and cancels it if the Lease is lost. Gives undefined if another run holds it. */
export async function underLease<T extends Outcome>(
  run: Run,
  options: Omit<LeaseOptions, 'namespace'>,
  job: (run: Run, lease: HeldLease) => Promise<T>,
): Promise<T | undefined> {
  const lease = await acquireLease(run.client, {
    ...options,
    namespace: stateNamespace(run.settings.name),
    labels: { [projectLabel]: run.settings.name },
  });
  if (!lease) return undefined;
  let failures = ['the run ended with an error'];
  try {
    const client = run.client.with({ deadline: run.client.api.deadline.until(lease.lost) });
    const outcome = await job({ ...run, client, deadline: run.deadline.until(lease.lost) }, lease);
    failures = outcome.failures;
    return outcome;
  } finally {
    const now = lease.now().toISOString();
    await lease.release(
      failures.length === 0
        ? { [lastSuccessAnnotation]: now, [lastFailureAnnotation]: undefined }
        : { [lastFailureAnnotation]: `${now} ${failures.join('; ')}`.slice(0, 1000) },
    );
  }
}
