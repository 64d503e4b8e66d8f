import { type Duration, durationMs } from '../../core/duration.ts';
import { messageOf } from '../../core/errors.ts';
import { environmentOf, type HookContext, hookContext } from '../../hooks/context.ts';
import type { ChangeType, HookEvent, WatchContext } from '../../hooks/events.ts';
import { hookError, PublicError } from '../../hooks/failure.ts';
import { noteObject } from '../../hooks/kube.ts';
import { noteSecrets, noteSecretsReadBy, withoutSecretsReadBy } from '../../hooks/secrets.ts';
import { type AnyObject, describeObject, groupKind } from '../../kube/objects.ts';
import { recordEvent } from '../../kube/record-event.ts';
import { unlessNamespaceIsGone } from '../../kube/watch-scope.ts';
import { addFinalizer, removeFinalizer } from '../finalizers.ts';
import { describeRetry, nextRetry } from '../queue/backoff.ts';
import { isFailureAllowed, Postponed } from '../queue/calls.ts';
import { decodeLabels } from './codec.ts';
import {
  type Delta,
  type Entry,
  fingerprintOf,
  handledPhase,
  isSameFingerprint,
  keyOf,
  nameOf,
  type Tombstone,
} from './entry.ts';
import { filterFor, subscribesTo } from './selection.ts';
import { newEntry, type WatchState } from './state.ts';
import { reportingWrites } from './writes.ts';

/** Wraps what the hook threw, to tell it from podless's own errors, whose text may be shown. */
class HookException extends Error {}

/** Turns deltas into calls of the hook, and records in the checkpoint what the hook has handled. */
export class Dispatcher {
  readonly #state: WatchState;
  /** Shared by all calls, because making a context costs more than a short hook does. */
  readonly #sharedContext: HookContext;
  /** The latest failure of this run. */
  lastFailure: string | undefined;

  constructor(state: WatchState) {
    this.#state = state;
    this.#sharedContext = { ...this.#contextFor() };
  }

  /** Never rejects. After `conflict`, the object changed before its finalizer could be added: read it again. */
  async dispatch(delta: Delta): Promise<'done' | 'conflict'> {
    const state = this.#state;
    const present = delta.deleted ? undefined : delta.object;
    if (!state.hasWork(delta.key, present)) return 'done';
    state.requeued.delete(delta.key);
    try {
      let entry = state.writeAhead(delta);
      await state.checkpoint.saveAhead();
      for (const predecessor of entry.predecessors ?? []) {
        await this.#callDeleted(delta, predecessor);
        const rest = entry.predecessors?.slice(1);
        entry = { ...entry, predecessors: rest?.length ? rest : undefined };
        state.checkpoint.set(entry);
      }
      if (!present || state.isTerminating(present)) await this.#handleDeleted(delta, entry);
      else if (state.lacksFinalizer(present) && !(await this.#addFinalizer(delta, present))) return 'conflict';
      else await this.#handlePresent(delta, delta.object as AnyObject, entry);
    } catch (error) {
      await this.recordFailure(delta, error);
    }
    // The new entry must not lose a requeue that came while the hook ran.
    if (state.requeued.has(delta.key)) state.requeue(delta.key);
    return 'done';
  }

  /** Schedules a retry, and reports the failure in the log and as an Event. */
  async recordFailure({ key, object, deleted, fingerprint }: Omit<Delta, 'observedAt'>, error: unknown): Promise<void> {
    const { session, hook, checkpoint } = this.#state;
    const entry = checkpoint.entries.get(key);
    if (!entry || error instanceof Postponed) return;
    // A fingerprint that fails on one object is no reason to block the rest of the queue.
    const isFromFingerprint = fingerprint instanceof Error && error === fingerprint;
    const blocks = hook.queue !== undefined && !isFromFingerprint;
    const state = this.#state.stateOf(deleted ? undefined : object);
    const retry = { ...nextRetry(entry.retry, blocks ? hook : undefined), state, blocks };
    checkpoint.set({ ...entry, retry });
    const about = this.#objectOf(key, entry);
    const own = isFromFingerprint ? error : new PublicError(messageOf(error));
    const failure = error instanceof HookException ? error.cause : own;
    const { cause, errorId, publicText } = hookError(failure, hook.name, entry.uid);
    const log = session.run.log.child({ hook: hook.name });
    this.lastFailure = `${describeObject(about)}: ${publicText}`;
    log.error(`failed on ${describeObject(about)}: ${cause} (${describeRetry(retry)})`, { errorId });
    // A hook that watches Events would fail on this Event too, and so on without end.
    if (deleted || about.kind === 'Event') return;
    const message = `${hook.name}: ${publicText}`;
    await recordEvent(session.run.client, log, { about, type: 'Warning', reason: 'HookFailed', message });
  }

  /** Updates the delta to the object as written. Returns false on a conflict. */
  async #addFinalizer(delta: Delta, observed: AnyObject): Promise<boolean> {
    const { session, resource, finalizer, roleHolds } = this.#state;
    await roleHolds?.hold(observed.metadata.namespace);
    const object = await addFinalizer(session.run.client, resource, observed, finalizer as string);
    if (object) Object.assign(delta, { object, resourceVersion: object.metadata.resourceVersion });
    return object !== undefined;
  }

  async #handlePresent(delta: Delta, object: AnyObject, entry: Entry): Promise<void> {
    const state = this.#state;
    const { session, hook, checkpoint } = state;
    if (delta.fingerprint instanceof Error) throw delta.fingerprint;
    const next = newEntry(entry.key, object, handledPhase(object));
    next.fingerprint = fingerprintOf(delta);
    next.owned = state.ownedFingerprint(entry.uid);
    next.generation = state.generationOf(object);
    const type = entry.phase.type === 'handled' ? 'Modified' : 'Added';
    const calls = this.#shouldCall(entry, next, object) && !session.isRedundant(hook, delta.observedAt);
    if (calls && hook.fingerprint && type === 'Modified') {
      // Saved before the call. Otherwise a killed run, followed by a change back, would look like no change.
      checkpoint.setAhead({ ...entry, fingerprint: { type: 'unknown' } });
      await checkpoint.saveAhead();
    }
    const onNewOwned = (): void => {
      next.owned = { type: 'unknown' };
    };
    const requeueMs = calls ? await this.#call({ type, object }, onNewOwned) : undefined;
    const delayMs = Math.min(requeueMs ?? Number.POSITIVE_INFINITY, state.resyncMs);
    if (!calls && !state.isDue(entry) && entry.dueAt) next.dueAt = entry.dueAt;
    else if (Number.isFinite(delayMs)) next.dueAt = Date.now() + delayMs;
    checkpoint.set(next);
  }

  #shouldCall(entry: Entry, next: Entry, { metadata: { resourceVersion } }: AnyObject): boolean {
    const state = this.#state;
    const { hook } = state;
    if (entry.phase.type !== 'handled') return subscribesTo(hook, 'Added');
    if (hook.fingerprint)
      return !isSameFingerprint(next.fingerprint, entry.fingerprint) && subscribesTo(hook, 'Modified');
    const isSameGeneration = next.generation !== undefined && next.generation === entry.generation;
    if (resourceVersion !== entry.phase.resourceVersion && !isSameGeneration && subscribesTo(hook, 'Modified'))
      return true;
    return entry.retry !== undefined || state.isDue(entry) || state.ownedChanged(entry);
  }

  async #handleDeleted(delta: Delta, entry: Entry): Promise<void> {
    const { session, hook, resource, checkpoint, finalizer, unserved, resyncMs } = this.#state;
    const { key, uid } = entry;
    const owned = this.#state.ownedFingerprint(uid);
    const requeueMs = await this.#callDeleted(delta, entry);
    if (requeueMs !== undefined) {
      const dueAt = Date.now() + Math.min(requeueMs, resyncMs);
      return checkpoint.set({ ...entry, phase: { type: 'finalizing' }, retry: undefined, owned, dueAt });
    }
    // The function has no permissions outside the hook's namespaces and names. `trackFinalizers` handles those objects.
    if (finalizer && !unserved && filterFor(hook, nameOf(key))) {
      const { client } = session.run;
      const target = { ...nameOf(key), uid };
      await removeFinalizer(client, resource, target, finalizer).catch((error) =>
        unlessNamespaceIsGone(client, target.namespace, error),
      );
    }
    checkpoint.remove(key);
  }

  async #callDeleted({ key, object, observedAt }: Delta, tombstone: Tombstone): Promise<number | undefined> {
    const { session, hook } = this.#state;
    if (!subscribesTo(hook, 'Deleted') || session.isRedundant(hook, observedAt)) return undefined;
    if (object?.metadata.uid === tombstone.uid) return this.#call({ type: 'Deleted', object });
    const lastFingerprint = tombstone.fingerprint?.type === 'text' ? tombstone.fingerprint.value : undefined;
    return this.#call({ type: 'Deleted', object: this.#objectOf(key, tombstone), lastFingerprint });
  }

  #objectOf(key: string, { uid, labels }: Tombstone): AnyObject {
    const { apiVersion, kind } = this.#state.resource;
    return { apiVersion, kind, metadata: { ...nameOf(key), uid, ...(labels && { labels: decodeLabels(labels) }) } };
  }

  /** A context whose `kube` tells the engine what the hook writes. */
  #contextFor(onNewOwned?: () => void): HookContext {
    const state = this.#state;
    const { session, hook } = state;
    // Other hooks get the client itself, which a shell hook needs for its object operations and for kubectl.
    if (!state.latestOnly && !hook.options.owns) return hookContext(session.invocation(hook), {});
    const environment = reportingWrites(environmentOf(session.run), (kind, { name, namespace }, written) => {
      if (state.latestOnly && groupKind(kind) === groupKind(state.resource)) {
        state.written.add(keyOf({ metadata: { name, namespace: state.resource.namespaced ? namespace : undefined } }));
      }
      const isOwned = hook.options.owns?.some((owned) => groupKind(owned) === groupKind(kind));
      if (written && isOwned && state.owned?.lacks(written)) onNewOwned?.();
    });
    return hookContext(session.invocation(hook, environment), {});
  }

  #recordEvent(about: AnyObject, { type = 'Normal', reason, message }: HookEvent): Promise<void> {
    const { session, hook } = this.#state;
    noteSecretsReadBy(hook, [about]);
    const report = {
      about,
      type,
      reason,
      message: withoutSecretsReadBy(hook, String(message), about),
      aggregate: true,
    };
    return recordEvent(session.run.client, this.#sharedContext.log, report);
  }

  /** Calls the hook, and returns the shortest delay that it gave to `requeueAfter`. */
  async #call(
    change: { type: ChangeType; object: AnyObject; lastFingerprint?: string },
    onNewOwned?: () => void,
  ): Promise<number | undefined> {
    const { session, hook, owned } = this.#state;
    let requeueMs: number | undefined;
    const requeueAfter = (delay: Duration): void => {
      requeueMs = Math.min(durationMs(delay), requeueMs ?? Number.POSITIVE_INFINITY);
    };
    const common = owned && onNewOwned ? this.#contextFor(onNewOwned) : this.#sharedContext;
    noteObject(change.object);
    noteSecrets([change.object]);
    const context = Object.assign(change, common, {
      requeueAfter,
      recordEvent: (event: HookEvent) => this.#recordEvent(change.object, event),
    });
    try {
      await session.calls.call(hook.name, () => hook.run(context as WatchContext));
    } catch (error) {
      if (error instanceof Postponed) throw error;
      if (!isFailureAllowed(hook, error)) throw new HookException(undefined, { cause: error });
      const { object } = change;
      context.log.error(`failed on ${describeObject(object)}: ${messageOf(error)} (failure is allowed)`);
    }
    return requeueMs;
  }
}
