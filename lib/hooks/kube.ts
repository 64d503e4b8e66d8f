import type { DeleteOptions, Edit, Target } from '../kube/client.ts';
import { ignoring } from '../kube/errors.ts';
import type { ListFilter } from '../kube/list.ts';
import {
  type AnyKind,
  type AnyObject,
  type Kind,
  type KubeObject,
  type ObjectMeta,
  type ObjectOf,
  pluralOf,
} from '../kube/objects.ts';
import { fieldRequirements } from '../kube/selectors.ts';
import { type DeclaredAccess, isRule, refuseUndeclared, type Verb } from './access.ts';
import { noteConditions } from './conditions.ts';
import { noteOwner } from './ownership.ts';
import type { Backend, WriteTarget } from './safe-writes.ts';
import * as writes from './safe-writes.ts';

/** A merge patch: what is left out stays, and null removes. */
export type MergePatch<T> = T extends unknown[]
  ? T
  : T extends object
    ? { [K in keyof T]?: MergePatch<T[K]> | null }
    : T;

export interface JsonPatchOperation {
  op: 'add' | 'remove' | 'replace' | 'move' | 'copy' | 'test';
  path: string;
  from?: string;
  value?: unknown;
}

type DeepPartial<T> = unknown extends T
  ? T
  : T extends (infer Item)[]
    ? DeepPartial<Item>[]
    : T extends object
      ? { [K in keyof T]?: DeepPartial<T[K]> }
      : T;

/** Some of an object's fields. `T` comes from the kind that is spread into it, as in `{ ...Deployment, metadata, spec }`. */
type Manifest<T extends KubeObject, Metadata = ObjectMeta> = Kind<T> & { metadata: Metadata } & NoInfer<
    DeepPartial<Omit<T, 'metadata'>>
  >;

type Stored<T> = T & { metadata: { uid: string } };

type StatusOf<T> = 'status' extends keyof T ? NonNullable<T['status']> : never;

/** A hook's Kubernetes client, limited to its `reads` and `writes`. A failed call always throws. */
export interface Kube {
  /** Undefined when the object is absent. */
  get<K extends AnyKind>(kind: K, target: Target): Promise<ObjectOf<K> | undefined>;
  /** Every matching object, from one snapshot. */
  list<K extends AnyKind>(kind: K, filter?: ListFilter): Promise<ObjectOf<K>[]>;
  /** Fails if the name is taken. `metadata.generateName` may stand in for the name. */
  create<T extends KubeObject = AnyObject>(object: Manifest<T, Partial<ObjectMeta>>): Promise<Stored<T>>;
  /**
   * Server-side apply, taking conflicting fields as a controller should. With `ownerReferences`, it refuses to write over
   * an object that belongs to none of those owners, unless `adopt` is set.
   */
  apply<T extends KubeObject = AnyObject>(object: Manifest<T>, options?: { adopt?: boolean }): Promise<Stored<T>>;
  /** An object is a merge patch; an array is a JSON Patch. */
  patch<K extends AnyKind>(
    kind: K,
    target: WriteTarget,
    patch: MergePatch<ObjectOf<K>> | JsonPatchOperation[],
  ): Promise<ObjectOf<K>>;
  /** Merges `status` into the object's status. `conditions` are merged by type, so those of other controllers stay. */
  patchStatus<K extends AnyKind>(
    kind: K,
    target: WriteTarget,
    status: MergePatch<StatusOf<ObjectOf<K>>>,
  ): Promise<ObjectOf<K>>;
  /** Read-modify-write. `edit` runs again after a conflict; nothing is written if it changes nothing. */
  update<K extends AnyKind>(kind: K, target: WriteTarget, edit: Edit<ObjectOf<K>>): Promise<ObjectOf<K>>;
  /** False when it was already gone. With `ifVersion`, a resourceVersion, also false when it has changed since. */
  delete(
    kind: AnyKind,
    target: Omit<DeleteOptions, 'resourceVersion'>,
    options?: { ifVersion?: string },
  ): Promise<boolean>;
}

export type { Backend };

/**
 * `open` is called on first use, so that a hook which reads nothing loads no client. `onObjects` is told of each
 * object before the hook gets it.
 */
export function guardedKube(
  declared: DeclaredAccess,
  open: () => Backend | Promise<Backend>,
  { onObjects = () => {}, fieldManager }: { onObjects?(objects: unknown[]): void; fieldManager?: string } = {},
): Kube {
  const hasRules = [...(declared.reads ?? []), ...(declared.writes ?? [])].some(isRule);

  async function authorized(verbs: Verb[], kind: AnyKind, target: Partial<Target>): Promise<Backend> {
    // Only a raw rule names a kind by its resource, which takes discovery to learn.
    const resource = hasRules
      ? await (await open()).resource(kind)
      : { namespaced: true, ...kind, plural: pluralOf(kind) };
    const { name, namespace, subresource } = target;
    for (const verb of verbs) refuseUndeclared(declared, { verb, resource, name, namespace, subresource });
    return open();
  }

  function reported<T>(result: unknown): T {
    const objects = [result].flat() as (AnyObject | undefined)[];
    onObjects(objects);
    for (const object of objects) if (object) noteObject(object);
    return result as T;
  }

  /** So that `{ ...ConfigMap, metadata }` and an object that was read can both be sent. */
  function bodyOf({ plural: _plural, namespaced: _namespaced, ...object }: AnyKind & { metadata: object }): KubeObject {
    const body = { ...object, metadata: { ...object.metadata, managedFields: undefined } };
    onObjects([body]);
    return body as KubeObject;
  }

  return {
    get: async (kind, target) => reported(await (await authorized(['get'], kind, target)).get(kind, target)),
    async list(kind, { namespace, labels, fields = [] } = {}) {
      const byName = fieldRequirements(fields).find(
        ({ field, operator }) => field === 'metadata.name' && operator !== '!=',
      );
      const backend = await authorized(['list'], kind, { namespace, name: byName?.value });
      return reported(await backend.list(kind, { namespace, labels, fields }));
    },
    async create(object) {
      // RBAC cannot limit a create by name.
      const backend = await authorized(['create'], kindOf(object), { namespace: object.metadata.namespace });
      return reported(await writes.create(backend, bodyOf(object)));
    },
    async apply(object, { adopt = false } = {}) {
      const readsFirst = !adopt && object.metadata.ownerReferences?.length;
      const backend = await authorized(readsFirst ? ['patch', 'get'] : ['patch'], kindOf(object), object.metadata);
      return reported(await writes.apply(backend, bodyOf(object), adopt, fieldManager));
    },
    patch: async (kind, target, patch) =>
      reported(
        await writes.patch(
          await authorized(target.uid && target.subresource ? ['patch', 'get'] : ['patch'], kind, target),
          kind,
          target,
          patch as object,
        ),
      ),
    async patchStatus(kind, target, status) {
      const backend = await authorized(
        target.uid || 'conditions' in Object(status) ? ['patch', 'get'] : ['patch'],
        kind,
        { ...target, subresource: 'status' },
      );
      return reported(await writes.patchStatus(backend, kind, target, status));
    },
    update: async (kind, target, edit) =>
      reported(
        await writes.update(await authorized(['get', 'update'], kind, target), kind, target, (live) =>
          edit(reported(live)),
        ),
      ),
    async delete(kind, { name, namespace, uid, propagation }, { ifVersion } = {}) {
      const backend = await authorized(['delete'], kind, { name, namespace });
      const deleting = backend.delete(kind, { name, namespace, uid, resourceVersion: ifVersion, propagation });
      return ifVersion ? ((await deleting.catch(ignoring(409))) ?? false) : deleting;
    },
  };
}

const kindOf = ({ apiVersion, kind }: AnyKind): AnyKind => ({ apiVersion, kind });

/** Call it with each object before a hook gets it, so that the hook's later writes can be checked against it. */
export function noteObject(object: AnyObject): void {
  noteOwner(object);
  noteConditions(object);
}
