import { digestJson } from '../core/digest.ts';
import { messageOf } from '../core/errors.ts';
import { hookContext } from '../hooks/context.ts';
import { type Timetable, timetableOf } from '../hooks/cron.ts';
import type { ScheduleHook } from '../hooks/events.ts';
import { describeRetry, isWaiting, nextRetry } from './backoff.ts';
import { isExcused, Postponed } from './calls.ts';
import type { Lane } from './lane.ts';
import type { Progress } from './progress.ts';
import type { Binding, Session } from './session.ts';

type Place = Progress['schedules'][number];

/** Where a schedule stands. One that is new, or whose timing changed, counts from now. */
export function placeOf({ schedules }: Progress, hook: ScheduleHook): Place {
  const timing = digestJson([hook.cron, hook.everyMs, hook.bothDays, hook.options.timeZone]);
  const stored = schedules.find((place) => place.hook === hook.name && place.timing === timing);
  return stored ?? { hook: hook.name, timing, last: Date.now() };
}

export class ScheduleBinding implements Binding {
  readonly #session: Session;
  readonly #progress: Progress;
  readonly #hook: ScheduleHook;
  readonly #place: Place;
  readonly #timetable: Timetable;
  readonly #lane: Lane;
  #next: number;
  #queued = false;
  #failure = 'failed earlier';

  constructor(session: Session, progress: Progress, hook: ScheduleHook) {
    this.#session = session;
    this.#progress = progress;
    this.#hook = hook;
    this.#place = placeOf(progress, hook);
    this.#timetable = timetableOf(hook);
    this.#lane = session.laneOf(hook);
    this.#next = this.#timetable.next(this.#place.last);
    this.#holdQueue();
  }

  tick(): void {
    const { retry } = this.#place;
    if (this.#queued || (retry ? isWaiting(retry) : this.#next > Date.now())) return;
    this.#queued = true;
    this.#lane.push({ id: this.#hook.name, isRetry: Boolean(retry), run: () => this.#run() });
  }

  failures(): string[] {
    const { retry } = this.#place;
    return retry ? [`${this.#hook.name}: ${this.#failure} (${describeRetry(retry)})`] : [];
  }

  async #run(): Promise<void> {
    const [session, hook, place] = [this.#session, this.#hook, this.#place];
    const due = this.#timetable.latest(place.last, Date.now());
    try {
      await session.call(hook, () => hook.run(hookContext(session.invocation(hook), { scheduledAt: new Date(due) })));
      place.retry = undefined;
    } catch (error) {
      if (error instanceof Postponed) return;
      this.#failure = messageOf(error);
      place.retry = isExcused(hook, error) ? undefined : this.#retry();
      const outcome = place.retry ? describeRetry(place.retry) : 'failure is allowed';
      session.run.log.error(`failed: ${this.#failure} (${outcome})`, { hook: hook.name });
    }
    if (!place.retry) place.last = due;
    this.#next = this.#timetable.next(place.last);
    // The run saves again as it ends, and reports it if that fails too.
    await this.#progress.save().catch(() => {});
    this.#holdQueue();
    this.#queued = false;
  }

  /** Backing off never makes a schedule miss its next time. */
  #retry(): Place['retry'] {
    const retry = nextRetry(this.#place.retry, this.#hook.queue !== undefined);
    return { ...retry, at: Math.min(retry.at, this.#timetable.next(Date.now())) };
  }

  #holdQueue(): void {
    this.#lane.setHold(this.#hook.name, Boolean(this.#place.retry));
  }
}
