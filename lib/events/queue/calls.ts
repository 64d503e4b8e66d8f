import { clockMs, type Deadline } from '../../core/deadline.ts';
import type { Logger } from '../../core/log.ts';
import { startInBatch, TimeoutError } from '../../core/time-limit.ts';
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

/** Calls hooks under a deadline, and keeps their metrics. */
export class Calls {
  readonly deadline: Deadline;
  readonly #stop: Deadline;
  /** A call that started before this time and is cut off has failed. A later one is postponed. */
  readonly #halfTime: number;
  readonly #counts = new Map<string, { runs: number; failures: number; ms: number }>();
  readonly #running = new Set<Call>();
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
      startInBatch({
        limitMs: this.#limitMs,
        start: () => this.#start(call),
        onError: (error) => this.#fail(call, error),
      });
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

  readonly #limitMs = (): number => Math.min(this.deadline.remainingMs, longestUnyieldingMs);

  #start(call: Call): void {
    if (!this.#running.has(call)) return;
    Promise.resolve(call.work()).then(
      () => this.#end(call, 0) && call.resolve(),
      (error) => this.#fail(call, error),
    );
  }

  #abandonAll(): void {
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
