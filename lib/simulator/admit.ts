/** The API server's admission chain: which webhooks it calls, in what order, and at which version. */
import { failureOf, type HookFinding } from '../admission/findings.ts';
import { isExempt, matchedVia, passesFilters } from '../admission/matching.ts';
import type { Review } from '../admission/run-hooks.ts';
import { jsonEqual, parseJson, printJson } from '../core/json.ts';
import { type AdmissionHook, isWebhookRule } from '../hooks/admission.ts';
import type { HookEnvironment } from '../hooks/context.ts';
import { hooksOfType } from '../hooks/index.ts';
import { type AnyObject, groupKind } from '../kube/objects.ts';
import { applyDefaults, asCreated } from './defaults.ts';
import type { Write } from './environment.ts';
import type { OfflineCluster } from './offline-cluster.ts';
import { reviewOf, type SimulatedRequest, simulateMutation, simulateValidation } from './review.ts';

export interface AdmissionResult {
  allowed: boolean;
  findings: HookFinding[];
  /** The object after the mutators. */
  object: AnyObject;
}

interface Admission extends SimulatedRequest {
  cluster: OfflineCluster;
  environment: HookEnvironment;
}

const isDenial = ({ verdict }: HookFinding): boolean => verdict === 'deny';

const reviewFor = (admission: Admission): Review =>
  reviewOf(admission, admission.cluster.mapper.resource(admission.object), admission.environment);

/** The versions at which a hook receives the object. The API server converts it to each one that the hook names. */
function versionsFor(hook: AdmissionHook, admission: Admission, { request, environment }: Review): string[] {
  const { object } = admission;
  const versions = matchedVia(hook, request) ? [object.apiVersion] : [];
  for (const target of hook.targets) {
    if (isWebhookRule(target) || target.kind !== object.kind || target.apiVersion === object.apiVersion) continue;
    if (groupKind(target) !== groupKind(object) || !passesFilters(hook, request, environment.settings)) continue;
    const { apiVersion } = target;
    if (matchedVia(hook, reviewFor({ ...admission, object: { ...object, apiVersion } }).request))
      versions.push(apiVersion);
  }
  return versions;
}

async function reviewAt(apiVersion: string, admission: Admission): Promise<Review> {
  const { cluster } = admission;
  const object = await cluster.atVersion(admission.object, apiVersion);
  const oldObject = admission.oldObject && (await cluster.atVersion(admission.oldObject, apiVersion));
  return reviewFor({ ...admission, object, oldObject });
}

/** Updates `admission.object`. A failed conversion fails the request, whatever the hooks' modes or failure policies. */
async function callMutatingWebhook(hooks: AdmissionHook[], admission: Admission): Promise<HookFinding[]> {
  const { cluster } = admission;
  const original = reviewFor(admission);
  const [apiVersion] = hooks.flatMap((hook) => versionsFor(hook, admission, original));
  if (!apiVersion) return [];
  try {
    const review = await reviewAt(apiVersion, admission);
    const { object, findings } = await simulateMutation(hooks, review);
    if (review.request.object && !jsonEqual(object, review.request.object)) {
      const defaulted = applyDefaults(parseJson(printJson(object)), cluster.mapper);
      admission.object = await cluster.atVersion(defaulted, admission.object.apiVersion);
    }
    return findings;
  } catch (error) {
    return hooks.map((hook) => failureOf(hook, error));
  }
}

async function callValidatingWebhooks(admission: Admission): Promise<HookFinding[]> {
  const { hooks } = admission.cluster;
  const original = reviewFor(admission);
  const findings: HookFinding[] = [];
  const calls = hooksOfType(hooks, 'validate').flatMap((hook) =>
    versionsFor(hook, admission, original).map((apiVersion) => ({ hook, apiVersion })),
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

/** Runs the mutators, then the validators, as a cluster would. The request's objects come from `cluster.receive`. */
export async function simulateAdmission(
  cluster: OfflineCluster,
  request: SimulatedRequest,
  onWrite?: (write: Write) => void,
): Promise<AdmissionResult> {
  const creates = request.operation === 'CREATE';
  const environment = cluster.environment(creates ? request.object : undefined, onWrite);
  const admission = { ...request, cluster, environment };
  const findings: HookFinding[] = [];
  if (isExempt(reviewFor(admission).request, environment.settings))
    return { allowed: true, findings, object: request.object };

  for (const hooks of cluster.mutatingWebhooks) {
    findings.push(...(await callMutatingWebhook(hooks, admission)));
    if (findings.some(isDenial)) break;
  }
  const { object } = admission;
  if (creates) admission.object = asCreated(object, cluster.mapper);
  if (!findings.some(isDenial)) findings.push(...(await callValidatingWebhooks(admission)));
  return { allowed: !findings.some(isDenial), findings, object };
}
