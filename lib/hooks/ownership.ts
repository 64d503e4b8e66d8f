/** Owner references, and the two mistakes with them that make the garbage collector delete the wrong object. */

import { describeObject, type KubeObject, type OwnerReference } from '../kube/objects.ts';
import { PublicError } from './failure.ts';

/** By uid. An owner reference does not say which namespace its owner is in. */
const ownerNamespaces = new Map<string, string>();
const maxOwners = 4096;

/** Remembers where an object is, in case a hook makes it an owner. Only the latest few thousand are kept. */
export function noteOwner({ metadata: { uid, namespace } }: KubeObject): void {
  if (!uid || !namespace) return;
  ownerNamespaces.delete(uid);
  ownerNamespaces.set(uid, namespace);
  if (ownerNamespaces.size < maxOwners * 2) return;
  for (const old of [...ownerNamespaces.keys().take(maxOwners)]) ownerNamespaces.delete(old);
}

/**
 * Makes a controller reference to an owner, which `owns` and the garbage collector follow. An owner in a namespace can
 * own only objects in that namespace.
 *
 * @example
 * await kube.apply({ ...ConfigMap, metadata: { name, namespace, ownerReferences: [ownedBy(object)] } });
 */
export function ownedBy(owner: KubeObject): OwnerReference {
  const {
    apiVersion,
    kind,
    metadata: { name, uid },
  } = owner;
  if (!uid) throw new Error(`${kind} ${name} has no uid: an owner must have been read from the cluster`);
  noteOwner(owner);
  return { apiVersion, kind, name, uid, controller: true };
}

/** The garbage collector looks for an owner only in the dependent's namespace, and deletes a dependent that has none. */
export function refuseOwnerElsewhere(dependent: Parameters<typeof describeObject>[0], owners: OwnerReference[]): void {
  for (const { kind, name, uid } of owners) {
    const namespace = ownerNamespaces.get(uid);
    if (!namespace || namespace === dependent.metadata.namespace) continue;
    throw new PublicError(
      `${describeObject({ kind, metadata: { name, namespace } })} cannot own ${describeObject(dependent)}: ` +
        'Kubernetes allows an owner only in the same namespace, or in none; use a label and a finalizer instead',
    );
  }
}

/** Taking over an object would overwrite someone else's data, and delete the object along with its new owner. */
export function refuseAdoption(live: KubeObject, owners: OwnerReference[], fieldManager?: string): void {
  const current = live.metadata.ownerReferences ?? [];
  if (current.some(({ uid }) => owners.some((owner) => owner.uid === uid))) return;
  // This hook has applied it before, and its owner references were removed or are new.
  if (
    current.length === 0 &&
    live.metadata.managedFields?.some(({ manager, operation }) => manager === fieldManager && operation === 'Apply')
  )
    return;
  const [{ kind, name }] = owners as [OwnerReference];
  const other = current[0]
    ? ` (its owner is the ${current[0].kind} ${current[0].name} with uid ${current[0].uid})`
    : '';
  throw new PublicError(
    `${describeObject(live)} exists, and does not belong to ${kind} ${name}${other}; to take it over, apply it with { adopt: true }`,
  );
}
