import { clockMs, type Deadline } from '../../core/deadline.ts';
import type { Logger } from '../../core/log.ts';
import { interruptible, TimeoutError } from '../../core/time-limit.ts';
import { NotStarted, type RunPolicy } from '../../hooks/events.ts';

/** The run ended before the call had a fair share of time. The next run repeats it, and it is not a failure. */
export class Postponed extends Error {}

/** Whether a call that ended in `error` counts as handled. */
export const isFailureAllowed = (policy: RunPolicy, error: unknown): boolean =>
  !(error instanceof Postponed) && (policy.allowsFailure?.(error) ?? false);

interface Call {
  hook: string;
  startedAt: number;
  work(): unknown;
  resolve(): void;
  reject(error: unknown): void;
}

/** Code that never yields must be stopped before the Lease runs out, or its failure could never be recorded. */
const longestUnyieldingMs = 10_000;
const batchMs = 50;

/** Calls hooks under a deadline, and keeps their metrics. */
export class Calls {
  readonly deadline: Deadline;
  readonly #stop: Deadline;
  /** A call that started before this time and is cut off has failed. A later one is postponed. */
  readonly #halfTime: number;
  readonly #counts = new Map<string, { runs: number; failures: number; ms: number }>();
  readonly #running = new Set<Call>();
  #unstarted: Call[] = [];
  #preparing = 0;
  #busyAt = clockMs();

  /** No call starts after `stop`. */
  constructor(deadline: Deadline, stop: Deadline) {
    this.deadline = deadline;
    this.#stop = stop;
    this.#halfTime = Date.now() + deadline.remainingMs / 2;
    deadline.signal.addEventListener('abort', () => this.#abandonAll());
  }

  /** How long the oldest call has been running. Undefined when none is. */
  get longestMs(): number | undefined {
    const [oldest] = this.#running;
    return oldest && Date.now() - oldest.startedAt;
  }

  /** How long no call has been running or in preparation. */
  get quietMs(): number {
    return this.#running.size + this.#preparing > 0 ? 0 : clockMs() - this.#busyAt;
  }

  /** Marks work that may lead to calls, such as a list. */
  preparing<T>(work: Promise<T>): Promise<T> {
    this.#preparing++;
    return work.finally(() => {
      this.#preparing--;
      this.#busyAt = clockMs();
    });
  }

  call(hook: string, work: () => unknown): Promise<void> {
    return new Promise((resolve, reject) => {
      const call = { hook, startedAt: Date.now(), work, resolve, reject };
      this.#running.add(call);
      if (this.#unstarted.push(call) === 1) setImmediate(() => this.#startBatch());
    });
  }

  publishMetrics(log: Logger): void {
    for (const [hook, { runs, failures, ms }] of this.#counts) {
      const duration = { name: 'HookDuration', value: ms / runs, unit: 'Milliseconds' } as const;
      log
        .child({ hook })
        .metrics({ name: 'HookRuns', value: runs }, { name: 'HookFailures', value: failures }, duration);
    }
  }

  /** Starts calls in batches, because `interruptible` costs more than a short hook does. */
  #startBatch(): void {
    if (this.deadline.passed) this.#abandonAll();
    if (this.#unstarted.length === 0) return;
    const calls = this.#unstarted;
    const until = performance.now() + batchMs;
    let started = 0;
    const start = (): void => {
      do this.#start(calls[started++] as Call);
      while (started < calls.length && performance.now() < until);
    };
    try {
      interruptible(start, this.deadline.within(longestUnyieldingMs));
    } catch (error) {
      started ||= 1;
      this.#fail(calls[started - 1] as Call, error);
    }
    this.#unstarted = calls.slice(started);
    if (this.#unstarted.length > 0) setImmediate(() => this.#startBatch());
  }

  #start(call: Call): void {
    Promise.resolve(call.work()).then(
      () => this.#end(call, 0) && call.resolve(),
      (error) => this.#fail(call, error),
    );
  }

  #abandonAll(): void {
    this.#unstarted = [];
    for (const call of this.#running) {
      this.#fail(call, new TimeoutError(`no answer after ${((Date.now() - call.startedAt) / 1000).toFixed(1)} s`));
    }
  }

  #fail(call: Call, error: unknown): void {
    const postponed = this.#stop.passed && (call.startedAt > this.#halfTime || error instanceof NotStarted);
    if (this.#end(call, postponed ? 0 : 1)) call.reject(postponed ? new Postponed() : error);
  }

  /** Returns false for a call that was already abandoned. */
  #end(call: Call, failures: number): boolean {
    if (!this.#running.delete(call)) return false;
    this.#busyAt = clockMs();
    const counts = this.#counts.get(call.hook) ?? { runs: 0, failures: 0, ms: 0 };
    this.#counts.set(call.hook, counts);
    counts.runs++;
    counts.failures += failures;
    counts.ms += Date.now() - call.startedAt;
    return true;
  }
}
