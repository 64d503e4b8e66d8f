/** Reviews that no API server sent: of files, of a test's objects, and of what already exists. */
import { applyEnforcement, failureOf, type HookFinding } from '../admission/findings.ts';
import { isExempt, matchedVia, namespaceOf, passesFilters, requestObject } from '../admission/matching.ts';
import type { Review } from '../admission/run-hooks.ts';
import { serverWouldCall } from '../admission/server-filters.ts';
import { podCreation } from '../admission/templates.ts';
import { validateRequest } from '../admission/validate.ts';
import { Deadline } from '../core/deadline.ts';
import { Logger } from '../core/log.ts';
import type { AdmissionHook, AdmissionRequest, UserInfo } from '../hooks/admission.ts';
import type { HookEnvironment } from '../hooks/context.ts';
import { isNamespaceRequest } from '../hooks/match-rules.ts';
import type { Resource } from '../kube/discovery.ts';
import { Namespace } from '../kube/kinds.ts';
import { type AnyObject, groupOf, versionOf } from '../kube/objects.ts';

export function creationOf(
  object: AnyObject,
  { apiVersion, kind, plural }: Resource,
  user: UserInfo,
): AdmissionRequest {
  const [group, version] = [groupOf(apiVersion), versionOf(apiVersion)];
  const { name, namespace } = object.metadata;
  return {
    uid: '',
    kind: { group, version, kind },
    resource: { group, version, resource: plural },
    name,
    namespace: namespace ?? (plural === 'namespaces' && !group ? name : undefined),
    operation: 'CREATE',
    userInfo: user,
    object,
    oldObject: null,
    // Nothing is being stored, so hooks must not act as if it were.
    dryRun: true,
  };
}

/** No caller is waiting, so each hook has its own time limit. Cutting that short as a run ends would blame the hook. */
export const reviewOf = (request: AdmissionRequest, environment: HookEnvironment): Review => ({
  request,
  environment,
  deadline: new Deadline(),
});

/** Passes on what hooks log. Their findings and timings are left out, as the caller reports in its own way. */
export const hooksOwnLog = (log: Logger): Logger =>
  new Logger({
    record({ level, message, ...fields }) {
      if (!('verdict' in fields)) log[level](message, fields);
    },
    metrics() {},
  });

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

/** The hooks that the API server would call, and a failure for each of which that cannot be told. */
export async function chooseHooks(
  hooks: AdmissionHook[],
  review: Review,
): Promise<{ called: AdmissionHook[]; failures: HookFinding[] }> {
  const { request } = review;
  const { settings } = review.environment;
  const called: AdmissionHook[] = [];
  const failures: HookFinding[] = [];
  for (const hook of isExempt(request, settings) ? [] : hooks) {
    const via = matchedVia(hook, request);
    // A template's labels and conditions are those of its Pod, and are applied once that has been made.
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

/** `kubectl apply` only warns of a workload whose Pods will be denied. Here that is a denial. */
const withPodsDenied = (finding: HookFinding): HookFinding =>
  finding.softened === 'template' ? { ...finding, verdict: 'deny', softened: undefined } : finding;

/** The findings of the validators that the API server would call. A template goes through `mutators` first. */
export async function simulateValidation(
  validators: AdmissionHook[],
  mutators: AdmissionHook[],
  review: Review,
): Promise<HookFinding[]> {
  const { called, failures } = await chooseHooks(validators, review);
  if (called.length === 0) return failures;
  const podMutators: AdmissionHook[] = [];
  for (const hook of called.some((each) => matchedVia(each, review.request) === 'template') ? mutators : []) {
    if (matchedVia(hook, podCreation) && (await selectsNamespace(hook, review))) podMutators.push(hook);
  }
  return [...failures, ...(await validateRequest(called, { ...review, podMutators })).map(withPodsDenied)];
}
