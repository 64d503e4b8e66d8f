/** One simulated webhook call: it applies the API server's filters, and then runs the functions' own code. */
import { applyEnforcement, failureOf, type HookFinding } from '../admission/findings.ts';
import {
  isExempt,
  matchedVia,
  namespaceOf,
  passesFilters,
  requestObject,
  serverWouldCall,
} from '../admission/matching.ts';
import { type Mutation, mutateRequest } from '../admission/mutate.ts';
import type { Review } from '../admission/run-hooks.ts';
import { podCreation } from '../admission/templates.ts';
import { validateRequest } from '../admission/validate.ts';
import { Deadline } from '../core/deadline.ts';
import type { AdmissionHook, AdmissionRequest, UserInfo } from '../hooks/admission.ts';
import type { HookEnvironment } from '../hooks/context.ts';
import { isNamespaceRequest } from '../hooks/match-rules.ts';
import type { Resource } from '../kube/discovery.ts';
import { Namespace } from '../kube/kinds.ts';
import { type AnyObject, groupOf, versionOf } from '../kube/objects.ts';

export interface SimulatedRequest {
  /** On DELETE, the object being deleted. */
  object: AnyObject;
  oldObject?: AnyObject;
  operation: 'CREATE' | 'UPDATE' | 'DELETE';
  userInfo: UserInfo;
  /** True in `check` and `audit`, which store nothing, so that hooks have no side effects. */
  dryRun: boolean;
}

/** Each hook has only its own time limit. Under an audit's deadline, a run that ends would count as the hook's failure. */
export function reviewOf(
  { object, oldObject, operation, userInfo, dryRun }: SimulatedRequest,
  { apiVersion, kind, plural }: Resource,
  environment: HookEnvironment,
): Review {
  const [group, version] = [groupOf(apiVersion), versionOf(apiVersion)];
  const { name, namespace } = object.metadata;
  const request: AdmissionRequest = {
    uid: '',
    kind: { group, version, kind },
    resource: { group, version, resource: plural },
    name,
    namespace: namespace ?? (plural === 'namespaces' && !group ? name : undefined),
    operation,
    userInfo,
    object: operation === 'DELETE' ? null : object,
    oldObject: operation === 'DELETE' ? object : (oldObject ?? null),
    dryRun,
  };
  return { request, environment, deadline: new Deadline() };
}

async function namespaceLabels({ request, environment }: Review): Promise<Record<string, string> | undefined> {
  if (isNamespaceRequest(request)) return requestObject(request).metadata.labels ?? {};
  const name = namespaceOf(request);
  if (!name) return undefined;
  const backend = await environment.backend({});
  return (await backend.get(Namespace, { name }))?.metadata.labels ?? {};
}

async function selectsNamespace(hook: AdmissionHook, review: Review): Promise<boolean> {
  const { namespaceSelector } = hook.options;
  if (!namespaceSelector) return true;
  return serverWouldCall({ ...hook, options: { namespaceSelector } }, review.request, await namespaceLabels(review));
}

/** The hooks that the API server would call, and a failure for each hook whose filters cannot be evaluated. */
async function selectHooks(
  hooks: AdmissionHook[],
  review: Review,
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

/** `hooks` share one webhook, so the API server's filters apply once, before any of them has edited the object. */
export async function simulateMutation(hooks: AdmissionHook[], review: Review): Promise<Mutation> {
  const { called, failures } = await selectHooks(hooks, review);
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
  review: Review,
): Promise<HookFinding[]> {
  const { called, failures } = await selectHooks(validators, review);
  if (called.length === 0) return failures;
  const podMutators: AdmissionHook[] = [];
  for (const hook of called.some((each) => matchedVia(each, review.request) === 'template') ? mutators : []) {
    if (matchedVia(hook, podCreation) && (await selectsNamespace(hook, review))) podMutators.push(hook);
  }
  return [...failures, ...(await validateRequest(called, { ...review, podMutators })).map(withPodsDenied)];
}
