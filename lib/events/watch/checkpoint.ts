import { randomUUID } from 'node:crypto';
import pDebounce from 'p-debounce';
import { digest } from '../../core/digest.ts';
import { type KeyDigest, loadDigestKey } from '../../kube/digest-key.ts';
import type { Run } from '../../kube/run.ts';
import { StateStore } from '../../kube/state.ts';
import { type CheckpointDocument, decodeEntry, encodeEntry, format, type Head, hasPlainDigest } from './codec.ts';
import type { Entry, Tombstone } from './entry.ts';

/** Below this many entries, a second document saves nothing. */
const minEntriesForRecent = 200;
const maxRecentShare = 1 / 8;

/**
 * The stored entries of one watch hook. The base document holds them all. While only a few of many have changed, they
 * are saved in a second document, `-recent`, which keeps saving cheap.
 */
export class Checkpoint {
  /** Reads the key on first use, as few hooks need it. */
  readonly digestKey: () => Promise<KeyDigest>;
  readonly #hook: string;
  readonly #base: StateStore<CheckpointDocument>;
  readonly #recent: StateStore<CheckpointDocument>;
  readonly #entries = new Map<string, Entry>();
  /** The keys that differ from the base. */
  #touched = new Set<string>();
  #epoch: string | undefined;
  #head: Head = {};
  #loaded = false;
  #dirty = false;
  /** Counts the calls of `setAhead`, and how many of them are saved. */
  readonly #ahead = { set: 0, saved: 0 };

  constructor({ client, settings }: Run, hook: string) {
    const name = `events-${digest(hook)}`;
    this.#hook = hook;
    let key: KeyDigest | undefined;
    this.digestKey = async () => {
      key ??= await loadDigestKey(client, settings.name);
      return key;
    };
    this.#base = new StateStore(client, settings.name, name, format);
    this.#recent = new StateStore(client, settings.name, `${name}-recent`, format);
  }

  get entries(): ReadonlyMap<string, Readonly<Entry>> {
    return this.#entries;
  }

  get head(): Readonly<Head> {
    return this.#head;
  }

  /** Does nothing once it has succeeded. */
  async load(): Promise<void> {
    if (this.#loaded) return;
    const [base, recent] = await Promise.all([this.#base.load(), this.#recent.load()]);
    if (base) this.#restore(base, recent);
    if ([base, recent].some((document) => document?.entries.some(hasPlainDigest))) await this.#keyPlainDigests();
    this.#loaded = true;
  }

  #restore(base: CheckpointDocument, recent: CheckpointDocument | undefined): void {
    this.#epoch = base.epoch;
    this.#head = base.head;
    for (const entry of base.entries) this.#entries.set(entry.key, decodeEntry(entry));
    if (recent?.epoch !== base.epoch) return;
    this.#head = recent.head;
    for (const entry of recent.entries) this.set(decodeEntry(entry));
    for (const key of recent.removed) this.remove(key);
    this.#dirty = false;
  }

  /** Migrates what release 0.1 stored. The base is rewritten first, so that `-recent` is stale when it is deleted. */
  async #keyPlainDigests(): Promise<void> {
    const keyed = await this.digestKey();
    const tombstones = [...this.#entries.values()].flatMap((entry): Tombstone[] => [
      entry,
      ...(entry.predecessors ?? []),
    ]);
    for (const each of tombstones) {
      if (each.fingerprint?.type === 'digest')
        each.fingerprint = { type: 'keyed', value: keyed(each.fingerprint.value) };
    }
    await this.#saveBase();
    await this.#recent.delete();
  }

  set(entry: Entry): void {
    this.#entries.set(entry.key, entry);
    this.#touched.add(entry.key);
    this.#dirty = true;
  }

  /** Sets a write-ahead entry. Await `saveAhead` before calling the hook. */
  setAhead(entry: Entry): void {
    this.set(entry);
    this.#ahead.set++;
  }

  saveAhead(): Promise<void> | undefined {
    return this.#ahead.saved < this.#ahead.set ? this.save() : undefined;
  }

  remove(key: string): void {
    this.#entries.delete(key);
    this.#touched.add(key);
    this.#dirty = true;
  }

  clear(): void {
    for (const key of this.#entries.keys()) this.remove(key);
    this.#head = {};
  }

  setHead(head: Head): void {
    this.#head = { ...this.#head, ...head };
    this.#dirty = true;
  }

  /** Saves run one at a time. Those that are asked for meanwhile share the next one. */
  readonly save = pDebounce.promise(() => this.#saveIfChanged(), { after: true });

  async delete(): Promise<void> {
    await Promise.all([this.#base.delete(), this.#recent.delete()]);
  }

  async #saveIfChanged(): Promise<void> {
    if (!this.#dirty) return;
    this.#dirty = false;
    const { size } = this.#entries;
    const { set } = this.#ahead;
    const few = size >= minEntriesForRecent && this.#touched.size <= size * maxRecentShare;
    try {
      await (few && this.#epoch ? this.#saveRecent(this.#epoch) : this.#saveBase());
      this.#ahead.saved = set;
    } catch (error) {
      this.#dirty = true;
      throw error;
    }
  }

  #saveRecent(epoch: string): Promise<void> {
    const touched = [...this.#touched];
    const entries = touched.flatMap((key) => this.#entries.get(key) ?? []).map(encodeEntry);
    const removed = touched.filter((key) => !this.#entries.has(key));
    return this.#recent.save({ hook: this.#hook, epoch, head: this.#head, entries, removed });
  }

  async #saveBase(): Promise<void> {
    const epoch = randomUUID();
    // If this write fails, the stored epoch is unknown, so the next save must write the base again.
    this.#epoch = undefined;
    this.#touched = new Set();
    const entries = Array.from(this.#entries.values(), encodeEntry);
    await this.#base.save({ hook: this.#hook, epoch, head: this.#head, entries, removed: [] });
    this.#epoch = epoch;
  }
}
