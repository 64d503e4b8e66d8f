/** The environment of a simulated hook: it can read, and its writes are reported instead of sent. */
import { applyPatch, type Operation } from 'rfc6902';
import { cloneJson, isRecord, jsonEqual, parseJson, printJson } from '../core/json.ts';
import { Logger } from '../core/log.ts';
import type { HookEnvironment } from '../hooks/context.ts';
import type { Backend } from '../hooks/kube.ts';
import type { KubeClient, Target } from '../kube/client.ts';
import { KubeError } from '../kube/errors.ts';
import { type AnyKind, type AnyObject, describeObject, groupOf } from '../kube/objects.ts';

export interface Reader extends Pick<Backend, 'resource' | 'get' | 'list'> {
  /** The cluster behind it, if there is one, for a shell hook's kubectl. */
  cluster?: KubeClient;
  /** Answers a SubjectAccessReview. */
  allows?(review: AnyObject): boolean;
}

/** A write that a hook made through `kube`. No cluster received it. */
export interface Write {
  verb: 'create' | 'apply' | 'patch' | 'update' | 'delete';
  /** The object after the write or, for a delete, before it. */
  object: AnyObject;
}

function mergePatched(base: unknown, patch: unknown): unknown {
  if (!isRecord(patch)) return patch;
  const fields = new Map(Object.entries(isRecord(base) ? base : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) fields.delete(key);
    else if (value !== undefined) fields.set(key, mergePatched(fields.get(key), value));
  }
  return Object.fromEntries(fields);
}

function patched(live: AnyObject, patch: object): unknown {
  if (!Array.isArray(patch)) return mergePatched(live, patch);
  const failure = applyPatch(live, patch as Operation[]).find(Boolean);
  if (failure) throw new KubeError({ code: 422, reason: 'Invalid', message: failure.message });
  return live;
}

/** `live` is the object before the write. It may return the object as the API server would store it. */
// biome-ignore lint/suspicious/noConfusingVoidType: a callback that only listens returns void
export type OnWrite = (write: Write, live?: AnyObject, subresource?: string) => AnyObject | void;

/** To create an object of these groups is to ask a question. Nothing is stored. */
const reviewGroups = ['authentication.k8s.io', 'authorization.k8s.io'];

function answered(review: AnyObject, { allows }: Reader): AnyObject {
  if (!allows || !['SubjectAccessReview', 'LocalSubjectAccessReview'].includes(review.kind))
    throw new Error(`a ${review.kind} cannot be answered here, as nothing that a hook creates reaches a cluster`);
  return { ...review, status: { allowed: allows(review) } };
}

function named(object: AnyObject): AnyObject {
  const { name, generateName } = object.metadata;
  if (!name && !generateName) {
    throw new KubeError({ code: 422, reason: 'Invalid', message: `${object.kind}: name or generateName is required` });
  }
  const metadata = { ...object.metadata, name: name || `${generateName}${crypto.randomUUID().slice(0, 5)}` };
  return { ...object, metadata };
}

function dryRunBackend(reader: Reader, onWrite: OnWrite = () => {}): Backend {
  const find = async (kind: AnyKind, { name, namespace }: Target): Promise<AnyObject | undefined> =>
    reader.get(kind, { name, namespace });

  async function existing(kind: AnyKind, target: Target): Promise<AnyObject> {
    const live = await find(kind, target);
    if (live) return live;
    const message = `${describeObject({ kind: kind.kind, metadata: target })} not found`;
    throw new KubeError({ code: 404, reason: 'NotFound', message });
  }

  function written(verb: Write['verb'], result: unknown, live?: AnyObject, target?: Target): never {
    const object = parseJson<AnyObject>(printJson(result));
    return cloneJson(onWrite({ verb, object }, live, target?.subresource) ?? object) as never;
  }

  return {
    ...reader,
    async create(given) {
      if (reviewGroups.includes(groupOf(given.apiVersion))) return answered(given as AnyObject, reader) as never;
      const object = named(given as AnyObject);
      if (!(await find(object, object.metadata))) return written('create', object);
      throw new KubeError({ code: 409, reason: 'AlreadyExists', message: `${describeObject(object)} already exists` });
    },
    async apply(object) {
      const live = await find(object, object.metadata);
      return written('apply', mergePatched(live, object), live);
    },
    async patch(kind, target, patch) {
      const live = await existing(kind, target);
      return written('patch', patched(cloneJson(live), patch), live, target);
    },
    async update(kind, target, edit) {
      const live = await existing(kind, target);
      const draft = cloneJson(live);
      const edited = (await edit(draft as never)) ?? draft;
      return jsonEqual(edited, live) ? (live as never) : written('update', edited, live, target);
    },
    async delete(kind, target) {
      const live = await find(kind, target);
      if (live && target.resourceVersion && target.resourceVersion !== live.metadata.resourceVersion) {
        throw new KubeError({ code: 409, reason: 'Conflict', message: `${describeObject(live)} has changed` });
      }
      if (live) written('delete', live);
      return Boolean(live);
    },
  };
}

/** Only what hooks log themselves reaches `log`. The caller reports findings in its own way, and needs no metrics. */
export function simulatedEnvironment(
  { settings, log, showsErrors, batchesReviews }: Omit<HookEnvironment, 'backend' | 'onReview'>,
  reader: () => Reader,
  onWrite?: OnWrite,
): HookEnvironment {
  const hookLog = new Logger({
    record({ level, message, ...fields }) {
      if (!('verdict' in fields)) log[level](message, fields);
    },
    metrics() {},
  });
  return { settings, log: hookLog, showsErrors, batchesReviews, backend: () => dryRunBackend(reader(), onWrite) };
}
