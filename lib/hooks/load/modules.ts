import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join, relative, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import { InputError, messageOf } from '../../core/errors.ts';
import { filesUnder } from '../../kube/object-files.ts';
import { definitionLog } from '../definition.ts';
import { bundleProject } from './bundler.ts';

/** A module that may export hooks. */
export interface HookModule {
  /** What the user wrote, relative to the project. */
  file: string;
  /** What to import: the same file, or a module generated for it. */
  path: string;
}

export interface EvaluatedModule extends HookModule {
  exports: Record<string, unknown>;
  /** The hooks that were made as it loaded. */
  definitions: { type: string }[];
}

/** Where podless keeps what it generates for a project. */
export function workFolder(directory: string, ...below: string[]): string {
  const folder = join(directory, '.podless', ...below);
  // It holds kubeconfigs, so it keeps itself out of git.
  if (mkdirSync(folder, { recursive: true })) writeFileSync(join(directory, '.podless', '.gitignore'), '*\n');
  return folder;
}

const isSource = (path: string): boolean => /\.[cm]?[jt]s$/.test(path) && !/\.(d|test|spec)\.\w+$/.test(path);

export function sourceModules(directory: string): HookModule[] {
  const folder = join(directory, 'hooks');
  return (existsSync(folder) ? filesUnder(folder) : [])
    .filter(isSource)
    .map((path) => ({ file: relative(directory, path).replaceAll(sep, '/'), path }));
}

type Loader = () => Promise<Record<string, unknown>>;

/** Runs the modules' top-level code in this process, and gives their exports. */
export async function evaluate(directory: string, modules: HookModule[]): Promise<EvaluatedModule[]> {
  if (modules.length === 0) return [];
  // A new folder each time, because Node never imports one path twice.
  const scratch = mkdtempSync(join(workFolder(directory), 'hooks-'));
  try {
    const outfile = join(scratch, 'hooks.mjs');
    const loaders = modules.map(({ path }) => `() => import(${JSON.stringify(path)})`);
    const contents = `export default [${loaders.join(',')}];`;
    // Hooks import no cluster client that needs trimming, and a plugin would make esbuild wait for this process.
    await bundleProject(directory, { stdin: { contents, resolveDir: directory }, outfile, plugins: [] });
    const load: Loader[] = (await import(pathToFileURL(outfile).href)).default;
    const evaluated: EvaluatedModule[] = [];
    for (const [index, module] of modules.entries()) {
      const definitions: EvaluatedModule['definitions'] = [];
      definitionLog.podlessDefinitions = definitions;
      const exports = await (load[index] as Loader)().catch((error) => {
        throw new InputError(`${module.file}: failed while loading: ${messageOf(error)}`);
      });
      evaluated.push({ ...module, exports, definitions });
    }
    return evaluated;
  } finally {
    definitionLog.podlessDefinitions = undefined;
    rmSync(scratch, { recursive: true, force: true });
  }
}
