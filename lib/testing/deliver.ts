import { Deadline } from '../core/deadline.ts';
import { durationMs } from '../core/duration.ts';
import { cloneJson } from '../core/json.ts';
import type { LogRecord } from '../core/log.ts';
import { hookContext } from '../hooks/context.ts';
import type { ChangeType, Duration, EventHook, WatchHook } from '../hooks/events.ts';
import { hooksOfType } from '../hooks/index.ts';
import { guardedKube, type Kube } from '../hooks/kube.ts';
import { Namespace } from '../kube/kinds.ts';
import { type AnyObject, groupKind } from '../kube/objects.ts';
import { labelMatcher, toSelector } from '../kube/selectors.ts';
import type { Write } from '../simulator/environment.ts';
import { matcherOf } from '../simulator/object-store.ts';
import type { OfflineCluster } from '../simulator/offline-cluster.ts';
import { anyAccess, clusterOf, type Hooks, hooksIn, type TestOptions } from './fixture.ts';

/** For watch, schedule and onStartup hooks. */
export type TestEvent = { type: ChangeType; object: AnyObject } | { scheduledAt: Date } | 'startup';

export interface Delivered {
  /** The names of the hooks whose filters let the event through. */
  ran: string[];
  writes: Write[];
  /** What each hook asked of `requeueAfter`, by its name. */
  requeueMs: Record<string, number>;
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

async function watches(
  { kind, options }: WatchHook,
  type: ChangeType,
  object: AnyObject,
  cluster: OfflineCluster,
): Promise<boolean> {
  const { events, names, namespaces, namespaceSelector, labels, fields } = options;
  const { name, namespace } = object.metadata;
  const admits = (list: string[] | undefined, value?: string): boolean => !list || !value || list.includes(value);
  const listed = admits(events, type) && admits(names, name) && admits(namespaces, namespace);
  if (groupKind(kind) !== groupKind(object) || !listed || !matcherOf({ labels, fields })(object)) return false;
  if (!namespaceSelector || !namespace) return true;
  const found = await cluster.store.reader().get(Namespace, { name: namespace });
  return labelMatcher(toSelector(namespaceSelector))(found?.metadata.labels);
}

/** What the hook is given besides the common context; undefined if the event is not for it. */
async function particularsFor(hook: EventHook, event: TestEvent, cluster: OfflineCluster): Promise<object | undefined> {
  if (event === 'startup') return {};
  if (!('object' in event) || hook.type !== 'watch') return event;
  const { object } = event;
  if (!(await watches(hook, event.type, object, cluster))) return undefined;
  return { type: event.type, object: cloneJson(await cluster.atVersion(object, hook.kind.apiVersion)) };
}

function bindingOf(event: TestEvent): EventHook['type'] {
  if (event === 'startup') return 'onStartup';
  return 'object' in event ? 'watch' : 'schedule';
}

/** Makes the change in the cluster, which gives its object defaults and a uid. */
function happened(event: TestEvent, cluster: OfflineCluster): TestEvent {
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
  const event = happened(given, cluster);
  const delivered: Delivered = { ran: [], writes: [], requeueMs: {}, logs, kube: kubeOf(cluster) };
  const environment = cluster.environment(undefined, (write) => {
    cluster.store.record(write);
    delivered.writes.push(write);
  });
  for (const hook of hooksOfType(cluster.hooks, bindingOf(event))) {
    const particulars = await particularsFor(hook, event, cluster);
    if (!particulars) continue;
    delivered.ran.push(hook.name);
    const requeueAfter = (delay: Duration): void => {
      const { requeueMs } = delivered;
      requeueMs[hook.name] = Math.min(durationMs(delay), requeueMs[hook.name] ?? Number.POSITIVE_INFINITY);
    };
    const invocation = { hook, environment, deadline: new Deadline() };
    await hook.run(
      hookContext(invocation, hook.type === 'watch' ? { ...particulars, requeueAfter } : particulars) as never,
    );
  }
  return delivered;
}
