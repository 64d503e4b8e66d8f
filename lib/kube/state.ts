import { gunzipSync, gzipSync } from 'node:zlib';
import { digest } from '../core/digest.ts';
import { describeIssue, messageOf, type SchemaIssue } from '../core/errors.ts';
import { parseJson, printJson } from '../core/json.ts';
import { projectLabel, stateNamespace } from '../core/names.ts';
import type { KubeClient } from './client.ts';
import { hasCode, ignoring } from './errors.ts';
import { ConfigMap } from './kinds.ts';

export interface StateFormat<T> {
  /** Raise it when the shape changes, and let `schema` accept the older shapes too. */
  version: number;
  schema: {
    safeParse(value: unknown): { success: true; data: T } | { success: false; error: { issues: SchemaIssue[] } };
  };
}

// A ConfigMap holds 1 MiB.
const shardBytes = 700 * 1024;
const shardLabel = 'podless.dev/shard-of';
const maxReads = 3;

/**
 * One JSON document of any size in the project's namespace: gzipped, in a head ConfigMap and as many shards as it
 * needs. The head is written last and by resourceVersion, so a save is all or nothing, and a stale writer gets a 409.
 */
export class StateStore<T> {
  readonly #client: KubeClient;
  readonly #project: string;
  readonly #target: { name: string; namespace: string };
  readonly #format: StateFormat<T>;
  #head: ConfigMap | undefined;

  /** `name` is a ConfigMap name of at most 63 characters. */
  constructor(client: KubeClient, project: string, name: string, format: StateFormat<T>) {
    this.#client = client;
    this.#project = project;
    this.#target = { name, namespace: stateNamespace(project) };
    this.#format = format;
  }

  /** Undefined when nothing was ever saved. State that is damaged, or from a newer release, throws. */
  async load(): Promise<T | undefined> {
    for (let read = 1; ; read++) {
      const head = await this.#client.get(ConfigMap, this.#target);
      this.#head = head;
      if (!head) return undefined;
      const { namespace } = this.#target;
      const shards = await Promise.all(
        shardNames(head).map((name) => this.#client.get(ConfigMap, { name, namespace })),
      );
      // A save between our two reads removes the old shards.
      if (!shards.includes(undefined) || read === maxReads) return this.#decode(head, shards);
    }
  }

  /** Call `load` first. Writes nothing when the document is unchanged. */
  async save(value: T): Promise<void> {
    const text = printJson(value);
    const previous = this.#head;
    const hash = digest(text);
    if (previous?.data?.digest === hash && previous.data.format === String(this.#format.version)) return;

    const generation = Number(previous?.data?.generation ?? 0) + 1;
    const bytes = gzipSync(text, { level: 1 });
    const chunk = (index: number): Buffer => bytes.subarray(index * shardBytes, (index + 1) * shardBytes);
    const { name } = this.#target;
    const shards = Array.from({ length: Math.ceil(bytes.length / shardBytes) - 1 }, (_, index) =>
      this.#configMap(`${name}.${generation}.${hash}.${index + 1}`, chunk(index + 1), { [shardLabel]: name }),
    );
    await Promise.all(shards.map((shard) => this.#client.create(shard).catch(ignoring(409))));

    const head = this.#configMap(name, chunk(0));
    head.metadata.resourceVersion = previous?.metadata.resourceVersion;
    head.data = {
      format: String(this.#format.version),
      generation: String(generation),
      digest: hash,
      shards: shards.map((shard) => shard.metadata.name).join('\n'),
    };
    this.#head = await this.#commit(head);
    if (shards.length > 0 || previous?.data?.shards) await this.#deleteShards(generation, shardNames(head));
  }

  async delete(): Promise<void> {
    await this.#client.delete(ConfigMap, this.#target);
    this.#head = undefined;
    await this.#deleteShards(Number.POSITIVE_INFINITY, []);
  }

  #decode(head: ConfigMap, shards: (ConfigMap | undefined)[]): T {
    const where = `the ConfigMap ${this.#target.namespace}/${this.#target.name}`;
    if (Number(head.data?.format) > this.#format.version) {
      throw new Error(`${where} has format ${head.data?.format}, from a newer release of podless; upgrade podless`);
    }
    try {
      const chunks = [head, ...shards].map((part) => Buffer.from(part?.binaryData?.['json.gz'] ?? '', 'base64'));
      const result = this.#format.schema.safeParse(parseJson(gunzipSync(Buffer.concat(chunks)).toString()));
      if (result.success) return result.data;
      throw new Error(result.error.issues.slice(0, 3).map(describeIssue).join('; '));
    } catch (error) {
      throw new Error(`${where} is damaged (${messageOf(error)}); restore it, or delete it to start afresh`);
    }
  }

  async #commit(head: ConfigMap): Promise<ConfigMap> {
    try {
      return await (head.metadata.resourceVersion ? this.#client.replace(head) : this.#client.create(head));
    } catch (error) {
      // A retry after a lost reply conflicts with our own write.
      const live = hasCode(error, 409) ? await this.#client.get(ConfigMap, this.#target) : undefined;
      if (live?.data?.digest !== head.data?.digest || live?.data?.generation !== head.data?.generation) throw error;
      return live as ConfigMap;
    }
  }

  /** Shards of a later generation belong to a save that is under way. */
  async #deleteShards(upToGeneration: number, kept: string[]): Promise<void> {
    const { name, namespace } = this.#target;
    const found = await this.#client.list(ConfigMap, { namespace, labels: { [shardLabel]: name }, metadataOnly: true });
    const stale = found
      .map(({ metadata }) => metadata.name)
      .filter((shard) => !kept.includes(shard) && Number(shard.split('.').at(-3)) <= upToGeneration);
    await Promise.all(stale.map((shard) => this.#client.delete(ConfigMap, { name: shard, namespace })));
  }

  #configMap(name: string, chunk: Buffer, labels?: Record<string, string>): ConfigMap {
    return {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name, namespace: this.#target.namespace, labels: { [projectLabel]: this.#project, ...labels } },
      binaryData: { 'json.gz': chunk.toString('base64') },
    };
  }
}

const shardNames = (head: ConfigMap): string[] => head.data?.shards?.split('\n').filter(Boolean) ?? [];
