import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { messageOf } from '../core/errors.ts';
import { maxFileBytes } from '../core/text-file.ts';

interface Options {
  input?: string;
  env?: NodeJS.ProcessEnv;
  signal?: AbortSignal;
}

/** Returns what a program prints. If it fails, the error's message is its stderr. */
export async function runProgram(path: string, args: string[], { input, ...options }: Options = {}): Promise<string> {
  const running = promisify(execFile)(path, args, { ...options, maxBuffer: maxFileBytes });
  // A program that fails before it has read its input closes the pipe, and its exit status says why.
  running.child.stdin?.on('error', () => {}).end(input);
  try {
    return (await running).stdout;
  } catch (error) {
    throw new Error((error as { stderr?: string }).stderr?.replace(/^error: /im, '').trim() || messageOf(error));
  }
}
