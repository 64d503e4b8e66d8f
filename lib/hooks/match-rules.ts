/** Which requests reach an admission hook. The registration and the functions both follow this. */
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
   * `request`: every such request. `metadata`: only when labels or annotations change, which a write to `/status` can
   * do. `template`: a workload, whose Pod template is what the hook sees.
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

/** The other ways by which what a validator guards can change. */
function sideDoors(kind: AnyKind, operations: Operation[], hook: AdmissionInfo): MatchRule[] {
  const [creates, updates] = [operations.includes('CREATE'), operations.includes('UPDATE')];
  const door = (via: MatchRule['via'], ...subresources: string[]): MatchRule => ({
    via,
    rule: ruleFor(kind, subresources, ['UPDATE']),
    kind,
  });
  const doors = updates ? [door('metadata', 'status')] : [];
  if (groupKind(kind) === 'Namespace' && updates) doors.push(door('metadata', 'finalize'));
  if (groupKind(kind) !== 'Pod') return doors;
  if (creates || updates) doors.push(door('request', 'ephemeralcontainers', 'resize'));
  if (creates && hook.options.templates !== 'off') doors.push(...templateRules(kind, hook));
  return doors;
}

export function matchRulesOf(hook: AdmissionInfo): MatchRule[] {
  const { operations = ['CREATE', 'UPDATE'], subresources = [''] } = hook.options;
  return hook.targets.flatMap((target): MatchRule[] => {
    if (isWebhookRule(target)) return [{ via: 'request', rule: target }];
    const direct: MatchRule = { via: 'request', rule: ruleFor(target, subresources, operations), kind: target };
    const guardsObject = hook.type === 'validate' && subresources.includes('');
    return guardsObject ? [direct, ...sideDoors(target, operations, hook)] : [direct];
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
      const [name, below = ''] = path.split('/');
      return (sameKind || name === '*' || name === resource.resource) && (below === '*' || below === subResource);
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

/** Starts the name of a paused hook in a webhook's URL, which lists the hooks to run. */
export const pausedPrefix = '~';
