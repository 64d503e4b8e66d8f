/** Builds the entries of a webhook configuration from groups of hooks. */
import { canonicalJson } from '../../core/json.ts';
import { functionGroup, serviceAccountUser } from '../../core/names.ts';
import type { Endpoint } from '../../core/route-token.ts';
import type { Settings } from '../../core/settings/index.ts';
import { sortedUnique } from '../../core/text.ts';
import { listed } from '../../hooks/access.ts';
import type { MatchCondition, WebhookRule } from '../../hooks/admission.ts';
import { defaultTimeoutSeconds, exemptNamespaces, pausedPrefix } from '../../hooks/match-rules.ts';
import { webhookUrl } from '../../hooks/webhook-url.ts';
import type { MutatingWebhookConfiguration } from '../../kube/kinds.ts';
import { pluralOf } from '../../kube/objects.ts';
import type { Pause } from '../../kube/pause.ts';
import type { LabelRequirement, LabelSelector } from '../../kube/selectors.ts';
import { controlPlaneUsers } from '../bookkeeping.ts';
import { parseField } from '../field-path.ts';
import type { Group } from './groups.ts';

export type Webhook = NonNullable<MutatingWebhookConfiguration['webhooks']>[number];

/** One rule for each set of operations, naming each resource once. */
function rulesOf({ matchRules }: Group): WebhookRule[] {
  const byResource = new Map<string, WebhookRule>();
  for (const { rule, kind } of matchRules) {
    // A post to `bindings` has the same effect as one to `pods/binding`.
    const binds = kind?.kind === 'Pod' && rule.resources.some((path) => path === 'pods/binding' || path === 'pods/*');
    for (const resource of binds ? [...rule.resources, 'bindings'] : rule.resources) {
      const one = { ...rule, scope: rule.scope ?? '*', resources: [resource], operations: [] };
      const key = canonicalJson(one);
      const operations = sortedUnique([...(byResource.get(key)?.operations ?? []), ...rule.operations]);
      byResource.set(key, { ...one, operations: operations.includes('*') ? ['*'] : operations });
    }
  }
  // The API server refuses a wildcard beside what it covers.
  const keyOf = (rule: WebhookRule): string =>
    canonicalJson({ ...rule, resources: rule.resources.filter((resource) => resource.includes('*')) });
  return [...Map.groupBy(byResource.values(), keyOf).values()].map((rules) => ({
    ...(rules[0] as WebhookRule),
    resources: sortedUnique(rules.flatMap(({ resources }) => resources)),
  }));
}

const changed = (field: string): string => `object.?${field} != oldObject.?${field}`;

/** Skips status writes by the control plane, and those that change no label or annotation. Each call is billed. */
function metadataCondition({ matchRules }: Group): MatchCondition[] {
  const subresources = (via: string): string[] =>
    matchRules.flatMap((match) =>
      match.via === via ? match.rule.resources.map((path) => path.split('/')[1] ?? '') : [],
    );
  const metadataOnly = sortedUnique(subresources('metadata').filter((name) => !listed(subresources('request'), name)));
  const byUser = `!request.userInfo.?username.orValue('').matches('${controlPlaneUsers.source}')`;
  const other = `!(request.?subResource.orValue('') in ${JSON.stringify(metadataOnly)})`;
  const expression = `${other} || ${byUser} && (${changed('metadata.labels')} || ${changed('metadata.annotations')})`;
  return metadataOnly.length > 0 ? [{ name: 'podless.dev/metadata-changed', expression }] : [];
}

export const templateCondition: MatchCondition = {
  name: 'podless.dev/template-changed',
  expression: `oldObject == null || ${changed('spec.template')} || ${changed('spec.jobTemplate.spec.template')}`,
};

/** The same for a custom workload, whose field names may be words that CEL reserves. */
function customTemplateCondition({ matchRules }: Group): MatchCondition {
  const paths = sortedUnique(matchRules.flatMap(({ workload }) => workload?.template.split('[')[0] ?? []));
  const selectors = paths.map((path) =>
    parseField(path)
      .map((key) => `[?'${key}']`)
      .join(''),
  );
  const tests = selectors.map((selector) => `object${selector} != oldObject${selector}`);
  return { name: templateCondition.name, expression: ['oldObject == null', ...tests].join(' || ') };
}

function changeConditions(group: Group): MatchCondition[] {
  if (group.matchRules[0]?.workload) return [customTemplateCondition(group)];
  return group.server.target === 'templates' ? [templateCondition] : metadataCondition(group);
}

/** What `reconcile` writes outside the exempt namespaces. If a dead webhook blocked these, it could not recover. */
const recoveryResources = {
  '': ['events'],
  'apiextensions.k8s.io': ['customresourcedefinitions'],
  'authorization.k8s.io': ['selfsubjectaccessreviews', 'selfsubjectrulesreviews'],
};

function recoveryCondition(rules: WebhookRule[], project: string): MatchCondition[] {
  const covered = Object.entries(recoveryResources).flatMap(([group, resources]) => {
    const paths = rules.filter((rule) => listed(rule.apiGroups, group)).flatMap((rule) => rule.resources);
    const matched = paths.map((path) => path.split('/')[0] ?? '');
    return resources.filter((resource) => listed(matched, resource));
  });
  const isReconcile =
    `request.userInfo.?username.orValue('') == '${serviceAccountUser(project, 'reconcile')}' || ` +
    `'${functionGroup(project, 'reconcile')}' in request.userInfo.?groups.orValue([])`;
  const expression = `!(request.resource.resource in ${JSON.stringify(covered)} && (${isReconcile}))`;
  return covered.length > 0 ? [{ name: 'podless.dev/not-recovery', expression }] : [];
}

/** Leaves out a selector's empty parts, as the API server does when it stores one. */
export function normalizedSelector(
  { matchLabels = {}, matchExpressions = [] }: LabelSelector = {},
  more: LabelRequirement[] = [],
): LabelSelector {
  const requirements = [...more, ...matchExpressions].map(({ values, ...rest }) => ({
    ...rest,
    values: values?.length ? values : undefined,
  }));
  return {
    matchLabels: Object.keys(matchLabels).length > 0 ? matchLabels : undefined,
    matchExpressions: requirements.length > 0 ? requirements : undefined,
  };
}

function namespaceSelectorOf({ server, local }: Group, settings: Settings): LabelSelector {
  const key = 'kubernetes.io/metadata.name';
  const byName: LabelRequirement[] = [{ key, operator: 'NotIn', values: sortedUnique(exemptNamespaces(settings)) }];
  if (local.namespaces) byName.push({ key, operator: 'In', values: local.namespaces });
  return normalizedSelector(server.namespaceSelector, byName);
}

function namePrefixOf({ server, matchRules }: Group): string {
  const kind = matchRules[0]?.workload ?? matchRules[0]?.kind;
  if (server.target === 'templates') return 'workloads';
  return kind ? pluralOf(kind).slice(0, 55) : 'rules';
}

/** Every field that the API server would default is spelt out, so that a live webhook can be compared with these. */
export function webhooksOf(
  route: 'validate' | 'mutate',
  groups: Group[],
  settings: Settings,
  endpoint: Endpoint,
): Webhook[] {
  const uses = new Map<string, number>();
  return groups.map((group) => {
    const { hooks, server, local } = group;
    const prefix = namePrefixOf(group);
    const use = (uses.get(prefix) ?? 0) + 1;
    uses.set(prefix, use);
    const rules = rulesOf(group);
    const conditions = [...server.conditions, ...changeConditions(group), ...recoveryCondition(rules, settings.name)];
    const url = webhookUrl(endpoint, route, settings.cluster.name, hooks.map(({ name }) => name).join(','));
    return {
      name: `${prefix}${use > 1 ? `-${use}` : ''}.${settings.name}.podless.dev`,
      clientConfig: { url, caBundle: endpoint.caBundle },
      rules,
      namespaceSelector: namespaceSelectorOf(group, settings),
      objectSelector: normalizedSelector(local.labels),
      matchConditions: conditions.length > 0 ? conditions : undefined,
      matchPolicy: 'Equivalent',
      failurePolicy: server.failurePolicy,
      sideEffects: hooks.some(({ options }) => options.writes?.length) ? 'NoneOnDryRun' : 'None',
      timeoutSeconds: Math.max(...hooks.map(({ options }) => options.timeoutSeconds ?? defaultTimeoutSeconds)),
      admissionReviewVersions: ['v1'],
      reinvocationPolicy: server.reinvocationPolicy,
    };
  });
}

export const pausedCondition = { name: 'podless.dev/paused', expression: 'false' };

/**
 * Applies `pause` to a webhook, replacing any earlier pause. Paused hooks are marked in the URL, because a function
 * need not read the cluster and so cannot look the pause up. A webhook with no hook left to run gets a false match
 * condition, so that the API server does not call it at all: it may be down.
 */
export function withPause(webhook: Webhook, pause: Pause): Webhook {
  const url = webhook.clientConfig.url ?? '';
  const listStart = url.lastIndexOf('/') + 1;
  const names = url.slice(listStart).replaceAll(pausedPrefix, '').split(',');
  const list = names.map((name) => (pause.hooks.includes(name) ? pausedPrefix + name : name)).join(',');
  const disabled = pause.all || pause.webhooks || names.every((name) => pause.hooks.includes(name));
  const conditions = (webhook.matchConditions ?? []).filter(({ name }) => name !== pausedCondition.name);
  if (disabled) conditions.push(pausedCondition);
  return {
    ...webhook,
    clientConfig: url ? { ...webhook.clientConfig, url: url.slice(0, listStart) + list } : webhook.clientConfig,
    matchConditions: conditions.length > 0 ? conditions : undefined,
  };
}
