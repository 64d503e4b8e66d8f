import Queue from 'yocto-queue';
import type { Deadline } from '../../core/deadline.ts';

export interface Task {
  /** Tasks with the same key run one at a time, in order. */
  key: string;
  /** It goes ahead of the waiting tasks, and runs even while the queue is blocked. */
  priority?: boolean;
  /** Must not reject. */
  run(): Promise<void>;
}

/** Runs tasks in order, up to `concurrency` at a time. It starts none before `start`, or after the deadline `stop`. */
export class WorkQueue {
  readonly #concurrency: number;
  readonly #stop: Deadline;
  readonly #waiting = new Queue<Task>();
  readonly #priority = new Queue<Task>();
  /** For each key that is running, the tasks that reached the front of the queue meanwhile. */
  readonly #running = new Map<string, Queue<Task>>();
  readonly #blockedBy = new Set<string>();
  /** The tasks that have not started, wherever they wait. */
  #size = 0;
  #started = false;
  #onProgress: (() => void)[] = [];

  constructor(concurrency: number, stop: Deadline) {
    this.#concurrency = concurrency;
    this.#stop = stop;
  }

  get isIdle(): boolean {
    return this.#running.size === 0;
  }

  start(): void {
    this.#started = true;
    this.#fill();
  }

  add(task: Task): void {
    this.#size++;
    (task.priority ? this.#priority : this.#waiting).enqueue(task);
    this.#fill();
  }

  /** Runs `work` with priority. Resolves when it is done, or when it can no longer start. */
  async runNext(key: string, work: () => Promise<void>): Promise<void> {
    let done = false;
    const run = async (): Promise<void> => {
      await work();
      done = true;
    };
    this.add({ key, priority: true, run });
    await this.#until(() => done);
  }

  /** While any key blocks the queue, only tasks with priority run. */
  setBlocked(key: string, blocks: boolean): void {
    if (blocks) this.#blockedBy.add(key);
    else if (this.#blockedBy.delete(key)) this.#fill();
  }

  /** Resolves once at most `size` tasks are waiting, or nothing is running. */
  drainTo(size: number): Promise<void> {
    return this.#until(() => this.#size <= size);
  }

  idle(): Promise<void> {
    return this.#until(() => false);
  }

  async #until(condition: () => boolean): Promise<void> {
    while (!condition() && !this.isIdle) await new Promise<void>((resolve) => this.#onProgress.push(resolve));
  }

  #fill(): void {
    while (this.#started && this.#running.size < this.#concurrency && !this.#stop.passed) {
      const task = this.#priority.dequeue() ?? (this.#blockedBy.size === 0 ? this.#waiting.dequeue() : undefined);
      if (!task) return;
      const sameKey = this.#running.get(task.key);
      if (sameKey) sameKey.enqueue(task);
      else void this.#work(task);
    }
  }

  async #work(first: Task): Promise<void> {
    const sameKey = new Queue<Task>();
    this.#running.set(first.key, sameKey);
    let task: Task | undefined = first;
    while (task) {
      this.#size--;
      await task.run();
      task = this.#stop.passed ? undefined : sameKey.dequeue();
      if (task) this.#notify();
    }
    this.#running.delete(first.key);
    this.#fill();
    this.#notify();
  }

  #notify(): void {
    for (const resolve of this.#onProgress.splice(0)) resolve();
  }
}
