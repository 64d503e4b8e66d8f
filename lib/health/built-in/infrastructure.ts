import type { AnyObject, Condition } from '../../kube/objects.ts';
import { conditionIs, conditionOf, describeCondition, explain, listOf, unreported } from '../conditions.ts';
import { type Health, result } from '../status.ts';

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
  const error = listOf<Condition>(claim.status.conditions).find(
    ({ type, status }) => /Error$/.test(type) && status === 'True',
  );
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
  const pressure = listOf<Condition>(node.status.conditions).find(
    ({ type, status }) => /Pressure$|Unavailable$/.test(type) && status === 'True',
  );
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
  const fault = conditionIs(crd, 'NamesAccepted', 'False') ?? conditionIs(crd, 'NonStructuralSchema', 'True');
  if (fault) return result(fault.type === 'NamesAccepted' ? 'Failed' : 'Warning', describeCondition(fault));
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
  return result(
    'Pending',
    conditionIs(request, 'Approved', 'True') ? 'waiting for its signer' : 'waiting for approval',
  );
}
