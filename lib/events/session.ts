import type { Deadline } from '../core/deadline.ts';
import { environmentOf, type HookEnvironment, type Invocation } from '../hooks/context.ts';
import type { EventHook, RunPolicy } from '../hooks/events.ts';
import type { Run } from '../kube/run.ts';
import { Calls } from './queue/calls.ts';
import { WorkQueue } from './queue/work-queue.ts';

/** How many objects one hook handles at a time. */
const defaultConcurrency = 16;
const maxGraceMs = 4000;

/** The work queues and deadlines that the hooks of one run share. A change to the pause starts a new session. */
export class Session {
  readonly run: Run;
  readonly contentId: string;
  /** Start nothing new after this. */
  readonly stop: Deadline;
  readonly calls: Calls;
  readonly #environment: HookEnvironment;
  readonly #ended = new AbortController();
  readonly #queues = new Map<string, WorkQueue>();

  constructor(run: Run, contentId: string, calls?: Calls) {
    this.run = run;
    this.contentId = contentId;
    this.stop = run.deadline.until(this.#ended.signal);
    this.#environment = environmentOf(run);
    // A hook that began just before the deadline gets half of the time that is set aside for saving.
    const last = run.client.api.deadline;
    const graceMs = Math.min((last.remainingMs - run.deadline.remainingMs) / 2 || 0, maxGraceMs);
    this.calls = calls ?? new Calls(last.within(run.deadline.remainingMs + graceMs), this.stop);
  }

  get listens(): boolean {
    return this.run.settings.events.listen;
  }

  /** A session within this one, with queues of its own, that ends when its hooks have caught up. */
  withoutListening(): Session {
    const { settings } = this.run;
    const events = { ...settings.events, listen: false };
    const run = { ...this.run, settings: { ...settings, events }, deadline: this.stop };
    return new Session(run, this.contentId, this.calls);
  }

  get isIdle(): boolean {
    return this.#queues.values().every((queue) => queue.isIdle);
  }

  end(): void {
    this.#ended.abort();
  }

  invocation(hook: EventHook, environment = this.#environment): Invocation {
    return { hook, environment, deadline: this.calls.deadline };
  }

  /** A hook's own queue starts at once. A named queue waits for `startQueues`, to order the work of all its hooks. */
  queueOf({ name, queue: shared }: RunPolicy & { name: string }, concurrency = defaultConcurrency): WorkQueue {
    const key = shared === undefined ? `hook ${name}` : `queue ${shared}`;
    const queue = this.#queues.get(key) ?? new WorkQueue(shared === undefined ? concurrency : 1, this.stop);
    this.#queues.set(key, queue);
    if (shared === undefined) queue.start();
    return queue;
  }

  startQueues(): void {
    for (const queue of this.#queues.values()) queue.start();
  }

  async idle(): Promise<void> {
    await Promise.all([...this.#queues.values()].map((queue) => queue.idle()));
  }

  isRedundant(policy: RunPolicy, observedAt: number): boolean {
    return policy.isRedundant?.(this.run.settings.cluster.name, observedAt) ?? false;
  }
}
