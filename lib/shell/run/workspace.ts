import { spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { basename, delimiter, dirname, join } from 'node:path';
import { findFiles, isDataFile, type ShellFiles, treeOf } from './files.ts';

// Hooks use the absolute paths of shell-operator's image. Lambda's root is read-only, so they are rewritten.
const imagePath = /\/(?:shell_lib\.sh|frameworks\/shell|(hooks))(?![\w.-])(?=(?:\/([\w.-]*))?)/g;
/** How many characters before a path are examined. */
const lookBack = 200;
// A path starts after a space, an operator or a quote, but not after the quote that ends "$URL".
const startsPath = /(?:^|[\s=(,;<>|&`'"[]|:-|PATH=\S*:)(?<!\$\{?\w+\}?"|\)")$/;
const startsDataValue = /\w["']?: +["']?$/;

/**
 * Points `/shell_lib.sh`, `/frameworks/shell` and `/hooks` at `root`. `entries` are the names in the hooks folder:
 * a path to anything else, like `/hooks` as a value in YAML or JSON, is more likely part of a URL or a manifest.
 */
export function relocate(text: string, root: string, entries: ReadonlySet<string>): string {
  return text.replace(imagePath, (path, isHooks: string | undefined, entry: string | undefined, at: number) => {
    const before = text.slice(Math.max(0, at - lookBack), at);
    const isOurs = !isHooks || (entry ? entries.has(entry) : !startsDataValue.test(before));
    return isOurs && startsPath.test(before) ? root + path : path;
  });
}

/** Removes a script's BOM and CRLF line ends, either of which breaks its `#!` line. */
function withUnixLines(name: string, text: string): string {
  const bare = text.replace(/^\xEF\xBB\xBF/, '');
  if (!bare.startsWith('#!') && !/\.(ba)?sh$/.test(name)) return text;
  return /^[^\n]*\r\n/.test(bare) ? bare.replaceAll('\r\n', '\n') : bare;
}

/** Rewrites a file of the hooks folder to run below `root`. Data and binary files are not changed. */
function relocated(name: string, bytes: Buffer, root: string, entries: ReadonlySet<string>): Buffer {
  if (isDataFile(name) || name.endsWith('.yml') || bytes.includes(0)) return bytes;
  // Latin-1 keeps every byte, whatever the file's encoding.
  const text = withUnixLines(name, bytes.toString('latin1'));
  return Buffer.from(relocate(text, Buffer.from(root).toString('latin1'), entries), 'latin1');
}

/** Without a kubeconfig, kubectl would try localhost or the machine's own cluster. */
const kubectlGuard = `#!/bin/sh
if [ -n "$PODLESS_NO_CLUSTER" ] && [ "$KUBECONFIG" = /dev/null ]; then
  case " $* " in
    *" --kubeconfig"* | *" --local"* | *" --client"* | *" --dry-run=client"* | *" kustomize "*) ;;
    *) echo "kubectl: no cluster: $PODLESS_NO_CLUSTER" >&2; exit 1 ;;
  esac
fi
exec "\${0%/*}/../programs/kubectl" "$@"
`;

/** Removes `folder`, which holds credentials, when this process ends or is killed. Call the result to remove it earlier. */
function removeOnExit(folder: string): () => void {
  const cleaner = spawn('/bin/sh', ['-c', 'read -r _; rm -rf "$0"', folder], {
    cwd: '/',
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  cleaner.unref();
  (cleaner.stdin as Socket).unref();
  return () => cleaner.stdin.destroy();
}

/** A writable stand-in for the root of shell-operator's image: `hooks/`, the shell library, and programs. */
export class Workspace {
  readonly root: string = mkdtempSync(join(tmpdir(), 'podless-shell-'));
  readonly hooks: string = join(this.root, 'hooks');
  readonly remove: () => void = removeOnExit(this.root);
  /** The function's environment without the PODLESS_ variables, which hold the secret behind the URL tokens. */
  readonly environment: Record<string, string | undefined> = {
    HOME: this.root,
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('PODLESS_'))),
    PATH: [join(this.root, 'bin'), join(this.root, 'programs'), process.env.PATH].join(delimiter),
    SHELL_OPERATOR_HOOKS_DIR: this.hooks,
    FRAMEWORK_DIR: this.root,
    KUBECACHEDIR: join(this.root, 'kube-cache'),
    KUBERC: 'off',
  };

  constructor({ hooks, library, programs }: ShellFiles) {
    const tree = treeOf(hooks);
    const entries = new Set(tree.map(({ name }) => name.split('/')[0] as string));
    for (const { name, path, executable } of tree) {
      this.#write(join('hooks', name), relocated(name, readFileSync(path), this.root, entries), executable);
    }
    for (const { name, path } of treeOf(library)) this.#write(name, readFileSync(path), false);
    mkdirSync(join(this.root, 'programs'));
    for (const program of programs) symlinkSync(program, join(this.root, 'programs', basename(program)));
    if (programs.some((program) => basename(program) === 'kubectl')) this.#write('bin/kubectl', kubectlGuard, true);
  }

  #write(name: string, content: string | Buffer, executable: boolean): void {
    const path = join(this.root, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content, { mode: executable ? 0o755 : 0o644 });
  }
}

/** The variables that make kubectl fail with `reason`. */
export const withoutCluster = (reason: string): Record<string, string> => ({
  KUBECONFIG: '/dev/null',
  PODLESS_NO_CLUSTER: reason,
});

const workspaces = new Map<string, Workspace>();

/** Made on first use, and kept for the life of the process. */
export function workspaceFor(filesId: string): Workspace {
  const workspace = workspaces.get(filesId) ?? new Workspace(findFiles(filesId));
  workspaces.set(filesId, workspace);
  return workspace;
}
