import { digest } from '../../core/digest.ts';
import { type AnyKind, groupKind, type KubeObject, type OwnerReference } from '../../kube/objects.ts';

/** Which objects each object of one kind owns, and at which versions. */
export class OwnedIndex {
  readonly #ownerKind: string;
  /** By the owner's uid: the version of each object that it owns, by uid. */
  readonly #versions = new Map<string, Map<string, string>>();
  /** By an owned object's uid. */
  readonly #owners = new Map<string, OwnerReference[]>();

  constructor(owner: AnyKind) {
    this.#ownerKind = groupKind(owner);
  }

  /** Records a change to an object, and returns its owners before and after the change. */
  update({ metadata }: KubeObject, deleted = false): OwnerReference[] {
    const { uid = '', resourceVersion = '', ownerReferences = [] } = metadata;
    const before = this.#owners.get(uid) ?? [];
    const after = deleted ? [] : ownerReferences.filter((owner) => groupKind(owner) === this.#ownerKind);
    for (const owner of before) this.#versions.get(owner.uid)?.delete(uid);
    for (const owner of after) {
      this.#versions.set(owner.uid, (this.#versions.get(owner.uid) ?? new Map()).set(uid, resourceVersion));
    }
    if (after.length > 0) this.#owners.set(uid, after);
    else this.#owners.delete(uid);
    return [...before, ...after];
  }

  /** Changes whenever something that the owner owns is added, changed or deleted. */
  digestOf(ownerUid: string): string | undefined {
    const versions = this.#versions.get(ownerUid);
    return versions?.size ? digest([...versions].sort().join()) : undefined;
  }

  /** Whether the index lacks an owned object. If it were deleted before the next list, the digest would show no change. */
  lacks({ metadata: { uid = '', ownerReferences = [] } }: KubeObject): boolean {
    return !this.#owners.has(uid) && ownerReferences.some((owner) => groupKind(owner) === this.#ownerKind);
  }
}
