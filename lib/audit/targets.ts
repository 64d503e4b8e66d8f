import { compareText } from '../core/text.ts';
import type { AdmissionHook } from '../hooks/admission.ts';
import type { MatchRule } from '../hooks/match-rules.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Resource } from '../kube/discovery.ts';
import { apiVersionOf } from '../kube/objects.ts';
import { auditedRules } from './permissions.ts';

/** A resource to audit, and the validators that apply to it. */
export interface Target {
  /** Such as `apps/v1/deployments`. Targets are audited in the order of this key. */
  key: string;
  apiVersion: string;
  plural: string;
  validators: AdmissionHook[];
}

async function versionsOf({ rule }: MatchRule, client: KubeClient): Promise<string[]> {
  if (!rule.apiVersions.includes('*')) {
    return rule.apiGroups.flatMap((group) => rule.apiVersions.map((version) => apiVersionOf(group, version)));
  }
  const served = await client.discovery.groups(client.api);
  return rule.apiGroups.flatMap((group) => served.get(group) ?? []);
}

async function targetsOfHook(hook: AdmissionHook, client: KubeClient): Promise<Target[]> {
  const targets: Target[] = [];
  for (const matchRule of auditedRules(hook)) {
    for (const apiVersion of await versionsOf(matchRule, client)) {
      for (const plural of matchRule.rule.resources) {
        targets.push({ key: `${apiVersion}/${plural}`, apiVersion, plural, validators: [hook] });
      }
    }
  }
  return targets;
}

export async function targetsOf(validators: AdmissionHook[], client: KubeClient): Promise<Target[]> {
  const all = (await Promise.all(validators.map((hook) => targetsOfHook(hook, client)))).flat();
  return [...Map.groupBy(all, ({ key }) => key).values()]
    .map((same) => ({ ...(same[0] as Target), validators: [...new Set(same.flatMap((each) => each.validators))] }))
    .sort((a, b) => compareText(a.key, b.key));
}

/** Undefined when the cluster does not serve the resource, in which case there is nothing to audit. */
export async function resourceOf(target: Target, client: KubeClient): Promise<Resource | undefined> {
  const served = await client.discovery.resourcesOf(client.api, target.apiVersion);
  // For a kind that is neither built in nor the project's own, the build had to guess the plural.
  const kinds = target.validators
    .flatMap(auditedRules)
    .filter(({ via, rule }) => via === 'request' && rule.resources.includes(target.plural))
    .map(({ kind }) => kind?.kind);
  return served.find(
    ({ plural, kind, verbs }) => (plural === target.plural || kinds.includes(kind)) && verbs.includes('list'),
  );
}
