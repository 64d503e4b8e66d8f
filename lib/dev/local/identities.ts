/** Local functions run under the same RBAC as deployed ones, so that a missing permission shows before a deploy. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type FunctionName, hasIdentity, stateNamespace } from '../../core/names.ts';
import type { Settings } from '../../core/settings/index.ts';
import { KubeClient } from '../../kube/client.ts';
import { localConnection } from '../../kube/connection.ts';
import { Namespace } from '../../kube/kinds.ts';
import { kubeconfigPrinter } from '../../kube/print-kubeconfig.ts';
import type { Project } from '../../project/load.ts';
import type { Grant } from '../../rbac/grants.ts';
import { installPermissions, namespacesOf } from '../../rbac/install.ts';
import type { Permissions } from '../../rbac/objects.ts';
import { type PermissionsSource, permissionsToInstall } from '../../rbac/permissions.ts';

/** A cluster for a local stack to serve. */
export interface ServedCluster {
  settings: Settings;
  /** The path of a kubeconfig whose user may install the project's RBAC. */
  kubeconfig: string;
  /** Leave it to the user to create the namespaces that hooks name. */
  leavesNamespaces?: boolean;
}

// Managed clusters may grant less. Each reload asks for new tokens.
const expirationSeconds = 7 * 24 * 3600;

async function requestToken(client: KubeClient, project: string, name: FunctionName): Promise<string> {
  const { status } = await client.api.request<{ status: { token: string } }>({
    method: 'POST',
    path: `/api/v1/namespaces/${stateNamespace(project)}/serviceaccounts/${name}/token`,
    body: { apiVersion: 'authentication.k8s.io/v1', kind: 'TokenRequest', spec: { expirationSeconds } },
    repeatable: true,
  });
  return status.token;
}

/** A Role needs its namespace, so a permission in one that does not exist yet is granted cluster-wide. */
async function withoutAbsentNamespaces(
  client: KubeClient,
  project: string,
  permissions: Permissions,
): Promise<Permissions> {
  const named = namespacesOf(project, permissions);
  const found = await Promise.all(named.map((name) => client.get(Namespace, { name })));
  const absent = named.filter((_, index) => !found[index]);
  const widened = (grant: Grant): Grant =>
    absent.includes(grant.namespace ?? '') ? { ...grant, namespace: undefined } : grant;
  return new Map([...permissions].map(([name, grants]) => [name, grants.map(widened)]));
}

/** Works out the functions' permissions in this cluster, and installs them. */
export async function grantPermissions(
  functions: readonly FunctionName[],
  source: Required<PermissionsSource>,
  { prune, leavesNamespaces }: { prune: boolean; leavesNamespaces?: boolean },
): Promise<void> {
  const { client, settings } = source;
  const exact = await permissionsToInstall(functions, source);
  const permissions = leavesNamespaces ? await withoutAbsentNamespaces(client, settings.name, exact) : exact;
  await installPermissions(client, settings.name, permissions, { prune });
}

/** Gives each function its own identity in the cluster, and returns the paths of their kubeconfigs, in `folder`. */
export async function functionKubeconfigs(
  project: Project,
  { settings, kubeconfig, leavesNamespaces }: ServedCluster,
  functions: readonly FunctionName[],
  folder: string,
): Promise<Partial<Record<FunctionName, string>>> {
  const client = KubeClient.connect(localConnection({ kubeconfig }));
  await grantPermissions(functions, { project, settings, client }, { prune: true, leavesNamespaces });
  const print = await kubeconfigPrinter(client.connection);
  const entries = functions.filter(hasIdentity).map(async (name) => {
    const file = join(folder, `${settings.cluster.name}.${name}.kubeconfig`);
    writeFileSync(file, print(await requestToken(client, settings.name, name)), { mode: 0o600 });
    return [name, file];
  });
  return Object.fromEntries(await Promise.all(entries));
}
