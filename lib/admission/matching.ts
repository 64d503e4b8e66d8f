import { jsonEqual } from '../core/json.ts';
import type { Settings } from '../core/settings/index.ts';
import type { AdmissionRequest } from '../hooks/admission.ts';
import {
  type AdmissionInfo,
  exemptNamespaces,
  isNamespaceRequest,
  type MatchRule,
  matchRulesOf,
  modeOf,
  ruleMatches,
} from '../hooks/match-rules.ts';
import type { AnyObject } from '../kube/objects.ts';
import { labelMatcher, toSelector } from '../kube/selectors.ts';

/** The object that a request is about. */
export const requestObject = ({ object, oldObject }: AdmissionRequest): AnyObject => (object ?? oldObject) as AnyObject;

/** The namespace that filters apply to: a Namespace's own name, and nothing for other cluster-scoped objects. */
export const namespaceOf = (request: AdmissionRequest): string | undefined =>
  isNamespaceRequest(request) ? requestObject(request).metadata?.name : request.namespace;

export const isExempt = (request: AdmissionRequest, settings: Settings): boolean =>
  exemptNamespaces(settings).includes(namespaceOf(request) ?? '');

const reachCache = new WeakMap<AdmissionInfo, MatchRule[]>();

function changesMetadata({ object, oldObject }: AdmissionRequest): boolean {
  const [now, before] = [object?.metadata, oldObject?.metadata];
  return (
    !jsonEqual(now?.labels ?? {}, before?.labels ?? {}) || !jsonEqual(now?.annotations ?? {}, before?.annotations ?? {})
  );
}

/** How a request reaches a hook by its kind, operation and subresource, if it does. */
export function matchedVia(hook: AdmissionInfo, request: AdmissionRequest): MatchRule['via'] | undefined {
  let known = reachCache.get(hook);
  if (!known) {
    known = matchRulesOf(hook);
    reachCache.set(hook, known);
  }
  return known.find((reach) => ruleMatches(reach, request) && (reach.via !== 'metadata' || changesMetadata(request)))
    ?.via;
}

/** The filters that need no cluster. As for the API server, an object that had the labels counts too. */
export function passesFilters(hook: AdmissionInfo, request: AdmissionRequest, settings: Settings): boolean {
  const { namespaces, labels } = hook.options;
  if (modeOf(hook, settings) === 'off') return false;
  const namespace = namespaces && namespaceOf(request);
  if (namespace && !namespaces?.includes(namespace)) return false;
  if (!labels) return true;
  const matches = labelMatcher(toSelector(labels));
  return [request.object, request.oldObject].some((object) => object?.metadata && matches(object.metadata.labels));
}

const isSubset = (now: unknown[] = [], before: unknown[] = []): boolean =>
  now.every((item) => before.some((old) => jsonEqual(item, old)));

const holds = ({ metadata }: AnyObject): number =>
  (metadata?.finalizers?.length ?? 0) + (metadata?.ownerReferences?.length ?? 0);

const withoutHolds = (object: AnyObject): object => ({
  ...object,
  metadata: {
    ...object.metadata,
    finalizers: undefined,
    ownerReferences: undefined,
    managedFields: undefined,
    resourceVersion: undefined,
  },
});

/** An update that removes finalizers or owner references and does nothing else. Deletion depends on these. */
export function onlyUnblocksDeletion({ operation, object, oldObject }: AdmissionRequest): boolean {
  if (operation !== 'UPDATE' || !object || !oldObject || holds(object) >= holds(oldObject)) return false;
  return (
    isSubset(object.metadata?.finalizers, oldObject.metadata.finalizers) &&
    isSubset(object.metadata?.ownerReferences, oldObject.metadata.ownerReferences) &&
    jsonEqual(withoutHolds(object), withoutHolds(oldObject))
  );
}
