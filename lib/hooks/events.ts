import type * as z from 'zod';
import type { Duration } from '../core/duration.ts';
import type { AnyKind, AnyObject, KubeObject, ObjectName, ObjectOf } from '../kube/objects.ts';
import type { HookContext } from './context.ts';
import type { Timing } from './cron.ts';
import { type Awaitable, define, type Named, splitOptions, type WithOptions } from './definition.ts';
import type { Reference, referenceFilters, scheduleOptions, startupOptions, watchOptions } from './schemas/events.ts';

/** The options of `onStartup`. */
export type StartupOptions = z.input<typeof startupOptions>;
/** The options of `schedule`. */
export type ScheduleOptions = z.input<typeof scheduleOptions>;
/** The options of `watch`. */
export type WatchOptions = z.input<typeof watchOptions>;

/** What happened to a watched object. */
export type ChangeType = 'Added' | 'Modified' | 'Deleted';

/** How an adapter, such as the one for shell hooks, has its hooks queued and retried. Users cannot set these. */
export interface RunPolicy {
  /** The calls of all hooks that name this queue run one at a time, and a failed call blocks those behind it. */
  queue?: string;
  /** The delay before a retry, in place of the engine's backoff. */
  retrySeconds?(failures: number): number;
  /** If true, the failure is logged and the call is not retried. */
  allowsFailure?(error: unknown): boolean;
  /** If true, the call for a change that was observed at this time (by `clockMs`) is skipped. */
  isRedundant?(cluster: string, observedAt: number): boolean;
}

/** An adapter throws this when the hook behind it never ran. If the run is ending, that is not a failure. */
export class NotStarted extends Error {
  override name = 'NotStarted';
}

export interface StartupDefinition {
  type: 'onStartup';
  options: StartupOptions;
  run(context: HookContext): Awaitable<unknown>;
}

/** The argument of a `schedule` hook. */
export interface ScheduleContext extends HookContext {
  /** The latest time that was due. */
  scheduledAt: Date;
}

export interface ScheduleDefinition extends Timing, RunPolicy {
  type: 'schedule';
  options: ScheduleOptions;
  run(context: ScheduleContext): Awaitable<unknown>;
}

/** An object that was deleted between two runs has only its name, namespace, uid and labels. */
export type Change<T = AnyObject> =
  { type: 'Added' | 'Modified'; object: T } | { type: 'Deleted'; object: KubeObject & Partial<T> };

/** A Kubernetes Event that a `watch` hook records. */
export interface HookEvent {
  /** Default: Normal. */
  type?: 'Normal' | 'Warning';
  /** One word, such as Provisioned. */
  reason: string;
  message: string;
}

/** The argument of a `watch` hook. */
export type WatchContext<T = AnyObject> = HookContext &
  Change<T> & {
    /** Runs the hook for this object again, even if nothing changes. After Deleted, the finalizer stays until then. */
    requeueAfter(delay: Duration): void;
    /** Records a Kubernetes Event about the object. Those with one reason are counted in one Event. Never rejects. */
    recordEvent(event: HookEvent): Promise<void>;
    /** For adapters: the `fingerprint` of an object that was deleted between runs, if short and not a Secret's. */
    lastFingerprint?: string;
  };

export interface WatchDefinition extends RunPolicy {
  type: 'watch';
  kind: AnyKind;
  /** `kind` may be a plural or a short name in any case, and its `apiVersion` may be empty. */
  looseKind?: boolean;
  options: WatchOptions;
  /** If present, an object counts as Modified only when its text here changes. An Error is that object's failure. */
  fingerprint?(objects: AnyObject[]): Awaitable<(string | Error)[]>;
  /**
   * If present, it is given all existing objects, once for each deployed content, and events wait until it succeeds.
   * The first call replaces the Added events for those objects.
   */
  synchronize?(context: HookContext & { objects: AnyObject[] }): Awaitable<unknown>;
  /** Calls the `map` of one of `references`. It is here because a bundle's `options` have been through JSON. */
  mapReferenced?(index: number, context: ReferenceContext): unknown;
  run(context: WatchContext): Awaitable<unknown>;
}

export type StartupHook = Named<StartupDefinition>;
export type ScheduleHook = Named<ScheduleDefinition>;
export type WatchHook = Named<WatchDefinition>;
export type EventHook = StartupHook | ScheduleHook | WatchHook;

/**
 * Runs once in each cluster after a deploy that changes the code or settings. Schedules and watches wait for it.
 *
 * @example
 * export const prepare = onStartup({ order: 10 }, ({ log }) => log.info('deployed'));
 */
export function onStartup(...args: WithOptions<StartupOptions, StartupDefinition['run']>): StartupDefinition {
  const [options, run] = splitOptions(args);
  return define({ type: 'onStartup', options, run });
}

/**
 * Runs at the times of a cron pattern. Times that were missed collapse into one run.
 *
 * @example
 * export const nightly = schedule('0 3 * * *', { timeZone: 'Europe/Berlin' }, ({ log }) => log.info('due'));
 */
export function schedule(
  cron: string,
  ...args: WithOptions<ScheduleOptions, ScheduleDefinition['run']>
): ScheduleDefinition {
  const [options, run] = splitOptions(args);
  return define({ type: 'schedule', cron, options, run });
}

/**
 * Runs when an object of a kind is added, modified or deleted. A call may be repeated, so make the hook idempotent.
 *
 * @example
 * export const pods = watch(Pod, { labels: { app: 'web' } }, ({ type, object, log }) => {
 *   log.info(`${type} ${object.metadata.name}`);
 * });
 */
export function watch<K extends AnyKind>(
  kind: K,
  ...args: WithOptions<WatchOptions, (context: WatchContext<ObjectOf<K>>) => Awaitable<unknown>>
): WatchDefinition {
  const [options, run] = splitOptions(args);
  const mapReferenced = (index: number, context: ReferenceContext): unknown =>
    options.references?.[index]?.map(context as never);
  return define({ type: 'watch', kind, options, mapReferenced, run: run as WatchDefinition['run'] });
}

/** The argument of the function that `referenced` takes. */
export type ReferenceContext<T = AnyObject> = HookContext & Change<T>;

type MapReferenced<T> = (context: ReferenceContext<T>) => Awaitable<ObjectName[]>;

/**
 * For the `references` of `watch`. When an object of this kind changes, `map` names the objects to run the hook for.
 *
 * @example
 * const certificates = referenced(Secret, async ({ object: { metadata }, kube }) => {
 *   const sites = await kube.list(Site, { namespace: metadata.namespace });
 *   return sites.filter(({ spec }) => spec.secretName === metadata.name).map((site) => site.metadata);
 * });
 */
export function referenced<K extends AnyKind>(
  kind: K,
  ...args: WithOptions<z.input<typeof referenceFilters>, MapReferenced<ObjectOf<K>>>
): Reference {
  const [filters, map] = splitOptions(args);
  return { ...filters, kind, map };
}
