/** Which requests an admission hook matches. Both the webhook registration and the functions use these rules. */
import { stateNamespace } from '../core/names.ts';
import type { Settings } from '../core/settings/index.ts';
import { type AnyKind, groupKind, groupOf, pluralOf, versionOf } from '../kube/objects.ts';
import { listed } from './access.ts';
import {
  type AdmissionHook,
  type AdmissionRequest,
  isWebhookRule,
  type MatchCondition,
  type Mode,
  type Operation,
  type WebhookRule,
} from './admission.ts';
import type { Described } from './definition.ts';

export type AdmissionInfo = Described<AdmissionHook>;

export interface MatchRule {
  /**
   * - `request`: every request that the rule matches.
   * - `metadata`: only those that change labels or annotations, as a write to `/status` can.
   * - `template`: requests for a workload, whose Pod template the hook sees as a Pod.
   */
  via: 'request' | 'metadata' | 'template';
  rule: WebhookRule;
  /** The hook's kind, unless it gave a raw rule. */
  kind?: AnyKind;
}

export const defaultTimeoutSeconds = 10;

/** Resource and kind, by API group. All are at v1. */
const workloads = {
  '': { replicationcontrollers: 'ReplicationController' },
  apps: { daemonsets: 'DaemonSet', deployments: 'Deployment', replicasets: 'ReplicaSet', statefulsets: 'StatefulSet' },
  batch: { cronjobs: 'CronJob', jobs: 'Job' },
};

function ruleFor(kind: AnyKind, subresources: string[], operations: Operation[]): WebhookRule {
  return {
    apiGroups: [groupOf(kind.apiVersion)],
    apiVersions: [versionOf(kind.apiVersion)],
    resources: subresources.map((subresource) => pluralOf(kind) + (subresource && `/${subresource}`)),
    operations,
  };
}

function templateRules(pod: AnyKind, { targets }: AdmissionInfo): MatchRule[] {
  const ownKinds = targets.map((target) => (isWebhookRule(target) ? '' : target.kind));
  return Object.entries(workloads).flatMap(([group, kinds]): MatchRule[] => {
    const resources = Object.entries(kinds).flatMap(([plural, kind]) => (ownKinds.includes(kind) ? [] : plural));
    const rule: WebhookRule = { apiGroups: [group], apiVersions: ['v1'], resources, operations: ['CREATE', 'UPDATE'] };
    return resources.length > 0 ? [{ via: 'template', rule, kind: pod }] : [];
  });
}

/** Rules for the subresources and workloads through which an object could otherwise change without being validated. */
function indirectRules(kind: AnyKind, operations: Operation[], hook: AdmissionInfo): MatchRule[] {
  const [creates, updates] = [operations.includes('CREATE'), operations.includes('UPDATE')];
  const onUpdate = (via: MatchRule['via'], ...subresources: string[]): MatchRule => ({
    via,
    rule: ruleFor(kind, subresources, ['UPDATE']),
    kind,
  });
  const rules = updates ? [onUpdate('metadata', 'status')] : [];
  if (groupKind(kind) === 'Namespace' && updates) rules.push(onUpdate('metadata', 'finalize'));
  if (groupKind(kind) !== 'Pod') return rules;
  if (creates || updates) rules.push(onUpdate('request', 'ephemeralcontainers', 'resize'));
  if (creates && hook.options.templates !== 'off') rules.push(...templateRules(kind, hook));
  return rules;
}

export function matchRulesOf(hook: AdmissionInfo): MatchRule[] {
  const { operations = ['CREATE', 'UPDATE'], subresources = [''] } = hook.options;
  return hook.targets.flatMap((target): MatchRule[] => {
    if (isWebhookRule(target)) return [{ via: 'request', rule: target }];
    const direct: MatchRule = { via: 'request', rule: ruleFor(target, subresources, operations), kind: target };
    const guardsObject = hook.type === 'validate' && subresources.includes('');
    return guardsObject ? [direct, ...indirectRules(target, operations, hook)] : [direct];
  });
}

/** A Namespace is cluster-scoped, though requests for one may carry its name as their namespace. */
export const isNamespaceRequest = ({ resource }: AdmissionRequest): boolean =>
  resource.resource === 'namespaces' && resource.group === '';

/** Matches as the API server matches a webhook's rule. */
export function ruleMatches({ rule, kind, via }: MatchRule, request: AdmissionRequest): boolean {
  const { resource, subResource = '', operation } = request;
  if (!listed(rule.apiGroups, resource.group) || !listed(rule.operations, operation)) return false;
  // The build may have had to guess the resource's name, which the registration then corrected.
  const sameKind = via !== 'template' && kind?.kind === request.kind.kind;
  const namespaced = Boolean(request.namespace) && !isNamespaceRequest(request);
  return (
    listed(rule.apiVersions, resource.version) &&
    rule.scope !== (namespaced ? 'Cluster' : 'Namespaced') &&
    rule.resources.some((path) => {
      const [name, subresource = ''] = path.split('/');
      return (
        (sameKind || name === '*' || name === resource.resource) && (subresource === '*' || subresource === subResource)
      );
    })
  );
}

export function modeOf({ name, options }: AdmissionInfo, { admission }: Settings): Mode {
  return (Object.hasOwn(admission.modes, name) ? admission.modes[name] : options.mode) ?? 'enforce';
}

export const exemptNamespaces = ({ name, admission }: Settings): string[] => [
  ...admission.exempt,
  stateNamespace(name),
];

export const conditionsOf = ({ options }: AdmissionInfo): MatchCondition[] =>
  (options.matchConditions ?? []).map((condition, index) =>
    typeof condition === 'string' ? { name: `condition-${index + 1}`, expression: condition } : condition,
  );

/** A webhook's URL lists the hooks to run. This prefix marks the paused ones. */
export const pausedPrefix = '~';
