/** The permissions that the functions have in a cluster. */
import pMap from 'p-map';
import { type FunctionName, functionGroup, serviceAccountUser, stateNamespace } from '../core/names.ts';
import type { KubeClient } from '../kube/client.ts';
import { ClusterRole, ClusterRoleBinding, Role, RoleBinding, ServiceAccount } from '../kube/kinds.ts';
import type { AnyKind, AnyObject } from '../kube/objects.ts';
import { describeRule, type Grant, grantsOf, rulesOf, without } from './grants.ts';
import { functionLabel, type Permissions, rbacLabel } from './objects.ts';

export const concurrency = 16;

/** The objects that `podless install` or `podless dev` made for a project. */
export async function readIdentities(client: KubeClient, project: string): Promise<AnyObject[]> {
  const labels = { [rbacLabel]: project };
  const lists = await Promise.all([
    ...[ClusterRoleBinding, RoleBinding, ClusterRole, Role].map((kind: AnyKind) => client.list(kind, { labels })),
    client.list(ServiceAccount, { labels, namespace: stateNamespace(project) }),
  ]);
  return lists.flat();
}

export const functionOf = ({ metadata }: AnyObject): string | undefined => metadata.labels?.[functionLabel];

/** What a function's roles among `identities` grant, counting only the roles that are still bound to it. */
export function heldBy(name: FunctionName, identities: AnyObject[]): Grant[] {
  const own = identities.filter((object) => functionOf(object) === name);
  const bound = new Set(own.filter(({ subjects }) => subjects?.length >= 2).map(({ metadata }) => metadata.namespace));
  return own.flatMap(({ rules, metadata: { namespace } }) =>
    bound.has(namespace)
      ? grantsOf((rules ?? []).map((rule: object) => ({ apiGroups: [], resources: [], ...rule, namespace })))
      : [],
  );
}

/** Asks the API server, so permissions from any binding count. */
export async function isAllowed(
  client: KubeClient,
  project: string,
  name: FunctionName,
  grant: Grant,
): Promise<boolean> {
  const [resource, subresource] = grant.resource.split('/');
  const spec = {
    user: serviceAccountUser(project, name),
    groups: [functionGroup(project, name), 'system:authenticated'],
    resourceAttributes: { ...grant, resource, subresource },
  };
  const { status } = await client.api.request<{ status: { allowed: boolean } }>({
    method: 'POST',
    path: '/apis/authorization.k8s.io/v1/subjectaccessreviews',
    body: { apiVersion: 'authorization.k8s.io/v1', kind: 'SubjectAccessReview', spec },
  });
  return status.allowed;
}

// After this many refusals the function plainly lacks its role, and the other grants count as missing unasked.
const maxRefusals = 50;

async function missingOf(
  client: KubeClient,
  project: string,
  name: FunctionName,
  unconfirmed: Grant[],
): Promise<Grant[]> {
  const missing: Grant[] = [];
  async function ask(grant: Grant): Promise<void> {
    if (missing.length >= maxRefusals || !(await isAllowed(client, project, name, grant))) missing.push(grant);
  }
  await pMap(unconfirmed, ask, { concurrency });
  return missing;
}

const describeGrants = (name: FunctionName, grants: Grant[]): string[] =>
  rulesOf(grants).map((rule) => `${name}: ${describeRule(rule)}`);

/** A line for each rule that was installed, and is not among `needed`. */
export const surplusPermissions = (needed: Permissions, identities: AnyObject[]): string[] =>
  [...new Set(identities.map(functionOf) as FunctionName[])].flatMap((name) =>
    describeGrants(name, without(heldBy(name, identities), needed.get(name) ?? [])),
  );

/** A line for each rule that a function needs and lacks. */
export async function missingPermissions(client: KubeClient, project: string, needed: Permissions): Promise<string[]> {
  const identities = await readIdentities(client, project);
  const missing = [...needed].map(async ([name, grants]) =>
    describeGrants(name, await missingOf(client, project, name, without(grants, heldBy(name, identities)))),
  );
  return (await Promise.all(missing)).flat();
}
