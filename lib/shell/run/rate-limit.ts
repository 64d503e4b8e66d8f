import type { Deadline } from '../../core/deadline.ts';
import { TimeoutError } from '../../core/time-limit.ts';
import type { Rate } from './script.ts';

/** A token bucket, held as the time at which it is full again. */
export class RateLimit {
  readonly #rate: Rate;
  #fullAt = 0;

  constructor(rate: Rate) {
    this.#rate = rate;
  }

  /** Waits for a turn. A caller whose deadline comes first takes none, and gets a TimeoutError. */
  async turn(deadline: Deadline): Promise<void> {
    const { intervalMs, burst } = this.#rate;
    const fullAt = Math.max(this.#fullAt, Date.now()) + intervalMs;
    const waitMs = fullAt - burst * intervalMs - Date.now();
    const inTime = waitMs < deadline.remainingMs;
    if (inTime) this.#fullAt = fullAt;
    if (waitMs > 0) await deadline.sleep(waitMs);
    if (!inTime) throw new TimeoutError('ran out of time while it waited for settings.executionMinInterval');
  }
}
