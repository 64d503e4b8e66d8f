import type { DeleteOptions, Edit, KubeClient, Target } from '../kube/client.ts';
import type { ListFilter } from '../kube/list.ts';
import {
  type AnyKind,
  type AnyObject,
  type KubeObject,
  type ObjectName,
  type ObjectOf,
  pluralOf,
} from '../kube/objects.ts';
import { fieldRequirements } from '../kube/selectors.ts';
import { type DeclaredAccess, isRule, refuseUndeclared, type Verb } from './access.ts';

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

type StatusOf<T> = 'status' extends keyof T ? NonNullable<T['status']> : never;

/** A hook's Kubernetes client, limited to its `reads` and `writes`. A failed call always throws. */
export interface Kube {
  /** Undefined when the object is absent. */
  get<K extends AnyKind>(kind: K, target: Target): Promise<ObjectOf<K> | undefined>;
  /** Every matching object, from one snapshot. */
  list<K extends AnyKind>(kind: K, filter?: ListFilter): Promise<ObjectOf<K>[]>;
  /** Server-side apply, taking conflicting fields as a controller should. */
  apply<T extends KubeObject = AnyObject>(object: T): Promise<T>;
  /** An object is a merge patch; an array is a JSON Patch. */
  patch<K extends AnyKind>(
    kind: K,
    target: Target,
    patch: MergePatch<ObjectOf<K>> | JsonPatchOperation[],
  ): Promise<ObjectOf<K>>;
  /** Merges `status` into the object's status. */
  patchStatus<K extends AnyKind>(
    kind: K,
    target: ObjectName,
    status: MergePatch<StatusOf<ObjectOf<K>>>,
  ): Promise<ObjectOf<K>>;
  /** Read-modify-write. `edit` runs again after a conflict; nothing is written if it changes nothing. */
  update<K extends AnyKind>(kind: K, target: Target, edit: Edit<ObjectOf<K>>): Promise<ObjectOf<K>>;
  /** False when it was already gone. */
  delete(kind: AnyKind, target: Omit<DeleteOptions, 'resourceVersion'>): Promise<boolean>;
}

/** What answers the calls of `Kube`: a cluster, or a set of files. */
export type Backend = Pick<KubeClient, 'resource' | 'get' | 'list' | 'apply' | 'patch' | 'update' | 'delete'>;

/**
 * `open` is called on first use, so that a hook which reads nothing loads no client. `onObjects` is told of each
 * object before the hook gets it.
 */
export function guardedKube(
  declared: DeclaredAccess,
  open: () => Backend | Promise<Backend>,
  onObjects: (objects: unknown[]) => void = () => {},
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

  function reported<T>(result: T): T {
    onObjects([result].flat());
    return result;
  }

  const kube: Kube = {
    get: async (kind, target) => (await authorized(['get'], kind, target)).get(kind, target).then(reported),
    async list(kind, { namespace, labels, fields = [] } = {}) {
      const byName = fieldRequirements(fields).find(
        ({ field, operator }) => field === 'metadata.name' && operator !== '!=',
      );
      const backend = await authorized(['list'], kind, { namespace, name: byName?.value });
      return backend.list(kind, { namespace, labels, fields }).then(reported);
    },
    async apply(object) {
      const backend = await authorized(
        ['patch'],
        { apiVersion: object.apiVersion, kind: object.kind },
        object.metadata,
      );
      // So that `{ ...ConfigMap, metadata }` and an object that was read can both be applied.
      const metadata = { ...object.metadata, managedFields: undefined };
      const body = reported({ ...object, plural: undefined, namespaced: undefined, metadata });
      return backend.apply(body, { force: true }).then(reported);
    },
    patch: async (kind, target, patch) =>
      (await authorized(['patch'], kind, target)).patch(kind, target, patch as object).then(reported),
    patchStatus: (kind, { name, namespace }, status) =>
      kube.patch(kind, { name, namespace, subresource: 'status' }, { status } as never),
    async update(kind, target, edit) {
      const backend = await authorized(['get', 'update'], kind, target);
      return backend.update(kind, target, (object) => edit(reported(object))).then(reported);
    },
    async delete(kind, { name, namespace, uid, propagation }) {
      const backend = await authorized(['delete'], kind, { name, namespace });
      return backend.delete(kind, { name, namespace, uid, propagation });
    },
  };
  return kube;
}
