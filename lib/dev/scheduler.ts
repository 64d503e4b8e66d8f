import { Deadline } from '../core/deadline.ts';
import type { ScheduledFunction } from '../core/names.ts';

/** The pause between runs, far shorter than a deployed schedule's because a developer is waiting. */
const pausesMs: Record<ScheduledFunction, number> = { reconcile: 3000, events: 200, status: 2000, audit: 60_000 };

/** Invokes each function over and over, until the returned function is called. */
export function startSchedules(
  names: ScheduledFunction[],
  invoke: (name: ScheduledFunction) => Promise<unknown>,
): () => void {
  const stopping = new AbortController();
  const running = new Deadline(Number.POSITIVE_INFINITY, stopping.signal);
  async function repeat(name: ScheduledFunction): Promise<void> {
    // The session has just invoked reconcile to register the webhooks.
    if (name === 'reconcile') await running.sleep(pausesMs[name]);
    while (!running.passed) {
      await invoke(name);
      await running.sleep(pausesMs[name]);
    }
  }
  for (const name of names) void repeat(name);
  return () => stopping.abort();
}

/** Invokes each function as EventBridge would: at its rate, even while its last run goes on. */
export function startAtRates(
  minutes: Map<ScheduledFunction, number>,
  invoke: (name: ScheduledFunction) => Promise<unknown>,
): () => void {
  const timers = [...minutes].map(([name, interval]) => {
    if (name !== 'reconcile') void invoke(name);
    // A longer timer would overflow, and fire at once.
    return setInterval(() => invoke(name), Math.min(interval * 60_000, 2 ** 31 - 1));
  });
  return () => timers.forEach(clearInterval);
}
