import { messageOf } from '../core/errors.ts';
import { environmentOf } from '../hooks/context.ts';
import type { HealthHook } from '../hooks/health.ts';
import { judgeHealth } from '../hooks/judge-health.ts';
import type { CustomResourceDefinition } from '../kube/kinds.ts';
import type { KubeObject } from '../kube/objects.ts';
import type { Outcome, Run } from '../kube/run.ts';
import { type Change, isUnfinished, type Step, sortedChanges, subjectOf } from './changes.ts';
import type { Converter } from './crds/wanted.ts';
import { Inventory } from './inventory.ts';
import type { Pass } from './pass.ts';
import { type Item, idOf, isCrd, objectsOf, type Plan, type Planned } from './plan.ts';
import { prune, staleEntries } from './prune.ts';
import { applyStage } from './stage.ts';
import { Throttle } from './throttle.ts';
import { referenceKey } from './waits.ts';

export interface ApplyInput {
  plan: Plan;
  /** Those of `crds/` and of `defineKind`. */
  crds: Planned[];
  /** podless's own CRDs. */
  builtInCrds: CustomResourceDefinition[];
  converter: Converter;
  healthHooks: HealthHook[];
  /** Run failed hooks again, and give waits their whole time anew. */
  retry?: boolean;
  /** Called as each object is settled. */
  onChange?(change: Change): void;
}

export interface ApplyResult extends Outcome {
  /** In a stable order. Only a dry run's have `before` and `after`. */
  changes: Change[];
}

/** An object's id if its kind has namespaces, and if it has not. */
const possibleIds = ({ apiVersion, kind, metadata: { name, namespace } }: KubeObject): string[] =>
  [namespace || 'default', undefined].map((each) => idOf({ apiVersion, kind, metadata: { name, namespace: each } }));

async function openPass(run: Run, input: ApplyInput, changes: Change[]): Promise<Pass> {
  const { plan, crds, builtInCrds, converter, healthHooks, retry = false, onChange } = input;
  const { settings, deadline } = run;
  const dryRun = Boolean(run.client.api.scope.dryRun);
  const throttle = new Throttle();
  const written = [...crds, ...objectsOf(plan.items)].map(({ object }) => object);
  let hasFailed = false;
  return {
    ...run,
    client: run.client.with({ onThrottle: () => throttle.narrow() }),
    dryRun,
    retry,
    converter,
    throttle,
    inventory: await Inventory.load(run.client, settings.name),
    judge: judgeHealth(healthHooks, environmentOf(run), run.client.api.deadline),
    wanted: new Set([...written, ...builtInCrds, ...plan.leftOut].flatMap(possibleIds)),
    definitions: new Map(),
    comingNamespaces: new Set(),
    report({ apiVersion, kind, metadata: { name, namespace } }, step, place) {
      const { action, message, warnings = [], before, after } = step;
      const change = { apiVersion, kind, namespace, name, action, message, warnings, place };
      changes.push(dryRun && action !== 'unchanged' ? { ...change, before, after } : change);
      hasFailed ||= action === 'failed';
      onChange?.(change);
    },
    stopped(): Step | undefined {
      if (deadline.passed) return { action: 'waiting', message: 'the run ended first' };
      return hasFailed && settings.apply.abortOnError
        ? { action: 'waiting', message: 'stopped by an error' }
        : undefined;
    },
  };
}

function stagesOf(items: Item[]): Item[][] {
  const stages: Item[][] = [[]];
  for (const item of items) {
    stages.at(-1)?.push(item);
    if (item.barrier) stages.push([]);
  }
  return stages;
}

function behindBarrier(items: Item[]): Step {
  const { message } = items.at(-1) ?? {};
  return { action: 'waiting', message: `behind a barrier${message ? `: ${message}` : ''}` };
}

async function applyStages(pass: Pass, { plan, crds, builtInCrds }: ApplyInput, changes: Change[]): Promise<void> {
  const stages = stagesOf([{ name: 'crds/', objects: crds, deletions: [], awaited: [] }, ...plan.items]);
  let hold: Step | undefined;
  for (const [index, items] of stages.entries()) {
    hold ??= pass.stopped();
    if (hold) {
      for (const { object, place } of objectsOf(items)) pass.report(object, hold, place);
      continue;
    }
    const settled = changes.length;
    const isThrough = await applyStage(pass, items, index === 0 ? builtInCrds : []);
    if (!isThrough || changes.slice(settled).some(({ action }) => action === 'waiting')) hold = behindBarrier(items);
  }
}

/** Drops the progress of hooks and waits that have left the manifests. Filters only hide an item for a while. */
function forgetProgress({ inventory, wanted }: Pass, { items, leftOut }: Plan): void {
  if (leftOut.length > 0) return;
  const names = new Set(items.filter(({ objects }) => objects.some(({ hook }) => hook)).map(({ name }) => name));
  const keys = new Set(items.flatMap((item) => item.awaited.map((reference) => referenceKey(item, reference))));
  for (const name of inventory.rollouts.keys()) if (!names.has(name)) inventory.rollouts.delete(name);
  for (const key of inventory.waits.keys()) if (!keys.has(key) && !wanted.has(key)) inventory.waits.delete(key);
}

async function pruneIfSafe(pass: Pass, plan: Plan, changes: Change[]): Promise<void> {
  const isEmpty = objectsOf(plan.items).length === 0;
  const doubt = isEmpty ? 'there are no manifests' : changes.some(isUnfinished) && 'not everything was applied';
  if (!doubt) forgetProgress(pass, plan);
  if (!pass.settings.apply.prune) return;
  if (!doubt) return prune(pass);
  const { length } = staleEntries(pass).filter((entry) => !isCrd(entry));
  if (length > 0) pass.log.warn(`${length} of the objects applied earlier left the manifests, but stay, as ${doubt}`);
}

/**
 * Brings a cluster in line with the CRDs and manifests, or with a dry-run client says what that would take. The caller
 * holds the Lease. What is not done by the deadline is `waiting`, and the next run goes on with it.
 */
export async function applyPlan(run: Run, input: ApplyInput): Promise<ApplyResult> {
  const unsorted: Change[] = [];
  const pass = await openPass(run, input, unsorted);
  const troubles = new Set<string>();
  const note = (error: unknown): unknown => troubles.add(messageOf(error));
  await applyStages(pass, input, unsorted)
    .then(() => pruneIfSafe(pass, input.plan, unsorted))
    .catch(note);
  await pass.inventory.save().catch(note);
  const changes = sortedChanges(unsorted);
  const failed = changes.filter(({ action }) => action === 'failed');
  return { changes, failures: [...failed.map((change) => `${subjectOf(change)}: ${change.message}`), ...troubles] };
}
