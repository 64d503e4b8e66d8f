import type { Deadline } from '../../core/deadline.ts';
import { TimeoutError } from '../../core/time-limit.ts';
import type { Rate } from './script.ts';

/** The token bucket of `settings.executionMinInterval`. Its only state is the time at which it will be full again. */
export class RateLimit {
  readonly #rate: Rate;
  #fullAt = 0;

  constructor(rate: Rate) {
    this.#rate = rate;
  }

  /** Waits for a token. A caller whose deadline comes first takes none, and gets a TimeoutError. */
  async wait(deadline: Deadline): Promise<void> {
    const { intervalMs, burst } = this.#rate;
    const fullAt = Math.max(this.#fullAt, Date.now()) + intervalMs;
    const waitMs = fullAt - burst * intervalMs - Date.now();
    const inTime = waitMs < deadline.remainingMs;
    if (inTime) this.#fullAt = fullAt;
    if (waitMs > 0) await deadline.sleep(waitMs);
    if (!inTime) throw new TimeoutError('ran out of time while it waited for settings.executionMinInterval');
  }
}
