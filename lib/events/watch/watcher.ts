import { messageOf } from '../../core/errors.ts';
import type { Logger } from '../../core/log.ts';
import type { ReferenceContext, WatchHook } from '../../hooks/events.ts';
import { PublicError } from '../../hooks/failure.ts';
import type { Resource } from '../../kube/discovery.ts';
import { hasCode, ignoring } from '../../kube/errors.ts';
import { groupKind, pluralOf } from '../../kube/objects.ts';
import { backoffMs } from '../../kube/retry.ts';
import { referenceWatches } from '../permissions.ts';
import { describeRetry, isBackingOff } from '../queue/backoff.ts';
import { findResource, servedVersions } from '../reads.ts';
import type { Session } from '../session.ts';
import { catchUp, type Sources } from './catch-up.ts';
import { Checkpoint } from './checkpoint.ts';
import { DeltaQueue } from './delta-queue.ts';
import { keyOf } from './entry.ts';
import { RoleHolds } from './holds.ts';
import { discoveryMs, listen } from './listen.ts';
import { selectionDigest } from './selection.ts';
import { WatchState } from './state.ts';
import { awaitsSynchronization, type Existing, listExisting, synchronize } from './synchronize.ts';

const maxRelists = 3;

/**
 * Takes one watch hook through its steps: `prepare`, `synchronize`, `catchUp` and `listen`. No step rejects. One that
 * fails records its problem for `failures`, and the later steps then do nothing.
 */
export class Watcher {
  readonly #session: Session;
  readonly #hook: WatchHook;
  readonly #log: Logger;
  readonly #checkpoint: Checkpoint;
  readonly #roleHolds: RoleHolds | undefined;
  /** A watcher for each of the hook's `references`. */
  readonly #references: Watcher[];
  #started = false;
  #queue: DeltaQueue | undefined;
  #served = false;
  #waitLogged = false;
  #existing: Existing | undefined;
  #sources: Sources | undefined;
  #problem: string | undefined;
  #saveProblem: string | undefined;

  constructor(session: Session, hook: WatchHook) {
    this.#session = session;
    this.#hook = hook;
    this.#log = session.run.log.child({ hook: hook.name });
    this.#checkpoint = new Checkpoint(session.run, hook.name);
    this.#roleHolds = RoleHolds.of(session.run, hook, this.#checkpoint);
    this.#references = referenceWatches(hook).map((watch, index) => {
      const run = async (context: ReferenceContext): Promise<void> =>
        this.#requeue(await hook.mapReferenced?.(index, context));
      return new Watcher(session, { ...watch, run });
    });
  }

  /** Finds the kind, loads the checkpoint, and lists what a synchronization needs. */
  prepare(): Promise<void> {
    return this.#step(async () => {
      const { kind, looseKind } = this.#hook;
      this.#served = false;
      const [resource] = await Promise.all([
        findResource(this.#session.run.client, kind, looseKind),
        this.#checkpoint.load(),
      ]);
      if (!resource) return this.#handleUnserved();
      const { state } = this.#queueFor(resource);
      if (awaitsSynchronization(state) && !isBackingOff(this.#checkpoint.head.retry)) {
        this.#existing = await this.#relisting(() => listExisting(state));
        if (!this.#existing) return;
      }
      this.#served = true;
    });
  }

  synchronize(): Promise<void> {
    const [existing, queue] = [this.#existing, this.#queue];
    this.#existing = undefined;
    return this.#step(async () => existing && queue && synchronize(queue.state, existing));
  }

  /** The references go first, so that an object which has changed together with one of them is handled once. */
  async catchUp(): Promise<void> {
    await Promise.all(
      this.#references.map(async (watcher) => {
        await watcher.prepare();
        await watcher.catchUp();
        await watcher.#queue?.workQueue.idle();
      }),
    );
    await this.#list();
    this.#started = true;
  }

  async listen(): Promise<void> {
    await Promise.all([this.#watch(), ...this.#references.map((watcher) => watcher.listen())]);
  }

  /** Makes the hook due for the objects that a reference's `map` named. That is saved before the reference is handled. */
  async #requeue(targets: unknown): Promise<void> {
    const queue = this.#queue;
    if (!queue && this.#problem) throw new Error(this.#problem);
    if (!queue) return;
    const { namespaced } = queue.state.resource;
    if (!Array.isArray(targets) || targets.some((target) => !target?.name || (namespaced && !target.namespace))) {
      throw new PublicError(`a reference must be mapped to a list of { name${namespaced ? ', namespace' : ''} }`);
    }
    const keys = targets.map(({ name, namespace }) =>
      keyOf({ metadata: { name, namespace: namespaced ? namespace : undefined } }),
    );
    for (const key of keys) queue.state.requeue(key);
    await this.#checkpoint.saveAhead();
    if (this.#sources) for (const key of keys) queue.addKey(key);
  }

  async #list(): Promise<void> {
    const queue = this.#queue;
    if (!this.#served || !queue || awaitsSynchronization(queue.state)) return;
    await this.#step(async () => {
      this.#sources = await this.#relisting(() => {
        queue.state.unserved = false;
        return catchUp(queue);
      });
      if (!this.#sources) return;
      queue.addDue();
      for (const { forbidden, filter } of this.#sources.unlisted) {
        // A namespace in which the hook has nothing left may take its time to go.
        if (forbidden && (!forbidden.isBeingDeleted || this.#checkpoint.hasEntriesIn(filter.namespace)))
          throw forbidden;
      }
      this.#problem = undefined;
    });
  }

  /** Watches until the session stops. Whenever the watch ends, it repeats the earlier steps. */
  async #watch(): Promise<void> {
    const { stop } = this.#session;
    for (let failures = 0; !stop.passed; ) {
      const [sources, queue] = [this.#sources, this.#queue];
      // The next list deals with a kind that went away (404) and with an expired resourceVersion (410).
      if (sources && queue) await this.#step(() => listen(queue, sources).catch(ignoring(404, 410)));
      this.#sources = undefined;
      failures = this.#problem ? failures + 1 : 0;
      await stop.sleep(sources ? backoffMs(failures) : Math.max(discoveryMs, backoffMs(failures)));
      await this.prepare();
      if (this.#existing) await this.#session.queueOf(this.#hook).runNext(this.#hook.name, () => this.synchronize());
      this.#roleHolds?.forget();
      await this.#list();
    }
  }

  /** Queues what has come due. */
  tick(): void {
    for (const watcher of this.#references) watcher.tick();
    if (this.#sources || this.#queue?.state.unserved) this.#queue?.addDue();
  }

  async save(): Promise<void> {
    await Promise.all(this.#references.map((watcher) => watcher.save()));
    try {
      await this.#checkpoint.save();
      if (this.#started && this.#checkpoint.isLoaded) await this.#roleHolds?.syncAll();
      this.#saveProblem = undefined;
    } catch (error) {
      this.#saveProblem = `cannot save its checkpoint: ${messageOf(error)}`;
    }
  }

  /** Returns what is wrong now, a line each, and publishes the hook's gauges. */
  failures(): string[] {
    const { entries, head } = this.#checkpoint;
    const failing = [...entries.values().filter(({ retry }) => retry)];
    this.#log.metrics(
      { name: 'WatchedObjects', value: entries.size },
      { name: 'FailingObjects', value: failing.length },
    );
    const example = this.#queue?.dispatcher.lastFailure ?? failing[0]?.key;
    const problems = [
      this.#problem ?? (head.retry && `Synchronization failed earlier (${describeRetry(head.retry)})`),
      this.#saveProblem,
      failing.length > 0 && `failing on ${failing.length} of ${entries.size} objects, such as ${example}`,
    ];
    const own = problems.flatMap((problem) => (problem ? `${this.#hook.name}: ${problem}` : []));
    return [...own, ...this.#references.flatMap((watcher) => watcher.failures())];
  }

  async #step(work: () => Promise<unknown>): Promise<void> {
    const { stop, listens } = this.#session;
    if (stop.passed) return;
    try {
      await work();
    } catch (error) {
      if (stop.passed) return;
      // A run that does not listen ends soon, and its failures are logged then.
      if (listens && this.#problem !== messageOf(error)) this.#log.error(messageOf(error));
      this.#problem = messageOf(error);
    }
  }

  /** Repeats a list whose snapshot expired, or whose CRD came or went. Returns undefined if the kind is not served. */
  async #relisting<T>(list: () => Promise<T>): Promise<T | undefined> {
    for (let lists = 1; ; lists++) {
      try {
        return await list();
      } catch (error) {
        if (hasCode(error, 404) && (await this.#handleUnserved())) return undefined;
        if (!hasCode(error, 404, 410) || lists > maxRelists) throw error;
        await this.#session.stop.sleep(backoffMs(lists));
      }
    }
  }

  /** Points the checkpoint and the queue at `resource`. The entries of another kind are dropped. */
  #queueFor(resource: Resource): DeltaQueue {
    const checkpoint = this.#checkpoint;
    const { apiVersion, kind } = resource;
    const before = checkpoint.head.kind;
    if (before && groupKind(before) !== groupKind(resource)) checkpoint.clear();
    if (checkpoint.head.kind?.apiVersion !== apiVersion) {
      checkpoint.setHead({
        kind: { apiVersion, kind },
        selection: checkpoint.head.selection ?? selectionDigest(this.#hook),
      });
    }
    this.#queue ??= new DeltaQueue(new WatchState(this.#session, this.#hook, resource, checkpoint, this.#roleHolds));
    this.#queue.state.resource = resource;
    return this.#queue;
  }

  /**
   * Returns false if the kind is served after all. If no version is served, the CRD and its objects are gone, so each
   * gets a Deleted. If only the hook's version is gone, the objects still exist, and this throws.
   */
  async #handleUnserved(): Promise<boolean> {
    const { entries, head } = this.#checkpoint;
    const { kind: wanted, looseKind } = this.#hook;
    const kind = looseKind || (head.kind && groupKind(head.kind) === groupKind(wanted)) ? head.kind : undefined;
    const versions = kind ? await servedVersions(this.#session.run.client, kind) : [];
    if (versions.includes(wanted.apiVersion || (kind?.apiVersion ?? ''))) return false;
    if (versions.length > 0) throw new Error(`the cluster serves ${kind?.kind} only in ${versions.join(', ')}`);
    if (!this.#waitLogged) this.#log.info(`waiting for the cluster to serve ${wanted.kind}`);
    this.#waitLogged = true;
    this.#problem = undefined;
    if (!kind || entries.size === 0) return true;
    const queue = this.#queueFor({ ...kind, plural: pluralOf(kind), namespaced: true });
    queue.state.unserved = true;
    await queue.add(await queue.missingFrom(new Set()));
    queue.addDue();
    return true;
  }
}
