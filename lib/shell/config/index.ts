/** Finds the shell hooks. The rest is imported on demand, so that a project without any never loads it. */
import { closeSync, existsSync, openSync, readSync } from 'node:fs';
import { join } from 'node:path';
import { InputError } from '../../core/errors.ts';
import type { ProjectSettings } from '../../core/settings/load.ts';
import type { Hook } from '../../hooks/index.ts';
import type { HookModule } from '../../hooks/load/modules.ts';
import { isShellHook } from '../../hooks/shell-hook.ts';
import type { SourcedCrd } from '../../kube/crd-files.ts';
import { isDataFile, type TreeFile, treeOf } from '../run/files.ts';
import type { Platform } from './programs.ts';

/** ELF, and Mach-O in its 64-bit and universal forms. */
const magicNumbers = ['\x7FELF', '\xCF\xFA\xED\xFE', '\xCA\xFE\xBA\xBE'];

function startOf(path: string): string {
  const [descriptor, bytes] = [openSync(path, 'r'), Buffer.alloc(8)];
  const length = readSync(descriptor, bytes);
  closeSync(descriptor);
  return bytes.toString('latin1', 0, length).replace(/^\xEF\xBB\xBF/, '');
}

function isHook({ name, path, executable, linked }: TreeFile, warnings: string[]): boolean {
  if (linked || isDataFile(name) || /(^|\/)(lib\/|\.)/.test(name)) return false;
  const start = startOf(path);
  if (start.startsWith('#!') || magicNumbers.some((magic) => start.startsWith(magic))) {
    if (!executable)
      warnings.push(`hooks/${name} is not executable, so it is not a hook: chmod +x it, or move it to hooks/lib/`);
    return executable;
  }
  // Some file systems mark every file executable, TypeScript modules too.
  if (!executable || /\.[cm]?[jt]s$/.test(name)) return false;
  throw new InputError(
    `hooks/${name}: is executable, but "#!" must be its first two bytes, with no blank line before; if it is not a hook, chmod -x it, or move it to hooks/lib/`,
  );
}

/** A generated module for each executable under hooks/, which exports its bindings as hooks. */
export async function shellModules(
  project: ProjectSettings,
  crds: SourcedCrd[],
  warnings: string[],
): Promise<HookModule[]> {
  const folder = join(project.directory, 'hooks');
  const tree = existsSync(folder) ? treeOf(folder) : [];
  const names = tree.filter((file) => isHook(file, warnings)).map(({ name }) => name);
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
  const otherHooks = executablesOf(project.hooks).filter((name) => !own.includes(name));
  packageShellFiles(await filesFor(project, platform, otherHooks), folder);
}
