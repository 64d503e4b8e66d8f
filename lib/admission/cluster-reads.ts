/** The reads by which the findings about one workload's templates are confirmed. */
import type { Deadline } from '../core/deadline.ts';
import { messageOf } from '../core/errors.ts';
import { memoize } from '../core/memoize.ts';
import { beforeDeadline } from '../core/time-limit.ts';
import { hasCode } from '../kube/errors.ts';
import type { AnyObject } from '../kube/objects.ts';
import { type LookUp, lookUpIn } from './plugins.ts';
import type { Review } from './run-hooks.ts';

export interface ClusterReads {
  /** Never throws: a kind that cannot be read is added to `unread`. */
  lookUp: LookUp;
  unread: Set<string>;
}

// A custom workload may have any number of templates, each with its own service account.
const maxReads = 20;

/** Reads each thing once, all within a third of the time that is left at the first read. */
export function clusterReads({ environment, deadline: caller }: Review): ClusterReads {
  const unread = new Set<string>();
  let shared: Deadline | undefined;
  let reads = 0;
  const read = memoize(async (apiVersion: string, kind: string, namespace: string, name: string) => {
    shared ??= caller.within(caller.remainingMs / 3);
    const deadline = shared;
    async function fromCluster(): Promise<AnyObject[]> {
      if (++reads > maxReads) throw new Error(`the workload needs more than ${maxReads} reads`);
      const lookUp = lookUpIn(await environment.backend({ deadline }));
      return lookUp({ apiVersion, kind }, { namespace: namespace || undefined, name });
    }
    return beforeDeadline(fromCluster(), deadline).catch((error) => {
      const advice = hasCode(error, 403) ? '; run "podless install"' : '';
      if (!unread.has(kind))
        environment.log.warn(`cannot read ${kind} objects to confirm a finding: ${messageOf(error)}${advice}`);
      unread.add(kind);
      return [];
    });
  });
  return {
    unread,
    lookUp: ({ apiVersion, kind }, { namespace = '', name = '' }) => read(apiVersion, kind, namespace, name),
  };
}
