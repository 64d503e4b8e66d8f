/** Evaluates namespaceSelector and matchConditions locally, for requests that no API server has filtered. */
import type { AdmissionRequest } from '../hooks/admission.ts';
import { type AdmissionInfo, conditionsOf } from '../hooks/match-rules.ts';
import { labelMatcher, toSelector } from '../kube/selectors.ts';

/**
 * Without `namespaceLabels`, as for a cluster-scoped object, the namespace selector matches.
 * Throws if a condition cannot be evaluated and no other is false.
 */
export async function serverWouldCall(
  hook: AdmissionInfo,
  request: AdmissionRequest,
  namespaceLabels?: Record<string, string>,
): Promise<boolean> {
  const { namespaceSelector } = hook.options;
  if (namespaceSelector && namespaceLabels && !labelMatcher(toSelector(namespaceSelector))(namespaceLabels))
    return false;
  const conditions = conditionsOf(hook);
  return conditions.length === 0 || (await import('./cel.ts')).conditionsHold(conditions, request);
}
