import type { Pod } from '../../kube/kinds.ts';
import type { AnyObject } from '../../kube/objects.ts';
import { conditionIs, explain, listOf, runsOnce } from '../conditions.ts';
import { type Health, result } from '../status.ts';

type ContainerStatus = NonNullable<NonNullable<Pod['status']>['containerStatuses']>[number];

const containersOf = ({ status }: AnyObject): ContainerStatus[] => [
  ...listOf<ContainerStatus>(status?.initContainerStatuses),
  ...listOf<ContainerStatus>(status?.containerStatuses),
];

function cannotStart({ name, state }: ContainerStatus): string | undefined {
  const { reason = '', message } = state?.waiting ?? {};
  const stuck = reason !== 'CrashLoopBackOff' && /^Err|^Invalid|Error$|BackOff$/.test(reason);
  return stuck ? explain(`container ${name}`, reason, message) : undefined;
}

function crashed({ name, ready, state, lastState }: ContainerStatus): string | undefined {
  const looping = state?.waiting?.reason === 'CrashLoopBackOff';
  const exit = state?.terminated ?? lastState?.terminated;
  if (ready || !(looping || exit?.exitCode)) return undefined;
  const how = exit && `exit code ${exit.exitCode}${exit.reason ? ` (${exit.reason})` : ''}`;
  return explain(`container ${name}`, looping && 'CrashLoopBackOff', how);
}

/** An operator that replaces its own Pods often sets `restartPolicy: Never` on ones that are meant to keep running. */
function isBatchPod({ spec, metadata }: AnyObject): boolean {
  const controller = metadata?.ownerReferences?.find((owner) => owner.controller);
  return (spec?.restartPolicy ?? 'Always') !== 'Always' && (!controller || runsOnce(controller));
}

function unfinishedPodHealth(pod: AnyObject): Health {
  const containers = containersOf(pod);
  const runsToCompletion = isBatchPod(pod);
  const stuck = containers.map(cannotStart).find(Boolean);
  if (stuck) return result('Problem', stuck);
  // A Pod that runs once is expected to retry, and its Job says when it has failed.
  const crash = containers.map(crashed).find(Boolean);
  if (crash) return result(runsToCompletion ? 'In Progress' : 'Problem', crash);
  if (pod.status?.phase !== 'Running') {
    const unscheduled = conditionIs(pod, 'PodScheduled', 'False');
    const waiting = containers.find(({ state }) => state?.waiting?.reason)?.state?.waiting?.reason;
    return result('Pending', explain(unscheduled?.reason ?? waiting ?? 'not started yet', unscheduled?.message));
  }
  if (runsToCompletion) return result('In Progress', 'running to completion');
  if (conditionIs(pod, 'Ready', 'True')) return result('Normal', 'running and ready');
  return result('In Progress', explain('running, but not ready', conditionIs(pod, 'Ready', 'False')?.message));
}

export function podHealth(pod: AnyObject): Health {
  const { phase, reason, message } = pod.status ?? {};
  if (phase === 'Succeeded') return result('Completed', 'ran to completion');
  if (phase === 'Unknown') return result('Unknown', explain('its node does not report', message));
  if (phase !== 'Failed') return unfinishedPodHealth(pod);
  return result('Failed', explain(reason, message) || containersOf(pod).map(crashed).find(Boolean) || 'the Pod failed');
}
