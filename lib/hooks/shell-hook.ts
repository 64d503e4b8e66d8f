/** What the build and RBAC need to know about a shell hook, without importing the shell adapter. */
import type { Settings } from '../core/settings/index.ts';
import type { DeclaredAccess } from './access.ts';

export interface ShellFields {
  shell?: true;
  /** Replaces the `reads` and `writes` options in clusters that override the `shell` settings. */
  accessByCluster?: Record<string, DeclaredAccess>;
}

export const isShellHook = (hook: object): boolean => 'shell' in hook;

/** The `reads` and `writes` of any hook, in one cluster. */
export function accessIn(hook: ShellFields & { options: DeclaredAccess }, { cluster }: Settings): DeclaredAccess {
  const { accessByCluster = {}, options } = hook;
  return Object.hasOwn(accessByCluster, cluster.name) ? (accessByCluster[cluster.name] as DeclaredAccess) : options;
}
