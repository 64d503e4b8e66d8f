import pMap from 'p-map';
import { jsonEqual } from '../core/json.ts';
import { type FunctionName, stateNamespace } from '../core/names.ts';
import { sortedUnique } from '../core/text.ts';
import type { KubeClient } from '../kube/client.ts';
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
  /** Take from these functions the rights that they no longer need. Other functions keep theirs. */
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

/** Asks until the answer is not empty, for what the control plane does a moment after a write. */
export async function eventually<T>(client: KubeClient, ask: () => Promise<T>): Promise<T> {
  const patience = client.api.deadline.within(timeoutMs);
  for (;;) {
    const answer = await ask();
    if (answer || patience.passed) return answer;
    await patience.sleep(25);
  }
}

/** A Role needs its namespace. Granting the right everywhere instead would be more than was declared. */
export const namespacesOf = (project: string, rights: Permissions): string[] =>
  sortedUnique([...rights.values()].flat().flatMap(({ namespace }) => namespace ?? [])).filter(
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

const holds = (live: AnyObject, { metadata: _metadata, ...fields }: AnyObject): boolean =>
  Object.entries(fields).every(([key, value]) => jsonEqual(live[key], value));

const deleteObject = (client: KubeClient, { apiVersion, kind, metadata }: AnyObject): Promise<boolean> =>
  client.delete({ apiVersion, kind }, { name: metadata.name, namespace: metadata.namespace, uid: metadata.uid });

async function awaitGranted(client: KubeClient, project: string, added: Permissions): Promise<void> {
  // A role is stored whole, so one of its new rights stands for all.
  const samples = [...added].flatMap(([name, grants]) =>
    [...new Map(grants.map((grant) => [grant.namespace, grant])).values()].map((grant) => ({ name, grant })),
  );
  await pMap(samples, ({ name, grant }) => eventually(client, () => isAllowed(client, project, name, grant)), {
    concurrency,
  });
}

/** Gives each function its identity and rights, and returns once they hold. Writes only what differs. */
export async function installPermissions(
  given: KubeClient,
  project: string,
  rights: Permissions,
  { prune, cluster }: InstallOptions,
): Promise<Installed> {
  // Its own manager, or this apply and the manifests' would remove each other's fields from a shared namespace.
  const client = given.with({ fieldManager: 'podless-install' });
  const report: Installed = { changes: [], surplus: [], skipped: [] };
  const namespaces = namespacesOf(project, rights).map((name) => namespaceObject({ name }));
  const [identities] = await Promise.all([
    readIdentities(client, project),
    ensureNamespaces(client, [stateNamespaceObject(project, cluster), ...namespaces], report),
  ]);
  if (report.skipped.includes(stateNamespace(project))) {
    throw new Error(`the namespace ${stateNamespace(project)} is being deleted; try again once it is gone`);
  }
  const mapPermissions = (change: (grants: Grant[], held: Grant[]) => Grant[]): Permissions =>
    new Map(
      [...rights].map(([name, grants]) => [
        name,
        change(grants, heldBy(name, identities)).filter(({ namespace = '' }) => !report.skipped.includes(namespace)),
      ]),
    );
  const wanted = identityObjects(
    project,
    mapPermissions((grants, held) => (prune ? grants : [...grants, ...held])),
  );
  const live = new Map(identities.map((object) => [describeObject(object), object]));

  async function write(object: AnyObject): Promise<void> {
    const existing = live.get(describeObject(object));
    live.delete(describeObject(object));
    if (existing && holds(existing, object)) return;
    await client.apply(object, { force: true });
    report.changes.push(`${existing ? 'updated' : 'created'} ${describeObject(object)}`);
  }
  // Only a cluster admin may bind a role that does not exist yet.
  await pMap(
    wanted.filter(({ roleRef }) => !roleRef),
    write,
    { concurrency },
  );
  await pMap(
    wanted.filter(({ roleRef }) => roleRef),
    write,
    { concurrency },
  );
  await awaitGranted(client, project, mapPermissions(without));

  const leftOver = [...live.values()].filter((object) => rights.has(functionOf(object) as FunctionName));
  if (prune) report.changes.push(...(await deleteAll(client, leftOver)));
  else report.surplus = surplusPermissions(rights, identities);
  return { ...report, changes: report.changes.sort() };
}

async function deleteAll(client: KubeClient, objects: AnyObject[]): Promise<string[]> {
  await pMap(objects, (object) => deleteObject(client, object), { concurrency });
  return objects.map((object) => `deleted ${describeObject(object)}`);
}

/** Deletes the identities of some functions, or of all, and says what it deleted. Their tokens stop working. */
export async function removeIdentities(
  client: KubeClient,
  project: string,
  functions?: readonly FunctionName[],
): Promise<string[]> {
  const identities = await readIdentities(client, project);
  return deleteAll(
    client,
    identities.filter((object) => functions?.includes(functionOf(object) as FunctionName) ?? true),
  );
}
