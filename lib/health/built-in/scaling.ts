import type { AnyObject, Condition } from '../../kube/objects.ts';
import { explain, listOf, unobserved, unreported } from '../conditions.ts';
import { type Health, result } from '../status.ts';

function autoscalerConditions({ metadata, status }: AnyObject): Condition[] {
  // autoscaling/v1 has no field for them.
  const annotated = metadata?.annotations?.['autoscaling.alpha.kubernetes.io/conditions'];
  try {
    return listOf(status?.conditions ?? JSON.parse(annotated ?? '[]'));
  } catch {
    return [];
  }
}

export function autoscalerHealth(object: AnyObject): Health {
  const conditions = autoscalerConditions(object);
  const failure = conditions.find(({ reason = '' }) => /^(Failed|Invalid|Ambiguous)/.test(reason));
  // Metrics drop out briefly in every rollout, and the Pods keep serving meanwhile.
  if (failure) {
    return result(failure.type === 'AbleToScale' ? 'Problem' : 'Warning', explain(failure.reason, failure.message));
  }
  const working = conditions.some(
    ({ type, status }) => /^(AbleToScale|ScalingLimited)$/.test(type) && status === 'True',
  );
  if (working) return result('Normal', 'able to scale');
  return conditions.length > 0 ? result('In Progress', 'not yet able to scale') : unreported();
}

export function disruptionBudgetHealth(object: AnyObject): Health {
  const { observedGeneration, conditions, currentHealthy = 0, desiredHealthy = 0 } = object.status ?? {};
  if (observedGeneration === undefined && !conditions && !desiredHealthy && !currentHealthy) return unreported();
  const failure = listOf<Condition>(conditions).find(({ reason }) => reason === 'SyncFailed');
  if (failure) return result('Problem', explain(failure.reason, failure.message));
  const counts = `${currentHealthy} healthy Pods, ${desiredHealthy} needed`;
  return (
    unobserved(object, observedGeneration) ?? result(currentHealthy < desiredHealthy ? 'Warning' : 'Normal', counts)
  );
}
