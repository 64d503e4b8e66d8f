import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';

/** Where the files that shell hooks need are kept. */
export interface ShellFiles {
  hooks: string;
  /** The folder of shell_lib.sh. */
  library: string;
  /** The paths of jq and, if hooks use it, kubectl. */
  programs: string[];
  /** Outside Lambda: the paths, by name, of this machine's programs that Lambda has too. Hooks find no others. */
  localPrograms?: Record<string, string>;
}

/** Their paths in a function's package. */
export const packaged = {
  hooks: 'shell/hooks',
  library: 'shell/library',
  programs: 'shell/bin',
  localPrograms: 'shell/local-programs.json',
} as const;

// A global symbol, because hooks and the CLI that runs them are bundled apart.
const keyOf = (filesId: string): symbol => Symbol.for(`podless.shell.${filesId}`);
const unpackaged = globalThis as Record<symbol, ShellFiles | undefined>;

/** Lets hooks that run inside the CLI find the project's files, with no path of this machine in any bundle. */
export function registerFiles(filesId: string, files: ShellFiles): void {
  unpackaged[keyOf(filesId)] = files;
}

/** The files that the CLI has registered, or else those in the package that this code is bundled into. */
export function findFiles(filesId: string): ShellFiles {
  const registered = unpackaged[keyOf(filesId)];
  if (registered) return registered;
  const programs = join(import.meta.dirname, packaged.programs);
  const local = join(import.meta.dirname, packaged.localPrograms);
  return {
    hooks: join(import.meta.dirname, packaged.hooks),
    library: join(import.meta.dirname, packaged.library),
    programs: readdirSync(programs).map((name) => join(programs, name)),
    localPrograms: existsSync(local) ? JSON.parse(readFileSync(local, 'utf8')) : undefined,
  };
}

export interface TreeFile {
  /** Relative to the tree's root. */
  name: string;
  path: string;
  executable: boolean;
  /** It was reached through a link to a folder. */
  linked: boolean;
}

export const isDataFile = (name: string): boolean => /\.(yaml|json|md|txt)$/.test(name);

/** Caches, what editors and git leave behind, and the second copy that a mounted ConfigMap keeps in `..data`. */
const isIgnored = (name: string): boolean =>
  /^(\.\.|\.git|\.#)|^(node_modules|__pycache__|\.DS_Store)$|^\..*\.sw.$/.test(name);

/** The files below a folder, sorted bytewise by name. A folder that is linked twice is listed twice. */
export function treeOf(root: string): TreeFile[] {
  function walk(folder: string, prefix: string, linked: boolean, ancestors: string[]): TreeFile[] {
    const real = realpathSync(folder);
    if (ancestors.includes(real)) return [];
    return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
      const [path, name] = [join(folder, entry.name), prefix + entry.name];
      const stats = isIgnored(entry.name) ? undefined : statSync(path, { throwIfNoEntry: false });
      if (stats?.isDirectory()) return walk(path, `${name}/`, linked || entry.isSymbolicLink(), [...ancestors, real]);
      return stats?.isFile() ? [{ name, path, linked, executable: (stats.mode & 0o111) !== 0 }] : [];
    });
  }
  return walk(root, '', false, []).sort((a, b) => Buffer.compare(Buffer.from(a.name), Buffer.from(b.name)));
}
