import { durationMs } from '../core/duration.ts';
import type { AnyObject } from '../kube/objects.ts';
import { isWaiting } from './backoff.ts';
import { type Entry, newEntry } from './checkpoint.ts';
import { holds } from './finalizers.ts';
import type { Sighting, Subject } from './subject.ts';

/** Compares objects with what a hook has been told of them. Metadata is enough for that. */
export class Needs {
  readonly #subject: Subject;
  readonly resyncMs: number;

  constructor(subject: Subject) {
    const { resync } = subject.hook.options;
    this.#subject = subject;
    this.resyncMs = resync ? durationMs(resync) : Number.POSITIVE_INFINITY;
  }

  /** Whether the hook has work. Without `object`, it is gone. */
  any(entry: Entry | undefined, object?: AnyObject): boolean {
    const leaving = !object || this.isLeaving(object);
    if (!entry) return !leaving || (object !== undefined && !this.lacksFinalizer(object));
    if (entry.retry) return this.isDue(entry) || (!entry.retry.holds && entry.retry.state !== this.stateOf(object));
    if (!leaving && (entry.version !== object.metadata.resourceVersion || this.lacksFinalizer(object))) return true;
    if ((object && entry.uid !== object.metadata.uid) || this.isDue(entry) || this.ownedChanged(entry)) return true;
    // An entry with a time and no version has had its Deleted, and the hook asked for another.
    return leaving && (entry.version !== '' || entry.due === undefined);
  }

  /**
   * Notes an Added or a Deleted that the hook is about to hear. Were that not stored first, a kill could leave the
   * hook with an object whose Deleted never comes, or with a Modified after a Deleted.
   */
  foresee({ key, object, gone }: Sighting): Entry {
    const { checkpoint } = this.#subject;
    const known = checkpoint.entries.get(key);
    let entry = known ?? newEntry(key, object as AnyObject);
    if (object && !gone && entry.uid !== object.metadata.uid) {
      const { uid, labels, print, earlier = [], retry } = entry;
      entry = { ...newEntry(key, object), earlier: [...earlier, { uid, labels, print }], retry };
    } else if (entry.version !== '' && (gone || this.isLeaving(object as AnyObject))) {
      entry = { ...entry, version: '', due: undefined };
    }
    if (entry !== known) checkpoint.setAhead(entry);
    return entry;
  }

  /** Whether an entry needs the hook now, even if its object is unchanged. */
  isDue({ retry, due }: Entry): boolean {
    if (retry) return !isWaiting(retry);
    if (due === undefined) return Number.isFinite(this.resyncMs);
    const now = Date.now();
    // A time beyond the interval dates from before `resync` was added or shortened.
    return due <= now || due > now + this.resyncMs;
  }

  ownedChanged({ uid, owned }: Entry): boolean {
    return this.#subject.owned !== undefined && this.#subject.owned.digestOf(uid) !== owned;
  }

  /** For a hook with a finalizer, an object is Deleted from when its deletion begins. */
  isLeaving(object: AnyObject): boolean {
    return this.#subject.finalizer !== undefined && object.metadata.deletionTimestamp !== undefined;
  }

  lacksFinalizer(object: AnyObject): boolean {
    const { finalizer } = this.#subject;
    return finalizer !== undefined && !holds(object, finalizer);
  }

  stateOf(object: AnyObject | undefined): string {
    const { uid = '', resourceVersion } = object?.metadata ?? {};
    return object ? `${resourceVersion} ${this.#subject.owned?.digestOf(uid) ?? ''}` : '';
  }
}
