/** The order of an apply. A stage is the items between two barriers of deployment.yaml. */
import type { CustomResourceDefinition } from '../kube/kinds.ts';
import { type ChangeSet, failure, isUnfinished, type Result } from './changes.ts';
import { type CrdResult, installCrds } from './crds/install.ts';
import { type HookRunner, hookRunner } from './hooks.ts';
import type { Inventory } from './inventory.ts';
import { appliedBy } from './metadata.ts';
import { foundationTier, inTiers, tierOf, webhookTier } from './order.ts';
import { definedKind, type Item, idOf, isCrd, isNamespace, type Manifest, objectsOf } from './plan.ts';
import { deleteReferenced } from './references.ts';
import type { ApplyRun } from './run.ts';
import { readTargets, type Target, targetOf } from './targets.ts';
import { waitOnce, waitsOf } from './waits.ts';
import { writeObject } from './write.ts';

interface ItemState {
  item: Item;
  /** The item's objects, apart from its hooks. */
  objects: Target[];
  hooks?: HookRunner;
  /** A hook, wait or deletion has not succeeded, so the rest of the item and all later stages must wait. */
  isBlocked: boolean;
}

function splitAtBarriers(items: Item[]): Item[][] {
  const stages: Item[][] = [[]];
  for (const item of items) {
    stages.at(-1)?.push(item);
    if (item.barrier) stages.push([]);
  }
  return stages;
}

const isWebhook = (target: Target): boolean => tierOf(target) === webhookTier;

const unblockedObjects = (states: ItemState[]): Target[] =>
  states.flatMap(({ isBlocked, objects }) => (isBlocked ? [] : objects));

export class StageApplier {
  readonly #run: ApplyRun;
  readonly #inventory: Inventory;
  readonly #changes: ChangeSet;
  /** The CRDs applied so far, by the kind that each defines. */
  readonly #crds = new Map<string, CrdResult>();
  /** The Namespaces that a dry run has reported as created, and that therefore do not exist. */
  readonly #dryRunNamespaces = new Set<string>();

  constructor(run: ApplyRun, inventory: Inventory, changes: ChangeSet) {
    this.#run = run;
    this.#inventory = inventory;
    this.#changes = changes;
  }

  /** Applies one stage after another. Once a stage does not finish, the objects of all later ones are `waiting`. */
  async applyAll(items: Item[], builtInCrds: CustomResourceDefinition[]): Promise<void> {
    let blocked: Result | undefined;
    for (const [index, stage] of splitAtBarriers(items).entries()) {
      blocked ??= this.#run.stopped();
      if (blocked) {
        for (const { object, place } of objectsOf(stage)) this.#changes.add(object, blocked, place);
      } else if (!(await this.#applyStage(stage, index === 0 ? builtInCrds : []))) {
        const { message } = stage.at(-1) ?? {};
        blocked = { action: 'waiting', message: `behind a barrier${message ? `: ${message}` : ''}` };
      }
    }
  }

  /** True when the next stage may start. The items of a stage run concurrently. */
  async #applyStage(items: Item[], builtInCrds: CustomResourceDefinition[]): Promise<boolean> {
    const areDeleted = await Promise.all(items.map((item) => this.#deleteObjects(item)));

    const { foundations = [], rest = [] } = Object.groupBy(objectsOf(items), ({ object }) =>
      tierOf(object) === foundationTier ? 'foundations' : 'rest',
    );
    await this.#applyCrdsAndNamespaces(foundations, builtInCrds);

    const targets = new Map((await this.#read(rest)).map((target) => [target.manifest, target]));
    const states = await Promise.all(items.map((item, at) => this.#startItem(item, targets, !areDeleted[at])));
    await this.#inventory.save();

    // The items with no pre-deploy hook are written together, so that the order of tiers holds across them.
    const { hooked = [], plain = [] } = Object.groupBy(states, ({ hooks }) => (hooks?.has('pre') ? 'hooked' : 'plain'));
    const writeAllButWebhooks = (some: ItemState[]): Promise<void> =>
      this.#write(unblockedObjects(some).filter((target) => !isWebhook(target)));
    await Promise.all([
      writeAllButWebhooks(plain),
      ...hooked.map((state) => this.#runPreHooks(state).then(() => writeAllButWebhooks([state]))),
    ]);

    // The inventory is saved first, as a new webhook whose Pods are not up may refuse that write too.
    const webhooks = unblockedObjects(states).filter(isWebhook);
    if (webhooks.some(({ result }) => !result)) await this.#inventory.save();
    await this.#write(webhooks);

    for (const target of states.flatMap(({ isBlocked, objects }) => (isBlocked ? objects : []))) {
      this.#report(target, target.result ?? { action: 'waiting', message: 'for a hook or deletion of its item' });
    }
    await Promise.all(states.map((state) => this.#waitAndRunPostHooks(state)));
    return states.every(({ isBlocked }) => !isBlocked) && this.#changes.count('waiting') === 0;
  }

  /** False when one of the item's `deleteObjects` is still terminating. */
  async #deleteObjects({ deletions }: Item): Promise<boolean> {
    const areGone = await Promise.all(deletions.map((each) => deleteReferenced(this.#run, each, this.#changes)));
    return !areGone.includes(false);
  }

  async #applyCrdsAndNamespaces(manifests: Manifest[], builtInCrds: CustomResourceDefinition[]): Promise<void> {
    const crds = manifests.filter(({ object }) => isCrd(object));
    const namespaces = await this.#read(manifests.filter(({ object }) => !isCrd(object)));
    for (const target of crds.map((manifest) => targetOf(manifest, false))) {
      if (!this.#inventory.entries.has(idOf(target))) this.#inventory.record(target);
    }
    await this.#inventory.save();
    await Promise.all([this.#applyCrds(crds, builtInCrds), this.#write(namespaces)]);
  }

  async #applyCrds(manifests: Manifest[], builtInCrds: CustomResourceDefinition[]): Promise<void> {
    const crds = [...manifests.map(({ object }) => object as CustomResourceDefinition), ...builtInCrds];
    for (const [index, result] of (await installCrds(this.#run, crds, this.#run.converter)).entries()) {
      const { crd, action, after } = result;
      const manifest = manifests[index];
      this.#crds.set(definedKind(crd), { crd, action, after });
      if (manifest && after && appliedBy(after) === this.#run.settings.name) this.#inventory.record(after);
      if (!manifest && (action === 'skipped' || action === 'conflict')) continue;
      this.#changes.add({ ...crd, metadata: { name: crd.metadata.name } }, result, manifest?.place);
    }
  }

  /** Reads the live objects. New ones enter the inventory before they are written, so that a crash leaves no orphan. */
  async #read(manifests: Manifest[]): Promise<Target[]> {
    const { entries } = this.#inventory;
    const targets = await readTargets(this.#run, manifests, this.#inventory, this.#crds);
    for (const target of targets) {
      target.lacksNamespace = this.#dryRunNamespaces.has(target.metadata.namespace ?? '');
      if (!target.result && (!target.live || !entries.has(idOf(target)))) this.#inventory.record(target);
    }
    return targets;
  }

  async #startItem(item: Item, targets: Map<Manifest, Target>, isBlocked: boolean): Promise<ItemState> {
    const own = item.objects.flatMap((manifest) => targets.get(manifest) ?? []);
    const { hooks = [], objects = [] } = Object.groupBy(own, ({ manifest }) => (manifest.hook ? 'hooks' : 'objects'));
    if (hooks.length === 0) return { item, objects, isBlocked };
    // After a failed read, an upgrade could be mistaken for a first install.
    const unread: Result = { action: 'waiting', message: 'the objects of its item could not be read' };
    if (own.some(({ result, isUnserved }) => result && !isUnserved) && !own.some(({ exists }) => exists)) {
      for (const hook of hooks) this.#report(hook, hook.result ?? unread);
      return { item, objects, isBlocked: true };
    }
    try {
      return {
        item,
        objects,
        isBlocked,
        hooks: await hookRunner(this.#run, this.#inventory, this.#changes, item, own),
      };
    } catch (error) {
      for (const hook of hooks) this.#report(hook, failure(error));
      return { item, objects, isBlocked: true };
    }
  }

  async #runPreHooks(state: ItemState): Promise<void> {
    state.isBlocked ||= !(await state.hooks?.runPhase('pre'));
    // A hook may have installed a kind that the cluster did not serve before.
    const unserved = state.objects.flatMap(({ isUnserved, manifest }) => (isUnserved ? manifest : []));
    if (state.isBlocked || unserved.length === 0) return;
    state.objects = [...state.objects.filter(({ isUnserved }) => !isUnserved), ...(await this.#read(unserved))];
    await this.#inventory.save();
  }

  /** Writes tier by tier, and the objects of one tier concurrently. */
  async #write(targets: Target[]): Promise<void> {
    const write = async (target: Target): Promise<void> =>
      this.#report(target, this.#run.stopped() ?? (await writeObject(this.#run, this.#inventory, target)));
    for (const tier of inTiers(targets)) {
      const due = tier.filter(({ result }) => !result);
      for (const target of tier) if (target.result) this.#report(target, target.result);
      await Promise.all(due.map((target) => this.#run.limit(() => write(target))));
    }
  }

  async #waitAndRunPostHooks(state: ItemState): Promise<void> {
    const { item, objects, hooks } = state;
    if (state.isBlocked) return;
    const waits = waitsOf(this.#run, this.#inventory, item, objects).map(async (wait) => {
      const unready = await waitOnce(this.#run, this.#inventory, wait);
      if (unready) this.#changes.add(wait.object, unready, wait.place);
      return !unready;
    });
    const areReady = await Promise.all(waits);
    const unapplied = objects.filter(({ result }) => !result || isUnfinished(result));
    state.isBlocked =
      areReady.includes(false) || unapplied.some(({ manifest }) => manifest.awaited || hooks?.has('post'));
    if (!hooks || state.isBlocked) return;
    state.isBlocked = !(await hooks.runPhase('post'));
    if (!state.isBlocked && unapplied.length === 0) Object.assign(hooks.rollout, { finished: true, hooks: {} });
  }

  #report(target: Target, result: Result): void {
    this.#changes.add(target, result, target.manifest.place);
    // Only the action is needed from here on. Dropping the objects bounds memory.
    target.result = { action: result.action };
    target.live = undefined;
    if (this.#run.dryRun && result.action === 'created' && isNamespace(target)) {
      this.#dryRunNamespaces.add(target.metadata.name);
    }
  }
}
