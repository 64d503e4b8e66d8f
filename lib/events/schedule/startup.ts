import { hookContext } from '../../hooks/context.ts';
import type { StartupHook } from '../../hooks/events.ts';
import { hookError } from '../../hooks/failure.ts';
import type { Progress } from '../progress.ts';
import { describeRetry, isBackingOff, nextRetry } from '../queue/backoff.ts';
import { Postponed } from '../queue/calls.ts';
import type { Session } from '../session.ts';

/** Calls the hook once, and returns the failure if there is one. */
async function attempt(session: Session, progress: Progress, hook: StartupHook): Promise<string | undefined> {
  const { startup } = progress;
  let failure: string | undefined;
  try {
    await session.calls.call(hook.name, () => hook.run(hookContext(session.invocation(hook), {})));
    startup.done.push(hook.name);
    startup.retry = undefined;
  } catch (error) {
    if (error instanceof Postponed) return undefined;
    startup.retry = nextRetry(startup.retry);
    const { cause, errorId, publicText } = hookError(error, hook.name, session.contentId);
    failure = publicText;
    session.run.log.error(`failed: ${cause} (${describeRetry(startup.retry)})`, { hook: hook.name, errorId });
  }
  await progress.save();
  return failure;
}

/** Calls the hook unless it is backing off. A run that listens waits, and retries until the hook succeeds. */
async function attemptWhenDue(session: Session, progress: Progress, hook: StartupHook): Promise<string | undefined> {
  const { stop, listens } = session;
  const { startup } = progress;
  let failure: string | undefined;
  do {
    if (listens && startup.retry) await stop.sleep(Math.max(0, startup.retry.at + 1 - Date.now()));
    if (!stop.passed && !isBackingOff(startup.retry)) failure = await attempt(session, progress, hook);
  } while (startup.retry && listens && !stop.passed);
  return failure;
}

/** Runs, in order, the hooks that have not yet succeeded for the deployed content. Stops at the first failure. */
export async function runStartup(session: Session, progress: Progress, hooks: StartupHook[]): Promise<string[]> {
  const { contentId } = session;
  if (progress.startup.contentId !== contentId) progress.startup = { contentId, done: [] };
  const { startup } = progress;
  for (const hook of hooks.filter(({ name }) => !startup.done.includes(name))) {
    const failure = (await attemptWhenDue(session, progress, hook)) ?? 'failed earlier';
    if (startup.retry) return [`${hook.name}: ${failure} (${describeRetry(startup.retry)}); other hooks wait for it`];
  }
  return [];
}
