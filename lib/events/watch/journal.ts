import { randomUUID } from 'node:crypto';
import { stateNamespace } from '../../core/names.ts';
import { ConfigMap } from '../../kube/kinds.ts';
import type { Run } from '../../kube/run.ts';
import { StateStore } from '../../kube/state.ts';
import { type CheckpointDocument, format } from './codec.ts';

/** A segment with this many changes is sealed, and the next changes go into a new one. */
const segmentSize = 128;
const readsAtOnce = 16;
/** Release 0.1 would read the first segment alone, and take an old state for the latest. So it must refuse them. */
const segmentFormat = { ...format, version: 2 };

const sizeOf = ({ entries, removed }: Pick<CheckpointDocument, 'entries' | 'removed'>): number =>
  entries.length + removed.length;

/**
 * The changes since a checkpoint's base, as a chain of small segments, so that saving one change costs the same however
 * large the checkpoint is. A segment counts only if its `epoch` is the base's, or the `next` of the one before it. So a
 * new base ends the chain, and the old segments are simply written over.
 */
export class Journal {
  readonly #run: Run;
  readonly #name: string;
  readonly #stores = new Map<number, StateStore<CheckpointDocument>>();
  /** The segment that is being filled. Undefined while it is not known which base is stored. */
  #open: { index: number; epoch: string; sealedChanges: number } | undefined;

  constructor(run: Run, baseName: string) {
    this.#run = run;
    this.#name = `${baseName}-recent`;
  }

  /** How many changes the sealed segments hold. Infinity if nothing can be appended. */
  get sealedChanges(): number {
    return this.#open?.sealedChanges ?? Number.POSITIVE_INFINITY;
  }

  /** Returns the segments that follow the base, oldest first. The first one is read while the base is. */
  async load(base: Promise<CheckpointDocument | undefined>): Promise<CheckpointDocument[]> {
    const [loaded, ...read] = await Promise.all([base, this.#read(0)]);
    this.restart(loaded?.epoch);
    const chain: CheckpointDocument[] = [];
    while (this.#open) {
      const { index, epoch } = this.#open;
      if (index === read.length)
        read.push(...(await Promise.all(Array.from({ length: readsAtOnce }, (_, ahead) => this.#read(index + ahead)))));
      const segment = read[index];
      if (segment?.epoch !== epoch) break;
      chain.push(segment);
      if (!this.#advancePast(segment)) break;
    }
    return chain;
  }

  /** Call it with the epoch of each new base, and with none while a base is being written. */
  restart(epoch: string | undefined): void {
    this.#open = epoch === undefined ? undefined : { index: 0, epoch, sealedChanges: 0 };
  }

  /** Replaces the open segment. Returns true if that sealed it. */
  async save(changes: Omit<CheckpointDocument, 'epoch'>): Promise<boolean> {
    const { index, epoch } = this.#open as { index: number; epoch: string };
    if (!this.#stores.has(index)) await this.#read(index);
    const segment = { ...changes, epoch, next: sizeOf(changes) >= segmentSize ? randomUUID() : undefined };
    await this.#stores.get(index)?.save(segment);
    return this.#advancePast(segment);
  }

  /** The last segment goes first, so that a run which is killed meanwhile leaves no gap. */
  async delete(): Promise<void> {
    const { client, settings } = this.#run;
    const namespace = stateNamespace(settings.name);
    let count = 0;
    while (await client.get(ConfigMap, { name: this.#nameOf(count), namespace })) count++;
    while (count-- > 0) await this.#storeOf(count).delete();
    this.#stores.clear();
  }

  #advancePast(segment: CheckpointDocument): boolean {
    if (!this.#open || !segment.next) return false;
    const { index, sealedChanges } = this.#open;
    this.#open = { index: index + 1, epoch: segment.next, sealedChanges: sealedChanges + sizeOf(segment) };
    return true;
  }

  async #read(index: number): Promise<CheckpointDocument | undefined> {
    const store = this.#storeOf(index);
    const segment = await store.load();
    this.#stores.set(index, store);
    return segment;
  }

  #storeOf(index: number): StateStore<CheckpointDocument> {
    return new StateStore(this.#run.client, this.#run.settings.name, this.#nameOf(index), segmentFormat);
  }

  #nameOf(index: number): string {
    return index === 0 ? this.#name : `${this.#name}-${index}`;
  }
}
