import { Script } from 'node:vm';
import { clockMs, Deadline } from './deadline.ts';

export class TimeoutError extends Error {
  override name = 'TimeoutError';
}

const timedOut = (ms: number): TimeoutError => new TimeoutError(`no answer after ${(ms / 1000).toFixed(1)} s`);

// node:vm can time out only a script, so this script calls the function that is stored under `workKey`.
const workKey = Symbol.for('podless.interruptible');
const callWork = new Script(`globalThis[Symbol.for('${workKey.description}')]()`);

/** Runs `work`, and stops it at the deadline even if it never yields, as in an endless loop or a runaway regex. */
export function interruptible<T>(work: () => T, deadline: Deadline): T {
  const ms = Math.ceil(deadline.remainingMs);
  if (!Number.isFinite(ms)) return work();
  if (ms === 0) throw new TimeoutError('no time was left to run it');
  Reflect.set(globalThis, workKey, work);
  try {
    return callWork.runInThisContext({ timeout: ms, displayErrors: false });
  } catch (error) {
    throw (error as { code?: string } | undefined)?.code === 'ERR_SCRIPT_EXECUTION_TIMEOUT' ? timedOut(ms) : error;
  }
}

export interface BatchedWork {
  /** Asked when its turn comes, so that the wait for it does not count. */
  limitMs(): number;
  start(): void;
  /** Gets what `start` throws, or the TimeoutError that stopped it or kept it from starting. */
  onError(error: unknown): void;
}

// How long a batch may take on more work, which is also how far a time limit may be off.
const batchMs = 20;
let queued: BatchedWork[] = [];

function startBatch(): void {
  const works = queued;
  const limitMs = works[0]?.limitMs() ?? 0;
  const until = clockMs() + batchMs;
  const fits = (work?: BatchedWork): boolean =>
    work !== undefined && clockMs() < until && Math.abs(work.limitMs() - limitMs) < batchMs;
  let started = 0;
  function start(): void {
    do works[started++]?.start();
    while (fits(works[started]));
  }
  try {
    interruptible(start, new Deadline(limitMs));
  } catch (error) {
    started ||= 1;
    works[started - 1]?.onError(error);
  } finally {
    queued = works.slice(started);
    if (queued.length > 0) setImmediate(startBatch);
  }
}

/**
 * Runs `work` as `interruptible` does, in the event loop's next turn. Work that is queued by then shares one timeout,
 * as each timeout starts a thread, which costs more than most hooks do.
 */
export function startInBatch(work: BatchedWork): void {
  if (queued.push(work) === 1) setImmediate(startBatch);
}

/** Runs `work` at once, under a timeout of its own. */
export function startAlone({ limitMs, start, onError }: BatchedWork): void {
  try {
    interruptible(start, new Deadline(limitMs()));
  } catch (error) {
    onError(error);
  }
}

/** Gives up on `pending` at the deadline, with a TimeoutError. */
export function beforeDeadline<T>(pending: PromiseLike<T>, deadline: Deadline): Promise<T> {
  const ms = deadline.remainingMs;
  if (!Number.isFinite(ms)) return Promise.resolve(pending);
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(timedOut(ms)), ms);
    Promise.resolve(pending)
      .then(resolve, reject)
      .finally(() => clearTimeout(timer));
  });
}

/** Runs code that we do not trust to return. Only a loop entered after its first `await` can outlast the deadline. */
export async function timeLimited<T>(work: () => T | PromiseLike<T>, deadline: Deadline): Promise<T> {
  return beforeDeadline(Promise.resolve(interruptible(work, deadline)), deadline);
}
