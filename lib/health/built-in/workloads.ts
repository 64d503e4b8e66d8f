import type { AnyObject } from '../../kube/objects.ts';
import { conditionIs, conditionOf, explain, unobserved, unreported } from '../conditions.ts';
import { type Health, result } from '../status.ts';

const wanted = ({ spec }: AnyObject): number => spec?.replicas ?? 1;

/** The API server gives a new workload a status of zeros. */
function notSeen(object: AnyObject): Health | undefined {
  const { observedGeneration, replicas, desiredNumberScheduled } = object.status ?? {};
  const untouched = observedGeneration === undefined && !replicas && !desiredNumberScheduled;
  return untouched ? unreported() : unobserved(object, observedGeneration);
}

const rolling = (reason: string): Health => result('In Progress', reason);

function availability(have: number, want: number, word: string): Health {
  if (want === 0) return result('Normal', 'scaled to zero');
  return result(have < want ? 'In Progress' : 'Normal', `${have}/${want} ${word}`);
}

function replicaFailure(object: AnyObject): Health | undefined {
  const failure = conditionIs(object, 'ReplicaFailure', 'True');
  return failure && result('Problem', explain(failure.reason ?? 'ReplicaFailure', failure.message));
}

function deploymentRollout(object: AnyObject): Health {
  const want = wanted(object);
  const { replicas = 0, updatedReplicas = 0, availableReplicas = 0 } = object.status;
  const available = `${availableReplicas}/${want} available`;
  const progress = conditionOf(object, 'Progressing');
  if (progress?.reason === 'ProgressDeadlineExceeded') {
    return result('Failed', explain(`the rollout passed its deadline with ${available}`, progress.message));
  }
  if (updatedReplicas < want) return rolling(`${updatedReplicas}/${want} updated, ${available}`);
  if (replicas > updatedReplicas) return rolling(`${replicas - updatedReplicas} old Pods still to stop, ${available}`);
  // The progress deadline ends with the rollout, so losing Pods later would otherwise be In Progress for ever.
  if (progress?.reason === 'NewReplicaSetAvailable' && availableReplicas < want) {
    if (conditionIs(object, 'Available', 'False')) return result(availableReplicas ? 'Warning' : 'Problem', available);
  }
  return availability(availableReplicas, want, 'available');
}

export function deploymentHealth(object: AnyObject): Health {
  if (object.spec?.paused) return result('Suspended', 'the rollout is paused');
  return notSeen(object) ?? replicaFailure(object) ?? deploymentRollout(object);
}

function statefulSetRollout(object: AnyObject): Health {
  const want = wanted(object);
  const { replicas = 0, readyReplicas = 0, updatedReplicas = 0, currentRevision, updateRevision } = object.status;
  const { type, rollingUpdate } = object.spec?.updateStrategy ?? {};
  const ready = availability(readyReplicas, want, 'ready');
  if (readyReplicas < want) return ready;
  if (replicas > want) return rolling(`${replicas - want} Pods still to stop`);
  const toUpdate = want - (rollingUpdate?.partition ?? 0);
  // Under OnDelete no rollout starts by itself.
  const behind = type !== 'OnDelete' && currentRevision !== updateRevision && updatedReplicas < toUpdate;
  return behind ? rolling(`${updatedReplicas}/${toUpdate} updated`) : ready;
}

export const statefulSetHealth = (object: AnyObject): Health => notSeen(object) ?? statefulSetRollout(object);

function daemonSetRollout({ spec, status }: AnyObject): Health {
  const { desiredNumberScheduled: want = 0, updatedNumberScheduled = 0, numberAvailable = 0 } = status;
  if (want === 0) return result('Normal', 'no node is eligible');
  const behind = spec?.updateStrategy?.type !== 'OnDelete' && updatedNumberScheduled < want;
  return behind
    ? rolling(`${updatedNumberScheduled}/${want} updated`)
    : availability(numberAvailable, want, 'available');
}

export const daemonSetHealth = (object: AnyObject): Health => notSeen(object) ?? daemonSetRollout(object);

export const replicaSetHealth = (object: AnyObject): Health =>
  notSeen(object) ??
  replicaFailure(object) ??
  availability(object.status.availableReplicas ?? 0, wanted(object), 'available');

export function jobHealth(job: AnyObject): Health {
  const failure = conditionIs(job, 'Failed', 'True') ?? conditionIs(job, 'FailureTarget', 'True');
  if (failure) return result('Failed', explain(failure.reason, failure.message) || 'the Job failed');
  if (conditionIs(job, 'Complete', 'True')) return result('Completed', 'ran to completion');
  if (job.spec?.suspend ?? conditionIs(job, 'Suspended', 'True')) return result('Suspended', 'the Job is suspended');
  const { startTime, active = 0, succeeded = 0, failed = 0 } = job.status ?? {};
  if (!startTime && !active) return result('Pending', 'not started yet');
  return result('In Progress', `${succeeded}/${job.spec?.completions ?? 1} done, ${active} running, ${failed} failed`);
}

export function cronJobHealth({ spec, status }: AnyObject): Health {
  if (spec?.suspend) return result('Suspended', 'the schedule is suspended');
  const { active, lastScheduleTime, lastSuccessfulTime } = status ?? {};
  // The reason has no timestamp, or each run of the CronJob would cause a status write.
  if (!lastScheduleTime || active?.length > 0 || Date.parse(lastSuccessfulTime) >= Date.parse(lastScheduleTime)) {
    return result('Normal', 'on schedule');
  }
  return result('Warning', lastSuccessfulTime ? 'the last run did not succeed' : 'no run has succeeded yet');
}
