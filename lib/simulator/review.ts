/** One simulated webhook call: it applies the API server's filters, and then runs the functions' own code. */
import { applyEnforcement, failureOf, type HookFinding } from '../admission/findings.ts';
import { isExempt, matchedVia, passesFilters, requestObject, serverWouldCall } from '../admission/matching.ts';
import { type Mutation, mutateRequest } from '../admission/mutate.ts';
import type { Review } from '../admission/run-hooks.ts';
import { podCreation } from '../admission/templates.ts';
import { validateRequest } from '../admission/validate.ts';
import { Deadline } from '../core/deadline.ts';
import type { AdmissionHook, AdmissionRequest, Operation, UserInfo } from '../hooks/admission.ts';
import type { HookEnvironment } from '../hooks/context.ts';
import { isNamespaceRequest } from '../hooks/match-rules.ts';
import type { Resource } from '../kube/discovery.ts';
import { type AnyKind, type AnyObject, groupKind, groupOf, versionOf } from '../kube/objects.ts';
import { labelMatcher, toSelector } from '../kube/selectors.ts';
import type { NamespaceView } from './namespaces.ts';

export interface SimulatedRequest {
  /** On DELETE, the object being deleted. */
  object: AnyObject;
  oldObject?: AnyObject;
  operation: Operation;
  subresource?: string;
  /** The object whose subresource it is, where `object` is of another kind, such as a Scale. */
  parent?: AnyObject;
  userInfo: UserInfo;
  /** True in `check` and `audit`, which store nothing, so that hooks have no side effects. */
  dryRun: boolean;
}

export interface Surroundings {
  environment: HookEnvironment;
  namespace: NamespaceView;
}

export type SimulatedReview = Review & Surroundings;

export const isDenial = ({ verdict }: HookFinding): boolean => verdict === 'deny';

const groupVersionOf = ({ apiVersion }: AnyKind): { group: string; version: string } => ({
  group: groupOf(apiVersion),
  version: versionOf(apiVersion),
});

/** Each hook has only its own time limit. Under an audit's deadline, a run that ends would count as the hook's failure. */
export function reviewOf(
  { object, oldObject, operation, subresource, parent = object, userInfo, dryRun }: SimulatedRequest,
  resource: Resource,
  { environment, namespace }: Surroundings,
): SimulatedReview {
  const { metadata } = parent;
  const request: AdmissionRequest = {
    uid: '',
    kind: { ...groupVersionOf(object), kind: object.kind },
    resource: { ...groupVersionOf(resource), resource: resource.plural },
    ...(subresource && { subResource: subresource }),
    name: metadata.name,
    namespace: groupKind(resource) === 'Namespace' ? metadata.name : metadata.namespace,
    operation,
    userInfo,
    object: operation === 'DELETE' ? null : object,
    oldObject: operation === 'DELETE' ? object : (oldObject ?? null),
    dryRun,
  };
  return { request, environment, namespace, deadline: new Deadline() };
}

/** As in the API server, a Namespace is matched by its own labels, and any other cluster-scoped object always matches. */
async function selectsNamespace(hook: AdmissionHook, { request, namespace }: SimulatedReview): Promise<boolean> {
  const { namespaceSelector } = hook.options;
  if (!namespaceSelector) return true;
  const selector = toSelector(namespaceSelector);
  if (isNamespaceRequest(request)) return labelMatcher(selector)(requestObject(request).metadata.labels);
  return !request.namespace || namespace.matches(selector, hook);
}

/** The hooks that the API server would call, and a failure for each hook whose filters cannot be evaluated. */
async function selectHooks(
  hooks: AdmissionHook[],
  review: SimulatedReview,
): Promise<{ called: AdmissionHook[]; failures: HookFinding[] }> {
  const { request } = review;
  const { settings } = review.environment;
  const called: AdmissionHook[] = [];
  const failures: HookFinding[] = [];
  for (const hook of isExempt(request, settings) ? [] : hooks) {
    const via = matchedVia(hook, request);
    // For a template, labels and conditions apply to the Pod that `validateRequest` makes from it.
    if (!via || (via !== 'template' && !passesFilters(hook, request, settings))) continue;
    try {
      const selected = await selectsNamespace(hook, review);
      if (selected && (via === 'template' || (await serverWouldCall(hook, request)))) called.push(hook);
    } catch (error) {
      failures.push(applyEnforcement(failureOf(hook, error), hook, request, settings));
    }
  }
  return { called, failures };
}

/**
 * `hooks` share one webhook, so the API server's filters apply once, before any of them has edited the object.
 * Undefined if they leave the webhook out.
 */
export async function simulateMutation(hooks: AdmissionHook[], review: SimulatedReview): Promise<Mutation | undefined> {
  const { called, failures } = await selectHooks(hooks, review);
  if (called.length + failures.length === 0) return undefined;
  const { object, findings } = await mutateRequest(called.length > 0 ? hooks : [], review);
  return { object, findings: [...failures, ...findings] };
}

/** `kubectl apply` only warns of a workload whose Pods will be denied. Here that is a denial. */
const withPodsDenied = (finding: HookFinding): HookFinding =>
  finding.softened === 'template' ? { ...finding, verdict: 'deny', softened: undefined } : finding;

/** The findings of the validators that the API server would call. A template goes through `mutators` first. */
export async function simulateValidation(
  validators: AdmissionHook[],
  mutators: AdmissionHook[],
  review: SimulatedReview,
): Promise<HookFinding[]> {
  const { called, failures } = await selectHooks(validators, review);
  if (called.length === 0) return failures;
  const hasTemplate = called.some((hook) => matchedVia(hook, review.request) === 'template');
  const podMutators: AdmissionHook[] = [];
  for (const hook of hasTemplate ? mutators : []) {
    if (matchedVia(hook, podCreation) && (await selectsNamespace(hook, review))) podMutators.push(hook);
  }
  const { known, knowsAll } = review.namespace;
  const findings = await validateRequest(called, { ...review, podMutators, known, knowsAll });
  return [...failures, ...findings.map(withPodsDenied)];
}
