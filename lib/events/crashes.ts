/** A hook can kill the whole run, by a crash or by a loop after its first `await`. This isolates that hook. */
import type { EventHook } from '../hooks/events.ts';
import type { Progress } from './progress.ts';
import { describeRetry, isBackingOff, type Retry } from './queue/backoff.ts';
import type { Session } from './session.ts';

/** Returns the failures. */
type RunHooks = (session: Session, hooks: EventHook[]) => Promise<string[]>;

/** There is no backoff at first, because a correct hook may be running when a run is killed from outside. */
const attemptsBeforeBackoff = 5;
/** Each attempt may cost a run, so the later ones are minutes apart. */
const longestWaitMinutes = 10;
const crashCause = 'it ended a run, by an uncaught error, a lack of memory or an endless loop';

/** Hooks in a named queue must keep their order. They run in child processes, so they cannot kill the run. */
const canRunAlone = (hook: EventHook): boolean => hook.type !== 'onStartup' && hook.queue === undefined;

const retryOf = ({ crashes }: Progress, { name }: EventHook): Retry | undefined =>
  crashes?.find(({ hook }) => hook === name)?.retry;

/** Records a crash before the hook runs and removes it afterwards, so the record remains if the hook kills the run. */
async function runAlone(session: Session, progress: Progress, hook: EventHook, run: RunHooks): Promise<string[]> {
  if (session.stop.passed) return [];
  const failures = (retryOf(progress, hook)?.failures ?? 0) + 1;
  if (failures > 1) session.run.log.warn('it was running alone when a run died; trying again', { hook: hook.name });
  const minutes =
    failures < attemptsBeforeBackoff ? 0 : Math.min(failures - attemptsBeforeBackoff + 1, longestWaitMinutes);
  const retry = { failures, at: Date.now() + minutes * 60_000 };
  const others = progress.crashes?.filter((crash) => crash.hook !== hook.name) ?? [];
  progress.crashes = [...others, { hook: hook.name, contentId: session.contentId, retry }];
  await progress.save();
  const outcome = await run(session.withoutListening(), [hook]);
  progress.crashes = others;
  await progress.save();
  return outcome;
}

/**
 * Runs the hooks together. After a run that died, they first catch up one by one, to find the one at fault. From then
 * on, that hook runs only after the others have caught up.
 */
export async function runIsolatingCrashes(
  session: Session,
  progress: Progress,
  { hooks, afterDeath }: { hooks: EventHook[]; afterDeath: boolean },
  run: RunHooks,
): Promise<string[]> {
  const healthy = (): EventHook[] => hooks.filter((hook) => !retryOf(progress, hook));
  const setAside = (): string[] =>
    hooks.flatMap((hook) => {
      const retry = retryOf(progress, hook);
      return retry ? `${hook.name}: set aside, as ${crashCause} (${describeRetry(retry)})` : [];
    });
  // The one that was tried longest ago goes first.
  const due = (progress.crashes ?? []).flatMap(({ hook, retry }) =>
    isBackingOff(retry) ? [] : hooks.filter(({ name }) => name === hook),
  );
  const alone = [...(afterDeath ? healthy().filter(canRunAlone) : []), ...due];
  if (alone.length > 0) {
    const rest = healthy().filter((hook) => !alone.includes(hook));
    const failures = await run(session.withoutListening(), rest);
    for (const hook of alone) failures.push(...(await runAlone(session, progress, hook, run)));
    if (!session.listens || session.stop.passed) return [...failures, ...setAside()];
  }
  // A run that listens reports its failures only when it ends, which is too late.
  if (session.listens) for (const line of setAside()) session.run.log.error(line);
  return [...(await run(session, healthy())), ...setAside()];
}
