/** What the tooling needs to know of a shell hook. It imports none of the adapter. */
import type { Settings } from '../core/settings/index.ts';
import type { DeclaredAccess } from './access.ts';

export interface ShellMarks {
  shell?: true;
  /** In place of the options' `reads` and `writes`, for clusters that override the `shell` settings. */
  accessByCluster?: Record<string, DeclaredAccess>;
}

export const isShellHook = (hook: object): boolean => 'shell' in hook;

/** The `reads` and `writes` of any hook, in one cluster. */
export function accessIn(hook: ShellMarks & { options: DeclaredAccess }, { cluster }: Settings): DeclaredAccess {
  const { accessByCluster = {}, options } = hook;
  return Object.hasOwn(accessByCluster, cluster.name) ? (accessByCluster[cluster.name] as DeclaredAccess) : options;
}
