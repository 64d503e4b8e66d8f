import * as z from 'zod/mini';
import { cloneJson, jsonEqual } from '../core/json.ts';
import type { KubeClient } from '../kube/client.ts';
import { type KeyDigest, keyedWith, loadDigestKey } from '../kube/digest-key.ts';
import { hasCode } from '../kube/errors.ts';
import type { KubeObject } from '../kube/objects.ts';
import type { Run } from '../kube/run.ts';
import { StateStore } from '../kube/state.ts';
import { idOf } from './plan.ts';

const text = z.optional(z.string());

/** A field that was left to another manager, by its keys in `managedFields`. */
const yieldedSchema = z.object({
  keys: z.array(z.string()),
  /** Set when no rule asked for that. */
  conflict: z.optional(z.object({ field: z.string(), manager: z.string() })),
  /** Only in format 1, which did not tell a conflict from an autoscaler's field. Such an object is applied again. */
  warning: text,
});

const sourceSchema = z.object({ item: z.string(), file: z.string() });

const entrySchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  /** An entry with no `uid` was written ahead of the object's creation. */
  metadata: z.object({ name: z.string(), namespace: text, uid: text }),
  /** A digest of the manifest that was last applied, and the fingerprint of the resulting live object. */
  applied: text,
  live: text,
  yielded: z.optional(z.array(yieldedSchema)),
  /** Where its manifest last stood. */
  source: z.optional(sourceSchema),
});

const hookRunSchema = z.object({
  state: z.enum(['running', 'succeeded', 'failed']),
  since: z.number(),
  message: text,
  deleted: z.optional(z.boolean()),
});

/** The progress of an item's hooks, for the content that `digest` names. */
const rolloutSchema = z.object({
  digest: z.string(),
  /** Annotates the hook objects that this rollout created. */
  id: z.string(),
  initial: z.boolean(),
  finished: z.boolean(),
  hooks: z.record(z.string(), hookRunSchema),
});

/** `of` is a digest of the content that was awaited. */
const waitSchema = z.object({ of: z.string(), since: z.number(), ready: z.boolean() });

const lastRunSchema = z.object({
  revision: z.string(),
  incomplete: text,
  failed: z.optional(z.boolean()),
  /** The ids of the entries that need not exist: hooks, and objects that left the manifests. */
  transient: z.array(z.string()),
});

/** The inventory's size and the empty manifest files, as they were when a run last found nothing suspect to prune. */
const baselineSchema = z.object({ size: z.number(), emptyFiles: z.array(z.string()) });

const inventorySchema = z.object({
  /** Absent in format 1, whose digests are plain. */
  keyed: z.optional(z.literal(true)),
  objects: z.array(entrySchema),
  rollouts: z.record(z.string(), rolloutSchema),
  waits: z.record(z.string(), waitSchema),
  lastRun: z.optional(lastRunSchema),
  baseline: z.optional(baselineSchema),
});

export type Yielded = z.infer<typeof yieldedSchema>;
export type Entry = z.infer<typeof entrySchema>;
export type Source = z.infer<typeof sourceSchema>;
export type HookRun = z.infer<typeof hookRunSchema>;
export type Rollout = z.infer<typeof rolloutSchema>;
type Stored = z.infer<typeof inventorySchema>;

const storeOf = (client: KubeClient, project: string): StateStore<Stored> =>
  new StateStore(client, project, 'inventory', { version: 2, schema: inventorySchema });

/** For a caller that compares no digests, and so needs no key. */
export const readInventory = (client: KubeClient, project: string): Promise<Stored | undefined> =>
  storeOf(client, project).load();

/** A diff can do without the key. No digest then matches, so it asks the API server about every object. */
function digestKeyFor({ client, settings, log }: Run): Promise<KeyDigest> {
  return loadDigestKey(client, settings.name).catch((error) => {
    if (!client.api.scope.dryRun || !hasCode(error, 403)) throw error;
    log.warn('you may not read the Secret digest-key, so deploy hooks that have already run are shown as due');
    return keyedWith();
  });
}

/** What a project has applied to a cluster, and the progress of its hooks and waits. */
export class Inventory {
  readonly rollouts: Map<string, Rollout>;
  readonly waits: Map<string, z.infer<typeof waitSchema>>;
  /** Every digest goes through this before it is stored, or compared with a stored one. */
  readonly keyed: KeyDigest;
  lastRun: Stored['lastRun'];
  baseline: z.infer<typeof baselineSchema>;
  /** Where each manifest stands now, by id. */
  sources: ReadonlyMap<string, Source> = new Map();
  readonly #entries: Map<string, Entry>;
  readonly #store: StateStore<Stored> | undefined;
  #entriesChanged = false;
  #savedProgress: unknown;
  #saving: Promise<void> = Promise.resolve();

  private constructor(stored: Stored | undefined, store: StateStore<Stored> | undefined, keyed: KeyDigest) {
    this.#entries = new Map(stored?.objects.map((entry) => [idOf(entry), entry]));
    this.rollouts = new Map(Object.entries(stored?.rollouts ?? {}));
    this.waits = new Map(Object.entries(stored?.waits ?? {}));
    this.lastRun = stored?.lastRun;
    this.baseline = stored?.baseline ?? { size: this.#entries.size, emptyFiles: [] };
    this.#savedProgress = this.#progress();
    this.#store = store;
    this.keyed = keyed;
    if (stored && !stored.keyed) this.#keyPlainDigests();
  }

  /** With a dry-run client it is never saved. */
  static async load(run: Run): Promise<Inventory> {
    const { client, settings } = run;
    const store = storeOf(client, settings.name);
    const [stored, keyed] = await Promise.all([store.load(), digestKeyFor(run)]);
    return new Inventory(stored, client.api.scope.dryRun ? undefined : store, keyed);
  }

  get entries(): ReadonlyMap<string, Entry> {
    return this.#entries;
  }

  record({ apiVersion, kind, metadata }: KubeObject, details?: Pick<Entry, 'applied' | 'live' | 'yielded'>): void {
    const { name, namespace, uid } = metadata;
    const entry = { apiVersion, kind, metadata: { name, namespace, uid }, ...details };
    this.#set({ ...entry, source: this.sources.get(idOf(entry)) });
  }

  /** An entry that left the manifests keeps its last source. */
  setSources(sources: ReadonlyMap<string, Source>): void {
    this.sources = sources;
    for (const [id, entry] of this.#entries) this.#set({ ...entry, source: sources.get(id) ?? entry.source });
  }

  #set(entry: Entry): void {
    if (jsonEqual(this.#entries.get(idOf(entry)), entry)) return;
    this.#entries.set(idOf(entry), entry);
    this.#entriesChanged = true;
  }

  forget(id: string): void {
    if (this.#entries.delete(id)) this.#entriesChanged = true;
  }

  /** Saves run in turn, and write only if something changed. Once one fails, every later one fails too. */
  save(): Promise<void> {
    this.#saving = this.#saving.then(async () => {
      const progress = this.#progress();
      if (!this.#entriesChanged && jsonEqual(progress, this.#savedProgress)) return;
      this.#entriesChanged = false;
      this.#savedProgress = progress;
      await this.#store?.save({ keyed: true, objects: [...this.#entries.values()], ...progress });
    });
    return this.#saving;
  }

  #keyPlainDigests(): void {
    for (const entry of this.#entries.values()) {
      entry.applied &&= this.keyed(entry.applied);
      entry.live &&= this.keyed(entry.live);
    }
    for (const rollout of this.rollouts.values()) rollout.digest = this.keyed(rollout.digest);
    for (const wait of this.waits.values()) wait.of = this.keyed(wait.of);
    this.#entriesChanged = true;
  }

  #progress(): Omit<Stored, 'objects'> {
    return cloneJson({
      rollouts: Object.fromEntries(this.rollouts),
      waits: Object.fromEntries(this.waits),
      lastRun: this.lastRun,
      baseline: this.baseline,
    });
  }
}
