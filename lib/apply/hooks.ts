/** Runs an item's Helm and kluctl hooks once for each change of the item's content, however many runs that takes. */
import { randomUUID } from 'node:crypto';
import { type AnyObject, describeObject } from '../kube/objects.ts';
import { retryOnConflict } from '../kube/retry.ts';
import { type ChangeSet, failure, isFailure, isUnfinished, type Result } from './changes.ts';
import { deleteAndWait, deleteLive, mayDelete } from './delete.ts';
import type { HookRun, Inventory, Rollout } from './inventory.ts';
import { offLimits } from './metadata.ts';
import { contentDigest, type DeletePolicy, type Item, idOf, type Phase } from './plan.ts';
import type { ApplyRun } from './run.ts';
import { desiredObject, type Target } from './targets.ts';
import { unreadyResult, waitUntilReady } from './waits.ts';
import { previewCreate, writeObject } from './write.ts';

/** Names the rollout and phase that created a hook object, so that a run which is killed does not create it twice. */
const runAnnotation = 'podless.dev/hook-run';

/** The item's current rollout. A new one begins when the item's content has changed. */
async function rolloutOf(run: ApplyRun, inventory: Inventory, item: Item, targets: Target[]): Promise<Rollout> {
  const digest = inventory.keyed(contentDigest(item));
  const earlier = inventory.rollouts.get(item.name);
  if (earlier?.digest === digest) return earlier;
  const hooks = targets.filter(({ manifest }) => manifest.hook);
  const exists = async (hook: Target): Promise<boolean> =>
    Boolean((await run.client.served(hook)) && (await run.client.get(hook, hook.metadata)));
  const isInstalled = async (): Promise<boolean> =>
    targets.some((target) => target.exists) || (await Promise.all(hooks.map(exists))).includes(true);
  // After a first rollout that never finished, the next one is a first rollout too.
  const initial = earlier ? earlier.initial && !earlier.finished : !(await isInstalled());
  const rollout = { digest, id: randomUUID().slice(0, 8), initial, finished: false, hooks: {} };
  inventory.rollouts.set(item.name, rollout);
  return rollout;
}

const hookKey = (phase: Phase, hook: Target): string => `${phase} ${idOf(hook)}`;

export interface HookRunner {
  rollout: Rollout;
  has(phase: Phase): boolean;
  /** Runs the hooks of a phase in turn, up to the first that does not succeed. True when all succeeded. */
  runPhase(phase: Phase): Promise<boolean>;
}

/** `targets` are all the item's objects, hooks included. */
export async function hookRunner(
  run: ApplyRun,
  inventory: Inventory,
  changes: ChangeSet,
  item: Item,
  targets: Target[],
): Promise<HookRunner> {
  const { dryRun, retry, settings, deadline } = run;
  const rollout = await rolloutOf(run, inventory, item, targets);
  const read = (hook: Target): Promise<AnyObject | undefined> => run.client.get(hook, hook.metadata);

  async function runPhase(phase: Phase): Promise<boolean> {
    let last: Result | undefined;
    for (const hook of due(phase)) {
      last = hook.result ?? (await runHook(phase, hook).catch(failure));
      const message = [`${phase}-deploy hook`, last.message ?? []].flat().join(': ');
      changes.add(hook, { ...last, message }, hook.manifest.place);
      if (isUnfinished(last)) break;
    }
    // Nothing is deleted while a hook is running, as it may need the ones before it.
    if (last?.action === 'waiting') return false;
    let succeeded = !(last && isFailure(last));
    for (const hook of due(phase).reverse()) {
      await followDeletePolicy(hook, rollout.hooks[hookKey(phase, hook)]).catch((error) => {
        succeeded = false;
        changes.add(hook, failure(error), hook.manifest.place);
      });
    }
    return succeeded;
  }

  /** Lowest weight first. */
  function due(phase: Phase): Target[] {
    if (rollout.finished) return [];
    return targets
      .filter(({ manifest }) => manifest.hook?.events.includes(`${phase}-${rollout.initial ? 'initial' : 'upgrade'}`))
      .sort((a, b) => Number(a.manifest.hook?.weight) - Number(b.manifest.hook?.weight));
  }

  async function runHook(phase: Phase, hook: Target): Promise<Result> {
    const earlier = rollout.hooks[hookKey(phase, hook)];
    if (earlier && retry && earlier.state === 'running') earlier.since = Date.now();
    if (earlier && !(retry && earlier.state === 'failed'))
      return { action: 'unchanged', ...(await outcome(hook, earlier)) };
    if (dryRun) return previewCreate(run, hook, desiredObject(hook, settings.name));
    const runId = `${rollout.id}-${phase}`;
    const started = run.stopped() ?? (await retryOnConflict(deadline, () => start(hook, runId, Boolean(earlier))));
    if (isUnfinished(started) || started.action === 'skipped') return started;
    const hookRun: HookRun = { state: 'running', since: Date.now() };
    rollout.hooks[hookKey(phase, hook)] = hookRun;
    await inventory.save();
    return { ...started, ...(await outcome(hook, hookRun)) };
  }

  async function start(hook: Target, runId: string, isRetry: boolean): Promise<Result> {
    const live = await read(hook);
    if (!isRetry && live?.metadata.annotations?.[runAnnotation] === runId) return { action: 'unchanged' };
    const deletes = live && (isRetry ? mayDelete(hook, settings) : hasPolicy(hook, 'before-hook-creation'));
    const blocked =
      offLimits(live, settings.name, hook.manifest.object) ?? (deletes && (await deleteAndWait(run, live)));
    if (blocked) return blocked;
    if (deletes) changes.add(hook, { action: 'deleted', message: 'the hook of an earlier rollout' });
    return writeObject(run, inventory, { ...hook, live: deletes ? undefined : live }, { [runAnnotation]: runId });
  }

  /** Undefined when the hook has succeeded. */
  async function outcome(hook: Target, hookRun: HookRun): Promise<Result | undefined> {
    const unready = hookRun.state === 'running' && !dryRun ? await wait(hook, hookRun) : undefined;
    const message = `${hookRun.message}; it runs again when the manifests change, or with "podless apply"`;
    return hookRun.state === 'failed' ? { action: 'failed', message } : unready;
  }

  /** Stores how the hook ended. If it has not ended, gives the result to report. */
  async function wait(hook: Target, hookRun: HookRun): Promise<Result | undefined> {
    const { awaited, hook: { timeoutMs } = {} } = hook.manifest;
    const options = { name: describeObject(hook), read: () => read(hook), timeoutMs, isHook: true };
    const readiness = awaited ? await waitUntilReady(run, { ...options, since: hookRun.since }) : undefined;
    if (!readiness || readiness.state === 'ready') hookRun.state = 'succeeded';
    // A hook that timed out may still succeed, unless its policy is about to delete it.
    else if (readiness.state === 'failed' || (readiness.state === 'timed-out' && hasPolicy(hook, 'hook-failed'))) {
      Object.assign(hookRun, { state: 'failed', message: readiness.reason });
    }
    await inventory.save();
    return readiness && hookRun.state === 'running' ? unreadyResult(readiness) : undefined;
  }

  async function followDeletePolicy(hook: Target, hookRun: HookRun | undefined): Promise<void> {
    if (!hookRun || hookRun.deleted || hookRun.state === 'running' || dryRun) return;
    if (!hook.manifest.awaited || !hasPolicy(hook, `hook-${hookRun.state}`)) return;
    await retryOnConflict(deadline, async () => {
      const live = await read(hook);
      if (!live || offLimits(live, settings.name)) return;
      await deleteLive(run, live);
      changes.add(hook, { action: 'deleted', message: `the hook ${hookRun.state}` });
    });
    hookRun.deleted = true;
  }

  function hasPolicy(hook: Target, policy: DeletePolicy): boolean {
    return Boolean(hook.manifest.hook?.deletePolicies.includes(policy)) && mayDelete(hook, settings);
  }

  return { has: (phase) => due(phase).length > 0, runPhase, rollout };
}
