import { durationMs } from '../../core/duration.ts';
import { beforeDeadline } from '../../core/time-limit.ts';
import type { WatchHook } from '../../hooks/events.ts';
import type { Resource } from '../../kube/discovery.ts';
import type { AnyObject } from '../../kube/objects.ts';
import { finalizerOf, hasFinalizer } from '../finalizers.ts';
import { isBackingOff } from '../queue/backoff.ts';
import type { Session } from '../session.ts';
import type { Checkpoint } from './checkpoint.ts';
import { encodeLabels } from './codec.ts';
import { type Delta, type Entry, type Fingerprint, isSameFingerprint, type Phase, toFingerprint } from './entry.ts';
import type { RoleHolds } from './holds.ts';
import type { OwnedIndex } from './owned.ts';
import { isPodlessState, type NamespaceSet, wantsLatest } from './selection.ts';

export const newEntry = (key: string, object: AnyObject, phase: Phase = { type: 'pending' }): Entry => ({
  key,
  uid: object.metadata.uid ?? '',
  phase,
  labels: encodeLabels(object),
});

/** What is known of one watch hook's objects, and the rules that decide from it whether the hook has work. */
export class WatchState {
  readonly session: Session;
  readonly hook: WatchHook;
  readonly checkpoint: Checkpoint;
  readonly finalizer: string | undefined;
  readonly resyncMs: number;
  readonly latestOnly: boolean;
  readonly roleHolds: RoleHolds | undefined;
  /** The keys of the objects that the hook has written since it was last given them. Kept only with `latestOnly`. */
  readonly written = new Set<string>();
  /** The keys that were requeued since their last dispatch began. */
  readonly requeued = new Set<string>();
  resource: Resource;
  /** Replaced at each list. Absent without `owns`. */
  owned?: OwnedIndex;
  /** Replaced at each list. Absent without `namespaceSelector`. */
  namespaces?: NamespaceSet;
  /** The cluster no longer serves the kind. */
  unserved = false;

  constructor(session: Session, hook: WatchHook, resource: Resource, checkpoint: Checkpoint, roleHolds?: RoleHolds) {
    this.session = session;
    this.hook = hook;
    this.resource = resource;
    this.checkpoint = checkpoint;
    this.roleHolds = roleHolds;
    this.latestOnly = wantsLatest(hook);
    this.finalizer = finalizerOf(session.run.settings.name, hook);
    this.resyncMs = hook.options.resync ? durationMs(hook.options.resync) : Number.POSITIVE_INFINITY;
  }

  /** The part of the selection that the API server cannot apply. */
  selects(object: AnyObject): boolean {
    return this.namespaces?.has(object.metadata.namespace) !== false && !this.isPodlessState(object);
  }

  isPodlessState(object: AnyObject): boolean {
    return isPodlessState(object, this.hook, this.session.run.settings.name);
  }

  /** Makes the hook due for a known object now. A pending one needs no mark, since the hook is called for it anyway. */
  requeue(key: string): void {
    const entry = this.checkpoint.entries.get(key);
    if (!entry) return;
    this.requeued.add(key);
    if (entry.retry) this.checkpoint.setAhead({ ...entry, retry: { ...entry.retry, at: Date.now() } });
    else if (entry.phase.type !== 'pending') this.checkpoint.setAhead({ ...entry, dueAt: Date.now() });
  }

  /** With `generationChanged`, the generation of an object whose kind has one. */
  generationOf({ metadata }: AnyObject): number | undefined {
    return this.hook.options.generationChanged ? metadata.generation : undefined;
  }

  /** Whether there is anything to do for a key. The object's metadata is enough. Without `object`, it is deleted. */
  hasWork(key: string, object?: AnyObject): boolean {
    const entry = this.checkpoint.entries.get(key);
    const live = object !== undefined && !this.isTerminating(object);
    if (!entry) return live || (object !== undefined && !this.lacksFinalizer(object));
    if (entry.retry) return this.isDue(entry) || (!entry.retry.blocks && entry.retry.state !== this.stateOf(object));
    if ((object && entry.uid !== object.metadata.uid) || this.isDue(entry) || this.ownedChanged(entry)) return true;
    if (!live) return entry.phase.type !== 'finalizing';
    if (entry.phase.type !== 'handled' || this.lacksFinalizer(object)) return true;
    return entry.phase.resourceVersion !== object.metadata.resourceVersion;
  }

  /**
   * Marks an entry as pending if the delta is an Added or a Deleted. That must be saved before the hook is called, or a
   * killed run could leave the hook with an object whose Deleted never comes, or give it a Modified after a Deleted.
   */
  writeAhead({ key, object, deleted }: Delta): Entry {
    const known = this.checkpoint.entries.get(key);
    let entry = known ?? newEntry(key, object as AnyObject);
    if (object && !deleted && entry.uid !== object.metadata.uid) {
      const { uid, labels, fingerprint, predecessors = [], retry } = entry;
      entry = { ...newEntry(key, object), predecessors: [...predecessors, { uid, labels, fingerprint }], retry };
    } else if (entry.phase.type === 'handled' && (deleted || this.isTerminating(object as AnyObject))) {
      entry = { ...entry, phase: { type: 'pending' }, dueAt: undefined };
    }
    if (entry !== known) this.checkpoint.setAhead(entry);
    return entry;
  }

  /** Whether a retry, a requeue or a resync is due. */
  isDue({ retry, dueAt }: Entry): boolean {
    if (retry) return !isBackingOff(retry);
    if (dueAt === undefined) return Number.isFinite(this.resyncMs);
    const now = Date.now();
    // A time beyond the interval was set before `resync` was added or shortened.
    return dueAt <= now || dueAt > now + this.resyncMs;
  }

  ownedFingerprint(uid: string): Fingerprint | undefined {
    const value = this.owned?.digestOf(uid);
    return value === undefined ? undefined : { type: 'digest', value };
  }

  ownedChanged({ uid, owned }: Entry): boolean {
    return this.owned !== undefined && !isSameFingerprint(this.ownedFingerprint(uid), owned);
  }

  /** A hook with a finalizer gets Deleted as soon as the object's deletion begins. */
  isTerminating(object: AnyObject): boolean {
    return this.finalizer !== undefined && object.metadata.deletionTimestamp !== undefined;
  }

  lacksFinalizer(object: AnyObject): boolean {
    return this.finalizer !== undefined && !hasFinalizer(object, this.finalizer);
  }

  /** An opaque value, stored with a failure, that changes when the object or anything that it owns does. */
  stateOf(object: AnyObject | undefined): string {
    const { uid = '', resourceVersion } = object?.metadata ?? {};
    return object ? `${this.generationOf(object) ?? resourceVersion} ${this.owned?.digestOf(uid) ?? ''}` : '';
  }

  /** Adds the hook's fingerprint to each delta whose object exists. */
  async addFingerprints(deltas: Delta[]): Promise<void> {
    const present = this.hook.fingerprint ? deltas.filter(({ deleted }) => !deleted) : [];
    if (present.length === 0) return;
    const pending = this.hook.fingerprint?.(present.map(({ object }) => object as AnyObject));
    const fingerprints = await beforeDeadline(Promise.resolve(pending), this.session.calls.deadline);
    for (const [index, delta] of present.entries()) {
      const result = fingerprints?.[index];
      const object = delta.object as AnyObject;
      delta.fingerprint =
        typeof result === 'string' ? await toFingerprint(result, object, this.checkpoint.digestKey) : result;
    }
  }
}
