/** The Application that shows what the project has applied. Its components come from the inventory, not from its spec. */
import { stateNamespace } from '../core/names.ts';
import { sortedUnique } from '../core/text.ts';
import { result } from '../health/status.ts';
import type { KubeClient } from '../kube/client.ts';
import { objectPath, type Resource } from '../kube/discovery.ts';
import { readLease } from '../kube/lease.ts';
import { groupKind, groupOf, type KubeObject, type ObjectName } from '../kube/objects.ts';
import { readPause } from '../kube/pause.ts';
import { lastFailureAnnotation, lastSuccessAnnotation } from '../kube/run.ts';
import { requirementsOf } from '../kube/selectors.ts';
import { Application, type ComponentKind, isApplication } from './application.ts';
import { creatorLabel } from './auto-create.ts';
import type { Membership } from './membership.ts';
import type { ApplicationNode } from './roll-up.ts';

/** What the last apply left in the inventory. */
export interface Applied {
  revision?: string;
  /** Why it did not finish, and whether that was by an error rather than a wait. */
  incomplete?: string;
  failed: boolean;
  labels: Record<string, string>;
  objects: KubeObject[];
  /** Applying is paused, so the revision may not be the deployed one. */
  paused?: boolean;
  /** When `reconcile` last succeeded, if that was long ago. A run that never reaches the cluster leaves no other trace. */
  staleSince?: string;
}

const name = 'manifests';
const staleAfterMs = 15 * 60_000;

export const isManifests = (project: string, metadata: ObjectName): boolean =>
  metadata.name === name && metadata.namespace === stateNamespace(project);

/** A run of `reconcile` that is paused, or fails before it applies anything, leaves the inventory as it was. */
export async function withReconcileState(client: KubeClient, project: string, applied: Applied): Promise<Applied> {
  const [pause, reading] = await Promise.all([
    readPause(client, project),
    readLease(client, { name: 'reconcile', namespace: stateNamespace(project) }),
  ]);
  const { lease, now = 0 } = reading ?? {};
  const failure = lease?.metadata.annotations?.[lastFailureAnnotation] &&
    !applied.failed && { failed: true, incomplete: 'the last run of reconcile failed; run "podless doctor"' };
  const succeededAt = lease?.metadata.annotations?.[lastSuccessAnnotation];
  const staleSince = succeededAt && now - Date.parse(succeededAt) > staleAfterMs ? succeededAt : undefined;
  return { ...applied, ...failure, paused: pause.all || pause.apply, staleSince };
}

/** The function may not list Secrets, and an applied Application is better shown as a tree of its own. */
const componentsOf = ({ objects }: Applied): KubeObject[] =>
  objects.filter((object) => groupKind(object) !== 'Secret' && !isApplication(object));

function kindsOf(applied: Applied): ComponentKind[] {
  const byKind = new Map(componentsOf(applied).map((object) => [groupKind(object), object]));
  return sortedUnique([...byKind.keys()])
    .map((key) => byKind.get(key) as KubeObject)
    .map(({ apiVersion, kind }) => ({ group: groupOf(apiVersion), kind }));
}

/** Undefined when there is nothing to show. */
export function manifestsApplication(project: string, applied: Applied): Application | undefined {
  const componentKinds = kindsOf(applied);
  if (componentKinds.length === 0 && !applied.incomplete) return undefined;
  const { apiVersion, kind } = Application;
  const metadata = { name, namespace: stateNamespace(project), labels: { [creatorLabel]: project } };
  const spec = { descriptor: { version: applied.revision }, componentKinds, selector: { matchLabels: applied.labels } };
  return { apiVersion, kind, metadata, spec };
}

const keyOf = (object: KubeObject): string =>
  `${groupKind(object)} ${object.metadata.namespace ?? ''}/${object.metadata.name}`;

export interface AppliedMembership extends Membership {
  /** Whether a labelled object is in the inventory. Call it for each one that is listed. */
  accepts(object: KubeObject): boolean;
  /** Call it after the lists, with the resources of `kinds`, to add what was applied and not found. */
  addMissing(resources: Resource[]): void;
}

/** The project applied these objects itself, so their namespaces need neither consent nor to be in scope. */
export function appliedMembership(applied: Applied, node: ApplicationNode): AppliedMembership {
  const objects = componentsOf(applied);
  const keys = new Set(objects.map(keyOf));
  const missing = new Map(objects.map((object) => [keyOf(object), object]));
  if (applied.revision) node.notes.push(`revision ${applied.revision}`);
  if (applied.paused) node.notes.push('applying is paused');
  if (applied.staleSince) node.notes.push(`reconcile last succeeded at ${applied.staleSince}`);
  if (applied.incomplete) node.own = result(applied.failed ? 'Problem' : 'In Progress', applied.incomplete);
  return {
    kinds: kindsOf(applied),
    namespaces: sortedUnique(objects.flatMap(({ metadata }) => metadata.namespace ?? [])),
    requirements: requirementsOf({ matchLabels: applied.labels }),
    accepts(object) {
      missing.delete(keyOf(object));
      return keys.has(keyOf(object));
    },
    addMissing(resources) {
      // After a failed list, what seems missing may not be.
      for (const object of node.errors.length > 0 ? [] : missing.values()) {
        const resource = resources.find((each) => groupKind(each) === groupKind(object)) as Resource;
        const { name, namespace } = object.metadata;
        const health = result('Pending', 'it is missing, and the next apply creates it');
        node.leaves.push({ resource, link: objectPath(resource, name, namespace), name, namespace, ...health });
      }
    },
  };
}
