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
import { isShellHook } from './shell-hook.ts';
import { subresources as knownSubresources, sendsOtherKind } from './subresources.ts';

export type AdmissionInfo = Described<AdmissionHook>;

export interface MatchRule {
  /**
   * - `request`: every request that the rule matches.
   * - `metadata`: only those by which a user changes labels or annotations, as a write to `/status` can.
   * - `template`: requests for a workload, whose Pod template the hook sees as a Pod.
   * - `parent`: requests for a subresource of `alsoVia`, which the hook sees as requests for the parent object.
   */
  via: 'request' | 'metadata' | 'template' | 'parent';
  rule: WebhookRule;
  /** The hook's kind, unless it gave a raw rule. */
  kind?: AnyKind;
  /** Set if the rule is for the templates of a kind in the hook's `workloads`. */
  workload?: AnyKind & { template: string };
}

export const defaultTimeoutSeconds = 10;

/** Resource and kind, by API group. All are at v1. */
const workloads = {
  '': { replicationcontrollers: 'ReplicationController' },
  apps: { daemonsets: 'DaemonSet', deployments: 'Deployment', replicasets: 'ReplicaSet', statefulsets: 'StatefulSet' },
  batch: { cronjobs: 'CronJob', jobs: 'Job' },
};

/** The operations of a hook that names none. */
export function operationsOf(subresource: string): Operation[] {
  if (subresource === '') return ['CREATE', 'UPDATE'];
  const operation = knownSubresources.get(subresource)?.operation;
  return operation ? [operation] : ['CREATE', 'UPDATE', 'CONNECT'];
}

function ruleFor(kind: AnyKind, subresource: string, operations: Operation[]): WebhookRule {
  return {
    apiGroups: [groupOf(kind.apiVersion)],
    apiVersions: [versionOf(kind.apiVersion)],
    resources: [pluralOf(kind) + (subresource && `/${subresource}`)],
    operations,
  };
}

function customTemplateRules(pod: AnyKind, { options }: AdmissionInfo): MatchRule[] {
  return (options.workloads ?? []).map(({ template = 'spec.template', ...kind }) => ({
    via: 'template',
    rule: ruleFor(kind, '', ['CREATE', 'UPDATE']),
    kind: pod,
    workload: { ...kind, template },
  }));
}

function templateRules(pod: AnyKind, { targets }: AdmissionInfo): MatchRule[] {
  const ownKinds = targets.map((target) => (isWebhookRule(target) ? '' : target.kind));
  return Object.entries(workloads).flatMap(([group, kinds]): MatchRule[] => {
    const resources = Object.entries(kinds).flatMap(([plural, kind]) => (ownKinds.includes(kind) ? [] : plural));
    const rule: WebhookRule = { apiGroups: [group], apiVersions: ['v1'], resources, operations: ['CREATE', 'UPDATE'] };
    return resources.length > 0 ? [{ via: 'template', rule, kind: pod }] : [];
  });
}

/** Rules for the subresources and workloads through which an object could otherwise change without the hook running. */
function indirectRules(kind: AnyKind, operations: Operation[], hook: AdmissionInfo): MatchRule[] {
  const [creates, updates] = [operations.includes('CREATE'), operations.includes('UPDATE')];
  const isPod = groupKind(kind) === 'Pod';
  const through = (via: MatchRule['via'], subresource: string): MatchRule => ({
    via,
    rule: ruleFor(kind, subresource, operationsOf(subresource)),
    kind,
  });
  const changesPod = isPod && (creates || updates);
  if (hook.type === 'mutate') return changesPod ? [through('request', 'ephemeralcontainers')] : [];
  const alsoVia = hook.options.alsoVia?.filter((name) => knownSubresources.get(name)?.of?.includes(kind.kind)) ?? [];
  const ofMetadata = groupKind(kind) === 'Namespace' ? ['status', 'finalize'] : ['status'];
  return [
    ...(changesPod ? [through('request', 'ephemeralcontainers'), through('request', 'resize')] : []),
    ...(updates ? ofMetadata.map((name) => through('metadata', name)) : []),
    ...alsoVia.map((name) => through('parent', name)),
    ...(isPod && creates && hook.options.templates !== 'off'
      ? [...templateRules(kind, hook), ...customTemplateRules(kind, hook)]
      : []),
  ];
}

export function matchRulesOf(hook: AdmissionInfo): MatchRule[] {
  const { operations, subresources = [''] } = hook.options;
  return hook.targets.flatMap((kind): MatchRule[] => {
    if (isWebhookRule(kind)) return [{ via: 'request', rule: kind }];
    const direct = subresources.map(
      (name): MatchRule => ({ via: 'request', rule: ruleFor(kind, name, operations ?? operationsOf(name)), kind }),
    );
    return subresources.includes('')
      ? [...direct, ...indirectRules(kind, operations ?? operationsOf(''), hook)]
      : direct;
  });
}

/** A Namespace is cluster-scoped, though requests for one may carry its name as their namespace. */
export const isNamespaceRequest = ({ resource }: AdmissionRequest): boolean =>
  resource.resource === 'namespaces' && resource.group === '';

/** The resource `bindings` is an older way to post to `pods/binding`, and has the same effect. */
const isLegacyBinding = ({ resource }: AdmissionRequest): boolean =>
  resource.resource === 'bindings' && resource.group === '';

export const subresourceOf = (request: AdmissionRequest): string | undefined =>
  isLegacyBinding(request) ? 'binding' : request.subResource;

/** Whether the function has to read the parent object for some of the requests that a rule matches. */
export const needsParent = ({ options }: AdmissionInfo, { via, kind, rule }: MatchRule): boolean =>
  via === 'parent' ||
  Boolean(kind && options.labels && rule.resources.some((path) => sendsOtherKind(path.split('/')[1])));

/** The kinds that the function must be permitted to get, in order to read parents for a hook. */
export const parentKindsOf = (hook: AdmissionInfo): AnyKind[] =>
  matchRulesOf(hook).flatMap((match) => (match.kind && needsParent(hook, match) ? match.kind : []));

/** Matches as the API server matches a webhook's rule. */
export function ruleMatches({ rule, kind, via, workload }: MatchRule, request: AdmissionRequest): boolean {
  const { resource, operation } = request;
  const [plural, subResource] =
    kind?.kind === 'Pod' && isLegacyBinding(request)
      ? ['pods', 'binding']
      : [resource.resource, request.subResource ?? ''];
  if (!listed(rule.apiGroups, resource.group) || !listed(rule.operations, operation)) return false;
  // The build may have had to guess the resource's name, which the registration then corrected.
  const sentKind = request.kind.kind;
  const named = via === 'template' ? workload : kind;
  const sameKind = named && (named.kind === sentKind || (!named.plural && sentKind === 'Scale'));
  const namespaced = Boolean(request.namespace) && !isNamespaceRequest(request);
  return (
    listed(rule.apiVersions, resource.version) &&
    rule.scope !== (namespaced ? 'Cluster' : 'Namespaced') &&
    rule.resources.some((path) => {
      const [name, subresource = ''] = path.split('/');
      return (sameKind || name === '*' || name === plural) && (subresource === '*' || subresource === subResource);
    })
  );
}

export function modeOf({ name, options }: AdmissionInfo, { admission }: Settings): Mode {
  return (Object.hasOwn(admission.modes, name) ? admission.modes[name] : options.mode) ?? 'enforce';
}

/** shell-operator never has its hooks reinvoked, so they need not be idempotent. */
export const reinvocationPolicyOf = (hook: AdmissionInfo): 'IfNeeded' | 'Never' =>
  hook.options.reinvocationPolicy ?? (isShellHook(hook) ? 'Never' : 'IfNeeded');

export const exemptNamespaces = ({ name, admission }: Settings): string[] => [
  ...admission.exempt.filter((namespace) => !admission.guardSystemNamespaces.some((guarded) => guarded === namespace)),
  stateNamespace(name),
];

export const conditionsOf = ({ options }: AdmissionInfo): MatchCondition[] =>
  (options.matchConditions ?? []).map((condition, index) =>
    typeof condition === 'string' ? { name: `condition-${index + 1}`, expression: condition } : condition,
  );

/** A webhook's URL lists the hooks to run. This prefix marks the paused ones. */
export const pausedPrefix = '~';
