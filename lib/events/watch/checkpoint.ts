import { randomUUID } from 'node:crypto';
import pDebounce from 'p-debounce';
import { digest } from '../../core/digest.ts';
import { type KeyDigest, loadDigestKey } from '../../kube/digest-key.ts';
import type { Run } from '../../kube/run.ts';
import { StateStore } from '../../kube/state.ts';
import { type CheckpointDocument, decodeEntry, encodeEntry, format, type Head, hasPlainDigest } from './codec.ts';
import type { Entry, Tombstone } from './entry.ts';
import { Journal } from './journal.ts';

/** Below this many entries, a journal saves nothing. */
const minEntriesForJournal = 200;
/** The base is written again once the journal is this large beside it, which costs each change a few entries. */
const maxJournalShare = 1 / 8;

/**
 * The stored entries of one watch hook. The base document holds them all. While only a few of many have changed, they
 * are saved in a journal.
 */
export class Checkpoint {
  /** Reads the key on first use, as few hooks need it. */
  readonly digestKey: () => Promise<KeyDigest>;
  readonly #hook: string;
  readonly #base: StateStore<CheckpointDocument>;
  readonly #journal: Journal;
  readonly #entries = new Map<string, Entry>();
  /** The keys that have changed since the base, or since the last sealed segment of the journal. */
  #touched = new Set<string>();
  #head: Head = {};
  #loaded = false;
  #dirty = false;
  /** Counts the calls of `setAhead`, and how many of them are saved. */
  readonly #ahead = { set: 0, saved: 0 };

  constructor(run: Run, hook: string) {
    const { client, settings } = run;
    const name = `events-${digest(hook)}`;
    this.#hook = hook;
    let key: KeyDigest | undefined;
    this.digestKey = async () => {
      key ??= await loadDigestKey(client, settings.name);
      return key;
    };
    this.#base = new StateStore(client, settings.name, name, format);
    this.#journal = new Journal(run, name);
  }

  get entries(): ReadonlyMap<string, Readonly<Entry>> {
    return this.#entries;
  }

  get isLoaded(): boolean {
    return this.#loaded;
  }

  hasEntriesIn(namespace: string | undefined): boolean {
    return this.#entries.keys().some((key) => key.startsWith(`${namespace}/`));
  }

  get head(): Readonly<Head> {
    return this.#head;
  }

  /** Does nothing once it has succeeded. */
  async load(): Promise<void> {
    if (this.#loaded) return;
    const loading = this.#base.load();
    const segments = await this.#journal.load(loading);
    const documents = [(await loading) ?? [], segments].flat();
    for (const { head, entries, removed } of documents) {
      this.#head = head;
      for (const entry of entries) this.#entries.set(entry.key, decodeEntry(entry));
      for (const key of removed) this.#entries.delete(key);
    }
    const open = segments.find(({ next }) => !next);
    this.#touched = new Set(open && [...open.entries.map(({ key }) => key), ...open.removed]);
    if (documents.some(({ entries }) => entries.some(hasPlainDigest))) await this.#keyPlainDigests();
    this.#loaded = true;
  }

  /** Migrates what release 0.1 stored. The base is rewritten first, so that the journal is stale when it is deleted. */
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
    await this.#journal.delete();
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
    await Promise.all([this.#base.delete(), this.#journal.delete()]);
  }

  async #saveIfChanged(): Promise<void> {
    if (!this.#dirty) return;
    this.#dirty = false;
    const { size } = this.#entries;
    const { set } = this.#ahead;
    const few =
      size >= minEntriesForJournal && this.#journal.sealedChanges + this.#touched.size <= size * maxJournalShare;
    try {
      await (few ? this.#saveToJournal() : this.#saveBase());
      this.#ahead.saved = set;
    } catch (error) {
      this.#dirty = true;
      throw error;
    }
  }

  async #saveToJournal(): Promise<void> {
    const keys = [...this.#touched];
    const entries = keys.flatMap((key) => this.#entries.get(key) ?? []).map(encodeEntry);
    const removed = keys.filter((key) => !this.#entries.has(key));
    this.#touched = new Set();
    let isSealed = false;
    try {
      isSealed = await this.#journal.save({ hook: this.#hook, head: this.#head, entries, removed });
    } finally {
      if (!isSealed) for (const key of keys) this.#touched.add(key);
    }
  }

  async #saveBase(): Promise<void> {
    const epoch = randomUUID();
    // If this write fails, the stored epoch is unknown, so the next save must write the base again.
    this.#journal.restart(undefined);
    this.#touched = new Set();
    const entries = Array.from(this.#entries.values(), encodeEntry);
    await this.#base.save({ hook: this.#hook, epoch, head: this.#head, entries, removed: [] });
    this.#journal.restart(epoch);
  }
}
