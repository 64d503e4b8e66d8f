import { patchBetween } from '../admission/patch.ts';
import { messageOf } from '../core/errors.ts';
import { cloneJson, isRecord, type JsonRecord } from '../core/json.ts';
import type { AnyKind, AnyObject, KubeObject, ObjectOf } from '../kube/objects.ts';
import { applyDefaults } from '../simulator/defaults.ts';
import type { OfflineCluster } from '../simulator/offline-cluster.ts';
import { clusterOf, type Hooks, hooksIn, type TestOptions } from './fixture.ts';

/** The options of `convertTo`. */
export interface ConvertOptions extends TestOptions {
  /** Whether to convert the result back, and throw if anything was lost. Default: true. */
  roundTrip?: boolean;
  /**
   * Whether to convert copies that lack a field too, as the API server does during a server-side apply, and throw if a
   * converter throws. Default: true.
   */
  partial?: boolean;
}

/** Each field's path, with a copy that lacks the field. Lists are left whole. */
function* withoutEachField(value: JsonRecord): Generator<[path: string, copy: JsonRecord]> {
  for (const [key, field] of Object.entries(value)) {
    const { [key]: _removed, ...rest } = value;
    yield [key, rest];
    if (isRecord(field))
      for (const [path, copy] of withoutEachField(field)) yield [`${key}.${path}`, { ...rest, [key]: copy }];
  }
}

async function convertPartialCopies(cluster: OfflineCluster, object: AnyObject, to: string): Promise<void> {
  const { apiVersion, kind, metadata, ...fields } = object;
  for (const [path, copy] of withoutEachField(fields)) {
    await cluster.atVersion({ apiVersion, kind, metadata, ...copy }, to).catch((error) => {
      throw new Error(
        `${messageOf(error)}, for an object without ${path}. A server-side apply converts such partial objects, so read each field as optional`,
      );
    });
  }
}

/**
 * Converts an object by the shortest chain of converters, to a kind or an apiVersion.
 *
 * @example
 * const { spec } = await convertTo({ widgetV2, widgetV3 }, widget, 'example.com/v3');
 */
export async function convertTo<T extends KubeObject, To extends AnyKind | string>(
  hooks: Hooks,
  written: T,
  to: To,
  options: ConvertOptions = {},
): Promise<ObjectOf<To>> {
  const { cluster } = clusterOf(hooksIn(hooks, 'convert'), options);
  const apiVersion = typeof to === 'string' ? to : to.apiVersion;
  const original = applyDefaults(cloneJson(written) as AnyObject, cluster.mapper);
  const converted = await cluster.atVersion(original, apiVersion);
  const { roundTrip = true, partial = true } = options;
  if (partial) await convertPartialCopies(cluster, original, apiVersion);
  if (roundTrip) {
    const changed = patchBetween(original, await cluster.atVersion(converted, original.apiVersion));
    const paths = changed.map(({ path }) => path).join(', ');
    if (paths) throw new Error(`converting from ${original.apiVersion} to ${apiVersion} and back changes ${paths}`);
    if (partial) await convertPartialCopies(cluster, converted, original.apiVersion);
  }
  return converted as ObjectOf<To>;
}
