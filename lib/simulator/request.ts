/** A request on its way through the simulated API server, and the reviews that webhooks get for it. */
import { matchedVia, passesFilters } from '../admission/matching.ts';
import type { Review } from '../admission/run-hooks.ts';
import { type AdmissionHook, isWebhookRule } from '../hooks/admission.ts';
import { groupKind } from '../kube/objects.ts';
import type { OfflineCluster } from './offline-cluster.ts';
import { reviewOf, type SimulatedRequest, type SimulatedReview, type Surroundings } from './review.ts';

export interface Admission extends SimulatedRequest, Surroundings {
  cluster: OfflineCluster;
}

export const reviewFor = (admission: Admission): SimulatedReview =>
  reviewOf(admission, admission.cluster.mapper.resource(admission.parent ?? admission.object), admission);

/** The versions at which a hook receives the object. The API server converts it to each one that the hook names. */
export function versionsFor(hook: AdmissionHook, admission: Admission, { request, environment }: Review): string[] {
  const { object } = admission;
  const versions = matchedVia(hook, request) ? [object.apiVersion] : [];
  for (const target of [...hook.targets, ...(hook.options.workloads ?? [])]) {
    if (isWebhookRule(target) || target.kind !== object.kind || target.apiVersion === object.apiVersion) continue;
    // For a workload, the filters apply to its Pods.
    const isFiltered = hook.targets.includes(target) && !passesFilters(hook, request, environment.settings);
    if (groupKind(target) !== groupKind(object) || isFiltered) continue;
    const { apiVersion } = target;
    if (matchedVia(hook, reviewFor({ ...admission, object: { ...object, apiVersion } }).request))
      versions.push(apiVersion);
  }
  return versions;
}

export async function reviewAt(apiVersion: string, admission: Admission): Promise<SimulatedReview> {
  const { cluster } = admission;
  const object = await cluster.atVersion(admission.object, apiVersion);
  const oldObject = admission.oldObject && (await cluster.atVersion(admission.oldObject, apiVersion));
  return reviewFor({ ...admission, object, oldObject });
}
