import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { ownModule } from '../../core/own-files.ts';
import type { AnswerMessage, InvokeMessage } from './runtime.ts';

export interface FunctionProcessOptions {
  /** The function's package. */
  folder: string;
  env: Record<string, string | undefined>;
  timeoutMs: number;
  onLine(line: string): void;
}

/** What Lambda starts Node with, for Serverless's default of 1,024 MB. */
export const lambdaNodeFlags = [
  '--expose-gc',
  '--max-http-header-size=81920',
  '--max-semi-space-size=51',
  '--max-old-space-size=922',
];

interface Instance {
  child: ChildProcess;
  calls: Map<number, PromiseWithResolvers<unknown>>;
}

/** Runs a packaged function as Lambda would: started on demand, and killed when a call overruns. */
export class FunctionProcess {
  readonly #options: FunctionProcessOptions;
  #instance: Instance | undefined;
  #calls = 0;

  constructor(options: FunctionProcessOptions) {
    this.#options = options;
  }

  get pid(): number | undefined {
    return this.#instance?.child.pid;
  }

  /** Rejects with the function's error. */
  async invoke<T>(event: unknown = {}, timeoutMs = this.#options.timeoutMs): Promise<T> {
    this.#instance ??= this.#start();
    const { child, calls } = this.#instance;
    const id = ++this.#calls;
    const call = Promise.withResolvers<unknown>();
    calls.set(id, call);
    const timer = setTimeout(() => {
      call.reject(new Error(`the function timed out after ${timeoutMs / 1000} s`));
      void this.kill();
    }, timeoutMs);
    // A send that fails is followed by the exit, which rejects the call.
    child.send({ id, event, endsAt: Date.now() + timeoutMs } satisfies InvokeMessage, () => {});
    try {
      return (await call.promise) as T;
    } finally {
      clearTimeout(timer);
      calls.delete(id);
    }
  }

  /** The next call starts cold. */
  async kill(): Promise<void> {
    const child = this.#instance?.child;
    this.#instance = undefined;
    if (child?.kill('SIGKILL')) await once(child, 'exit');
  }

  /** Lets the calls in flight end, for at most `graceMs`, and then kills it. */
  async drain(graceMs: number): Promise<void> {
    const calls = [...(this.#instance?.calls.values() ?? [])].map(({ promise }) => promise);
    await Promise.race([Promise.allSettled(calls), once(AbortSignal.timeout(graceMs), 'abort')]);
    await this.kill();
  }

  #start(): Instance {
    const { folder, env, onLine } = this.#options;
    const child = fork(ownModule('lib/dev/local/runtime'), [join(folder, 'index.mjs')], {
      cwd: folder,
      env,
      execArgv: lambdaNodeFlags,
      // Detached so that Ctrl-C does not end it: the webhooks must answer while we unregister them.
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
    });
    const instance: Instance = { child, calls: new Map() };
    for (const output of [child.stdout, child.stderr]) createInterface(output as Readable).on('line', onLine);
    child.on('message', (answer: AnswerMessage) => {
      const call = instance.calls.get(answer.id);
      if ('error' in answer) call?.reject(new Error(answer.error));
      else call?.resolve(answer.result);
    });
    child.on('exit', (code, signal) => {
      if (this.#instance === instance) this.#instance = undefined;
      for (const call of instance.calls.values()) call.reject(new Error(`the function exited (${signal ?? code})`));
    });
    return instance;
  }
}
