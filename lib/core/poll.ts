import type { Deadline } from './deadline.ts';

const shortestMs = 20;
const longestMs = 2000;

/** Asks at once, then ever less often, until there is an answer. Undefined when `patience` ends first. */
export async function poll<T>(patience: Deadline, ask: () => Promise<T | undefined>): Promise<T | undefined> {
  for (let pauseMs = shortestMs; ; pauseMs = Math.min(pauseMs * 1.5, longestMs)) {
    const answer = await ask();
    if (answer !== undefined || patience.passed) return answer;
    await patience.sleep(pauseMs);
  }
}
