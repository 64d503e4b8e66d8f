import pMap from 'p-map';
import { jsonEqual } from '../core/json.ts';
import { type FunctionName, stateNamespace } from '../core/names.ts';
import { poll } from '../core/poll.ts';
import { sortedUnique } from '../core/text.ts';
import type { KubeClient } from '../kube/client.ts';
import { digestKeySecret } from '../kube/digest-key.ts';
import { ignoring } from '../kube/errors.ts';
import { Namespace } from '../kube/kinds.ts';
import { type AnyObject, describeObject } from '../kube/objects.ts';
import { type Grant, without } from './grants.ts';
import { concurrency, functionOf, heldBy, isAllowed, readIdentities, surplusPermissions } from './live.ts';
import {
  clusterAnnotation,
  identityObjects,
  namespaceObject,
  type Permissions,
  stateNamespaceObject,
} from './objects.ts';

export interface InstallOptions {
  /** Revoke the permissions that these functions no longer need. Other functions keep theirs. */
  prune: boolean;
  /** Marks the cluster as this entry of `clusters`. */
  cluster?: string;
}

export interface Installed {
  /** A line for each object that was written or deleted. */
  changes: string[];
  /** Permissions that were left in place, though the project no longer needs them. */
  surplus: string[];
  /** Namespaces that are being deleted, where no Role can be made. */
  skipped: string[];
}

const timeoutMs = 20_000;

/** Polls until `check` gives something truthy, for what the control plane does a moment after a write. */
export const eventually = <T>(client: KubeClient, check: () => Promise<T>): Promise<T | undefined> =>
  poll(client.api.deadline.within(timeoutMs), async () => (await check()) || undefined, { intervalMs: 25 });

/** The namespaces that must exist for the Roles. A ClusterRole in their place would grant more than was declared. */
export const namespacesOf = (project: string, permissions: Permissions): string[] =>
  sortedUnique([...permissions.values()].flat().flatMap(({ namespace }) => namespace ?? [])).filter(
    (name) => name !== stateNamespace(project),
  );

async function ensureNamespaces(client: KubeClient, wanted: AnyObject[], report: Installed): Promise<void> {
  async function ensure(namespace: AnyObject): Promise<void> {
    const { name, annotations } = namespace.metadata;
    const live = await client.get(Namespace, { name });
    const mark = annotations?.[clusterAnnotation];
    if (live?.metadata.deletionTimestamp) {
      report.skipped.push(name);
    } else if (!live || (mark && live.metadata.annotations?.[clusterAnnotation] !== mark)) {
      await client.apply(namespace, { force: true });
      report.changes.push(`${live ? 'updated' : 'created'} Namespace ${name}`);
    }
  }
  await pMap(wanted, ensure, { concurrency });
}

const isUpToDate = (live: AnyObject, { metadata: _metadata, ...fields }: AnyObject): boolean =>
  Object.entries(fields).every(([key, value]) => jsonEqual(live[key], value));

async function awaitGranted(client: KubeClient, project: string, added: Permissions): Promise<void> {
  // A role is stored whole, so once one of its new grants is in effect, all are.
  const samples = [...added].flatMap(([name, grants]) =>
    [...new Map(grants.map((grant) => [grant.namespace, grant])).values()].map((grant) => ({ name, grant })),
  );
  await pMap(samples, ({ name, grant }) => eventually(client, () => isAllowed(client, project, name, grant)), {
    concurrency,
  });
}

/** Gives each function its identity and permissions, and returns once they are in effect. Writes only what differs. */
export async function installPermissions(
  given: KubeClient,
  project: string,
  permissions: Permissions,
  { prune, cluster }: InstallOptions,
): Promise<Installed> {
  // A field manager of its own, so that it and the manifests do not remove each other's fields from a Namespace.
  const client = given.with({ fieldManager: 'podless-install' });
  const report: Installed = { changes: [], surplus: [], skipped: [] };
  const namespaces = namespacesOf(project, permissions).map((name) => namespaceObject({ name }));
  const [identities] = await Promise.all([
    readIdentities(client, project),
    ensureNamespaces(client, [stateNamespaceObject(project, cluster), ...namespaces], report),
  ]);
  if (report.skipped.includes(stateNamespace(project))) {
    throw new Error(`the namespace ${stateNamespace(project)} is being deleted; try again once it is gone`);
  }
  const key = await client.create(digestKeySecret(project)).catch(ignoring(409));
  if (key) report.changes.push(`created ${describeObject(key)}`);
  const mapPermissions = (change: (grants: Grant[], held: Grant[]) => Grant[]): Permissions =>
    new Map(
      [...permissions].map(([name, grants]) => [
        name,
        change(grants, heldBy(name, identities)).filter(({ namespace = '' }) => !report.skipped.includes(namespace)),
      ]),
    );
  const granted = mapPermissions((grants, held) => (prune ? grants : [...grants, ...held]));
  const wanted = identityObjects(project, granted);
  const live = new Map(identities.map((object) => [describeObject(object), object]));

  async function write(object: AnyObject): Promise<void> {
    const existing = live.get(describeObject(object));
    live.delete(describeObject(object));
    if (existing && isUpToDate(existing, object)) return;
    await client.apply(object, { force: true });
    report.changes.push(`${existing ? 'updated' : 'created'} ${describeObject(object)}`);
  }
  // Only a cluster admin may bind a role that does not exist yet.
  const { roles = [], bindings = [] } = Object.groupBy(wanted, ({ roleRef }) => (roleRef ? 'bindings' : 'roles'));
  await pMap(roles, write, { concurrency });
  await pMap(bindings, write, { concurrency });
  await awaitGranted(client, project, mapPermissions(without));

  const leftOver = [...live.values()].filter((object) => permissions.has(functionOf(object) as FunctionName));
  if (prune) report.changes.push(...(await deleteAll(client, leftOver)));
  else report.surplus = surplusPermissions(permissions, identities);
  return { ...report, changes: report.changes.sort() };
}

async function deleteAll(client: KubeClient, objects: AnyObject[]): Promise<string[]> {
  const remove = ({ apiVersion, kind, metadata: { name, namespace, uid } }: AnyObject): Promise<boolean> =>
    client.delete({ apiVersion, kind }, { name, namespace, uid });
  await pMap(objects, remove, { concurrency });
  return objects.map((object) => `deleted ${describeObject(object)}`);
}

/** Deletes the identities of some functions, or of all, and says what it deleted. Their tokens stop working. */
export async function removeIdentities(
  client: KubeClient,
  project: string,
  functions?: readonly FunctionName[],
): Promise<string[]> {
  const isChosen = (object: AnyObject): boolean => functions?.includes(functionOf(object) as FunctionName) ?? true;
  return deleteAll(client, (await readIdentities(client, project)).filter(isChosen));
}
