import { canonicalJson } from '../../core/json.ts';
import { functionGroup, serviceAccountUser } from '../../core/names.ts';
import { type Endpoint, routeUrl } from '../../core/route-token.ts';
import type { Settings } from '../../core/settings/index.ts';
import { sortedUnique } from '../../core/text.ts';
import { listed } from '../../hooks/access.ts';
import type { MatchCondition, WebhookRule } from '../../hooks/admission.ts';
import { defaultTimeoutSeconds, exemptNamespaces } from '../../hooks/match-rules.ts';
import type { MutatingWebhookConfiguration } from '../../kube/kinds.ts';
import { pluralOf } from '../../kube/objects.ts';
import type { LabelRequirement, LabelSelector } from '../../kube/selectors.ts';
import type { Group } from './groups.ts';

export type Webhook = NonNullable<MutatingWebhookConfiguration['webhooks']>[number];

/** One rule for each set of operations, naming each resource once. */
function rulesOf({ matchRules }: Group): WebhookRule[] {
  const byResource = new Map<string, WebhookRule>();
  for (const { rule } of matchRules) {
    for (const resource of rule.resources) {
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

/** Kubelets and controllers write status all day, and each call is billed. */
function metadataCondition({ matchRules }: Group): MatchCondition[] {
  const subresources = (via: string): string[] =>
    matchRules.flatMap((reach) =>
      reach.via === via ? reach.rule.resources.map((path) => path.split('/')[1] ?? '') : [],
    );
  const quiet = sortedUnique(subresources('metadata').filter((name) => !listed(subresources('request'), name)));
  const other = `!(request.?subResource.orValue('') in ${JSON.stringify(quiet)})`;
  const expression = `${other} || ${changed('metadata.labels')} || ${changed('metadata.annotations')}`;
  return quiet.length > 0 ? [{ name: 'podless.dev/metadata-changed', expression }] : [];
}

const templateCondition: MatchCondition = {
  name: 'podless.dev/template-changed',
  expression: `oldObject == null || ${changed('spec.template')} || ${changed('spec.jobTemplate.spec.template')}`,
};

/** What `reconcile` writes in order to recover, outside the exempt namespaces. */
const recoveryResources = {
  '': ['events'],
  'apiextensions.k8s.io': ['customresourcedefinitions'],
  'authorization.k8s.io': ['selfsubjectaccessreviews', 'selfsubjectrulesreviews'],
};

function recoveryCondition(rules: WebhookRule[], project: string): MatchCondition[] {
  const covered = Object.entries(recoveryResources).flatMap(([group, resources]) =>
    resources.filter((resource) =>
      rules.some(
        (rule) =>
          listed(rule.apiGroups, group) &&
          listed(
            rule.resources.map((path) => path.split('/')[0] ?? ''),
            resource,
          ),
      ),
    ),
  );
  const isReconcile =
    `request.userInfo.?username.orValue('') == '${serviceAccountUser(project, 'reconcile')}' || ` +
    `'${functionGroup(project, 'reconcile')}' in request.userInfo.?groups.orValue([])`;
  const expression = `!(request.resource.resource in ${JSON.stringify(covered)} && (${isReconcile}))`;
  return covered.length > 0 ? [{ name: 'podless.dev/not-recovery', expression }] : [];
}

/** As the API server stores a selector: with no empty parts. */
function stored(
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
  return stored(server.namespaceSelector, byName);
}

function labelOf({ server, matchRules }: Group): string {
  const kind = matchRules[0]?.kind;
  if (server.subject === 'templates') return 'workloads';
  return kind ? pluralOf(kind).slice(0, 55) : 'rules';
}

/** Every field that the API server would default is spelt out, so that a live webhook can be compared with these. */
export function webhooksOf(
  route: 'validate' | 'mutate',
  groups: Group[],
  settings: Settings,
  endpoint: Endpoint,
): Webhook[] {
  const url = routeUrl(endpoint, route, settings.cluster.name);
  const uses = new Map<string, number>();
  return groups.map((group) => {
    const { hooks, server, local } = group;
    const label = labelOf(group);
    const use = (uses.get(label) ?? 0) + 1;
    uses.set(label, use);
    const rules = rulesOf(group);
    const conditions = [
      ...server.conditions,
      ...(server.subject === 'templates' ? [templateCondition] : metadataCondition(group)),
      ...recoveryCondition(rules, settings.name),
    ];
    return {
      name: `${label}${use > 1 ? `-${use}` : ''}.${settings.name}.podless.dev`,
      clientConfig: { url: `${url}/${hooks.map(({ name }) => name).join(',')}`, caBundle: endpoint.caBundle },
      rules,
      namespaceSelector: namespaceSelectorOf(group, settings),
      objectSelector: stored(local.labels),
      matchConditions: conditions.length > 0 ? conditions : undefined,
      matchPolicy: 'Equivalent',
      failurePolicy: server.failurePolicy,
      sideEffects: hooks.some(({ options }) => options.writes?.length) ? 'NoneOnDryRun' : 'None',
      timeoutSeconds: Math.max(...hooks.map(({ options }) => options.timeoutSeconds ?? defaultTimeoutSeconds)),
      admissionReviewVersions: ['v1'],
      reinvocationPolicy: route === 'mutate' ? 'Never' : undefined,
    };
  });
}
