import type { Deadline } from './deadline.ts';

export interface Pace {
  /** A fixed pause between checks. Default: 20 ms, growing by half each time up to 2 s. */
  intervalMs?: number;
  /**
   * By default the first check is made at once and the last at the deadline. With false, every check follows a pause,
   * and none is made once the deadline has passed.
   */
  immediate?: boolean;
}

const shortestMs = 20;
const longestMs = 2000;

/**
 * Calls `check` until it returns something other than undefined, and returns that. Returns undefined when the deadline
 * comes first. An error from `check` ends the wait.
 */
export async function poll<T>(
  deadline: Deadline,
  check: () => Promise<T | undefined>,
  { intervalMs, immediate = true }: Pace = {},
): Promise<T | undefined> {
  let result = immediate ? await check() : undefined;
  for (let pauses = 0; result === undefined && !deadline.passed; pauses++) {
    await deadline.sleep(intervalMs ?? Math.min(shortestMs * 1.5 ** pauses, longestMs));
    if (immediate || !deadline.passed) result = await check();
  }
  return result;
}
