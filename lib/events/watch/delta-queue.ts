import pMap from 'p-map';
import { clockMs } from '../../core/deadline.ts';
import { isOlder } from '../../kube/watch.ts';
import type { WorkQueue } from '../queue/work-queue.ts';
import { onePage } from '../reads.ts';
import { Dispatcher } from './dispatcher.ts';
import { type Delta, nameOf } from './entry.ts';
import { filterFor } from './selection.ts';
import type { WatchState } from './state.ts';

const maxConflicts = 8;

/** The deltas that wait for one hook. Those of one object are handled in order, and never go back to an older state. */
export class DeltaQueue {
  readonly state: WatchState;
  readonly dispatcher: Dispatcher;
  readonly workQueue: WorkQueue;
  /** By key: how many tasks are waiting or running. */
  readonly #tasks = new Map<string, number>();
  /** By key: the resourceVersion of the last delta that was dispatched. An older delta is dropped. */
  readonly #dispatched = new Map<string, string>();
  /** Deltas to retry as they were: a deleted object cannot be read again, and a named queue must not skip a state. */
  readonly #retained = new Map<string, Delta>();
  /** For a hook that wants only the latest state: the one delta that waits for each key. */
  readonly #waiting = new Map<string, Delta>();
  /** The keys for which a recheck is waiting. */
  readonly #rechecking = new Set<string>();
  /** The keys that block the queue and whose retry is waiting or running. */
  readonly #retrying = new Set<string>();

  constructor(state: WatchState) {
    this.state = state;
    this.dispatcher = new Dispatcher(state);
    this.workQueue = state.session.queueOf(state.hook, state.hook.options.concurrency);
    for (const { key, retry } of state.checkpoint.entries.values()) if (retry) this.#updateBlock(key);
  }

  /** Whether a task for this key is waiting or running, so that its entry is about to change. */
  has(key: string): boolean {
    return this.#tasks.has(key);
  }

  async add(deltas: Delta[]): Promise<void> {
    await this.state.addFingerprints(deltas);
    await this.#writeAhead(deltas);
    for (const delta of deltas) {
      if (this.state.latestOnly) this.#replaceWaiting(delta);
      else this.#enqueue(delta.key, () => this.#dispatch(delta));
    }
  }

  /** Queues a key. When its turn comes, the object is read and dispatched if it is due or what it owns has changed. */
  addKey(key: string): void {
    if (this.#rechecking.has(key)) return;
    this.#rechecking.add(key);
    this.#enqueue(key, () => {
      this.#rechecking.delete(key);
      return this.#recheck(key);
    });
  }

  /** Queues the retries, requeues and resyncs that are due. */
  addDue(): void {
    for (const entry of this.state.checkpoint.entries.values()) {
      const { key, retry } = entry;
      if (!this.state.isDue(entry)) continue;
      if (retry?.blocks && !this.#retrying.has(key)) {
        this.#retrying.add(key);
        this.#enqueue(key, () => this.#recheck(key).finally(() => this.#retrying.delete(key)), true);
      } else if (!this.has(key)) this.addKey(key);
    }
  }

  /** Deltas for the known objects that a complete list lacked. */
  async missingFrom(listed: Set<string>): Promise<Delta[]> {
    const keys = new Set<string>();
    for (const known of [this.state.checkpoint.entries, this.#tasks])
      for (const key of known.keys()) if (!listed.has(key)) keys.add(key);
    // What this run has seen of an object may be newer than the list, so such an object is read again.
    const wasSeen = (key: string): boolean => this.has(key) || this.#dispatched.has(key);
    const deleted = [...keys].filter((key) => !wasSeen(key) && this.state.hasWork(key));
    const observedAt = clockMs();
    return [
      ...deleted.map((key) => ({ key, deleted: true, observedAt })),
      ...(await this.fetchAll([...keys].filter(wasSeen))),
    ];
  }

  fetchAll(keys: string[]): Promise<Delta[]> {
    return pMap(keys, (key) => this.#fetch(key), { concurrency: 16 });
  }

  /** Reads one object by a list, so that the API server applies the hook's selectors. */
  async #fetch(key: string): Promise<Delta> {
    const { session, hook, resource, namespaces, unserved } = this.state;
    const target = nameOf(key);
    const filter = !unserved && namespaces?.has(target.namespace) !== false && filterFor(hook, target);
    const page = filter ? await onePage(session.run.client, resource, filter) : undefined;
    const object = page?.items[0];
    return { key, object, deleted: !object, resourceVersion: page?.resourceVersion, observedAt: clockMs() };
  }

  async #fetchWithFingerprint(key: string): Promise<Delta> {
    const delta = await this.#fetch(key);
    await this.state.addFingerprints([delta]);
    return delta;
  }

  /** The dispatcher would save once for each Added and Deleted. This saves once for all that are next for their key. */
  async #writeAhead(deltas: Delta[]): Promise<void> {
    const { state } = this;
    const seen = new Set<string>();
    for (const delta of deltas) {
      const { key, object, deleted } = delta;
      const isNext = !seen.has(key) && !this.has(key) && !state.checkpoint.entries.get(key)?.retry;
      seen.add(key);
      if (isNext && !this.#isStale(delta) && state.hasWork(key, deleted ? undefined : object)) state.writeAhead(delta);
    }
    await state.checkpoint.saveAhead();
  }

  #replaceWaiting(delta: Delta): void {
    const { key, resourceVersion = '' } = delta;
    const waiting = this.#waiting.get(key);
    if (!isOlder(resourceVersion, waiting?.resourceVersion ?? '')) this.#waiting.set(key, delta);
    if (waiting) return;
    this.#enqueue(key, () => {
      const latest = this.#waiting.get(key) as Delta;
      this.#waiting.delete(key);
      return this.#dispatch(latest);
    });
  }

  /** A delta may be from before the hook's own write to the object, however late it arrived. So that is read again. */
  async #afterOwnWrites(delta: Delta): Promise<Delta> {
    const { written } = this.state;
    if (!written.delete(delta.key) || delta.deleted) return delta;
    const fresh = await this.#fetchWithFingerprint(delta.key).catch((error) => {
      written.add(delta.key);
      throw error;
    });
    return { ...fresh, object: fresh.object ?? delta.object };
  }

  #isStale({ key, resourceVersion }: Delta): boolean {
    const latest = this.#dispatched.get(key);
    return latest !== undefined && resourceVersion !== undefined && isOlder(resourceVersion, latest);
  }

  #enqueue(key: string, work: () => Promise<void>, priority = false): void {
    this.#tasks.set(key, (this.#tasks.get(key) ?? 0) + 1);
    const run = async (): Promise<void> => {
      try {
        await work();
      } catch (error) {
        await this.dispatcher.recordFailure({ key, deleted: true }, error);
      }
      const left = (this.#tasks.get(key) ?? 1) - 1;
      if (left > 0) this.#tasks.set(key, left);
      else this.#tasks.delete(key);
      this.#updateBlock(key);
    };
    this.workQueue.add({ key: this.#taskKey(key), priority, run });
  }

  async #recheck(key: string): Promise<void> {
    const entry = this.state.checkpoint.entries.get(key);
    if (!entry || !(this.state.isDue(entry) || this.state.ownedChanged(entry))) return;
    await this.#dispatch(this.#retained.get(key) ?? (await this.#fetchWithFingerprint(key)));
  }

  async #dispatch(first: Delta): Promise<void> {
    const { key } = first;
    if (this.#isStale(first)) return;
    let delta = await this.#afterOwnWrites(first);
    for (let conflicts = 1; (await this.dispatcher.dispatch(delta)) === 'conflict'; conflicts++) {
      if (conflicts === maxConflicts) throw new Error('it changes too often for its finalizer to be added');
      delta = await this.#fetchWithFingerprint(key);
    }
    if (delta.resourceVersion) this.#dispatched.set(key, delta.resourceVersion);
    const entry = this.state.checkpoint.entries.get(key);
    if (entry && (delta.deleted || entry.retry?.blocks)) this.#retained.set(key, delta);
    else this.#retained.delete(key);
  }

  #updateBlock(key: string): void {
    const { hook, checkpoint } = this.state;
    if (hook.queue === undefined) return;
    this.workQueue.setBlocked(this.#taskKey(key), Boolean(checkpoint.entries.get(key)?.retry?.blocks));
  }

  /** A named queue is shared with other hooks, so its keys include the hook's name. */
  #taskKey(key: string): string {
    const { name, queue } = this.state.hook;
    return queue === undefined ? key : `${name} ${key}`;
  }
}
