/** The RBAC rules that `reconcile` needs for the CRDs and manifests. Nearly all are granted by name. */
import pMap from 'p-map';
import { isSecret } from '../core/redact.ts';
import type { Settings } from '../core/settings/index.ts';
import { sortedUnique } from '../core/text.ts';
import type { RuleAccess } from '../hooks/access.ts';
import type { KubeClient } from '../kube/client.ts';
import { Namespace } from '../kube/kinds.ts';
import { type AnyKind, type AnyObject, groupKind, groupOf, type KubeObject, pluralOf } from '../kube/objects.ts';
import { RestMapper } from '../kube/rest-mapper.ts';
import { holdsData, mayDelete } from './delete.ts';
import { readInventory } from './inventory.ts';
import { crdManifests, loadManifests, type ManifestSource } from './load/load.ts';
import { isCrd, isNamespace, type Manifest, objectsOf, type Reference } from './plan.ts';

const rbac = 'rbac.authorization.k8s.io';
const admission = 'admissionregistration.k8s.io';

/** Builds RBAC rules for objects, given the plurals and scopes of their kinds. */
interface Rules {
  forKindOf(object: KubeObject, verbs: string[]): RuleAccess;
  forObject(object: KubeObject, verbs: string[]): RuleAccess;
}

async function rulesFor(objects: KubeObject[], mapper: RestMapper, client?: KubeClient): Promise<Rules> {
  const discovered = [...Map.groupBy(objects, groupKind)].map(async ([key, [first]]) => {
    const { apiVersion, kind } = first as KubeObject;
    // A group that does not answer must not stop an install, so its plural is guessed as it is with no cluster.
    return [key, await mapper.discover({ apiVersion, kind }, client).catch(() => undefined)] as const;
  });
  const kinds = new Map(await Promise.all(discovered));
  function forKindOf({ apiVersion, kind, metadata }: KubeObject, verbs: string[]): RuleAccess {
    const known: AnyKind = kinds.get(groupKind({ apiVersion, kind })) ?? { apiVersion, kind };
    const namespace = (known.namespaced ?? metadata.namespace) ? (metadata.namespace ?? 'default') : undefined;
    return { apiGroups: [groupOf(apiVersion)], resources: [pluralOf(known)], verbs, namespace };
  }
  return {
    forKindOf,
    forObject: (object, verbs) => ({ ...forKindOf(object, verbs), resourceNames: [object.metadata.name] }),
  };
}

function writeRules(rules: Rules, { object, hook, awaited }: Manifest, settings: Settings): RuleAccess[] {
  const { prune, onError } = settings.apply;
  const recreates = onError === 'recreate' && !holdsData(object);
  const verbs = ['get', 'create', 'patch'];
  if (onError !== 'fail') verbs.push('update');
  if (recreates || ((prune || hook) && mayDelete(object, settings))) verbs.push('delete');
  const granted = [rules.forObject(object, verbs)];
  // A replacement is first checked by a dry-run create, which RBAC cannot restrict by name.
  if (recreates) granted.push(rules.forKindOf(object, ['create']));
  if (awaited && groupKind(object) === 'PersistentVolumeClaim') {
    granted.push({ apiGroups: ['storage.k8s.io'], resources: ['storageclasses'], verbs: ['get'] });
  }
  return granted;
}

/** One list for each kind: in its namespace if it has just one. A list of Secrets would give their values. */
function listRules(rules: Rules, objects: Manifest[]): RuleAccess[] {
  const listed = objects.filter(({ object, hook }) => !hook && !isSecret(object));
  return [...Map.groupBy(listed, ({ object }) => groupKind(object)).values()].map((group) => {
    const [first, ...others] = group.map(({ object }) => rules.forKindOf(object, ['list'])) as [RuleAccess];
    const isSpread = (others as RuleAccess[]).some(({ namespace }) => namespace !== first.namespace);
    return isSpread ? { ...first, namespace: undefined } : first;
  });
}

/** The API server lets nobody grant permissions that they lack, or give a policy parameters that they cannot read. */
function escalationRules(rules: Rules, object: AnyObject, policies: AnyObject[]): RuleAccess[] {
  const { kind, metadata, roleRef, spec } = object;
  if (groupOf(object.apiVersion) === rbac) {
    if (!roleRef) return [rules.forObject(object, ['escalate'])];
    const resources = [roleRef.kind === 'Role' ? 'roles' : 'clusterroles'];
    return [{ ...rules.forKindOf(object, ['bind']), resources, resourceNames: [String(roleRef.name)] }];
  }
  if (groupOf(object.apiVersion) !== admission) return [];
  const policyName = kind.endsWith('Binding') ? spec?.paramRef && spec.policyName : metadata.name;
  const paramKind = policies.find((policy) => policy.metadata.name === policyName)?.spec?.paramKind;
  if (!paramKind) return [];
  // The check asks for the literal name `*`, which no object has.
  const parameter = { ...paramKind, metadata: { name: spec.paramRef?.name ?? '*' } };
  return [{ ...rules.forObject(parameter, ['get']), namespace: undefined }];
}

/** Dropping a stored version means rewriting every object, then trimming the CRD's status. */
const migrationRules = (rules: Rules, crd: AnyObject): RuleAccess[] => [
  { apiGroups: [crd.spec.group], resources: [crd.spec.names.plural], verbs: ['list', 'patch'] },
  { ...rules.forObject(crd, ['patch']), resources: ['customresourcedefinitions/status'] },
];

const wildcardObject = ({ group = '*', kind = '*', name, namespace }: Reference): KubeObject => ({
  apiVersion: group ? `${group}/v1` : 'v1',
  kind,
  metadata: { name, namespace },
});

function referenceRule(rules: Rules, reference: Reference, verbs: string[]): RuleAccess {
  const rule = rules.forObject(wildcardObject(reference), verbs);
  return reference.kind ? rule : { ...rule, resources: ['*'] };
}

/** `builtInCrd` is podless's own. With a `client`, the rules also allow pruning what that cluster's inventory holds. */
export async function applyPermissions(
  project: ManifestSource,
  builtInCrd: KubeObject,
  settings: Settings,
  client?: KubeClient,
): Promise<RuleAccess[]> {
  const { items } = (await loadManifests(project, settings)).plan;
  const manifests = [...crdManifests(project), ...objectsOf(items)];
  const objects = manifests.map(({ object }) => object);
  const inventoried =
    client && settings.apply.prune ? ((await readInventory(client, settings.name))?.objects ?? []) : [];
  const references = items.flatMap(({ deletions, awaited }) => [...deletions, ...awaited]).map(wildcardObject);
  const policies = objects.filter(
    ({ apiVersion, kind }) => groupOf(apiVersion) === admission && kind.endsWith('Policy'),
  );
  const parameters = policies.flatMap(({ spec }) => spec?.paramKind ?? []);
  const named = [builtInCrd, ...objects, ...inventoried, ...references, ...parameters];
  const rules = await rulesFor(named, RestMapper.of(manifests), client);
  const needed = [
    rules.forObject(builtInCrd, ['get', 'create', 'patch']),
    ...manifests.flatMap((each) => writeRules(rules, each, settings)),
    ...listRules(rules, manifests),
    ...objects.flatMap((object) => escalationRules(rules, object, policies)),
    ...objects.filter(isCrd).flatMap((crd) => migrationRules(rules, crd)),
    ...items.flatMap(({ awaited }) => awaited.map((each) => referenceRule(rules, each, ['get']))),
  ];
  const deleting = [
    ...inventoried.map((entry) => rules.forObject(entry, mayDelete(entry, settings) ? ['get', 'delete'] : ['get'])),
    ...items.flatMap(({ deletions }) => deletions.map((each) => referenceRule(rules, each, ['get', 'delete']))),
  ];
  // A Role needs its namespace, and one that is gone must not be created again just to delete something in it.
  const namespaces = sortedUnique([...needed, ...deleting].flatMap(({ namespace }) => namespace ?? []));
  const gone = await deletedNamespaces(namespaces, client);
  // In a Namespace that the manifests create, no Role can exist beforehand, so the rules are cluster-wide.
  const ownNamespaces = new Set([...objects, ...inventoried].filter(isNamespace).map(({ metadata }) => metadata.name));
  const scoped = (rule: RuleAccess): RuleAccess => {
    if (rule.namespace && isForGenerated(rule)) return { ...rule, resourceNames: undefined };
    return ownNamespaces.has(rule.namespace ?? '') ? { ...rule, namespace: undefined } : rule;
  };
  return [
    ...needed.map(scoped),
    ...deleting.map(scoped).filter(({ namespace }) => !gone.has(namespace ?? '')),
    // This tells a namespace that took its Role along from a missing permission.
    ...namespaces.map((name) => ({
      apiGroups: [''],
      resources: ['namespaces'],
      verbs: ['get'],
      resourceNames: [name],
    })),
  ];
}

/**
 * kustomize's generators end a name with a hash of the content, so each edit gives a new name. RBAC has no prefixes, so
 * such a rule covers the kind, and is never wider than its namespace.
 */
const isForGenerated = ({ apiGroups, resources, resourceNames }: RuleAccess): boolean =>
  apiGroups[0] === '' &&
  ['configmaps', 'secrets'].includes(resources[0] ?? '') &&
  /-[2456789bcdfghkmt]{10}$/.test(resourceNames?.[0] ?? '');

async function deletedNamespaces(names: string[], client: KubeClient | undefined): Promise<Set<string>> {
  if (!client) return new Set();
  const found = await pMap(names, (name) => client.get(Namespace, { name }), { concurrency: 16 });
  return new Set(names.filter((_, index) => !found[index] || found[index].metadata.deletionTimestamp));
}
