import { cloneJson, jsonEqual } from '../core/json.ts';
import { Api, type Scope } from './api.ts';
import type { Connection } from './connection.ts';
import { collectionPath, Discovery, objectPath, type Resource, type ServedResource } from './discovery.ts';
import { hasCode, ignoring, KubeError, UnknownKindError } from './errors.ts';
import { type ListOptions, listPages, type Page } from './list.ts';
import {
  type AnyKind,
  type AnyObject,
  describeObject,
  type KubeObject,
  type ObjectMeta,
  type ObjectName,
  type ObjectOf,
} from './objects.ts';
import { retryOnConflict } from './retry.ts';
import { Transport } from './transport.ts';

export interface Target extends ObjectName {
  subresource?: string;
}

export interface ApplyOptions {
  /** Take fields from other managers. */
  force?: boolean;
  subresource?: string;
  /** Fails with a 409 unless the object is absent, or is the one with this uid. */
  onlyIf?: 'absent' | { uid?: string };
  /** `Strict` refuses unknown fields, as kubectl does. */
  fieldValidation?: 'Strict' | 'Warn' | 'Ignore';
}

export interface DeleteOptions extends ObjectName {
  /** Delete only this very object, not a later one of the same name. */
  uid?: string;
  resourceVersion?: string;
  /** Default: Background. */
  propagation?: 'Background' | 'Foreground' | 'Orphan';
}

/** Edits the object in place, or returns another. */
// biome-ignore lint/suspicious/noConfusingVoidType: a callback that only edits returns void
export type Edit<T> = (object: T) => T | void | Promise<T | void>;

const maxListRestarts = 3;

/** Objects of any kind, as raw JSON. `with` gives cheap views that share sockets and discovery. */
export class KubeClient {
  readonly api: Api;
  readonly discovery: Discovery;

  private constructor(api: Api, discovery: Discovery) {
    this.api = api;
    this.discovery = discovery;
  }

  static connect(connection: Connection, scope: Scope = {}): KubeClient {
    return new KubeClient(new Api(new Transport(connection), { fieldManager: 'podless', ...scope }), new Discovery());
  }

  with(scope: Scope): KubeClient {
    return new KubeClient(new Api(this.api.transport, { ...this.api.scope, ...scope }), this.discovery);
  }

  get connection(): Connection {
    return this.api.transport.connection;
  }

  /** Throws UnknownKindError when the cluster does not serve the kind. */
  resource(kind: AnyKind): Promise<Resource> {
    return this.discovery.resolve(this.api, kind);
  }

  /** Undefined when the cluster does not serve the kind. */
  served(kind: AnyKind): Promise<ServedResource | undefined> {
    return this.discovery.find(this.api, kind);
  }

  /**
   * Finds a kind as kubectl does: by kind, plural or short name. An empty `apiVersion` means the first group that has
   * it, at the version that the server prefers. Undefined when the cluster does not serve it.
   */
  servedByName(kind: AnyKind): Promise<ServedResource | undefined> {
    return this.discovery.findByName(this.api, kind);
  }

  /** Undefined when the object is absent. */
  async get<K extends AnyKind>(kind: K, target: Target): Promise<ObjectOf<K> | undefined> {
    try {
      return await this.api.request({ path: await this.#path(kind, target) });
    } catch (error) {
      if (!hasCode(error, 404)) throw error;
      // A 404 that names no object is about the URL: the kind is gone, or something else answered.
      if (!error.details.name)
        throw new UnknownKindError(`the cluster does not serve ${kind.kind} in ${kind.apiVersion}`);
      return undefined;
    }
  }

  /** For lists too large to hold. Throws a 410 if the snapshot expires between pages. */
  async *pages<K extends AnyKind>(kind: K, options: ListOptions = {}): AsyncGenerator<Page<ObjectOf<K>>> {
    yield* listPages(this.api, await this.resource(kind), options);
  }

  /** Every object, from one snapshot. */
  async list<K extends AnyKind>(kind: K, options: ListOptions = {}): Promise<ObjectOf<K>[]> {
    for (let restarts = 0; ; restarts++) {
      try {
        return (await Array.fromAsync(this.pages(kind, options))).flatMap((page) => page.items);
      } catch (error) {
        if (!hasCode(error, 410) || restarts === maxListRestarts) throw error;
      }
    }
  }

  async create<T extends KubeObject>(object: T): Promise<T> {
    const { name, namespace } = object.metadata;
    const path = collectionPath(await this.resource(kindOf(object)), namespace);
    return this.api.request({ method: 'POST', path, body: object, repeatable: Boolean(name) });
  }

  /** PUT. Pass `metadata.resourceVersion`, or someone else's change is overwritten. */
  async replace<T extends KubeObject>(object: T, subresource?: string): Promise<T> {
    const path = await this.#path(kindOf(object), { ...object.metadata, subresource });
    return this.api.request({ method: 'PUT', path, body: object });
  }

  /** Server-side apply. */
  async apply<T extends KubeObject>(object: T, { subresource, onlyIf, ...query }: ApplyOptions = {}): Promise<T> {
    const { name, namespace } = object.metadata;
    // No object has the resourceVersion 1, and an apply that creates one ignores the field.
    const required: Partial<ObjectMeta> = onlyIf === 'absent' ? { resourceVersion: '1' } : (onlyIf ?? {});
    const { uid = required.uid, resourceVersion = required.resourceVersion } = object.metadata;
    const path = await this.#path(kindOf(object), { name, namespace, subresource });
    const contentType = 'application/apply-patch+yaml';
    return this.api.request({
      method: 'PATCH',
      path,
      query,
      body: { ...object, metadata: { ...object.metadata, uid, resourceVersion } },
      contentType,
    });
  }

  /** An object is a merge patch; an array is a JSON Patch. */
  async patch<K extends AnyKind>(kind: K, target: Target, patch: object): Promise<ObjectOf<K>> {
    const isJsonPatch = Array.isArray(patch);
    return this.api.request({
      method: 'PATCH',
      path: await this.#path(kind, target),
      body: patch,
      contentType: `application/${isJsonPatch ? 'json' : 'merge'}-patch+json`,
      // A JSON Patch could add or remove a list item twice, unless it names the version that it changes.
      repeatable: !isJsonPatch || patch.some(({ path }) => path === '/metadata/resourceVersion'),
    });
  }

  /** Read-modify-write. `edit` runs again after a conflict; nothing is written if it changes nothing. */
  update<K extends AnyKind>(kind: K, target: Target, edit: Edit<ObjectOf<K>>): Promise<ObjectOf<K>> {
    return retryOnConflict(this.api.deadline, async () => {
      const live = (await this.get(kind, target)) as AnyObject | undefined;
      if (!live) {
        const message = `${describeObject({ kind: kind.kind, metadata: target })} not found`;
        throw new KubeError({ code: 404, reason: 'NotFound', message });
      }
      const draft = cloneJson(live) as ObjectOf<K>;
      const edited = ((await edit(draft)) ?? draft) as AnyObject;
      if (jsonEqual(edited, live)) return live as ObjectOf<K>;
      const body = { ...edited, metadata: { ...edited.metadata, resourceVersion: live.metadata.resourceVersion } };
      return this.api.request({ method: 'PUT', path: await this.#path(kind, target), body });
    });
  }

  /** False when it was already gone. A precondition that fails is a 409. */
  async delete(kind: AnyKind, options: DeleteOptions): Promise<boolean> {
    const { name, namespace, uid, resourceVersion, propagation: propagationPolicy = 'Background' } = options;
    // With a body, the server reads no option from the query.
    const dryRun = this.api.scope.dryRun ? ['All'] : undefined;
    const body = { propagationPolicy, preconditions: { uid, resourceVersion }, dryRun };
    const path = await this.#path(kind, { name, namespace });
    return (await this.api.request({ method: 'DELETE', path, body }).catch(ignoring(404))) !== undefined;
  }

  async #path(kind: AnyKind, { name, namespace, subresource }: Target): Promise<string> {
    return objectPath(await this.resource(kind), name, namespace, subresource);
  }
}

const kindOf = ({ apiVersion, kind }: KubeObject): AnyKind => ({ apiVersion, kind });
