/** One run of the events function, from top to bottom. docs/architecture.md explains the engine. */
import { clockMs } from '../core/deadline.ts';
import { messageOf } from '../core/errors.ts';
import { jsonEqual } from '../core/json.ts';
import { stateNamespace } from '../core/names.ts';
import { poll } from '../core/poll.ts';
import type { EventHook, WatchHook } from '../hooks/events.ts';
import { hooksOfType } from '../hooks/index.ts';
import { type Request, requestsFor } from '../kube/lease.ts';
import { type Pause, readPause } from '../kube/pause.ts';
import { type Outcome, type Run, underLease } from '../kube/run.ts';
import { runIsolatingCrashes } from './crashes.ts';
import { trackFinalizers } from './finalizers.ts';
import { referenceWatches } from './permissions.ts';
import { loadProgress, type Progress } from './progress.ts';
import { Scheduler, statusOf } from './schedule/schedule.ts';
import { runStartup } from './schedule/startup.ts';
import { Session } from './session.ts';
import { quietMs } from './wake.ts';
import { Checkpoint } from './watch/checkpoint.ts';
import { Watcher } from './watch/watcher.ts';

export interface EventsInput {
  /** In run order. */
  hooks: EventHook[];
  /** Changes with each deployment that changes the hooks. */
  contentId: string;
  /** `wake` started this run. It listens until it has had nothing to do for a moment. */
  woken?: boolean;
}

const leaseName = 'events';
/** A run that has waited this long for the Lease gives up, as the next run is then waiting too. */
const maxLeaseWaitMs = 60_000;
/** After this, a woken run that is still busy hands over to one that is waiting, before that one gives up. */
const maxWokenMs = 40_000;
const superviseMs = 1000;
const tickMs = 200;
const saveMs = 1000;

/** Runs the onStartup, schedule and watch hooks. Returns undefined when another run holds the Lease. */
export async function runEvents(unleased: Run, input: EventsInput, initialPause: Pause): Promise<Outcome | undefined> {
  const { name, events } = unleased.settings;
  if (input.woken && events.listen) return undefined;
  // A woken run must list after its write, so it waits for the Lease, or leaves that to one which is waiting already.
  const request = input.woken ? 'next' : events.listen ? 'handover' : undefined;
  const waitMs = request && Math.min(maxLeaseWaitMs, unleased.deadline.remainingMs * 0.75);
  const settings = { ...unleased.settings, events: { ...events, listen: request !== undefined } };
  return underLease({ ...unleased, settings }, { name: leaseName, request, waitMs }, async (run, lease) => {
    let failures: string[] = [];
    // A run that listens may have waited long for the Lease, so it reads the pause again.
    let pause = request ? await readPause(run.client, name) : initialPause;
    while (!pause.all) {
      const session = new Session(run, input.contentId);
      const supervising = supervise(session, pause, input);
      failures = await runSession(session, input.hooks, pause, lease.previousHolderDied).finally(() => session.end());
      if ((await supervising) !== 'restart') break;
      pause = await readPause(run.client, name);
    }
    return { failures };
  });
}

type Ending = 'restart' | 'exit';

/** Ends the session when the pause changes, when the next run asks for the Lease, or when a woken run is done. */
function supervise(session: Session, pause: Pause, { woken }: EventsInput): Promise<Ending | undefined> {
  const { stop, calls, listens, run } = session;
  const client = run.client.with({ deadline: stop });
  const lease = { name: leaseName, namespace: stateNamespace(run.settings.name) };
  const startedAt = clockMs();
  const end = (reason: Ending): Ending => {
    session.end();
    return reason;
  };
  const check = async (): Promise<Ending | undefined> => {
    if (woken && session.isIdle && calls.quietMs >= quietMs) return end('exit');
    // A failed read changes nothing. If the cluster stays unreachable, the Lease is lost and that ends the run.
    const [now, requests] = await Promise.all([
      readPause(client, run.settings.name).catch(() => pause),
      listens ? requestsFor(client, lease).catch((): Request[] => []) : undefined,
    ]);
    const isOverdue = woken && clockMs() - startedAt > maxWokenMs;
    const wanted = requests?.some((request) => request === 'handover' || isOverdue);
    const changed = !jsonEqual([now.all, now.hooks], [pause.all, pause.hooks]);
    // No events arrive between a run's stop and the return of its last hook, so a slow hook delays the handover.
    if (!changed && !(wanted && (calls.longestMs ?? 0) < superviseMs)) return undefined;
    return end(wanted ? 'exit' : 'restart');
  };
  return poll(stop, check, { intervalMs: superviseMs, immediate: false });
}

/** Runs every hook that is not paused, until the work is done or the session stops. Returns the failures. */
async function runSession(session: Session, hooks: EventHook[], pause: Pause, afterDeath: boolean): Promise<string[]> {
  const { run, calls } = session;
  const [progress, finalizerFailures] = await calls.preparing(
    Promise.all([loadProgress(run), trackFinalizers(run, hooks)]),
  );
  await calls.preparing(recordHooks(session, progress, hooks));
  const active = hooks.filter(({ name }) => !pause.hooks.includes(name));
  let failures = await runStartup(session, progress, hooksOfType(active, 'onStartup'));
  if (failures.length === 0 && !session.stop.passed) {
    failures = await runIsolatingCrashes(session, progress, { hooks: active, afterDeath }, (part, chosen) =>
      runSchedulesAndWatches(part, progress, chosen),
    );
  }
  if (run.deadline.passed && !session.listens) run.log.warn('out of time; the next run goes on from here');
  calls.publishMetrics(run.log);
  return [...failures, ...finalizerFailures];
}

/** Records which hooks exist, and deletes the state of those that are gone. */
async function recordHooks({ run, contentId }: Session, progress: Progress, hooks: EventHook[]): Promise<void> {
  const watches = hooksOfType(hooks, 'watch')
    .flatMap((hook) => [hook, ...referenceWatches(hook)])
    .map(({ name }) => name);
  const removed = progress.watches.filter((name) => !watches.includes(name));
  await Promise.all(removed.map((name) => new Checkpoint(run, name).delete()));
  progress.watches = watches;
  progress.schedules = hooksOfType(hooks, 'schedule').map((hook) => statusOf(progress, hook));
  progress.crashes = progress.crashes?.filter((crash) => crash.contentId === contentId);
  await progress.save();
}

async function runSchedulesAndWatches(session: Session, progress: Progress, hooks: EventHook[]): Promise<string[]> {
  const schedulers = hooksOfType(hooks, 'schedule').map((hook) => new Scheduler(session, progress, hook));
  const watches = hooksOfType(hooks, 'watch');
  // Hooks with a named queue or a synchronization start together, as their order matters. The others start alone.
  const isOrdered = ({ queue, synchronize }: WatchHook): boolean => Boolean(queue ?? synchronize);
  const ordered = watches.filter(isOrdered).map((hook) => new Watcher(session, hook));
  const independent = watches.filter((hook) => !isOrdered(hook)).map((hook) => new Watcher(session, hook));
  const watchers = [...ordered, ...independent];

  const catchUp = async (together: Watcher[]): Promise<void> => {
    await Promise.all(together.map((watcher) => watcher.prepare()));
    for (const watcher of together) await watcher.synchronize();
    await Promise.all(together.map((watcher) => watcher.catchUp()));
  };
  const watch = async (together: Watcher[], onCaughtUp?: () => void): Promise<void> => {
    await session.calls.preparing(catchUp(together));
    onCaughtUp?.();
    if (session.listens) await Promise.all(together.map((watcher) => watcher.listen()));
  };
  const tick = (): void => {
    for (const each of [...schedulers, ...watchers]) each.tick();
  };
  const save = (): Promise<unknown> => Promise.all(watchers.map((watcher) => watcher.save()));

  tick();
  const timers = [setInterval(save, saveMs), session.listens ? setInterval(tick, tickMs) : undefined];
  await Promise.all([
    watch(ordered, () => session.startQueues()),
    ...independent.map((watcher) => watch([watcher])),
    session.listens && session.stop.sleep(session.stop.remainingMs + 1),
  ]);
  await session.idle();
  for (const timer of timers) clearInterval(timer);
  const [unsaved] = await Promise.all([progress.save().catch((error) => `cannot save: ${messageOf(error)}`), save()]);
  return [...[...schedulers, ...watchers].flatMap((each) => each.failures()), ...(unsaved ? [unsaved] : [])];
}
