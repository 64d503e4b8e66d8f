import { compareText } from '../core/text.ts';
import type { AdmissionHook, WebhookRule } from '../hooks/admission.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Resource } from '../kube/discovery.ts';
import { apiVersionOf } from '../kube/objects.ts';
import { auditedRules } from './permissions.ts';

/** A resource to audit, and the validators that apply to it. */
export interface Target {
  /** Such as `apps/v1/deployments`. */
  key: string;
  apiVersion: string;
  plural: string;
  validators: AdmissionHook[];
}

async function versionsOf(rule: WebhookRule, client: KubeClient): Promise<string[]> {
  if (!rule.apiVersions.includes('*')) {
    return rule.apiGroups.flatMap((group) => rule.apiVersions.map((version) => apiVersionOf(group, version)));
  }
  const served = await client.discovery.groups(client.api);
  return rule.apiGroups.flatMap((group) => served.get(group) ?? []);
}

/** A workload is audited before what its controller creates. */
const lateTargets = ['apps/v1/replicasets', 'batch/v1/jobs', 'v1/pods'];

export async function targetsOf(validators: AdmissionHook[], client: KubeClient): Promise<Target[]> {
  const targets = new Map<string, Target>();
  for (const { hook, rule } of validators.flatMap((hook) => auditedRules(hook).map(({ rule }) => ({ hook, rule })))) {
    for (const apiVersion of await versionsOf(rule, client)) {
      for (const plural of rule.resources) {
        const key = `${apiVersion}/${plural}`;
        targets.set(key, { key, apiVersion, plural, validators: [...new Set(targets.get(key)?.validators).add(hook)] });
      }
    }
  }
  return [...targets.values()].sort(
    (a, b) => lateTargets.indexOf(a.key) - lateTargets.indexOf(b.key) || compareText(a.key, b.key),
  );
}

/** Undefined when the cluster does not serve the resource, in which case there is nothing to audit. */
export async function resourceOf(target: Target, client: KubeClient): Promise<Resource | undefined> {
  const served = await client.discovery.resourcesOf(client.api, target.apiVersion);
  // For a kind that is neither built in nor the project's own, the build had to guess the plural.
  const kinds = target.validators
    .flatMap(auditedRules)
    .filter(({ rule }) => rule.resources.includes(target.plural))
    .map(({ via, kind, workload }) => (via === 'template' ? workload : kind)?.kind);
  return served.find(
    ({ plural, kind, verbs }) => (plural === target.plural || kinds.includes(kind)) && verbs.includes('list'),
  );
}
