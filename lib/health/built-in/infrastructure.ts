import type { AnyObject, Condition } from '../../kube/objects.ts';
import { conditionIs, conditionOf, describeCondition, explain, listOf, unobserved, unreported } from '../conditions.ts';
import { type Health, result } from '../status.ts';

const findTrue = (conditions: Condition[] | undefined, types: RegExp): Condition | undefined =>
  listOf(conditions).find(({ type, status }) => types.test(type) && status === 'True');

export function addressHealth({ status }: AnyObject): Health {
  if (status?.loadBalancer?.ingress?.length > 0) return result('Normal', 'has an address');
  return result(
    'In Progress',
    'waiting for an address in status.loadBalancer; if its controller publishes none, annotate it podless.dev/health=Normal',
  );
}

export const serviceHealth = (service: AnyObject): Health =>
  service.spec?.type === 'LoadBalancer' ? addressHealth(service) : result('Normal', 'exists');

export function claimHealth(claim: AnyObject): Health {
  const phase = claim.status?.phase ?? 'Pending';
  if (phase === 'Lost') return result('Failed', 'its volume is lost');
  if (phase === 'Pending') return result('Pending', 'waiting for a volume');
  if (phase !== 'Bound') return result('Unknown', `phase is ${phase}`);
  const error = findTrue(claim.status.conditions, /Error$/);
  return error ? result('Warning', describeCondition(error)) : result('Normal', 'bound');
}

export function volumeHealth({ status }: AnyObject): Health {
  const { phase = 'Pending', message } = status ?? {};
  if (phase === 'Failed') return result('Failed', explain('could not be reclaimed', message));
  if (phase === 'Released') return result('Warning', 'its claim is gone, and it has not been reclaimed');
  return result(phase === 'Pending' ? 'Pending' : 'Normal', `phase is ${phase}`);
}

export function attachmentHealth({ status }: AnyObject): Health {
  const error = status?.attachError ?? status?.detachError;
  if (error) return result('Problem', explain('the volume driver failed', error.message));
  return status?.attached ? result('Normal', 'attached') : result('Pending', 'not attached yet');
}

export function nodeHealth(node: AnyObject): Health {
  const ready = conditionOf(node, 'Ready');
  if (!ready) return unreported();
  if (ready.status !== 'True') return result('Problem', describeCondition(ready));
  const pressure = findTrue(node.status.conditions, /Pressure$|Unavailable$/);
  if (pressure) return result('Warning', describeCondition(pressure));
  return node.spec?.unschedulable ? result('Suspended', 'cordoned') : result('Normal', 'ready');
}

export function apiServiceHealth(service: AnyObject): Health {
  const available = conditionOf(service, 'Available');
  if (!available) return unreported();
  return result(available.status === 'True' ? 'Normal' : 'In Progress', describeCondition(available));
}

export function crdHealth(crd: AnyObject): Health {
  if (conditionIs(crd, 'Terminating', 'True')) return result('In Progress', 'being deleted');
  const error = conditionIs(crd, 'NamesAccepted', 'False') ?? conditionIs(crd, 'NonStructuralSchema', 'True');
  if (error) return result(error.type === 'NamesAccepted' ? 'Failed' : 'Warning', describeCondition(error));
  const established = conditionOf(crd, 'Established');
  if (!established) return unreported();
  if (established.status === 'True') return result('Normal', 'established');
  const installing = established.reason === 'Installing' || established.status !== 'False';
  return result(installing ? 'In Progress' : 'Problem', describeCondition(established));
}

export function signingRequestHealth(request: AnyObject): Health {
  const refusal = conditionIs(request, 'Denied', 'True') ?? conditionIs(request, 'Failed', 'True');
  if (refusal) return result('Failed', describeCondition(refusal));
  if (request.status?.certificate) return result('Completed', 'issued');
  const approved = conditionIs(request, 'Approved', 'True');
  return result('Pending', approved ? 'waiting for its signer' : 'waiting for approval');
}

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
  if (findTrue(conditions, /^(AbleToScale|ScalingLimited)$/)) return result('Normal', 'able to scale');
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
