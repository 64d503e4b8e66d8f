/** Splits RBAC rules into grants, which can be compared, and joins grants into rules again. */
import { compareText, sortedUnique } from '../core/text.ts';
import type { RuleAccess } from '../hooks/access.ts';

/** One verb on one resource. Without `name` or `namespace` it holds for all. */
export interface Grant {
  verb: string;
  group: string;
  resource: string;
  name?: string;
  namespace?: string;
}

const keyOf = ({ namespace, group, resource, name, verb }: Grant): string =>
  JSON.stringify([namespace, group, resource, name, verb]);

export function grantsOf(rules: RuleAccess[]): Grant[] {
  return rules.flatMap(({ apiGroups, resources, verbs, resourceNames = [undefined], namespace }) =>
    apiGroups.flatMap((group) =>
      resources.flatMap((resource) =>
        resourceNames.flatMap((name) => verbs.map((verb) => ({ verb, group, resource, name, namespace }))),
      ),
    ),
  );
}

/**
 * The keys of the grants that would cover this one: itself, or the same for any name or namespace. `*` is not expanded.
 */
const keysCovering = (grant: Grant): string[] =>
  [...new Set([grant.name, undefined])].flatMap((name) =>
    [...new Set([grant.namespace, undefined])].map((namespace) => keyOf({ ...grant, name, namespace })),
  );

/** Those of `wanted` that `held` does not cover. */
export function without(wanted: Grant[], held: Grant[]): Grant[] {
  const keys = new Set(held.map(keyOf));
  return wanted.filter((grant) => !keysCovering(grant).some((key) => keys.has(key)));
}

/** Joins rules that differ only in `field`. */
function joined(rules: RuleAccess[], field: 'verbs' | 'resourceNames' | 'resources'): RuleAccess[] {
  const alike = Map.groupBy(rules, (rule) => JSON.stringify({ ...rule, [field]: rule[field] && true }));
  return [...alike.values()].map((group) => {
    const first = group[0] as RuleAccess;
    return { ...first, [field]: first[field] && sortedUnique(group.flatMap((rule) => rule[field] ?? [])) };
  });
}

/** A short list of rules that grant exactly these, in an order that does not depend on the input's. */
export function rulesOf(grants: Grant[]): RuleAccess[] {
  const byKey = new Map(grants.map((grant) => [keyOf(grant), grant]));
  const singles = [...byKey]
    .filter(([key, grant]) => !keysCovering(grant).some((wider) => wider !== key && byKey.has(wider)))
    .sort(([a], [b]) => compareText(a, b))
    .map(([, { group, resource, name, verb, namespace }]) => ({
      apiGroups: [group],
      resources: [resource],
      resourceNames: name === undefined ? undefined : [name],
      verbs: [verb],
      namespace,
    }));
  return joined(joined(joined(singles, 'verbs'), 'resourceNames'), 'resources');
}

const namesShown = 3;

/** Such as `get, list on deployments.apps in shop`. */
export function describeRule({ apiGroups: [group], resources, resourceNames, verbs, namespace }: RuleAccess): string {
  const what = resources.map((resource) => (group ? resource.replace(/$|(?=\/)/, `.${group}`) : resource)).join(', ');
  const more = (resourceNames?.length ?? 0) - namesShown;
  const names = resourceNames && ` named ${resourceNames.slice(0, namesShown).join(', ')}`;
  return `${verbs.join(', ')} on ${what}${names ?? ''}${more > 0 ? ` and ${more} more` : ''}${namespace ? ` in ${namespace}` : ''}`;
}
