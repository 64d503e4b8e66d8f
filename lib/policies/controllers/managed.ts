/** Writes and deletes the objects that a controller keeps in a namespace, and never anyone else's. */
import { createHash } from 'node:crypto';
import { labelValuePattern } from '../../core/names.ts';
import {
  type AnyObject,
  type HookContext,
  type KubeObject,
  matchesLabels,
  ownedBy,
  type WatchContext,
} from '../../index.ts';
import type { Namespace } from '../../kinds.ts';

/** Names the hook, so that it can list its objects. */
const hookLabel = 'podless.dev/hook';
/** Names the hook and the object itself, so that a copy which someone makes under another name is theirs. */
const markAnnotation = 'podless.dev/managed';
/** Lists the labels and annotations that the hook set, so that it can remove those that it no longer sets. */
const keysAnnotation = 'podless.dev/managed-keys';

type Hook = HookContext['hook'];

export type NamespaceContext = WatchContext<Namespace> & { object: Namespace };

export function labelsOf({ project, name }: Hook): Record<string, string> {
  const value = `${project}.${name}`;
  return {
    [hookLabel]: labelValuePattern.test(value) ? value : createHash('sha256').update(value).digest('hex').slice(0, 32),
  };
}

const markOf = (hook: Hook, { metadata: { namespace, name } }: KubeObject): string =>
  `${hook.project}.${hook.name} ${namespace}/${name}`;

const isManaged = (hook: Hook, live: KubeObject): boolean =>
  live.metadata.annotations?.[markAnnotation] === markOf(hook, live);

const kindOf = ({ apiVersion, kind }: KubeObject): { apiVersion: string; kind: string } => ({ apiVersion, kind });

function marked({ hook, object: namespace }: NamespaceContext, given: AnyObject): AnyObject {
  const { plural: _plural, namespaced: _namespaced, ...content } = given;
  const { name, labels = {}, annotations = {} } = given.metadata;
  const object = { ...content, metadata: { name, namespace: namespace.metadata.name } };
  const keys = [
    ...Object.keys(labels).map((key) => `label:${key}`),
    ...Object.keys(annotations).map((key) => `annotation:${key}`),
  ];
  const metadata = {
    ...object.metadata,
    labels: { ...labels, ...labelsOf(hook) },
    annotations: {
      ...annotations,
      [markAnnotation]: markOf(hook, object),
      ...(keys.length > 0 && { [keysAnnotation]: keys.sort().join() }),
    },
    ownerReferences: [ownedBy(namespace)],
  };
  return { ...object, metadata };
}

/**
 * `wanted` in place of all of the live object's content. A server-side apply would keep what others have added, such
 * as a rule that opens a default-deny NetworkPolicy. Their labels, annotations and finalizers do stay.
 */
function replacement(live: AnyObject, wanted: AnyObject): AnyObject {
  const {
    labels = {},
    annotations: { [keysAnnotation]: keys = '', ...annotations } = {},
    ownerReferences = [],
  } = live.metadata;
  const ownKeys = new Set(keys.split(','));
  const others = (type: string, map: Record<string, string>): Record<string, string> =>
    Object.fromEntries(Object.entries(map).filter(([key]) => !ownKeys.has(`${type}:${key}`)));
  const metadata = {
    ...live.metadata,
    labels: { ...others('label', labels), ...wanted.metadata.labels },
    annotations: { ...others('annotation', annotations), ...wanted.metadata.annotations },
    ownerReferences: [
      ...(wanted.metadata.ownerReferences ?? []),
      ...ownerReferences.filter(({ kind }) => kind !== 'Namespace'),
    ],
  };
  return { ...wanted, metadata, ...(live.status && { status: live.status }) };
}

/** Objects of these kinds lose nothing by being made again, which is the only way to change some of their fields. */
const recreatable = ['Secret', 'ConfigMap', 'RoleBinding', 'ResourceQuota'];

/** With any other fault, the new object would be refused too, and the old one would be gone. */
function isOnlyImmutable(error: unknown): boolean {
  const { causes = [] } = (error as { details?: { causes?: { message?: string }[] } }).details ?? {};
  return (
    causes.length > 0 && causes.every(({ message = '' }) => /field is immutable|cannot change roleRef/.test(message))
  );
}

/** Makes the object in the namespace, or puts it right. With `adopt`, it takes over anyone's. */
export async function keep(context: NamespaceContext, given: AnyObject, adopt: boolean): Promise<void> {
  const { kube, hook, log, recordEvent } = context;
  const wanted = marked(context, given);
  const kind = kindOf(wanted);
  // One that has lost its annotation, and has the label and the name, is the hook's with a change to undo.
  const isUnmarked = ({ metadata: { labels, annotations } }: KubeObject): boolean =>
    !annotations?.[markAnnotation] && matchesLabels(labelsOf(hook), labels);
  const mayWrite = (live: KubeObject): boolean => adopt || isManaged(hook, live) || isUnmarked(live);
  const live = await kube.get(kind, wanted.metadata);
  // With an owner, `apply` refuses to write over an object that has appeared since.
  if (!live) return void (await kube.apply(wanted));
  if (!mayWrite(live)) {
    const message = `${kind.kind} ${live.metadata.namespace}/${live.metadata.name} was not made by ${hook.name}, and is left as it is`;
    log.warn(message);
    return recordEvent({ type: 'Warning', reason: 'NameTaken', message });
  }
  try {
    await kube.update(kind, live.metadata, (latest) => (mayWrite(latest) ? replacement(latest, wanted) : latest));
  } catch (error) {
    if (!recreatable.includes(kind.kind) || !isOnlyImmutable(error)) throw error;
    await kube.delete(kind, live.metadata, { ifVersion: live.metadata.resourceVersion });
    // If it has changed, or a finalizer holds it, its next change runs the hook again.
    if (!(await kube.get(kind, wanted.metadata))) await kube.apply(wanted);
  }
}

/** Deletes the object if the hook made it. */
export async function remove({ kube, hook, log }: NamespaceContext, live: KubeObject): Promise<void> {
  const { name, namespace, resourceVersion, deletionTimestamp } = live.metadata;
  if (!isManaged(hook, live) || deletionTimestamp) return;
  if (await kube.delete(kindOf(live), live.metadata, { ifVersion: resourceVersion })) {
    log.info(`deleted ${live.kind} ${namespace}/${name}`);
  }
}
