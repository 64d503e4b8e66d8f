import PQueue from 'p-queue';
import type { HealthChecker } from '../hooks/health-check.ts';
import type { CustomResourceDefinition } from '../kube/kinds.ts';
import type { Run } from '../kube/run.ts';
import type { Result } from './changes.ts';

/** The project's conversion webhook. */
export interface Converter {
  /** The CRDs whose kinds have convert hooks. */
  crdNames: string[];
  /** Absent in the CLI, which does not know the webhook's URL. */
  conversion?(crdName: string): CustomResourceDefinition['spec']['conversion'];
  answers: boolean;
}

/** The options of one apply. What an apply changes, the `Inventory` and the `ChangeSet`, is passed on its own. */
export interface ApplyRun extends Run {
  readonly dryRun: boolean;
  /** Run failed hooks again, and restart the timeouts of waits. */
  readonly retry: boolean;
  readonly converter: Converter;
  readonly healthOf: HealthChecker;
  /** The ids of the manifests' objects, each with and without a namespace, as its scope may be unknown. */
  readonly desiredIds: ReadonlySet<string>;
  /** Runs `work` within the concurrency limit. Calls must not be nested, or they can deadlock. */
  limit<T>(work: () => Promise<T>): Promise<T>;
  /** The result to report instead of starting new work, after the deadline or, with `abortOnError`, after a failure. */
  stopped(): Result | undefined;
}

/** Holds back the objects of a CRD whose conversion webhook is down, as a write could then wipe their managedFields. */
export function converterOutage({ converter }: ApplyRun, crdName: string): Result | undefined {
  if (converter.answers || !converter.crdNames.includes(crdName)) return undefined;
  return { action: 'waiting', message: 'the converter of its kind does not answer' };
}

const maxConcurrency = 32;
// Requests that were in flight together are throttled together, and count as one 429.
const burstMs = 500;

/** A concurrency limit that halves after a 429, and grows by one after each full round of finished work. */
export function adaptiveLimiter(): Pick<ApplyRun, 'limit'> & { onThrottle(): void } {
  const queue = new PQueue({ concurrency: maxConcurrency });
  let concurrency = maxConcurrency;
  let throttledAt = 0;
  function resize(size: number): void {
    concurrency = Math.max(1, Math.min(maxConcurrency, size));
    queue.concurrency = Math.floor(concurrency);
  }
  return {
    limit: (work) => queue.add(work).finally(() => resize(concurrency + 1 / concurrency)),
    onThrottle() {
      if (Date.now() - throttledAt < burstMs) return;
      throttledAt = Date.now();
      resize(concurrency / 2);
    },
  };
}
