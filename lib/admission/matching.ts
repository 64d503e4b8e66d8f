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
  needsParent,
  ruleMatches,
  subresourceOf,
} from '../hooks/match-rules.ts';
import { sendsOtherKind } from '../hooks/subresources.ts';
import type { AnyKind, AnyObject } from '../kube/objects.ts';
import { labelMatcher, toSelector } from '../kube/selectors.ts';
import { isControlPlane } from './bookkeeping.ts';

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

function cachedRulesOf(hook: AdmissionInfo): MatchRule[] {
  const matchRules = matchRuleCache.get(hook) ?? matchRulesOf(hook);
  matchRuleCache.set(hook, matchRules);
  return matchRules;
}

function matchOf(hook: AdmissionInfo, request: AdmissionRequest): MatchRule | undefined {
  const isUsersChange = (): boolean => changesMetadata(request) && !isControlPlane(request.userInfo);
  return cachedRulesOf(hook).find(
    (match) => ruleMatches(match, request) && (match.via !== 'metadata' || isUsersChange()),
  );
}

/** How a request matches a hook's kinds, operations and subresources. Undefined if it does not. */
export const matchedVia = (hook: AdmissionInfo, request: AdmissionRequest): MatchRule['via'] | undefined =>
  matchOf(hook, request)?.via;

/** Where a hook looks for Pod templates in the request's workload. A built-in kind's path is undefined. */
export function templatePathsOf(hook: AdmissionInfo, request: AdmissionRequest): (string | undefined)[] {
  const matches = cachedRulesOf(hook).filter((match) => match.via === 'template' && ruleMatches(match, request));
  return [...new Set(matches.map(({ workload }) => workload?.template))];
}

/** The kind of the request's parent object, if the hook needs that and the request does not carry it. */
export function parentKindOf(hook: AdmissionInfo, request: AdmissionRequest): AnyKind | undefined {
  const match = sendsOtherKind(subresourceOf(request)) ? matchOf(hook, request) : undefined;
  if (!match?.kind || !needsParent(hook, match)) return undefined;
  const { resource, subResource, namespace } = request;
  return subResource ? { ...match.kind, plural: resource.resource, namespaced: Boolean(namespace) } : match.kind;
}

/** Whether any of the objects has the hook's `labels`. */
export function hasLabels({ options }: AdmissionInfo, objects: (AnyObject | null | undefined)[]): boolean {
  if (!options.labels) return true;
  const matches = labelMatcher(toSelector(options.labels));
  return objects.some((object) => object?.metadata && matches(object.metadata.labels));
}

/**
 * Checks the mode, `namespaces` and `labels`. As with an objectSelector, either the old or the new object may match.
 * A parent's labels are checked later, by `withParent`.
 */
export function passesFilters(hook: AdmissionInfo, request: AdmissionRequest, settings: Settings): boolean {
  const { namespaces } = hook.options;
  if (modeOf(hook, settings) === 'off') return false;
  const namespace = namespaces && namespaceOf(request);
  if (namespace && !namespaces?.includes(namespace)) return false;
  return hasLabels(hook, [request.object, request.oldObject]) || parentKindOf(hook, request) !== undefined;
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

export const isPodUpdate = ({ operation, kind }: AdmissionRequest): boolean =>
  operation === 'UPDATE' && kind.kind === 'Pod' && kind.group === '';
