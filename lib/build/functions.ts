import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { digest } from '../core/digest.ts';
import { printJson } from '../core/json.ts';
import type { FunctionName } from '../core/names.ts';
import { ownModule } from '../core/own-files.ts';
import type { Settings } from '../core/settings/index.ts';
import { bundleProject } from '../hooks/load/bundler.ts';
import type { FoundHook } from '../hooks/load/find.ts';
import { hooksOfFunction } from '../project/function-hooks.ts';
import type { Project } from '../project/load.ts';
import { desiredStateFile } from '../reconcile/desired-state.ts';
import { writeShellFiles } from '../shell/config/index.ts';
import { writeManifestFiles } from './manifest-files.ts';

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
  warnings: string[];
}

/** JSON is JavaScript, but for integers too long for a number. */
const literal = (value: unknown): string =>
  JSON.stringify(value, (_key, field) => (typeof field === 'bigint' ? `\0${field}n` : field)).replace(
    /"\\u0000(-?\d+n)"/g,
    '$1',
  );

function entryOf(name: FunctionName, hooks: FoundHook[], clusters: Settings[]): string {
  // JSON drops a hook's functions, and keeps what the build worked out about it.
  return `
    import { createHandler } from ${literal(ownModule(`functions/${name}`))};
    ${hooks.map(({ path, exportName }, index) => `import { ${literal(exportName)} as hook${index} } from ${literal(path)};`).join('\n')}
    export const handler = createHandler({
      clusters: ${literal(clusters)},
      hooks: [${hooks.map(({ hook }, index) => `{ ...hook${index}, ...${literal(hook)} }`).join(',')}],
      directory: import.meta.dirname,
      contentId: '${contentIdMark}',
    });`;
}

const filesOf = (folder: string): string[] =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((file) => join(file.parentPath, file.name))
    .sort();

const contentIdMark = 'podless-content-id';
const largestHashed = 8 * 1024 * 1024;

/** Puts a digest of the package into its entry. Programs such as kubectl are large, so they count by their size. */
function stampContentId(folder: string): void {
  const parts = filesOf(folder).map((file) => {
    const { size } = statSync(file);
    return `${relative(folder, file)} ${size > largestHashed ? size : digest(readFileSync(file))}`;
  });
  const entry = join(folder, 'index.mjs');
  writeFileSync(entry, readFileSync(entry, 'utf8').replace(contentIdMark, digest(parts.join('\n'))));
}

async function writeDesiredState(
  project: Project,
  { clusters, functions }: BuildTarget,
  folder: string,
): Promise<string[]> {
  const desired = { functions, hooks: project.hooks, crds: project.crds.map(({ object }) => object) };
  writeFileSync(join(folder, desiredStateFile), printJson(desired));
  return writeManifestFiles(project, clusters, folder);
}

async function buildFunction(name: FunctionName, project: Project, target: BuildTarget): Promise<BuiltFunction> {
  const folder = join(target.outDirectory, name);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  const hooks = hooksOfFunction(name, project.hooks);
  const found = project.found.filter(({ hook }) => hooks.includes(hook));
  const entry = join(target.outDirectory, `${name}.entry.mjs`);
  writeFileSync(entry, entryOf(name, found, target.clusters));
  await bundleProject(project.directory, {
    entryPoints: { index: entry },
    outdir: folder,
    outExtension: { '.js': '.mjs' },
    // What is imported on demand, such as the cluster client, stays out of the file that a cold start parses.
    splitting: true,
    minifySyntax: true,
    minifyWhitespace: true,
  }).finally(() => rmSync(entry));
  await writeShellFiles(project, { hooks, folder, platform: target.platform });
  const warnings = name === 'reconcile' ? await writeDesiredState(project, target, folder) : [];
  stampContentId(folder);
  const bytes = filesOf(folder).reduce((sum, file) => sum + statSync(file).size, 0);
  return { name, folder, bytes, hooks: hooks.map((hook) => hook.name), warnings };
}

/** Bundles each function with only the files that export its own hooks. */
export function buildFunctions(project: Project, target: BuildTarget): Promise<BuiltFunction[]> {
  return Promise.all(target.functions.map((name) => buildFunction(name, project, target)));
}
