import type { Settings } from '../../core/settings/index.ts';
import type { Hook } from '../../hooks/index.ts';

/** What the build bakes into a function, so that a cold start reads no config. */
export interface Bundle {
  /** One entry for each cluster that this stage serves. */
  clusters: Settings[];
  /** The function's own hooks, in run order. */
  hooks: Hook[];
  /** The root of the function's package, where the build put its data files. */
  directory: string;
  /** A digest of the package, which changes with the hooks' code and the settings. */
  contentId: string;
}
