/** Finds the workload that a Pod, ReplicaSet or Job belongs to, under which its findings are reported. */
import type { KubeClient } from '../kube/client.ts';
import { ignoring } from '../kube/errors.ts';
import { Job, ReplicaSet } from '../kube/kinds.ts';
import { type AnyKind, type AnyObject, groupKind, type KubeObject, type OwnerReference } from '../kube/objects.ts';
import type { Subject } from './summary.ts';

/** The kinds that stand between a workload and its Pods: one for each revision, or for each run. */
export const intermediateKinds: AnyKind[] = [ReplicaSet, Job];

const intermediateKindOf = (object: AnyKind): AnyKind | undefined =>
  intermediateKinds.find((kind) => groupKind(kind) === groupKind(object));

function controllerOf({ kind, metadata }: KubeObject): OwnerReference | undefined {
  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  // A Node controls its static Pods, which are not replicas of each other.
  return owner && owner.kind !== kind && groupKind(owner) !== 'Node' ? owner : undefined;
}

/** Whether an object's template only repeats its controller's, which is audited, or is that of a past revision. */
export function isCopyOfTemplate(object: AnyObject): boolean {
  const owner = intermediateKindOf(object) && controllerOf(object);
  return Boolean(
    owner && (['Deployment.apps', 'CronJob.batch'].includes(groupKind(owner)) || object.spec.replicas === 0),
  );
}

/** The controller of each object, by the object's uid. */
type Controllers = Map<string | undefined, OwnerReference | undefined>;

/** Gives the subject of each object. It must be asked in the order of a list, as it keeps only recent namespaces. */
export function subjectFinder(client: KubeClient): (objects: AnyObject[]) => Promise<Subject[]> {
  const cache = new Map<string | undefined, Map<AnyKind, Promise<Controllers>>>();

  async function read(kind: AnyKind, namespace: string | undefined): Promise<Controllers> {
    // Without the permission, the ReplicaSet or Job stands for its workload, and no finding is lost.
    const found = await client.list(kind, { namespace, metadataOnly: true }).catch(ignoring(403));
    return new Map(found?.map((object) => [object.metadata.uid, controllerOf(object)]));
  }

  function controllersIn(kind: AnyKind, namespace: string | undefined): Promise<Controllers> {
    const byKind = cache.get(namespace) ?? new Map<AnyKind, Promise<Controllers>>();
    const controllers = byKind.get(kind) ?? read(kind, namespace);
    cache.set(namespace, byKind.set(kind, controllers));
    return controllers;
  }

  async function workloadOf(object: AnyObject): Promise<OwnerReference | undefined> {
    if (groupKind(object) !== 'Pod') return intermediateKindOf(object) && controllerOf(object);
    const owner = controllerOf(object);
    const kind = owner && intermediateKindOf(owner);
    return (kind && (await controllersIn(kind, object.metadata.namespace)).get(owner.uid)) ?? owner;
  }

  async function subjectOf(object: AnyObject): Promise<Subject> {
    const { namespace, name: ownName, uid: ownUid } = object.metadata;
    const own = { apiVersion: object.apiVersion, kind: object.kind, name: ownName, uid: ownUid };
    const { apiVersion, kind, name, uid } = (await workloadOf(object)) ?? own;
    return { apiVersion, kind, namespace, name, uid };
  }

  return (objects) => {
    for (const namespace of cache.keys()) if (namespace !== objects[0]?.metadata.namespace) cache.delete(namespace);
    return Promise.all(objects.map(subjectOf));
  };
}
