/** shell-operator's `queue`, `allowFailure` and `group`, expressed as a run policy of the events engine. */
import { clockMs } from '../../core/deadline.ts';
import type { HookContext } from '../../hooks/context.ts';
import { NotStarted, type RunPolicy, type WatchDefinition } from '../../hooks/events.ts';

export interface Delivery {
  queue?: string;
  /** A failed run is logged and dropped, not retried. */
  allowFailure?: boolean;
  /** The bindings of one group need only one run between them, after their last change. */
  group?: string;
}

type Run = (context: never) => unknown;

/** By cluster and group: when its latest successful run began. */
const groupRuns = new Map<string, number>();

/** shell-operator's backoff, from 5 s to 32 s. */
const retrySeconds = (failures: number): number => Math.min(5 + Math.floor(2 ** (failures - 2)), 32);

export function withDelivery<T extends Delivery & { run: Run } & Pick<WatchDefinition, 'synchronize'>>(
  definition: T,
): T & RunPolicy {
  const { queue, allowFailure = false, group, run, synchronize } = definition;
  const policy: RunPolicy = {
    retrySeconds: queue === undefined ? undefined : retrySeconds,
    allowsFailure: (error) => allowFailure && !(error instanceof NotStarted),
  };
  if (group === undefined) return { ...definition, ...policy };
  const lastRun = (cluster: string): number => groupRuns.get(`${cluster} ${group}`) ?? 0;
  const recorded = (work: Run) => async (context: HookContext) => {
    const began = clockMs();
    await work(context as never);
    groupRuns.set(`${context.cluster.name} ${group}`, Math.max(began, lastRun(context.cluster.name)));
  };
  return {
    ...definition,
    ...policy,
    isRedundant: (cluster, observedAt) => lastRun(cluster) > observedAt,
    run: recorded(run),
    synchronize: synchronize && recorded(synchronize),
  };
}
