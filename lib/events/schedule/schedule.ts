import { digestJson } from '../../core/digest.ts';
import { hookContext } from '../../hooks/context.ts';
import { type Timetable, timetableOf } from '../../hooks/cron.ts';
import type { ScheduleHook } from '../../hooks/events.ts';
import { hookError } from '../../hooks/failure.ts';
import type { Progress } from '../progress.ts';
import { describeRetry, isBackingOff, nextRetry } from '../queue/backoff.ts';
import { isFailureAllowed, Postponed } from '../queue/calls.ts';
import type { WorkQueue } from '../queue/work-queue.ts';
import type { Session } from '../session.ts';

type ScheduleStatus = Progress['schedules'][number];

/** A schedule's stored status. One that is new, or whose timing has changed, counts from now. */
export function statusOf({ schedules }: Progress, hook: ScheduleHook): ScheduleStatus {
  const timing = digestJson([hook.cron, hook.everyMs, hook.bothDays, hook.options.timeZone]);
  const stored = schedules.find((status) => status.hook === hook.name && status.timing === timing);
  return stored ?? { hook: hook.name, timing, last: Date.now() };
}

/** Runs one schedule hook when it is due. */
export class Scheduler {
  readonly #session: Session;
  readonly #progress: Progress;
  readonly #hook: ScheduleHook;
  readonly #status: ScheduleStatus;
  readonly #timetable: Timetable;
  readonly #queue: WorkQueue;
  #next: number;
  #queued = false;
  #failure = 'failed earlier';

  constructor(session: Session, progress: Progress, hook: ScheduleHook) {
    this.#session = session;
    this.#progress = progress;
    this.#hook = hook;
    this.#status = statusOf(progress, hook);
    this.#timetable = timetableOf(hook);
    this.#queue = session.queueOf(hook);
    this.#next = this.#timetable.next(this.#status.last);
    this.#queue.setBlocked(hook.name, Boolean(this.#status.retry));
  }

  /** Queues the hook if it is due. */
  tick(): void {
    const { retry } = this.#status;
    if (this.#queued || (retry ? isBackingOff(retry) : this.#next > Date.now())) return;
    this.#queued = true;
    this.#queue.add({ key: this.#hook.name, priority: Boolean(retry), run: () => this.#run() });
  }

  failures(): string[] {
    const { retry } = this.#status;
    return retry ? [`${this.#hook.name}: ${this.#failure} (${describeRetry(retry)})`] : [];
  }

  async #run(): Promise<void> {
    const [session, hook, status] = [this.#session, this.#hook, this.#status];
    const due = this.#timetable.latest(status.last, Date.now());
    try {
      await session.calls.call(hook.name, () =>
        hook.run(hookContext(session.invocation(hook), { scheduledAt: new Date(due) })),
      );
      status.retry = undefined;
    } catch (error) {
      if (error instanceof Postponed) return;
      const { cause, errorId, publicText } = hookError(error, hook.name, String(due));
      this.#failure = publicText;
      status.retry = isFailureAllowed(hook, error) ? undefined : this.#retry();
      const outcome = status.retry ? describeRetry(status.retry) : 'failure is allowed';
      session.run.log.error(`failed: ${cause} (${outcome})`, { hook: hook.name, errorId });
    }
    if (!status.retry) status.last = due;
    this.#next = this.#timetable.next(status.last);
    // The run saves again as it ends, and reports it if that fails too.
    await this.#progress.save().catch(() => {});
    this.#queue.setBlocked(hook.name, Boolean(status.retry));
    this.#queued = false;
  }

  /** A retry is never later than the schedule's next time. */
  #retry(): ScheduleStatus['retry'] {
    const retry = nextRetry(this.#status.retry, this.#hook);
    return { ...retry, at: Math.min(retry.at, this.#timetable.next(Date.now())) };
  }
}
