import { accessControlGroups, stateNamespace } from '../core/names.ts';
import type { Settings } from '../core/settings/index.ts';
import { sortedUnique } from '../core/text.ts';
import { builtInGroups } from '../health/built-in/index.ts';
import type { RuleAccess } from '../hooks/access.ts';
import type { KubeClient } from '../kube/client.ts';
import { CustomResourceDefinition } from '../kube/kinds.ts';
import { type AnyKind, groupKind, groupOf } from '../kube/objects.ts';
import { applicationGroup } from './application.ts';
import { configName } from './config.ts';

/** RBAC cannot say "all but Secrets", so the core group is spelled out. */
const coreResources = [
  'configmaps',
  'endpoints',
  'events',
  'limitranges',
  'namespaces',
  'nodes',
  'persistentvolumeclaims',
  'persistentvolumes',
  'pods',
  'podtemplates',
  'replicationcontrollers',
  'resourcequotas',
  'serviceaccounts',
  'services',
];

const rule = (apiGroups: string[], resources: string[], ...verbs: string[]): RuleAccess => ({
  apiGroups,
  resources,
  verbs,
});

const readsConfig: RuleAccess = { ...rule([''], ['configmaps'], 'get'), resourceNames: [configName] };

const readsLease = ({ name }: Settings, lease: string): RuleAccess => ({
  ...rule(['coordination.k8s.io'], ['leases'], 'get'),
  resourceNames: [lease],
  namespace: stateNamespace(name),
});

function secretPermissions({ status }: Settings): RuleAccess[] {
  const secrets = rule([''], ['secrets'], 'list');
  if (!status.secrets) return [];
  return status.namespaces?.length ? status.namespaces.map((namespace) => ({ ...secrets, namespace })) : [secrets];
}

function annotationPermissions({ name, status }: Settings, groups: string[]): RuleAccess[] {
  if (!status.annotateComponents) return [];
  const annotatedGroups = groups.filter((group) => !accessControlGroups.includes(group));
  return [
    rule([''], coreResources, 'patch'),
    rule(annotatedGroups, ['*'], 'patch'),
    { ...rule([''], ['configmaps'], 'get', 'list', 'create', 'update', 'delete'), namespace: stateNamespace(name) },
  ];
}

/** The API groups of the cluster's CRDs. Aggregated APIs are left out: some of them serve credentials. */
export async function definedGroups(client: KubeClient): Promise<string[]> {
  const crds = await client.list(CustomResourceDefinition, { metadataOnly: true });
  return sortedUnique(crds.map(({ metadata: { name } }) => name.slice(name.indexOf('.') + 1)));
}

/**
 * The status function's RBAC rules, besides those for its Lease. `knownGroups` are the custom API groups that the
 * project or the cluster defines: no wildcard can cover those without covering Secrets too.
 */
export function statusPermissions(settings: Settings, knownGroups: string[] = []): RuleAccess[] {
  const groups = sortedUnique([...builtInGroups, ...knownGroups, ...settings.status.groups]).filter(Boolean);
  return [
    rule([applicationGroup], ['applications'], 'get', 'list', 'create', 'patch', 'delete'),
    rule([applicationGroup], ['applications/status'], 'patch'),
    rule([''], coreResources, 'list'),
    rule(groups, ['*'], 'list'),
    rule(['apiextensions.k8s.io'], ['customresourcedefinitions'], 'get'),
    rule(['storage.k8s.io'], ['storageclasses'], 'get'),
    readsConfig,
    readsLease(settings, 'reconcile'),
    // The inventory's shards have generated names.
    { ...rule([''], ['configmaps'], 'get'), namespace: stateNamespace(settings.name) },
    rule([''], ['events'], 'get', 'create', 'patch'),
    ...secretPermissions(settings),
    ...annotationPermissions(settings, groups),
  ];
}

/** The page reads the stored statuses, the namespaces in scope, and the time of the last run from the Lease of `status`. */
export const pagePermissions = (settings: Settings): RuleAccess[] => [
  rule([applicationGroup], ['applications'], 'list'),
  readsConfig,
  readsLease(settings, 'status'),
];

/** Tells the user how to give the function permission to list a kind. */
export function permissionHint(kind: AnyKind): string {
  const install = 'run "podless install"';
  if (groupKind(kind) === 'Secret') return `set status.secrets to true in podless.yaml, and ${install}`;
  const group = groupOf(kind.apiVersion);
  return builtInGroups.includes(group)
    ? install
    : `${install}, which covers the CRDs that exist by then; or first add ${group} to status.groups in podless.yaml`;
}
