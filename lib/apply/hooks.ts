/** Runs an item's Helm and kluctl hooks once for each change of the item's content, however many runs that takes. */
import { randomUUID } from 'node:crypto';
import { type AnyObject, describeObject } from '../kube/objects.ts';
import { retryOnConflict } from '../kube/retry.ts';
import { type ChangeSet, failure, isUnfinished, type Result } from './changes.ts';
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
export async function rolloutOf(run: ApplyRun, inventory: Inventory, item: Item, targets: Target[]): Promise<Rollout> {
  const digest = contentDigest(item);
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

/** The hooks of one item in one rollout. */
export class HookRunner {
  readonly #run: ApplyRun;
  readonly #inventory: Inventory;
  readonly #changes: ChangeSet;
  readonly #rollout: Rollout;
  readonly #hooks: Target[];

  constructor(run: ApplyRun, inventory: Inventory, changes: ChangeSet, item: { rollout: Rollout; hooks: Target[] }) {
    this.#run = run;
    this.#inventory = inventory;
    this.#changes = changes;
    this.#rollout = item.rollout;
    this.#hooks = item.hooks;
  }

  has(phase: Phase): boolean {
    return this.#due(phase).length > 0;
  }

  /** Runs the hooks of a phase in turn, up to the first that does not succeed. True when all succeeded. */
  async runPhase(phase: Phase): Promise<boolean> {
    const hooks = this.#due(phase);
    let last: Result | undefined;
    for (const hook of hooks) {
      last = hook.result ?? (await this.#runHook(phase, hook).catch(failure));
      const message = [`${phase}-deploy hook`, last.message ?? []].flat().join(': ');
      this.#changes.add(hook, { ...last, message }, hook.manifest.place);
      if (isUnfinished(last)) break;
    }
    // Nothing is deleted while a hook is running, as it may need the ones before it.
    if (last?.action === 'waiting') return false;
    let succeeded = last?.action !== 'failed';
    for (const hook of hooks.toReversed()) {
      await this.#followDeletePolicy(hook, this.#rollout.hooks[hookKey(phase, hook)]).catch((error) => {
        succeeded = false;
        this.#changes.add(hook, failure(error), hook.manifest.place);
      });
    }
    return succeeded;
  }

  /** After this no hook runs until the item's content changes. */
  finishRollout(): void {
    Object.assign(this.#rollout, { finished: true, hooks: {} });
  }

  /** Lowest weight first. */
  #due(phase: Phase): Target[] {
    const { finished, initial } = this.#rollout;
    if (finished) return [];
    return this.#hooks
      .filter(({ manifest }) => manifest.hook?.events.includes(`${phase}-${initial ? 'initial' : 'upgrade'}`))
      .sort((a, b) => Number(a.manifest.hook?.weight) - Number(b.manifest.hook?.weight));
  }

  async #runHook(phase: Phase, hook: Target): Promise<Result> {
    const { dryRun, retry, settings } = this.#run;
    let hookRun = this.#rollout.hooks[hookKey(phase, hook)];
    let started: Result = { action: 'unchanged' };
    if (!hookRun || (hookRun.state === 'failed' && retry)) {
      if (dryRun) return previewCreate(this.#run, hook, desiredObject(hook, settings.name));
      started = this.#run.stopped() ?? (await this.#start(hook, `${this.#rollout.id}-${phase}`, Boolean(hookRun)));
      if (isUnfinished(started) || started.action === 'skipped') return started;
      hookRun = { state: 'running', since: Date.now() };
      this.#rollout.hooks[hookKey(phase, hook)] = hookRun;
      await this.#inventory.save();
    } else if (retry && hookRun.state === 'running') hookRun.since = Date.now();
    const unready = hookRun.state === 'running' && !dryRun ? await this.#wait(hook, hookRun) : undefined;
    const message = `${hookRun.message}; it runs again when the manifests change, or with "podless apply"`;
    return { ...started, ...(hookRun.state === 'failed' ? { action: 'failed', message } : unready) };
  }

  #start(hook: Target, runId: string, isRetry: boolean): Promise<Result> {
    const { deadline, settings } = this.#run;
    return retryOnConflict(deadline, async () => {
      let live = await this.#read(hook);
      if (!isRetry && live?.metadata.annotations?.[runAnnotation] === runId) return { action: 'unchanged' };
      const blocked = offLimits(live, settings.name);
      if (blocked) return blocked;
      if (live && (isRetry ? mayDelete(hook, settings) : this.#hasPolicy(hook, 'before-hook-creation'))) {
        const undeleted = await deleteAndWait(this.#run, live);
        if (undeleted) return undeleted;
        this.#changes.add(hook, { action: 'deleted', message: 'the hook of an earlier rollout' });
        live = undefined;
      }
      return writeObject(this.#run, this.#inventory, { ...hook, live }, { [runAnnotation]: runId });
    });
  }

  /** Stores how the hook ended. If it has not ended, gives the result to report. */
  async #wait(hook: Target, hookRun: HookRun): Promise<Result | undefined> {
    const { awaited, hook: { timeoutMs } = {} } = hook.manifest;
    const wait = { name: describeObject(hook), read: () => this.#read(hook), timeoutMs, isHook: true };
    const readiness = awaited ? await waitUntilReady(this.#run, { ...wait, since: hookRun.since }) : undefined;
    if (!readiness || readiness.state === 'ready') hookRun.state = 'succeeded';
    // A hook that timed out may still succeed, unless its policy is about to delete it.
    else if (
      readiness.state === 'failed' ||
      (readiness.state === 'timed-out' && this.#hasPolicy(hook, 'hook-failed'))
    ) {
      Object.assign(hookRun, { state: 'failed', message: readiness.reason });
    }
    await this.#inventory.save();
    return readiness && hookRun.state === 'running' ? unreadyResult(readiness) : undefined;
  }

  async #followDeletePolicy(hook: Target, hookRun: HookRun | undefined): Promise<void> {
    if (!hookRun || hookRun.deleted || hookRun.state === 'running' || this.#run.dryRun) return;
    if (!hook.manifest.awaited || !this.#hasPolicy(hook, `hook-${hookRun.state}`)) return;
    await retryOnConflict(this.#run.deadline, async () => {
      const live = await this.#read(hook);
      if (!live || offLimits(live, this.#run.settings.name)) return;
      await deleteLive(this.#run, live);
      this.#changes.add(hook, { action: 'deleted', message: `the hook ${hookRun.state}` });
    });
    hookRun.deleted = true;
  }

  #hasPolicy(hook: Target, policy: DeletePolicy): boolean {
    return Boolean(hook.manifest.hook?.deletePolicies.includes(policy)) && mayDelete(hook, this.#run.settings);
  }

  #read(hook: Target): Promise<AnyObject | undefined> {
    return this.#run.client.get(hook, hook.metadata);
  }
}
