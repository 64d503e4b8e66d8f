/** What `reconcile` needs in order to keep the CRDs and manifests applied. All but lists are granted by name. */

import { isSecret } from '../core/redact.ts';
import type { Settings } from '../core/settings/index.ts';
import type { RuleAccess } from '../hooks/access.ts';
import type { KubeClient } from '../kube/client.ts';
import { type AnyKind, type AnyObject, groupKind, groupOf, type KubeObject, pluralOf } from '../kube/objects.ts';
import { RestMapper } from '../kube/rest-mapper.ts';
import type { Project } from '../project/load.ts';
import { applicationCrd } from '../status/application-crd.ts';
import { Inventory } from './inventory.ts';
import { loadManifests, plannedCrds } from './load/load.ts';
import { isCrd, isNamespace, objectsOf, type Planned, type Reference } from './plan.ts';
import { isPrecious, mayDelete } from './remove.ts';

const rbac = 'rbac.authorization.k8s.io';
const admission = 'admissionregistration.k8s.io';

/** Writes rules for objects, given what is known of their kinds. */
class Rules {
  readonly #kinds: Map<string, AnyKind>;
  readonly #ownNamespaces: Set<string>;

  constructor(kinds: Map<string, AnyKind>, objects: KubeObject[]) {
    this.#kinds = kinds;
    this.#ownNamespaces = new Set(objects.filter(isNamespace).map(({ metadata }) => metadata.name));
  }

  /** Cluster-wide in a namespace that the manifests make, where a Role could not come first and would not last. */
  forKindOf({ apiVersion, kind, metadata }: KubeObject, verbs: string[]): RuleAccess {
    const known = this.#kinds.get(groupKind({ apiVersion, kind })) ?? { apiVersion, kind };
    const namespace = (known.namespaced ?? metadata.namespace) ? (metadata.namespace ?? 'default') : undefined;
    const isOwn = this.#ownNamespaces.has(namespace ?? '');
    return {
      apiGroups: [groupOf(apiVersion)],
      resources: [pluralOf(known)],
      verbs,
      namespace: isOwn ? undefined : namespace,
    };
  }

  forObject(object: KubeObject, verbs: string[]): RuleAccess {
    return { ...this.forKindOf(object, verbs), resourceNames: [object.metadata.name] };
  }
}

function writeRules(rules: Rules, { object, hook, awaited }: Planned, settings: Settings): RuleAccess[] {
  const { prune, onError } = settings.apply;
  const recreates = onError === 'recreate' && !isPrecious(object);
  const verbs = ['get', 'create', 'patch'];
  if (onError !== 'fail') verbs.push('update');
  if (recreates || ((prune || hook) && mayDelete(object, settings))) verbs.push('delete');
  const granted = [rules.forObject(object, verbs)];
  // The dry run that proves a replacement is a create, which has no name.
  if (recreates) granted.push(rules.forKindOf(object, ['create']));
  if (awaited && groupKind(object) === 'PersistentVolumeClaim') {
    granted.push({ apiGroups: ['storage.k8s.io'], resources: ['storageclasses'], verbs: ['get'] });
  }
  return granted;
}

/** One list for each kind: in its namespace if it has just one. A list of Secrets would give their values. */
function listRules(rules: Rules, objects: Planned[]): RuleAccess[] {
  const listed = objects.filter(({ object, hook }) => !hook && !isSecret(object));
  return [...Map.groupBy(listed, ({ object }) => groupKind(object)).values()].map((group) => {
    const [first, ...others] = group.map(({ object }) => rules.forKindOf(object, ['list'])) as [RuleAccess];
    const isSpread = (others as RuleAccess[]).some(({ namespace }) => namespace !== first.namespace);
    return isSpread ? { ...first, namespace: undefined } : first;
  });
}

/** The API server lets nobody hand out rights, or point a policy at objects, that they lack themselves. */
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

const standInFor = ({ group = '*', kind = '*', name, namespace }: Reference): KubeObject => ({
  apiVersion: group ? `${group}/v1` : 'v1',
  kind,
  metadata: { name, namespace },
});

function referenceRule(rules: Rules, reference: Reference, verbs: string[]): RuleAccess {
  const rule = rules.forObject(standInFor(reference), verbs);
  return reference.kind ? rule : { ...rule, resources: ['*'] };
}

async function kindsOf(objects: KubeObject[], planned: Planned[], client?: KubeClient): Promise<Map<string, AnyKind>> {
  const mapper = RestMapper.of(planned);
  const kinds = [...Map.groupBy(objects, groupKind)].map(async ([key, [first]]) => {
    const { apiVersion, kind } = first as KubeObject;
    // A group that does not answer must not stop an install, so its plural is guessed as it is with no cluster.
    return [key, await mapper.discover({ apiVersion, kind }, client).catch(() => ({ apiVersion, kind }))] as const;
  });
  return new Map(await Promise.all(kinds));
}

/** With a `client`, also what it takes to prune the objects that its inventory holds and the manifests do not. */
export async function applyPermissions(
  project: Project,
  settings: Settings,
  client?: KubeClient,
): Promise<RuleAccess[]> {
  const { items } = (await loadManifests(project, settings)).plan;
  const planned = [...plannedCrds(project), ...objectsOf(items)];
  const objects = planned.map(({ object }) => object);
  const earlier =
    client && settings.apply.prune ? [...(await Inventory.load(client, settings.name)).entries.values()] : [];
  const references = items.flatMap(({ deletions, awaited }) => [...deletions, ...awaited]).map(standInFor);
  const policies = objects.filter(
    ({ apiVersion, kind }) => groupOf(apiVersion) === admission && kind.endsWith('Policy'),
  );
  const parameters = policies.flatMap(({ spec }) => spec?.paramKind ?? []);
  const kinds = await kindsOf([applicationCrd, ...objects, ...earlier, ...references, ...parameters], planned, client);
  const rules = new Rules(kinds, [...objects, ...earlier]);
  return [
    rules.forObject(applicationCrd, ['get', 'create', 'patch']),
    ...planned.flatMap((each) => writeRules(rules, each, settings)),
    ...listRules(rules, planned),
    ...objects.flatMap((object) => escalationRules(rules, object, policies)),
    ...objects.filter(isCrd).flatMap((crd) => migrationRules(rules, crd)),
    ...earlier.map((entry) => rules.forObject(entry, mayDelete(entry, settings) ? ['get', 'delete'] : ['get'])),
    ...items.flatMap(({ deletions }) => deletions.map((each) => referenceRule(rules, each, ['get', 'delete']))),
    ...items.flatMap(({ awaited }) => awaited.map((each) => referenceRule(rules, each, ['get']))),
  ];
}
