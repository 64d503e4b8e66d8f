import { patchBetween } from '../admission/patch.ts';
import { cloneJson } from '../core/json.ts';
import type { AnyKind, AnyObject, KubeObject, ObjectOf } from '../kube/objects.ts';
import { applyDefaults } from '../simulator/defaults.ts';
import { clusterOf, type Hooks, hooksIn, type TestOptions } from './fixture.ts';

/** The options of `convertTo`. */
export interface ConvertOptions extends TestOptions {
  /** Whether to convert the result back, and throw if anything was lost. Default: true. */
  roundTrip?: boolean;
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
  if (options.roundTrip ?? true) {
    const changed = patchBetween(original, await cluster.atVersion(converted, original.apiVersion));
    const paths = changed.map(({ path }) => path).join(', ');
    if (paths) throw new Error(`converting from ${original.apiVersion} to ${apiVersion} and back changes ${paths}`);
  }
  return converted as ObjectOf<To>;
}
