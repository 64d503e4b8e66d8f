import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';

export interface Daemon {
  /** The end of its log if it has exited, else undefined. */
  failure(): string | undefined;
  stop(): Promise<void>;
}

// The shell kills the program when our end of its stdin closes, which happens even if we are killed.
const supervisor = 'exec 3<&0; "$@" & program=$!; (read -r _ <&3; kill -9 $program) & wait $program';

/** Runs a program in `folder`, with its log there, for no longer than this process lives. */
export function startDaemon(program: string, args: string[], folder: string): Daemon {
  const logFile = join(folder, `${basename(program)}.log`);
  const log = openSync(logFile, 'w');
  // Detached, so that Ctrl-C does not end the API server before we have unregistered from it.
  const shell = spawn('sh', ['-c', supervisor, 'sh', program, ...args], {
    cwd: folder,
    stdio: ['pipe', log, log],
    detached: true,
  });
  closeSync(log);
  const exited = once(shell, 'exit');
  return {
    failure: () =>
      shell.exitCode === null
        ? undefined
        : `${basename(program)} exited:\n${readFileSync(logFile, 'utf8').slice(-1500)}`,
    async stop() {
      shell.stdin?.end();
      await exited;
    },
  };
}
