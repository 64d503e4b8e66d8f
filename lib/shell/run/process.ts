import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import type { Readable } from 'node:stream';
import { Deadline } from '../../core/deadline.ts';
import { beforeDeadline, TimeoutError } from '../../core/time-limit.ts';

export type Stream = 'stdout' | 'stderr';

export interface Command {
  path: string;
  args?: string[];
  cwd: string;
  env: Record<string, string | undefined>;
  deadline: Deadline;
  onOutput(stream: Stream, text: string): void;
}

// Descriptor 3 carries the exit status. It closes when this process ends, even by SIGKILL, and the first line then
// kills the hook's process group.
// Node's pipes are sockets, on which `> /dev/stderr` fails, so the output goes through `cat`.
// Every process here is waited for, as nothing may reap orphans on Lambda.
const supervisor = `
(read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 &
{ { "$0" "$@" 2>&1 >&4 3>&- 4>&-; echo $? >&3; } | cat >&2; } 4>&1 | cat
kill $!; wait 2>/dev/null`;

/** How long a finished hook's children, such as a `tee`, have to finish writing. */
const drainMs = 1000;

function kill(pid: number): void {
  try {
    process.kill(pid, 'SIGKILL');
  } catch {
    // It has already ended.
  }
}

function processInfo(pid: string): { pid: number; parent: number; session: number }[] {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'latin1');
    const [, parent, , session] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    return [{ pid: Number(pid), parent: Number(parent), session: Number(session) }];
  } catch {
    return [];
  }
}

/** Programs such as `timeout` and `setsid` leave their process group. They are found through /proc, so on Linux only. */
function killDescendants(leader: number): void {
  const all = existsSync('/proc') ? readdirSync('/proc').filter(Number).flatMap(processInfo) : [];
  const found = new Set(all.filter(({ session }) => session === leader).map(({ pid }) => pid));
  for (const known of found) for (const { pid, parent } of all) if (parent === known) found.add(pid);
  for (const pid of found) kill(pid);
}

/**
 * Runs an executable with an empty stdin. Returns how it failed, or undefined if it succeeded. Its children are killed
 * when it ends. At the deadline it is killed too, and a TimeoutError is thrown.
 */
export async function runCommand(command: Command): Promise<string | undefined> {
  const { path, args = [], cwd, env, deadline, onOutput } = command;
  if (deadline.passed) throw new TimeoutError('no time was left to run it');
  const startedAt = Date.now();
  // Not sh, which may be dash, and dash drops exported functions from the environment.
  const child = spawn('bash', ['-c', supervisor, path, ...args], {
    cwd,
    env,
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe', 'pipe'],
  });
  const { pid } = child;
  if (pid === undefined) throw (await once(child, 'error'))[0];
  const [, stdout, stderr, control] = child.stdio as unknown as [null, Readable, Readable, Readable];
  stdout.setEncoding('utf8').on('data', (text: string) => onOutput('stdout', text));
  stderr.setEncoding('utf8').on('data', (text: string) => onOutput('stderr', text));
  const closed = once(child, 'close');
  // A hook that signals its own group kills the supervisor too, so no status arrives.
  const status = Promise.race([once(control, 'data').then(([line]) => Number(String(line))), closed.then(() => -1)]);
  try {
    const code = await beforeDeadline(status, deadline);
    await beforeDeadline(closed, new Deadline(drainMs)).catch(() => killDescendants(pid));
    if (code === 0) return undefined;
    return code > 0 ? `exited with status ${code}` : `was ended by ${child.signalCode}`;
  } catch {
    killDescendants(pid);
    throw new TimeoutError(`was killed at its deadline, after ${((Date.now() - startedAt) / 1000).toFixed(1)} s`);
  } finally {
    kill(-pid);
    for (const pipe of [stdout, stderr, control]) pipe.destroy();
  }
}
