import { Deadline } from '../core/deadline.ts';
import { type Duration, durationMs } from '../core/duration.ts';
import { cloneJson } from '../core/json.ts';
import type { LogRecord } from '../core/log.ts';
import { filterFor, passesLocalFilters, subscribesTo } from '../events/watch/selection.ts';
import { hookContext } from '../hooks/context.ts';
import type { ChangeType, EventHook, WatchHook } from '../hooks/events.ts';
import { hooksOfType } from '../hooks/index.ts';
import { guardedKube, type Kube } from '../hooks/kube.ts';
import { noteSecrets } from '../hooks/secrets.ts';
import { Namespace } from '../kube/kinds.ts';
import { type AnyObject, groupKind } from '../kube/objects.ts';
import type { Write } from '../simulator/environment.ts';
import { matcherOf } from '../simulator/object-store.ts';
import type { OfflineCluster } from '../simulator/offline-cluster.ts';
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
  if (!filter || !matcherOf(filter)(object) || !passesLocalFilters(object)) return false;
  const { namespaceSelector: labels } = hook.options;
  if (!labels || !object.metadata.namespace) return true;
  const namespace = await cluster.store.reader().get(Namespace, { name: object.metadata.namespace });
  return matcherOf({ labels })(namespace ?? { ...Namespace, metadata: { name: object.metadata.namespace } });
}

/** What the hook is given besides the common context; undefined if the event is not for it. */
async function contextFieldsFor(
  hook: EventHook,
  event: TestEvent,
  cluster: OfflineCluster,
): Promise<object | undefined> {
  if (event === 'startup') return {};
  if (!('object' in event) || hook.type !== 'watch') return event;
  const { object } = event;
  if (!subscribesTo(hook, event.type) || !(await selects(hook, object, cluster))) return undefined;
  return { type: event.type, object: cloneJson(await cluster.atVersion(object, hook.kind.apiVersion)) };
}

function bindingOf(event: TestEvent): EventHook['type'] {
  if (event === 'startup') return 'onStartup';
  return 'object' in event ? 'watch' : 'schedule';
}

/** Makes the change in the cluster, which gives its object defaults and a uid. */
function applyChange(event: TestEvent, cluster: OfflineCluster): TestEvent {
  if (event === 'startup' || !('object' in event)) return event;
  const object = cluster.receive(event.object);
  object.metadata.uid ??= crypto.randomUUID();
  cluster.store.record({ verb: event.type === 'Deleted' ? 'delete' : 'update', object });
  return { ...event, object };
}

/**
 * Gives an event to the hooks that it is for, in order. What a hook throws is thrown.
 *
 * @example
 * const { writes } = await deliver(greet, { type: 'Added', object: namespace });
 */
export async function deliver(hooks: Hooks, given: TestEvent, options: TestOptions = {}): Promise<Delivered> {
  const { cluster, logs } = clusterOf(hooksIn(hooks, bindingOf(given)), options);
  const event = applyChange(given, cluster);
  const delivered: Delivered = { ran: [], writes: [], requeueMs: {}, logs, kube: kubeOf(cluster) };
  const environment = cluster.environment(undefined, (write) => {
    cluster.store.record(write);
    delivered.writes.push(write);
  });
  for (const hook of hooksOfType(cluster.hooks, bindingOf(event))) {
    const fields = await contextFieldsFor(hook, event, cluster);
    if (!fields) continue;
    delivered.ran.push(hook.name);
    const requeueAfter = (delay: Duration): void => {
      const { requeueMs } = delivered;
      requeueMs[hook.name] = Math.min(durationMs(delay), requeueMs[hook.name] ?? Number.POSITIVE_INFINITY);
    };
    const invocation = { hook, environment, deadline: new Deadline() };
    if ('object' in fields) noteSecrets([fields.object]);
    await hook.run(hookContext(invocation, hook.type === 'watch' ? { ...fields, requeueAfter } : fields) as never);
  }
  return delivered;
}
