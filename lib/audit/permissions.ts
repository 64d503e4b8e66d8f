import { pluginPermissions } from '../admission/plugins.ts';
import type { Settings } from '../core/settings/index.ts';
import { listed, type RuleAccess } from '../hooks/access.ts';
import { type HookInfo, hooksOfType } from '../hooks/index.ts';
import { type AdmissionInfo, type MatchRule, matchRulesOf, modeOf } from '../hooks/match-rules.ts';
import { type AnyKind, groupOf, pluralOf } from '../kube/objects.ts';
import { reportKinds } from './reports/index.ts';
import { intermediateKinds } from './workloads.ts';

/**
 * What an audit lists for a validator: the kinds and workloads whose creation it guards. Wildcards are left out, since
 * they would need permission to read everything, Secrets included.
 */
export function auditedRules(hook: AdmissionInfo): MatchRule[] {
  return matchRulesOf(hook).flatMap((matchRule) => {
    const resources = matchRule.rule.resources.filter((path) => !/[*/]/.test(path));
    const apiGroups = matchRule.rule.apiGroups.filter((group) => group !== '*');
    const audited = listed(matchRule.rule.operations, 'CREATE') && resources.length > 0 && apiGroups.length > 0;
    return audited ? { ...matchRule, rule: { ...matchRule.rule, apiGroups, resources } } : [];
  });
}

/** Undefined for a validator that an audit runs. */
export function whyNotAudited(hook: AdmissionInfo, settings: Settings): string | undefined {
  if (modeOf(hook, settings) === 'off') return 'its mode is off';
  if (settings.audit.skip.includes(hook.name)) return 'audit.skip lists it';
  return auditedRules(hook).length > 0 ? undefined : 'it does not guard the creation of a kind that it names';
}

/** The RBAC rules that the audit function needs, besides its state and the `reads` of the hooks that it runs. */
export function auditPermissions(hooks: HookInfo[], settings: Settings): RuleAccess[] {
  const audited = hooksOfType(hooks, 'validate')
    .filter((hook) => !whyNotAudited(hook, settings))
    .flatMap(auditedRules);
  const rules: RuleAccess[] = audited.map(({ rule: { apiGroups, resources } }) => ({
    apiGroups,
    resources,
    verbs: ['list'],
  }));
  if (audited.some(({ via }) => via === 'template')) rules.push(...pluginPermissions);
  if (hooksOfType(hooks, 'validate', 'mutate').some(({ options }) => options.namespaceSelector)) {
    rules.push({ apiGroups: [''], resources: ['namespaces'], verbs: ['get'] });
  }
  return rules;
}

/**
 * The rules without which the function still audits: for its reports, and for finding a Pod's workload. `podless install`
 * grants them, and a deploy does not wait for them.
 */
export function optionalAuditPermissions(hooks: HookInfo[], settings: Settings): RuleAccess[] {
  const ruleFor = (kind: AnyKind, verbs: string[]): RuleAccess => ({
    apiGroups: [groupOf(kind.apiVersion)],
    resources: [pluralOf(kind)],
    verbs,
  });
  const validators = hooksOfType(hooks, 'validate');
  const auditsPods = auditPermissions(hooks, settings).some(({ resources }) => resources.includes('pods'));
  const { reports } = settings.audit;
  const written = reports === 'off' || validators.length === 0 ? [] : reportKinds[reports];
  return [
    ...(auditsPods ? intermediateKinds : []).map((kind) => ruleFor(kind, ['list'])),
    ...written.map((kind) => ruleFor(kind, ['list', 'create', 'update', 'delete'])),
  ];
}
