import { durationMs } from '../core/duration.ts';
import { messageOf } from '../core/errors.ts';
import { isSecret, withoutSecretValues } from '../core/redact.ts';
import { environmentOf, type HookContext, hookContext } from '../hooks/context.ts';
import type { ChangeType, Duration, WatchContext } from '../hooks/events.ts';
import { type AnyObject, describeObject } from '../kube/objects.ts';
import { recordEvent } from '../kube/record-event.ts';
import { unlessNamespaceIsGone } from '../kube/watch-scope.ts';
import { describeRetry, nextRetry } from './backoff.ts';
import { isExcused, Postponed } from './calls.ts';
import { type Entry, nameOf, parseLabels, printLabels, type Remains } from './checkpoint.ts';
import { addFinalizer, removeFinalizer } from './finalizers.ts';
import type { Needs } from './needs.ts';
import { filterFor } from './selection.ts';
import { printOf, type Sighting, type Subject } from './subject.ts';

/** Equal to no fingerprint, and to no digest of owned objects. */
const unknown = '?';

/** Turns sightings into calls of the hook, and keeps the checkpoint in step with what it has been told. */
export class Courier {
  readonly #subject: Subject;
  readonly #needs: Needs;
  /** Making one for each call would cost more than a short hook does. */
  readonly #sharedContext: HookContext;
  /** The latest failure of this run. */
  lastFailure: string | undefined;

  constructor(subject: Subject, needs: Needs) {
    this.#subject = subject;
    this.#needs = needs;
    this.#sharedContext = { ...hookContext(subject.session.invocation(subject.hook), {}) };
  }

  /** Never rejects. False when the object changed before its finalizer could be added: look at it again. */
  async deliver(sighting: Sighting): Promise<boolean> {
    const { checkpoint } = this.#subject;
    const present = sighting.gone ? undefined : sighting.object;
    if (!this.#needs.any(checkpoint.entries.get(sighting.key), present)) return true;
    try {
      let entry = this.#needs.foresee(sighting);
      await checkpoint.saveAhead();
      while (entry.earlier) entry = await this.#replaced(sighting, entry, entry.earlier);
      if (!present || this.#needs.isLeaving(present)) await this.#gone(sighting, entry);
      else if (this.#needs.lacksFinalizer(present) && !(await this.#hold(sighting, present))) return false;
      else await this.#tellPresent(sighting, sighting.object as AnyObject, entry);
    } catch (error) {
      await this.fail(sighting, error);
    }
    return true;
  }

  async fail({ key, object, gone, fingerprint }: Omit<Sighting, 'asOf' | 'moment'>, error: unknown): Promise<void> {
    const { session, hook, checkpoint } = this.#subject;
    const entry = checkpoint.entries.get(key);
    if (!entry || error instanceof Postponed) return;
    // A filter that cannot read one object says nothing about the rest of the queue.
    const holds = hook.queue !== undefined && !(fingerprint instanceof Error && error === fingerprint);
    const retry = { ...nextRetry(entry.retry, holds), state: this.#needs.stateOf(gone ? undefined : object), holds };
    checkpoint.set({ ...entry, retry });
    const about = this.#objectOf(key, entry);
    const cause = explain(error, object);
    const log = session.run.log.child({ hook: hook.name });
    this.lastFailure = `${describeObject(about)}: ${cause}`;
    log.error(`failed on ${this.lastFailure} (${describeRetry(retry)})`);
    // A hook on Events would fail on this one too, and so on without end.
    if (gone || about.kind === 'Event') return;
    // Events are read by people who may not read Secrets, and masking cannot know every part or form of a value.
    const message = `${hook.name}: ${isSecret(about) ? 'see the log of the events function' : cause}`;
    await recordEvent(session.run.client, log, { about, type: 'Warning', reason: 'HookFailed', message });
  }

  /** Tells of the first of the objects that had the name before, and gives the entry without it. */
  async #replaced(sighting: Sighting, entry: Entry, [first, ...rest]: Remains[]): Promise<Entry> {
    await this.#tellDeleted(sighting, first as Remains);
    const next = { ...entry, earlier: rest.length > 0 ? rest : undefined };
    this.#subject.checkpoint.set(next);
    return next;
  }

  /** Adds the finalizer, and moves the sighting on to the result. */
  async #hold(sighting: Sighting, seen: AnyObject): Promise<boolean> {
    const { session, resource, finalizer } = this.#subject;
    const held = await addFinalizer(session.run.client, resource, seen, finalizer as string);
    if (held) Object.assign(sighting, { object: held, asOf: held.metadata.resourceVersion });
    return held !== undefined;
  }

  async #tellPresent(sighting: Sighting, object: AnyObject, entry: Entry): Promise<void> {
    const { session, hook, checkpoint, owned } = this.#subject;
    if (sighting.fingerprint instanceof Error) throw sighting.fingerprint;
    const { key, uid } = entry;
    const { resourceVersion: version = '' } = object.metadata;
    const next: Entry = {
      key,
      uid,
      version,
      labels: printLabels(object),
      print: printOf(sighting),
      owned: owned?.digestOf(uid),
    };
    const type = entry.version === '' ? 'Added' : 'Modified';
    const runs = this.#isNews(entry, next) && !session.isCovered(hook, sighting.moment);
    if (runs && hook.fingerprint && type === 'Modified') {
      // Stored before the hook acts, or a kill and then a change back would look like no change.
      checkpoint.setAhead({ ...entry, print: unknown });
      await checkpoint.saveAhead();
    }
    const onNewOwned = (): void => {
      next.owned = unknown;
    };
    const requeueMs = runs ? await this.#call({ type, object }, onNewOwned) : undefined;
    const delayMs = Math.min(requeueMs ?? Number.POSITIVE_INFINITY, this.#needs.resyncMs);
    if (!runs && !this.#needs.isDue(entry) && entry.due) next.due = entry.due;
    else if (Number.isFinite(delayMs)) next.due = Date.now() + delayMs;
    checkpoint.set(next);
  }

  /** Whether the step from one entry to the next is for the hook to hear of. */
  #isNews(entry: Entry, next: Entry): boolean {
    if (entry.version === '') return this.#subscribes('Added');
    if (this.#subject.hook.fingerprint) return next.print !== entry.print && this.#subscribes('Modified');
    if (next.version !== entry.version && this.#subscribes('Modified')) return true;
    return entry.retry !== undefined || this.#needs.isDue(entry) || this.#needs.ownedChanged(entry);
  }

  async #gone(sighting: Sighting, entry: Entry): Promise<void> {
    const { session, hook, resource, checkpoint, finalizer, withdrawn } = this.#subject;
    const { key, uid } = entry;
    const owned = this.#subject.owned?.digestOf(uid);
    const requeueMs = await this.#tellDeleted(sighting, entry);
    if (requeueMs !== undefined) {
      const due = Date.now() + Math.min(requeueMs, this.#needs.resyncMs);
      return checkpoint.set({ ...entry, retry: undefined, owned, due });
    }
    // Outside the hook's namespaces and names it has no rights, and `trackFinalizers` sees to those objects.
    if (finalizer && !withdrawn && filterFor(hook, nameOf(key))) {
      const [{ client }, target] = [session.run, { ...nameOf(key), uid }];
      await removeFinalizer(client, resource, target, finalizer).catch((error) =>
        unlessNamespaceIsGone(client, target.namespace, error),
      );
    }
    checkpoint.remove(key);
  }

  async #tellDeleted({ key, object, moment }: Sighting, remains: Remains): Promise<number | undefined> {
    const { session, hook } = this.#subject;
    if (!this.#subscribes('Deleted') || session.isCovered(hook, moment)) return undefined;
    if (object?.metadata.uid === remains.uid) return this.#call({ type: 'Deleted', object });
    const lastFingerprint = remains.print?.startsWith('=') ? remains.print.slice(1) : undefined;
    return this.#call({ type: 'Deleted', object: this.#objectOf(key, remains), lastFingerprint });
  }

  #objectOf(key: string, { uid, labels }: Remains): AnyObject {
    const { apiVersion, kind } = this.#subject.resource;
    return { apiVersion, kind, metadata: { ...nameOf(key), uid, ...(labels && { labels: parseLabels(labels) }) } };
  }

  #subscribes(type: ChangeType): boolean {
    return this.#subject.hook.options.events?.includes(type) ?? true;
  }

  /** Gives the delay after which the hook asked to run again. */
  async #call(
    change: { type: ChangeType; object: AnyObject; lastFingerprint?: string },
    onNewOwned?: () => void,
  ): Promise<number | undefined> {
    const { session, hook, owned } = this.#subject;
    let requeueMs: number | undefined;
    const requeueAfter = (delay: Duration): void => {
      requeueMs = Math.min(durationMs(delay), requeueMs ?? Number.POSITIVE_INFINITY);
    };
    const environment = onNewOwned && owned?.noticing(environmentOf(session.run), hook.options.owns ?? [], onNewOwned);
    const common = environment ? hookContext(session.invocation(hook, environment), {}) : this.#sharedContext;
    const context = Object.assign(change, common, { requeueAfter });
    try {
      await session.call(hook, () => hook.run(context as WatchContext));
    } catch (error) {
      if (!isExcused(hook, error)) throw error;
      const { object } = change;
      context.log.error(`failed on ${describeObject(object)}: ${explain(error, object)} (failure is allowed)`);
    }
    return requeueMs;
  }
}

const explain = (error: unknown, object: AnyObject | undefined): string =>
  isSecret(object) ? withoutSecretValues(messageOf(error), object) : messageOf(error);
