import * as z from 'zod/mini';
import { cloneJson, jsonEqual } from '../core/json.ts';
import type { KubeClient } from '../kube/client.ts';
import type { KeyDigest } from '../kube/digest-key.ts';
import type { KubeObject } from '../kube/objects.ts';
import { StateStore } from '../kube/state.ts';
import { idOf } from './plan.ts';

const text = z.optional(z.string());

/** A field that was left to another manager, by its keys in `managedFields`. */
const yieldedSchema = z.object({ keys: z.array(z.string()), warning: text });

const entrySchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  /** An entry with no `uid` was written ahead of the object's creation. */
  metadata: z.object({ name: z.string(), namespace: text, uid: text }),
  /** A digest of the manifest that was last applied, and the fingerprint of the resulting live object. */
  applied: text,
  live: text,
  yielded: z.optional(z.array(yieldedSchema)),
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

const inventorySchema = z.object({
  /** Absent in format 1, whose digests are plain. */
  keyed: z.optional(z.literal(true)),
  objects: z.array(entrySchema),
  rollouts: z.record(z.string(), rolloutSchema),
  waits: z.record(z.string(), waitSchema),
});

export type Yielded = z.infer<typeof yieldedSchema>;
export type Entry = z.infer<typeof entrySchema>;
export type HookRun = z.infer<typeof hookRunSchema>;
export type Rollout = z.infer<typeof rolloutSchema>;
type Stored = z.infer<typeof inventorySchema>;

const storeOf = (client: KubeClient, project: string): StateStore<Stored> =>
  new StateStore(client, project, 'inventory', { version: 2, schema: inventorySchema });

/** The objects that were applied, for a caller that compares no digests and so needs no key. */
export const appliedObjects = async (client: KubeClient, project: string): Promise<KubeObject[]> =>
  (await storeOf(client, project).load())?.objects ?? [];

/** What a project has applied to a cluster, and the progress of its hooks and waits. */
export class Inventory {
  readonly rollouts: Map<string, Rollout>;
  readonly waits: Map<string, z.infer<typeof waitSchema>>;
  /** Every digest goes through this before it is stored, or compared with a stored one. */
  readonly keyed: KeyDigest;
  readonly #entries: Map<string, Entry>;
  readonly #store: StateStore<Stored> | undefined;
  #entriesChanged = false;
  #savedProgress: unknown;
  #saving: Promise<void> = Promise.resolve();

  private constructor(stored: Stored | undefined, store: StateStore<Stored> | undefined, keyed: KeyDigest) {
    this.#entries = new Map(stored?.objects.map((entry) => [idOf(entry), entry]));
    this.rollouts = new Map(Object.entries(stored?.rollouts ?? {}));
    this.waits = new Map(Object.entries(stored?.waits ?? {}));
    this.#savedProgress = this.#progress();
    this.#store = store;
    this.keyed = keyed;
    if (stored && !stored.keyed) this.#keyPlainDigests();
  }

  /** With a dry-run client it is never saved. */
  static async load(client: KubeClient, project: string, key: Promise<KeyDigest>): Promise<Inventory> {
    const store = storeOf(client, project);
    const [stored, keyed] = await Promise.all([store.load(), key]);
    return new Inventory(stored, client.api.scope.dryRun ? undefined : store, keyed);
  }

  get entries(): ReadonlyMap<string, Entry> {
    return this.#entries;
  }

  record({ apiVersion, kind, metadata }: KubeObject, details?: Pick<Entry, 'applied' | 'live' | 'yielded'>): void {
    const { name, namespace, uid } = metadata;
    const entry = { apiVersion, kind, metadata: { name, namespace, uid }, ...details };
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
    return cloneJson({ rollouts: Object.fromEntries(this.rollouts), waits: Object.fromEntries(this.waits) });
  }
}
