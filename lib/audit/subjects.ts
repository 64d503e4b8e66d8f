import { compareText } from '../core/text.ts';
import type { AdmissionHook } from '../hooks/admission.ts';
import type { MatchRule } from '../hooks/match-rules.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Resource } from '../kube/discovery.ts';
import { apiVersionOf } from '../kube/objects.ts';
import { auditedRules } from './permissions.ts';

/** A resource to go through, and the validators that judge it. */
export interface Subject {
  /** Such as `apps/v1/deployments`. Subjects are audited in the order of these. */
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

async function subjectsOfHook(hook: AdmissionHook, client: KubeClient): Promise<Subject[]> {
  const subjects: Subject[] = [];
  for (const reach of auditedRules(hook)) {
    for (const apiVersion of await versionsOf(reach, client)) {
      for (const plural of reach.rule.resources) {
        subjects.push({ key: `${apiVersion}/${plural}`, apiVersion, plural, validators: [hook] });
      }
    }
  }
  return subjects;
}

export async function subjectsOf(validators: AdmissionHook[], client: KubeClient): Promise<Subject[]> {
  const all = (await Promise.all(validators.map((hook) => subjectsOfHook(hook, client)))).flat();
  return [...Map.groupBy(all, ({ key }) => key).values()]
    .map((same) => ({ ...(same[0] as Subject), validators: [...new Set(same.flatMap((each) => each.validators))] }))
    .sort((a, b) => compareText(a.key, b.key));
}

/** Undefined when the cluster does not serve it, so that no such objects exist. */
export async function resourceOf(subject: Subject, client: KubeClient): Promise<Resource | undefined> {
  const served = await client.discovery.resourcesOf(client.api, subject.apiVersion);
  // For a kind that is neither built in nor the project's own, the build had to guess the plural.
  const kinds = subject.validators
    .flatMap(auditedRules)
    .filter(({ via, rule }) => via === 'request' && rule.resources.includes(subject.plural))
    .map(({ kind }) => kind?.kind);
  return served.find(
    ({ plural, kind, verbs }) => (plural === subject.plural || kinds.includes(kind)) && verbs.includes('list'),
  );
}
