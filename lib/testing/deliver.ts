import { Deadline } from '../core/deadline.ts';
import { type Duration, durationMs } from '../core/duration.ts';
import { cloneJson } from '../core/json.ts';
import type { LogRecord } from '../core/log.ts';
import { referenceWatches } from '../events/permissions.ts';
import { filterFor, isPodlessState, subscribesTo } from '../events/watch/selection.ts';
import { hookContext } from '../hooks/context.ts';
import type { ChangeType, EventHook, HookEvent, WatchHook } from '../hooks/events.ts';
import { hooksOfType } from '../hooks/index.ts';
import { guardedKube, type Kube, noteObject } from '../hooks/kube.ts';
import { noteSecrets } from '../hooks/secrets.ts';
import { Namespace } from '../kube/kinds.ts';
import { type AnyObject, groupKind, type ObjectName } from '../kube/objects.ts';
import type { Write } from '../simulator/environment.ts';
import { matcherOf } from '../simulator/object-store.ts';
import type { OfflineCluster } from '../simulator/offline-cluster.ts';
import { asStored, checkSchema, generationAfter } from './as-stored.ts';
import { anyAccess, clusterOf, type Hooks, hooksIn, type TestOptions } from './fixture.ts';

/** The event that `deliver` gives to watch, schedule or onStartup hooks. */
export type TestEvent = { type: ChangeType; object: AnyObject } | { scheduledAt: Date } | 'startup';

/** The result of `deliver`. */
export interface Delivered {
  /** The names of the hooks whose filters let the event through. */
  ran: string[];
  /** The writes that the hooks made, in order. */
  writes: Write[];
  /** What each hook asked of `requeueAfter`, by its name. */
  requeueMs: Record<string, number>;
  /** What the hooks gave to `recordEvent`. */
  events: HookEvent[];
  /** What the hooks logged. */
  logs: LogRecord[];
  /** Reads the objects as the hooks left them. */
  kube: Kube;
}

function kubeOf(cluster: OfflineCluster): Kube {
  const environment = cluster.environment(undefined, (write) => cluster.store.record(write));
  return guardedKube(anyAccess, () => environment.backend({}));
}

/** A `kube` over objects in memory, for testing code that takes one. Later reads see its writes. */
export const stubKube = (objects: AnyObject[] = []): Kube => kubeOf(clusterOf([], { objects }).cluster);

/** Selects as the engine does, with the simulator applying the filters that the API server would. */
async function selects(hook: WatchHook, object: AnyObject, cluster: OfflineCluster): Promise<boolean> {
  const filter = groupKind(hook.kind) === groupKind(object) && filterFor(hook, object.metadata);
  if (!filter || !matcherOf(filter)(object) || isPodlessState(object, hook, cluster.environment().settings.name))
    return false;
  const { namespaceSelector: labels } = hook.options;
  if (!labels || !object.metadata.namespace) return true;
  const namespace = await cluster.store.reader().get(Namespace, { name: object.metadata.namespace });
  return matcherOf({ labels })(namespace ?? { ...Namespace, metadata: { name: object.metadata.namespace } });
}

type Change = Extract<TestEvent, { object: unknown }>;

/** Makes the change in the cluster, which gives its object defaults, a uid and a generation. */
async function applyChange(
  { type, object: given }: Change,
  cluster: OfflineCluster,
): Promise<Change & { before?: AnyObject }> {
  const object = cluster.receive(given);
  checkSchema(object, cluster);
  const before: AnyObject | undefined = await cluster.store.reader().get(object, object.metadata);
  object.metadata.uid ??= before?.metadata.uid ?? crypto.randomUUID();
  const generation = generationAfter(before, object);
  if (generation) object.metadata.generation ??= generation;
  const isHeld = hooksOfType(cluster.hooks, 'watch').some(
    ({ kind, options }) => options.finalizer && groupKind(kind) === groupKind(object),
  );
  if (type === 'Deleted' && isHeld) object.metadata.deletionTimestamp ??= new Date().toISOString();
  cluster.store.record({ verb: type === 'Deleted' && !isHeld ? 'delete' : 'update', object });
  return { type, object, before };
}

/** The change as the engine would give it to a hook. Undefined if it would not. */
async function changeFor(
  hook: WatchHook,
  change: Change & { before?: AnyObject },
  cluster: OfflineCluster,
): Promise<Change | undefined> {
  const { finalizer, generationChanged } = hook.options;
  const { name, namespace, uid, labels, generation, deletionTimestamp } = change.object.metadata;
  const type = finalizer && deletionTimestamp ? 'Deleted' : change.type;
  if (!subscribesTo(hook, type) || !(await selects(hook, change.object, cluster))) return undefined;
  const isSameGeneration = change.before && generation === (change.before.metadata.generation ?? 1);
  if (type === 'Modified' && generationChanged && isSameGeneration) return undefined;
  const object = cloneJson(await cluster.atVersion(change.object, hook.kind.apiVersion));
  if (type !== 'Deleted' || finalizer || cluster.environment().settings.events.listen) return { type, object };
  const metadata = { name, uid, ...(namespace && { namespace }), ...(labels && { labels }) };
  return { type, object: { apiVersion: object.apiVersion, kind: object.kind, metadata } };
}

/** The change itself, and a Modified for each object that one of the hook's `references` maps it to. */
async function changesFor(hook: WatchHook, change: Change, cluster: OfflineCluster): Promise<Change[]> {
  const changes = [await changeFor(hook, change, cluster)];
  for (const [index, watch] of referenceWatches(hook).entries()) {
    const mapped = await changeFor({ ...watch, run() {} }, change, cluster);
    if (!mapped) continue;
    const context = hookContext({ hook: watch, environment: cluster.environment(), deadline: new Deadline() }, mapped);
    const targets = (await hook.mapReferenced?.(index, context)) as ObjectName[];
    for (const target of targets) {
      const object = await cluster.store.reader().get(hook.kind, target);
      if (!object) continue;
      // As for the event's own object, so that it can be an owner.
      object.metadata.uid ??= crypto.randomUUID();
      changes.push(await changeFor(hook, { type: 'Modified', object }, cluster));
    }
  }
  return changes.filter((each) => each !== undefined);
}

function bindingOf(event: TestEvent): EventHook['type'] {
  if (event === 'startup') return 'onStartup';
  return 'object' in event ? 'watch' : 'schedule';
}

/**
 * Gives an event to the hooks that it is for, in order. What a hook throws is thrown.
 *
 * @example
 * const { writes } = await deliver(greet, { type: 'Added', object: namespace });
 */
export async function deliver(hooks: Hooks, event: TestEvent, options: TestOptions = {}): Promise<Delivered> {
  const type = bindingOf(event);
  const { cluster, logs } = clusterOf(hooksIn(hooks, type), options);
  const delivered: Delivered = { ran: [], writes: [], requeueMs: {}, events: [], logs, kube: kubeOf(cluster) };
  const environment = cluster.environment(undefined, ({ verb, object }, live, subresource) => {
    const write = { verb, object: verb === 'delete' ? object : asStored(cluster, object, live, subresource) };
    cluster.store.record(write);
    delivered.writes.push(write);
    return write.object;
  });
  const call = async (hook: EventHook, fields: object): Promise<void> => {
    delivered.ran.push(hook.name);
    await hook.run(hookContext({ hook, environment, deadline: new Deadline() }, fields) as never);
  };

  if (event === 'startup' || !('object' in event)) {
    for (const hook of hooksOfType(cluster.hooks, type)) await call(hook, event === 'startup' ? {} : event);
    return delivered;
  }
  const change = await applyChange(event, cluster);
  const { requeueMs, events } = delivered;
  for (const hook of hooksOfType(cluster.hooks, 'watch')) {
    const requeueAfter = (delay: Duration): void => {
      requeueMs[hook.name] = Math.min(durationMs(delay), requeueMs[hook.name] ?? Number.POSITIVE_INFINITY);
    };
    const recordEvent = async (given: HookEvent): Promise<void> => void events.push({ type: 'Normal', ...given });
    for (const each of await changesFor(hook, change, cluster)) {
      noteSecrets([each.object]);
      noteObject(each.object);
      await call(hook, { ...each, requeueAfter, recordEvent });
    }
  }
  const isReleased =
    event.type === 'Deleted' &&
    !hooksOfType(cluster.hooks, 'watch').some(({ name, options }) => options.finalizer && name in requeueMs);
  if (isReleased && change.object.metadata.deletionTimestamp)
    cluster.store.record({ verb: 'delete', object: change.object });
  return delivered;
}
