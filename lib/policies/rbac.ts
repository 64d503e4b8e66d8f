/** Rules for RBAC. The API server makes its own roles again at each start, and does not start if that is refused. */
import * as z from 'zod/mini';
import { accessControlGroups } from '../core/names.ts';
import { type AdmissionContext, validate } from '../index.ts';
import { ClusterRole, ClusterRoleBinding, Role, RoleBinding } from '../kinds.ts';
import { checkOptions, listOf, type PolicyOptions, type Validator } from './options.ts';
import { denyUnlessKept } from './updates.ts';

/** The API server, the add-on manager, and the users of EKS's own control plane. */
const isControlPlane = ({ username = '' }: AdmissionContext['userInfo']): boolean =>
  username === 'system:apiserver' || username === 'system:addon-manager' || username.startsWith('eks:');

/** The options of `noClusterAdmin`. */
export interface NoClusterAdminOptions extends PolicyOptions {
  /** More ClusterRoles that nobody may be bound to, besides `cluster-admin`. */
  clusterRoles?: string[];
}

/** The built-in binding grants nothing, as the API server authorizes that group before it asks RBAC. */
const isBuiltInBinding = ({ kind, metadata, subjects = [] }: RoleBinding): boolean =>
  kind === 'ClusterRoleBinding' &&
  metadata.name === 'cluster-admin' &&
  subjects.every((subject) => subject.kind === 'Group' && subject.name === 'system:masters');

/**
 * Denies a ClusterRoleBinding or a RoleBinding to `cluster-admin`, and any new subject in an older one.
 *
 * @example
 * export const admins = noClusterAdmin();
 */
export function noClusterAdmin(given: NoClusterAdminOptions = {}): Validator {
  checkOptions('noClusterAdmin', given, {
    clusterRoles: z.optional(listOf(z.string('expected the name of a ClusterRole'), 'ClusterRoles', 0)),
  });
  const { clusterRoles = [], ...options } = given;
  return validate([ClusterRoleBinding, RoleBinding], options, ({ object, oldObject, operation, userInfo }) => {
    const { roleRef, subjects = [] } = object;
    if (roleRef.kind !== 'ClusterRole' || !['cluster-admin', ...clusterRoles].includes(roleRef.name)) return undefined;
    if (isControlPlane(userInfo) || isBuiltInBinding(object)) return undefined;
    const before = oldObject?.subjects ?? [];
    const isKept =
      operation === 'UPDATE' &&
      subjects.every(({ kind, name, namespace }) =>
        before.some((old) => old.kind === kind && old.name === name && old.namespace === namespace),
      );
    return denyUnlessKept(isKept, `must not bind the ClusterRole ${roleRef.name}`, 'roleRef.name');
  });
}

type Rule = NonNullable<Role['rules']>[number];

/** Kubernetes' own roles that have a wildcard. */
const builtInRoles = [
  'cluster-admin',
  'system:controller:disruption-controller',
  'system:controller:generic-garbage-collector',
  'system:controller:horizontal-pod-autoscaler',
  'system:controller:namespace-controller',
  'system:controller:resourcequota-controller',
  'system:kube-controller-manager',
  'system:kubelet-api-admin',
];

const aggregator = 'system:serviceaccount:kube-system:clusterrole-aggregation-controller';

const aggregatedRoles = ['admin', 'edit', 'view'];

/** A name alone exempts nothing, as a user could delete the role and make another. */
function isBuiltInRole({ object: { kind, metadata }, userInfo: { username } }: AdmissionContext<Role>): boolean {
  if (kind !== 'ClusterRole') return false;
  if (username === 'podless:audit') return [...builtInRoles, ...aggregatedRoles].includes(metadata.name);
  // Into any other role, an aggregationRule could have the rules of cluster-admin copied.
  return username === aggregator && aggregatedRoles.includes(metadata.name);
}

/** The project's own `status` function lists, and may annotate, every resource of certain groups. None has Secrets. */
const isStatusRule = ({ object, hook }: AdmissionContext<Role>, { apiGroups = [], verbs }: Rule): boolean =>
  object.kind === 'ClusterRole' &&
  object.metadata.name === `podless:${hook.project}:status` &&
  !apiGroups.some((group) => group === '' || group === '*') &&
  verbs.every(
    (verb) => verb === 'list' || (verb === 'patch' && !apiGroups.some((group) => accessControlGroups.includes(group))),
  );

const lists = ['apiGroups', 'resources', 'verbs', 'nonResourceURLs'] as const;

/** RBAC also takes a star for the resource before a subresource, such as `scale`, and every URL starts with a slash. */
const isWildcard = (entry: string): boolean => /^\/?\*+$/.test(entry) || entry.startsWith('*/');

/** Whether `old` grants all that `rule` does. A rule with no `resourceNames` is for every name. */
function covers(old: Rule, rule: Rule): boolean {
  const [oldNames, names] = [old.resourceNames ?? [], rule.resourceNames ?? []];
  return (
    (oldNames.length === 0 || (names.length > 0 && names.every((name) => oldNames.includes(name)))) &&
    lists.every((list) => (rule[list] ?? []).every((entry) => old[list]?.some((had) => had === entry || had === '*')))
  );
}

/**
 * Denies a Role or a ClusterRole with a wildcard among its `apiGroups`, `resources`, `verbs` or `nonResourceURLs`.
 *
 * @example
 * export const wildcards = noWildcardRbac();
 */
export function noWildcardRbac(options: PolicyOptions = {}): Validator {
  checkOptions('noWildcardRbac', options, {});
  return validate([ClusterRole, Role], options, (context) => {
    const { object, oldObject, operation, userInfo } = context;
    if (isControlPlane(userInfo) || isBuiltInRole(context)) return [];
    return (object.rules ?? []).flatMap((rule, index) =>
      lists
        .filter((list) => rule[list]?.some(isWildcard) && !isStatusRule(context, rule))
        .map((list) => {
          const isKept = operation === 'UPDATE' && (oldObject?.rules ?? []).some((old) => covers(old, rule));
          return denyUnlessKept(
            isKept,
            `a rule must name its ${list}, and not use a wildcard`,
            `rules[${index}].${list}`,
          );
        }),
    );
  });
}
