import { mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { InputError } from '../../core/errors.ts';
import { packageRoot } from '../../core/own-files.ts';
import type { ProjectSettings } from '../../core/settings/load.ts';
import { packaged, type ShellFiles, type TreeFile, treeOf } from '../run/files.ts';
import { copyProgram, findLambdaPrograms, type Platform, type Program, programPath } from './programs.ts';

// Lambda takes 250 MiB unzipped, and kubectl is a quarter of that.
const maxHooksMiB = 150;

/** Whether a file that this function may run mentions kubectl. One of `otherHooks` counts only if such a file mentions it. */
function needsKubectl(tree: TreeFile[], otherHooks: string[]): boolean {
  const used = new Set(tree.filter(({ name }) => !otherHooks.includes(name) && !/\.(md|ts)$/.test(name)));
  for (const { path } of used) {
    const bytes = readFileSync(path);
    if (bytes.includes('kubectl')) return true;
    for (const file of tree) if (otherHooks.includes(file.name) && bytes.includes(basename(file.name))) used.add(file);
  }
  return false;
}

/** What shell hooks need on `platform`. `otherHooks` names the executables that belong to other functions. */
export async function filesFor(
  { directory, settings, clusters }: ProjectSettings,
  platform: Platform,
  otherHooks: string[] = [],
): Promise<ShellFiles> {
  const hooks = join(directory, 'hooks');
  const tree = treeOf(hooks);
  if (tree.reduce((sum, { path }) => sum + statSync(path).size, 0) > maxHooksMiB * 1024 * 1024) {
    throw new InputError(
      `hooks/ holds over ${maxHooksMiB} MiB, too much for a Lambda package; move large programs to a layer`,
    );
  }
  const wanted: Program[] = needsKubectl(tree, otherHooks) ? ['jq', 'kubectl'] : ['jq'];
  const programs = await Promise.all(wanted.map((program) => programPath(program, platform)));
  const fromLayers = [settings, ...clusters].flatMap(({ shell }) => shell.programs);
  const localPrograms = platform === 'local' ? findLambdaPrograms(fromLayers) : undefined;
  return { hooks, library: join(packageRoot, 'shell'), programs, localPrograms };
}

function copyTree(from: string, to: string): void {
  for (const { name, path, executable } of treeOf(from)) {
    mkdirSync(dirname(join(to, name)), { recursive: true });
    // Lambda runs as another user, so a file that only its owner can read would be unreadable there.
    writeFileSync(join(to, name), readFileSync(path), { mode: executable ? 0o755 : 0o644 });
  }
}

/** Puts the hooks folder, the shell library and the programs into a function's folder. */
export function packageShellFiles({ hooks, library, programs, localPrograms }: ShellFiles, folder: string): void {
  copyTree(hooks, join(folder, packaged.hooks));
  copyTree(library, join(folder, packaged.library));
  for (const program of programs) copyProgram(program, join(folder, packaged.programs));
  if (localPrograms) writeFileSync(join(folder, packaged.localPrograms), JSON.stringify(localPrograms));
}
