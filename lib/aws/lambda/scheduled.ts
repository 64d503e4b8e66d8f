import middy, { type MiddyfiedHandler } from '@middy/core';
import type { ScheduledFunction } from '../../core/names.ts';
import { type Job, runOnClusters, type ScheduledResult } from '../../kube/scheduled-run.ts';
import { type Bundle, clientFor } from './bundle.ts';
import { stackName } from './environment.ts';
import { clusterFields, flushLogs, functionLog } from './logging.ts';

export type ScheduledHandler = MiddyfiedHandler<unknown, ScheduledResult>;

/** What `wake` invokes `events` with. */
export type WakeEvent = { wake: string };

/** Kept back from Lambda's timeout, so that the function can still log its failures and return. */
const reserveMs = 1000;

/** The handler of a function that EventBridge invokes on a schedule. `wokenJob` is for the one cluster of a `WakeEvent`. */
export function scheduled(name: ScheduledFunction, { clusters }: Bundle, job: Job, wokenJob = job): ScheduledHandler {
  const log = functionLog(name);
  return middy<unknown, ScheduledResult>({ timeoutEarlyInMillis: reserveMs / 4 })
    .use(flushLogs())
    .handler((event, context) => {
      const woken = (event as Partial<WakeEvent> | null)?.wake;
      return runOnClusters(woken ? wokenJob : job, {
        stack: stackName(),
        clusters: clusters.filter(({ cluster }) => !woken || cluster.name === woken),
        availableMs: context.getRemainingTimeInMillis() - reserveMs,
        connect: (settings) => clientFor(name, settings),
        logFor: (settings) => log.child(clusterFields(settings)),
      });
    });
}
