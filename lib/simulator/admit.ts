/** The API server's part in admission: which hooks it calls, in what order, and at which version. */
import { failureOf, type HookFinding } from '../admission/findings.ts';
import { isExempt, matchedVia, passesFilters } from '../admission/matching.ts';
import { mutateRequest } from '../admission/mutate.ts';
import type { Review } from '../admission/run-hooks.ts';
import { jsonEqual, parseJson, printJson } from '../core/json.ts';
import { type AdmissionHook, type AdmissionRequest, isWebhookRule, type UserInfo } from '../hooks/admission.ts';
import type { HookEnvironment } from '../hooks/context.ts';
import { hooksOfType } from '../hooks/index.ts';
import { type AnyObject, groupKind } from '../kube/objects.ts';
import { applyDefaults, asCreated } from './as-received.ts';
import type { OfflineCluster } from './offline-cluster.ts';
import { chooseHooks, creationOf, reviewOf, simulateValidation } from './review.ts';
import type { Write } from './unsent-writes.ts';

export interface Attempt {
  /** Both objects are as the cluster received them. On DELETE, the object being deleted. */
  object: AnyObject;
  oldObject?: AnyObject;
  operation: 'CREATE' | 'UPDATE' | 'DELETE';
  userInfo: UserInfo;
  dryRun: boolean;
  onWrite?(write: Write): void;
}

export interface Verdict {
  allowed: boolean;
  findings: HookFinding[];
  /** After the mutators. */
  object: AnyObject;
}

interface Admission extends Attempt {
  cluster: OfflineCluster;
  environment: HookEnvironment;
}

const isDenial = ({ verdict }: HookFinding): boolean => verdict === 'deny';

function requestOf({ cluster, object, oldObject, operation, userInfo, dryRun }: Admission): AdmissionRequest {
  const objects = operation === 'DELETE' ? { object: null, oldObject: object } : { oldObject: oldObject ?? null };
  return { ...creationOf(object, cluster.mapper.resource(object), userInfo), operation, dryRun, ...objects };
}

/** The versions at which a hook is sent the object: each that it names, as the API server converts for it. */
function versionsFor(hook: AdmissionHook, admission: Admission, request: AdmissionRequest): string[] {
  const { object, environment } = admission;
  const versions = matchedVia(hook, request) ? [object.apiVersion] : [];
  for (const target of hook.targets) {
    if (isWebhookRule(target) || target.kind !== object.kind || target.apiVersion === object.apiVersion) continue;
    if (groupKind(target) !== groupKind(object) || !passesFilters(hook, request, environment.settings)) continue;
    const { apiVersion } = target;
    if (matchedVia(hook, requestOf({ ...admission, object: { ...object, apiVersion } }))) versions.push(apiVersion);
  }
  return versions;
}

async function reviewAt(apiVersion: string, admission: Admission): Promise<Review> {
  const { cluster, environment } = admission;
  const object = await cluster.atVersion(admission.object, apiVersion);
  const oldObject = admission.oldObject && (await cluster.atVersion(admission.oldObject, apiVersion));
  return reviewOf(requestOf({ ...admission, object, oldObject }), environment);
}

/** Edits `admission`. A failed conversion fails the request, whatever the hooks' modes or failure policies. */
async function callMutatingWebhook(hooks: AdmissionHook[], admission: Admission): Promise<HookFinding[]> {
  const { cluster } = admission;
  const request = requestOf(admission);
  const [apiVersion] = hooks.flatMap((hook) => versionsFor(hook, admission, request));
  if (!apiVersion) return [];
  try {
    const review = await reviewAt(apiVersion, admission);
    const { called, failures } = await chooseHooks(hooks, review);
    // Its hooks share the API server's filters, which are applied once, before any of them has edited the object.
    const { object, findings } = await mutateRequest(called.length > 0 ? hooks : [], review);
    if (review.request.object && !jsonEqual(object, review.request.object)) {
      const defaulted = applyDefaults(parseJson(printJson(object)), cluster.mapper);
      admission.object = await cluster.atVersion(defaulted, admission.object.apiVersion);
    }
    return [...failures, ...findings];
  } catch (error) {
    return hooks.map((hook) => failureOf(hook, error));
  }
}

async function runValidators(admission: Admission): Promise<HookFinding[]> {
  const { hooks } = admission.cluster;
  const request = requestOf(admission);
  const findings: HookFinding[] = [];
  const calls = hooksOfType(hooks, 'validate').flatMap((hook) =>
    versionsFor(hook, admission, request).map((apiVersion) => ({ hook, apiVersion })),
  );
  for (const [apiVersion, same] of Map.groupBy(calls, (call) => call.apiVersion)) {
    const validators = same.map(({ hook }) => hook);
    try {
      const review = await reviewAt(apiVersion, admission);
      findings.push(...(await simulateValidation(validators, hooksOfType(hooks, 'mutate'), review)));
    } catch (error) {
      findings.push(...validators.map((hook) => failureOf(hook, error)));
    }
  }
  return findings;
}

/** Runs the mutators, then the validators, as a cluster would. */
export async function admitOffline(cluster: OfflineCluster, attempt: Attempt): Promise<Verdict> {
  const creates = attempt.operation === 'CREATE';
  const environment = cluster.environment(creates ? attempt.object : undefined, attempt.onWrite);
  const admission = { ...attempt, cluster, environment };
  const request = requestOf(admission);
  const findings: HookFinding[] = [];
  if (isExempt(request, environment.settings)) return { allowed: true, findings, object: attempt.object };

  for (const hooks of cluster.mutatingWebhooks) {
    findings.push(...(await callMutatingWebhook(hooks, admission)));
    if (findings.some(isDenial)) break;
  }
  const { object } = admission;
  if (creates) admission.object = asCreated(object, cluster.mapper);
  if (!findings.some(isDenial)) findings.push(...(await runValidators(admission)));
  return { allowed: !findings.some(isDenial), findings, object };
}
