/** When an object that left the manifests must not be pruned yet. */

import { digest } from '../core/digest.ts';
import { renderedFrom } from '../core/text.ts';
import { describeObject, groupKind, groupOf, type KubeObject } from '../kube/objects.ts';
import { type Change, objectOf, type Result } from './changes.ts';
import type { Entry, Inventory, Source } from './inventory.ts';
import { idOf, isNamespace, objectsOf, type Plan, possibleIds } from './plan.ts';

/** The item and file of each object in the manifests, by each id that it may have. */
export function sourcesOf({ items }: Plan): Map<string, Source> {
  const sources = new Map<string, Source>();
  for (const { name: item, objects } of items) {
    for (const { object, place } of objects) {
      const source = { item, file: place.replace(/:\d+$/, '') };
      for (const id of possibleIds(object)) sources.set(id, source);
    }
  }
  return sources;
}

/** What is deployed together: an item of deployment.yaml or, where there is none, a file. */
const unitOf = (source: Source | undefined): string | undefined => (source?.item === '.' ? source.file : source?.item);

/** The kinds that a running Pod or a client finds by name, so that an old version of another object may still use them. */
const namedKinds = new Set(['ConfigMap', 'Secret', 'ServiceAccount', 'Service', 'PersistentVolumeClaim']);

const isRbac = ({ apiVersion }: KubeObject): boolean => groupOf(apiVersion) === 'rbac.authorization.k8s.io';

const workloadKinds = new Set(['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet', 'Pod', 'Rollout']);

/** Whether the old version of an object, which is still live, may depend on the stale one. */
function mayStillUse(object: KubeObject, stale: Entry): boolean {
  if (isRbac(object) && object.kind.endsWith('Binding'))
    return stale.kind === 'ServiceAccount' || (isRbac(stale) && stale.kind.endsWith('Role'));
  if (object.kind === 'Service' && workloadKinds.has(stale.kind)) return true;
  return namedKinds.has(groupKind(stale)) || stale.kind.endsWith('Class');
}

/** The cluster-scoped kinds that name an object in any namespace, and the kind that they name. */
const namespacedReferences: Record<string, string> = {
  MutatingWebhookConfiguration: 'Service',
  ValidatingWebhookConfiguration: 'Service',
  APIService: 'Service',
  CustomResourceDefinition: 'Service',
  ClusterRoleBinding: 'ServiceAccount',
};

interface Unfinished {
  object: KubeObject;
  unit?: string;
  /** An earlier version of it is in the cluster. */
  exists: boolean;
}

/** Whether the unfinished object may still use the stale one, or may be its successor. */
function couldAffect({ object, unit, exists }: Unfinished, stale: Entry, isUnitGone: boolean): boolean {
  if (unit !== undefined && unit === unitOf(stale.source)) return true;
  if (isNamespace(stale)) return object.metadata.namespace === stale.metadata.name;
  if (exists && namespacedReferences[object.kind] === stale.kind) return true;
  const isBeside =
    stale.metadata.namespace === undefined || stale.metadata.namespace === (object.metadata.namespace ?? 'default');
  if (!isBeside) return false;
  if (exists) return mayStillUse(object, stale);
  if (groupKind(object) === groupKind(stale)) return true;
  // A permission that was revoked must go, unless its own replacement is what failed.
  if (isRbac(stale)) return isRbac(object) && isUnitGone;
  return stale.metadata.namespace !== undefined && (isUnitGone || object.metadata.name === stale.metadata.name);
}

/** Gives, for a stale entry, the result to report if an object that was not applied holds it back. */
export function heldByUnfinished(
  changes: Change[],
  { entries, sources }: Inventory,
): (stale: Entry) => Result | undefined {
  const units = new Set(sources.values().map(unitOf));
  const all = changes.map(objectOf).map((object) => {
    const ids = possibleIds(object);
    return { object, unit: unitOf(sources.get(ids[0] ?? '')), exists: ids.some((id) => entries.get(id)?.metadata.uid) };
  });
  return (stale) => {
    const cause = all.find((each) => couldAffect(each, stale, !units.has(unitOf(stale.source))));
    return cause && { action: 'waiting', message: `not pruned until ${describeObject(cause.object)} is applied` };
  };
}

/**
 * The file that held an entry's object and now holds none, which is more often a failed render than a wish to delete.
 * `emptyFiles` also names the output of a kustomization that lists such a file.
 */
export function emptiedFile({ source }: Entry, { baseline }: Inventory, { emptyFiles = [] }: Plan): string | undefined {
  const emptied = emptyFiles.filter((file) => !baseline.emptyFiles.includes(file) && !renderedFrom(file));
  // An entry from an earlier release does not name its file.
  if (source && !emptyFiles.includes(source.file)) return undefined;
  return emptied.find((file) => file === source?.file) ?? emptied[0];
}

const minMassPrune = 10;

/** The objects that came with the same release do not dilute the count. With no manifests, even one is too many. */
export const isMassPrune = (count: number, { baseline }: Inventory, { items }: Plan): boolean =>
  objectsOf(items).length === 0 ? count > 0 : count >= minMassPrune && count > baseline.size / 2;

/** Names one set of objects, so that a confirmation which is left in podless.yaml confirms no later prune. */
export const confirmationOf = (entries: Entry[]): string => `prune-${digest(entries.map(idOf).sort().join(), 8)}`;
