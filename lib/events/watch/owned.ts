import { digest } from '../../core/digest.ts';
import type { HookEnvironment } from '../../hooks/context.ts';
import type { Backend } from '../../hooks/kube.ts';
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

  /**
   * Wraps an environment to call `onNew` when the hook creates an owned object that the index lacks. If that object
   * were deleted before the next list, the digest alone would show no change.
   */
  trackingCreates(environment: HookEnvironment, owns: AnyKind[], onNew: () => void): HookEnvironment {
    const isNew = (object: KubeObject): boolean =>
      owns.some((kind) => groupKind(kind) === groupKind(object)) &&
      !this.#owners.has(object.metadata.uid ?? '') &&
      Boolean(object.metadata.ownerReferences?.some((owner) => groupKind(owner) === this.#ownerKind));
    const track = <T>(written: T): T => {
      if (isNew(written as KubeObject)) onNew();
      return written;
    };
    const wrap = (backend: Backend): Backend => ({
      resource: (kind) => backend.resource(kind),
      get: (kind, target) => backend.get(kind, target),
      list: (kind, options) => backend.list(kind, options),
      delete: (kind, options) => backend.delete(kind, options),
      apply: (object, options) => backend.apply(object, options).then(track),
      patch: (kind, target, patch) => backend.patch(kind, target, patch).then(track),
      update: (kind, target, edit) => backend.update(kind, target, edit).then(track),
    });
    return { ...environment, backend: async (scope) => wrap(await environment.backend(scope)) };
  }
}
