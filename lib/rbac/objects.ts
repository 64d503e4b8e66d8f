/** The objects that give each function its identity and permissions. */
import { type FunctionName, functionGroup, projectLabel, stateNamespace } from '../core/names.ts';
import type { RuleAccess } from '../hooks/access.ts';
import type { AnyObject, ObjectMeta } from '../kube/objects.ts';
import { type Grant, rulesOf } from './grants.ts';

export type Permissions = Map<FunctionName, Grant[]>;

/** Marks these objects. The project label would not do, as the project's own manifests may carry it too. */
export const rbacLabel = 'podless.dev/rights-of';
export const functionLabel = 'podless.dev/function';

/** On the state namespace: which entry of `clusters` this cluster is. */
export const clusterAnnotation = 'podless.dev/cluster';

const apiGroup = 'rbac.authorization.k8s.io';

export const identityLabels = (project: string, name: FunctionName): Record<string, string> => ({
  [rbacLabel]: project,
  [functionLabel]: name,
});

export const namespaceObject = (metadata: ObjectMeta): AnyObject => ({ apiVersion: 'v1', kind: 'Namespace', metadata });

export const stateNamespaceObject = (project: string, cluster?: string): AnyObject =>
  namespaceObject({
    name: stateNamespace(project),
    labels: { [projectLabel]: project },
    annotations: cluster ? { [clusterAnnotation]: cluster } : undefined,
  });

function roleAndBinding(project: string, name: FunctionName, rules: RuleAccess[], namespace?: string): AnyObject[] {
  const apiVersion = `${apiGroup}/v1`;
  const kind = namespace ? 'Role' : 'ClusterRole';
  const group = functionGroup(project, name);
  const metadata = { name: group, namespace, labels: identityLabels(project, name) };
  const subjects = [
    { kind: 'ServiceAccount', name, namespace: stateNamespace(project) },
    { apiGroup, kind: 'Group', name: group },
  ];
  return [
    { apiVersion, kind, metadata, rules: rules.map(({ namespace: _namespace, ...rule }) => rule) },
    { apiVersion, kind: `${kind}Binding`, metadata, roleRef: { apiGroup, kind, name: group }, subjects },
  ];
}

/** A function signs in as its ServiceAccount with a kubeconfig, and as its group with IAM. */
export function identityObjects(project: string, permissions: Permissions): AnyObject[] {
  return [...permissions].flatMap(([name, grants]) => [
    {
      apiVersion: 'v1',
      kind: 'ServiceAccount',
      metadata: { name, namespace: stateNamespace(project), labels: identityLabels(project, name) },
      automountServiceAccountToken: false,
    },
    ...[...Map.groupBy(rulesOf(grants), (rule) => rule.namespace)].flatMap(([namespace, rules]) =>
      roleAndBinding(project, name, rules, namespace),
    ),
  ]);
}
