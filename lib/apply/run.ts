import PQueue from 'p-queue';
import { environmentOf } from '../hooks/context.ts';
import type { HealthHook } from '../hooks/health.ts';
import type { HealthChecker } from '../hooks/health-check.ts';
import { healthChecker } from '../hooks/health-check.ts';
import type { CustomResourceDefinition } from '../kube/kinds.ts';
import type { Outcome, Run } from '../kube/run.ts';
import type { Change, ChangeSet, Result } from './changes.ts';
import { type Manifest, objectsOf, type Plan, possibleIds } from './plan.ts';

/** The project's conversion webhook. */
export interface Converter {
  /** The CRDs whose kinds have convert hooks. */
  crdNames: string[];
  /** Absent in the CLI, which does not know the webhook's URL. */
  conversion?(crdName: string): CustomResourceDefinition['spec']['conversion'];
  answers: boolean;
}

export interface ApplyInput {
  plan: Plan;
  /** The CRDs of `crds/` and of `defineKind`. */
  crds: Manifest[];
  /** podless's own CRDs. They are never pruned, and a copy that something else installed will do. */
  builtInCrds: CustomResourceDefinition[];
  converter: Converter;
  healthHooks: HealthHook[];
  /** Run failed hooks again, and restart the timeouts of waits. */
  retry?: boolean;
  /** Prune even most of the inventory. */
  confirmPrune?: boolean;
  /** Wait until every object is ready, before pruning. */
  wait?: boolean;
  /** Called with each object's result as soon as it is known. */
  onChange?(change: Change): void;
}

export interface ApplyResult extends Outcome {
  /** In a stable order. Only those of a dry run have `before` and `after`. */
  changes: Change[];
}

/** The options of one apply. What an apply changes, the `Inventory` and the `ChangeSet`, is passed on its own. */
export interface ApplyRun extends Run {
  readonly dryRun: boolean;
  /** Run failed hooks again, and restart the timeouts of waits. */
  readonly retry: boolean;
  /** Prune even most of the inventory. */
  readonly confirmsPrune: boolean;
  readonly converter: Converter;
  readonly healthOf: HealthChecker;
  /** The ids of the manifests' objects, each with and without a namespace, as its scope may be unknown. */
  readonly desiredIds: ReadonlySet<string>;
  /** Runs `work` within the concurrency limit. Calls must not be nested, or they can deadlock. */
  limit<T>(work: () => Promise<T>): Promise<T>;
  /** The result to report instead of starting new work, after the deadline or, with `abortOnError`, after a failure. */
  stopped(): Result | undefined;
}

export function applyRunOf(run: Run, input: ApplyInput, changes: ChangeSet): ApplyRun {
  const { plan, crds, builtInCrds, converter, healthHooks, retry = false } = input;
  const { limit, onThrottle } = adaptiveLimiter();
  const objects = [...crds, ...objectsOf(plan.items)].map(({ object }) => object);
  return {
    ...run,
    client: run.client.with({ onThrottle }),
    dryRun: Boolean(run.client.api.scope.dryRun),
    retry,
    confirmsPrune: Boolean(input.confirmPrune),
    converter,
    healthOf: healthChecker(healthHooks, environmentOf(run), run.client.api.deadline),
    desiredIds: new Set([...objects, ...builtInCrds, ...plan.excluded].flatMap(possibleIds)),
    limit,
    stopped(): Result | undefined {
      if (run.deadline.passed) return { action: 'waiting', message: 'the run ended first' };
      const isAborted = run.settings.apply.abortOnError && changes.count('failed') + changes.count('conflict') > 0;
      return isAborted ? { action: 'waiting', message: 'stopped by an error' } : undefined;
    },
  };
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
function adaptiveLimiter(): Pick<ApplyRun, 'limit'> & { onThrottle(): void } {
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
