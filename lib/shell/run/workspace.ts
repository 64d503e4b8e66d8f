import { spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { basename, delimiter, dirname, join } from 'node:path';
import { findFiles, type ShellFiles, treeOf } from './files.ts';
import { relocated } from './relocate.ts';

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
