import { spawn } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { basename, delimiter, dirname, join } from 'node:path';
import { findFiles, type ShellFiles, treeOf } from './files.ts';
import { describeMissing, launcherGuard, launchers, missingIn, notFoundHandler } from './not-found.ts';
import { type Command, runCommand } from './process.ts';
import { rewritten } from './rewrite.ts';

const maxMessageLength = 1000;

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
  readonly #environment: Record<string, string | undefined> = {
    HOME: this.root,
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('PODLESS_'))),
    ...notFoundHandler,
    SHELL_OPERATOR_HOOKS_DIR: this.hooks,
    FRAMEWORK_DIR: this.root,
    KUBECACHEDIR: join(this.root, 'kube-cache'),
    KUBERC: 'off',
  };

  #runs = 0;

  constructor({ hooks, library, programs, localPrograms }: ShellFiles) {
    const system = localPrograms ? join(this.root, 'system') : process.env.PATH;
    this.#environment.PATH = [join(this.root, 'bin'), join(this.root, 'programs'), system].join(delimiter);
    Object.assign(this.#environment, { PODLESS_PATH: this.#environment.PATH, PODLESS_SYSTEM_PATH: system });
    const tree = treeOf(hooks);
    const entries = new Set(tree.map(({ name }) => name.split('/')[0] as string));
    for (const { name, path, executable } of tree) {
      this.#write(join('hooks', name), rewritten(name, readFileSync(path), this.root, entries), executable);
    }
    for (const { name, path } of treeOf(library)) this.#write(name, readFileSync(path), false);
    for (const program of programs) this.#link(join('programs', basename(program)), program);
    for (const [name, path] of Object.entries(localPrograms ?? {})) this.#link(join('system', name), path);
    for (const name of launchers) {
      const path = localPrograms ? localPrograms[name] : `/usr/bin/${name}`;
      if (path) this.#write(join('bin', name), launcherGuard(this.root, path), true);
    }
    this.#link('dev/fd', process.platform === 'linux' ? '/proc/self/fd' : '/dev/fd');
    if (programs.some((program) => basename(program) === 'kubectl')) this.#write('bin/kubectl', kubectlGuard, true);
  }

  /**
   * Runs a hook as `runCommand` does. bash carries on after a command that it cannot find, and a validator would then
   * allow what it never checked, so that is a failure whatever the exit status.
   */
  async run(command: Command): Promise<string | undefined> {
    const record = join(this.root, `not-found-${this.#runs++}`);
    let printed: string | undefined;
    let recent = '';
    try {
      const failure = await runCommand({
        ...command,
        env: { ...this.#environment, ...command.env, PODLESS_NOT_FOUND: record },
        onOutput(stream, text) {
          command.onOutput(stream, text);
          if (stream !== 'stderr') return;
          recent = recent.slice(-maxMessageLength) + text;
          printed ??= missingIn(recent);
        },
      });
      const recorded = existsSync(record) ? readFileSync(record, 'utf8') : '';
      return describeMissing(recorded || undefined, printed) ?? failure;
    } finally {
      rmSync(record, { force: true });
    }
  }

  #link(name: string, target: string): void {
    mkdirSync(dirname(join(this.root, name)), { recursive: true });
    symlinkSync(target, join(this.root, name));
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
