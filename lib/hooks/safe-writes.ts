/** The writes of a hook's `kube`. Each lands only on the object that the hook meant, and loses nobody else's change. */
import { Deadline } from '../core/deadline.ts';
import { isRecord } from '../core/json.ts';
import type { KubeClient, Target } from '../kube/client.ts';
import { KubeError } from '../kube/errors.ts';
import { type AnyKind, type AnyObject, describeObject, type KubeObject, type OwnerReference } from '../kube/objects.ts';
import { retryOnConflict } from '../kube/retry.ts';

import { areConditions, writeConditions } from './conditions.ts';
import { refuseAdoption, refuseOwnerElsewhere } from './ownership.ts';

/** What answers the calls of `Kube`: a cluster, or a set of files. */
export type Backend = Pick<
  KubeClient,
  'resource' | 'get' | 'list' | 'create' | 'apply' | 'patch' | 'update' | 'delete'
>;

/** With a `uid`, as in an object's `metadata`, a write never lands on a newer object of the same name. */
export interface WriteTarget extends Target {
  uid?: string;
}

/** The attempts are few and quick, and each request has the hook's own deadline. */
const retrying = <T>(readModifyWrite: () => Promise<T>): Promise<T> => retryOnConflict(new Deadline(), readModifyWrite);

function refuseOtherObject(kind: AnyKind, target: WriteTarget, live: KubeObject | undefined): asserts live {
  if (live && (!target.uid || live.metadata.uid === target.uid)) return;
  const what = describeObject({ kind: kind.kind, metadata: target });
  const message = live ? `${what} was deleted, and the one that exists now is a new object` : `${what} not found`;
  throw new KubeError({ code: 404, reason: 'NotFound', message });
}

async function checkOwners(backend: Backend, kind: AnyKind, target: Target, owners: unknown): Promise<void> {
  if (!Array.isArray(owners) || owners.length === 0) return;
  const { namespaced } = await backend.resource(kind);
  const metadata = { name: target.name, namespace: namespaced ? target.namespace : undefined };
  refuseOwnerElsewhere({ kind: kind.kind, metadata }, owners.filter(isRecord) as unknown as OwnerReference[]);
}

export async function create(backend: Backend, object: KubeObject): Promise<KubeObject> {
  await checkOwners(backend, object, object.metadata, object.metadata.ownerReferences);
  return backend.create(object);
}

export async function apply(
  backend: Backend,
  object: KubeObject,
  adopt: boolean,
  fieldManager?: string,
): Promise<KubeObject> {
  const { apiVersion, kind, metadata } = object;
  const owners = metadata.ownerReferences ?? [];
  await checkOwners(backend, object, metadata, owners);
  if (owners.length === 0 || adopt) return backend.apply(object, { force: true });
  return retrying(async () => {
    const live = await backend.get({ apiVersion, kind }, { name: metadata.name, namespace: metadata.namespace });
    if (live) refuseAdoption(live, owners, fieldManager);
    return backend.apply(object, { force: true, onlyIf: live ? { uid: live.metadata.uid } : 'absent' });
  });
}

/** Reads the object, and sends the merge patch that `patchFor` makes of it, on condition that it has not changed. */
function patchLive(
  backend: Backend,
  kind: AnyKind,
  target: WriteTarget,
  patchFor: (live: AnyObject) => Partial<AnyObject>,
): Promise<KubeObject> {
  return retrying(async () => {
    const live = await backend.get(kind, target);
    refuseOtherObject(kind, target, live);
    const patch = patchFor(live);
    return backend.patch(kind, target, {
      ...patch,
      metadata: { ...patch.metadata, resourceVersion: live.metadata.resourceVersion },
    });
  });
}

export async function patch(
  backend: Backend,
  kind: AnyKind,
  target: WriteTarget,
  changes: Partial<AnyObject>,
): Promise<KubeObject> {
  const { uid, subresource } = target;
  if (Array.isArray(changes)) {
    const onOwners = changes.filter(({ path }) => path?.startsWith('/metadata/ownerReferences'));
    await checkOwners(
      backend,
      kind,
      target,
      onOwners.flatMap(({ value }) => value),
    );
    return backend.patch(kind, target, uid ? [{ op: 'test', path: '/metadata/uid', value: uid }, ...changes] : changes);
  }
  await checkOwners(backend, kind, target, changes.metadata?.ownerReferences);
  if (!uid || changes.metadata?.resourceVersion) return backend.patch(kind, target, changes);
  // A subresource ignores the uid in a patch.
  if (subresource) return patchLive(backend, kind, target, () => changes);
  return backend.patch(kind, target, { ...changes, metadata: { ...changes.metadata, uid } });
}

/** A merge patch would replace the list of conditions whole, so they are merged here. */
export async function patchStatus(
  backend: Backend,
  kind: AnyKind,
  given: WriteTarget,
  status: unknown,
): Promise<KubeObject> {
  const target = { name: given.name, namespace: given.namespace, uid: given.uid, subresource: 'status' };
  if (!isRecord(status) || !areConditions(status.conditions)) return patch(backend, kind, target, { status });
  return writeConditions(status.conditions, given, (mergedInto) =>
    patchLive(backend, kind, target, (live) => ({ status: { ...status, conditions: mergedInto(live) } })),
  );
}

export function update(
  backend: Backend,
  kind: AnyKind,
  target: WriteTarget,
  edit: (live: never) => unknown,
): Promise<KubeObject> {
  return backend.update(kind, target, async (live) => {
    refuseOtherObject(kind, target, live);
    const before = live.metadata.ownerReferences?.map(({ uid }) => uid) ?? [];
    const edited = ((await edit(live as never)) ?? live) as KubeObject;
    await checkOwners(
      backend,
      kind,
      target,
      edited.metadata.ownerReferences?.filter(({ uid }) => !before.includes(uid)),
    );
    return edited;
  });
}
