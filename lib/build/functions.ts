import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { digest } from '../core/digest.ts';
import type { FunctionName } from '../core/names.ts';
import { ownModule } from '../core/own-files.ts';
import type { Settings } from '../core/settings/index.ts';
import { bundleProject } from '../hooks/load/bundler.ts';
import type { FoundHook } from '../hooks/load/find.ts';
import { hooksOfFunction } from '../project/function-hooks.ts';
import type { Project } from '../project/load.ts';
import { writeShellFiles } from '../shell/config/index.ts';
import { writePageScript } from '../status/page/build.ts';
import { ProjectPrefilters } from './prefilters.ts';
import { writeReconcileFiles } from './reconcile-files.ts';

export interface BuildTarget {
  functions: readonly FunctionName[];
  clusters: Settings[];
  /** Each function gets a folder below it, whose `index.mjs` exports `handler`. */
  outDirectory: string;
  /** Where the package will run, which decides the programs that shell hooks are given. */
  platform: 'lambda' | 'local';
}

export interface BuiltFunction {
  name: FunctionName;
  folder: string;
  bytes: number;
  hooks: string[];
  /** The source files that have code in the bundle. */
  sources: string[];
  warnings: string[];
}

/** A value as JavaScript source: its JSON, with each `bigint` as a literal such as `12n`. */
const literal = (value: unknown): string =>
  JSON.stringify(value, (_key, field) => (typeof field === 'bigint' ? `\0${field}n` : field)).replace(
    /"\\u0000(-?\d+n)"/g,
    '$1',
  );

function entryOf(name: FunctionName, hooks: FoundHook[], clusters: Settings[]): string {
  // The import gives a hook's code, and the literal adds what the build worked out, such as its name.
  return `
    import { createHandler } from ${literal(ownModule(`functions/${name}`))};
    ${hooks.map(({ path, exportName }, index) => `import { ${literal(exportName)} as hook${index} } from ${literal(path)};`).join('\n')}
    export const handler = createHandler({
      clusters: ${literal(clusters)},
      hooks: [${hooks.map(({ hook, member }, index) => `{ ...hook${index}${member === undefined ? '' : `[${literal(member)}]`}, ...${literal(hook)} }`).join(',')}],
      directory: import.meta.dirname,
      contentId: '${contentIdPlaceholder}',
    });`;
}

const filesOf = (folder: string): string[] =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((file) => join(file.parentPath, file.name))
    .sort();

const contentIdPlaceholder = 'podless-content-id';
const maxHashedBytes = 8 * 1024 * 1024;

/** Puts a digest of the package into its entry. Programs such as kubectl are large, so they count by their size. */
function stampContentId(folder: string): void {
  const parts = filesOf(folder).map((file) => {
    const { size } = statSync(file);
    return `${relative(folder, file)} ${size > maxHashedBytes ? size : digest(readFileSync(file))}`;
  });
  const entry = join(folder, 'index.mjs');
  writeFileSync(entry, readFileSync(entry, 'utf8').replace(contentIdPlaceholder, digest(parts.join('\n'))));
}

async function buildFunction(
  name: FunctionName,
  project: Project,
  target: BuildTarget,
  prefilters: ProjectPrefilters,
): Promise<BuiltFunction> {
  const folder = join(target.outDirectory, name);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  const hooks = hooksOfFunction(name, project.hooks);
  const found = project.found
    .filter(({ hook }) => hooks.includes(hook))
    .map(({ hook, ...source }) => {
      const isAdmission = hook.type === 'validate' || hook.type === 'mutate';
      return { ...source, hook: isAdmission ? { ...hook, mustEnd: prefilters.mustEnd(hook, target.clusters) } : hook };
    });
  const entry = join(target.outDirectory, `${name}.entry.mjs`);
  writeFileSync(entry, entryOf(name, found, target.clusters));
  const { metafile } = await bundleProject(project.directory, {
    entryPoints: { index: entry },
    outdir: folder,
    outExtension: { '.js': '.mjs' },
    // What is imported on demand, such as the cluster client, stays out of the file that a cold start parses.
    splitting: true,
    minifySyntax: true,
    minifyWhitespace: true,
    metafile: true,
  }).finally(() => rmSync(entry));
  await writeShellFiles(project, { hooks, folder, platform: target.platform });
  const warnings = name === 'reconcile' ? await writeReconcileFiles(project, target, folder, prefilters) : [];
  if (name === 'page') await writePageScript(folder);
  stampContentId(folder);
  const bytes = filesOf(folder).reduce((sum, file) => sum + statSync(file).size, 0);
  const sources = Object.values(metafile?.outputs ?? {})
    .flatMap(({ inputs }) => Object.entries(inputs))
    .flatMap(([path, { bytesInOutput }]) => (bytesInOutput > 0 ? resolve(project.directory, path) : []));
  return { name, folder, bytes, hooks: hooks.map((hook) => hook.name), sources, warnings };
}

/** Bundles each function with only the files that export its own hooks. */
export async function buildFunctions(project: Project, target: BuildTarget): Promise<BuiltFunction[]> {
  const prefilters = await ProjectPrefilters.load(project);
  return Promise.all(target.functions.map((name) => buildFunction(name, project, target, prefilters)));
}
