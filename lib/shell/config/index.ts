// All but discovery is imported on demand, so that a project without shell hooks never loads it.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { ProjectSettings } from '../../core/settings/load.ts';
import type { Hook } from '../../hooks/index.ts';
import type { HookModule } from '../../hooks/load/modules.ts';
import { isShellHook } from '../../hooks/shell-hook.ts';
import type { SourcedCrd } from '../../kube/crd-files.ts';
import { treeOf } from '../run/files.ts';
import { hooksIn } from './discovery.ts';
import type { Platform } from './programs.ts';

/** A generated module for each executable under hooks/, which exports its bindings as hooks. */
export async function shellModules(
  project: ProjectSettings,
  crds: SourcedCrd[],
  warnings: string[],
): Promise<HookModule[]> {
  const folder = join(project.directory, 'hooks');
  const tree = existsSync(folder) ? treeOf(folder) : [];
  const names = hooksIn(tree, warnings);
  return names.length > 0 ? (await import('./modules.ts')).modulesOf(names, tree, { project, crds, warnings }) : [];
}

const executablesOf = (hooks: Hook[]): string[] =>
  hooks.filter(isShellHook).map(({ file }) => file.slice('hooks/'.length));

/** Copies what the shell hooks among `hooks` need into a function's folder. */
export async function writeShellFiles(
  project: ProjectSettings & { hooks: Hook[] },
  { hooks, folder, platform }: { hooks: Hook[]; folder: string; platform: Platform },
): Promise<void> {
  const own = executablesOf(hooks);
  if (own.length === 0) return;
  const { filesFor, packageShellFiles } = await import('./package.ts');
  const idle = executablesOf(project.hooks).filter((name) => !own.includes(name));
  packageShellFiles(await filesFor(project.directory, platform, idle), folder);
}
