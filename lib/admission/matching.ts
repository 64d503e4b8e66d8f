import { jsonEqual } from '../core/json.ts';
import type { Settings } from '../core/settings/index.ts';
import type { AdmissionRequest } from '../hooks/admission.ts';
import {
  type AdmissionInfo,
  conditionsOf,
  exemptNamespaces,
  isNamespaceRequest,
  type MatchRule,
  matchRulesOf,
  modeOf,
  ruleMatches,
} from '../hooks/match-rules.ts';
import type { AnyObject } from '../kube/objects.ts';
import { labelMatcher, toSelector } from '../kube/selectors.ts';

/** The object under review: the new one, or on DELETE the old one. */
export const requestObject = ({ object, oldObject }: AdmissionRequest): AnyObject => (object ?? oldObject) as AnyObject;

/** The namespace that filters apply to: a Namespace's own name, and nothing for other cluster-scoped objects. */
export const namespaceOf = (request: AdmissionRequest): string | undefined =>
  isNamespaceRequest(request) ? requestObject(request).metadata?.name : request.namespace;

export const isExempt = (request: AdmissionRequest, settings: Settings): boolean =>
  exemptNamespaces(settings).includes(namespaceOf(request) ?? '');

const matchRuleCache = new WeakMap<AdmissionInfo, MatchRule[]>();

function changesMetadata({ object, oldObject }: AdmissionRequest): boolean {
  const [now, before] = [object?.metadata, oldObject?.metadata];
  return (
    !jsonEqual(now?.labels ?? {}, before?.labels ?? {}) || !jsonEqual(now?.annotations ?? {}, before?.annotations ?? {})
  );
}

/** How a request matches a hook's kinds, operations and subresources. Undefined if it does not. */
export function matchedVia(hook: AdmissionInfo, request: AdmissionRequest): MatchRule['via'] | undefined {
  let matchRules = matchRuleCache.get(hook);
  if (!matchRules) {
    matchRules = matchRulesOf(hook);
    matchRuleCache.set(hook, matchRules);
  }
  return matchRules.find(
    (match) => ruleMatches(match, request) && (match.via !== 'metadata' || changesMetadata(request)),
  )?.via;
}

/** Checks the mode, `namespaces` and `labels`. As with an objectSelector, either the old or the new object may match. */
export function passesFilters(hook: AdmissionInfo, request: AdmissionRequest, settings: Settings): boolean {
  const { namespaces, labels } = hook.options;
  if (modeOf(hook, settings) === 'off') return false;
  const namespace = namespaces && namespaceOf(request);
  if (namespace && !namespaces?.includes(namespace)) return false;
  if (!labels) return true;
  const matches = labelMatcher(toSelector(labels));
  return [request.object, request.oldObject].some((object) => object?.metadata && matches(object.metadata.labels));
}

/**
 * Evaluates namespaceSelector and matchConditions locally, for a request that no API server has filtered.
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

const isSubset = (now: unknown[] = [], before: unknown[] = []): boolean =>
  now.every((item) => before.some((old) => jsonEqual(item, old)));

const deletionRefCount = ({ metadata }: AnyObject): number =>
  (metadata?.finalizers?.length ?? 0) + (metadata?.ownerReferences?.length ?? 0);

const withoutDeletionRefs = (object: AnyObject): object => ({
  ...object,
  metadata: {
    ...object.metadata,
    finalizers: undefined,
    ownerReferences: undefined,
    managedFields: undefined,
    resourceVersion: undefined,
  },
});

/** Whether an update only removes finalizers or owner references. Denying such an update would block deletion. */
export function onlyUnblocksDeletion({ operation, object, oldObject }: AdmissionRequest): boolean {
  if (operation !== 'UPDATE' || !object || !oldObject || deletionRefCount(object) >= deletionRefCount(oldObject))
    return false;
  return (
    isSubset(object.metadata?.finalizers, oldObject.metadata.finalizers) &&
    isSubset(object.metadata?.ownerReferences, oldObject.metadata.ownerReferences) &&
    jsonEqual(withoutDeletionRefs(object), withoutDeletionRefs(oldObject))
  );
}
