import { messageOf } from '../core/errors.ts';
import { environmentOf } from '../hooks/context.ts';
import type { HealthHook } from '../hooks/health.ts';
import { healthChecker } from '../hooks/health-check.ts';
import { type KeyDigest, keyedWith, loadDigestKey } from '../kube/digest-key.ts';
import { hasCode } from '../kube/errors.ts';
import type { CustomResourceDefinition } from '../kube/kinds.ts';
import type { KubeObject } from '../kube/objects.ts';
import type { Outcome, Run } from '../kube/run.ts';
import { type Change, ChangeSet, qualifiedName, type Result } from './changes.ts';
import { Inventory } from './inventory.ts';
import { idOf, isCrd, type Manifest, objectsOf, type Plan } from './plan.ts';
import { prune, staleEntries } from './prune.ts';
import { type ApplyRun, adaptiveLimiter, type Converter } from './run.ts';
import { StageApplier } from './stages.ts';
import { referenceKey } from './waits.ts';

export interface ApplyInput {
  plan: Plan;
  /** The CRDs of `crds/` and of `defineKind`. */
  crds: Manifest[];
  /** podless's own CRDs. They are never pruned, and a copy that something else installed will do. */
  builtInCrds: CustomResourceDefinition[];
  converter: Converter;
  healthHooks: HealthHook[];
  /** Run failed hooks again, and restart the timeouts of waits. */
  retry?: boolean;
  /** Called with each object's result as soon as it is known. */
  onChange?(change: Change): void;
}

export interface ApplyResult extends Outcome {
  /** In a stable order. Only those of a dry run have `before` and `after`. */
  changes: Change[];
}

/**
 * Applies the CRDs and manifests, then prunes. With a dry-run client it reports what that would change. The caller
 * holds the Lease. What is not done by the deadline is reported as `waiting`, and the next run continues it.
 */
export async function applyPlan(base: Run, input: ApplyInput): Promise<ApplyResult> {
  const { plan, crds, builtInCrds, onChange } = input;
  const inventory = await Inventory.load(base.client, base.settings.name, digestKeyFor(base));
  const changes = new ChangeSet(Boolean(base.client.api.scope.dryRun), onChange);
  const run = applyRunOf(base, input, changes);
  const errors = new Set<string>();
  try {
    const crdItem = { name: 'crds/', objects: crds, deletions: [], awaited: [] };
    await new StageApplier(run, inventory, changes).applyAll([crdItem, ...plan.items], builtInCrds);
    await pruneIfSafe(run, inventory, changes, plan);
  } catch (error) {
    errors.add(messageOf(error));
  }
  await inventory.save().catch((error) => errors.add(messageOf(error)));

  const sorted = changes.sorted();
  const failed = sorted.filter(({ action }) => action === 'failed');
  const failures = [...failed.map((change) => `${qualifiedName(change)}: ${change.message}`), ...errors];
  return { changes: sorted, failures };
}

/** A diff can do without the key. No digest then matches, so it asks the API server about every object. */
function digestKeyFor({ client, settings, log }: Run): Promise<KeyDigest> {
  return loadDigestKey(client, settings.name).catch((error) => {
    if (!client.api.scope.dryRun || !hasCode(error, 403)) throw error;
    log.warn('you may not read the Secret digest-key, so deploy hooks that have already run are shown as due');
    return keyedWith();
  });
}

/** An object's id if its kind is namespaced, and its id if the kind is cluster-scoped. */
const possibleIds = ({ apiVersion, kind, metadata: { name, namespace } }: KubeObject): string[] =>
  [namespace || 'default', undefined].map((each) => idOf({ apiVersion, kind, metadata: { name, namespace: each } }));

function applyRunOf(run: Run, input: ApplyInput, changes: ChangeSet): ApplyRun {
  const { plan, crds, builtInCrds, converter, healthHooks, retry = false } = input;
  const { limit, onThrottle } = adaptiveLimiter();
  const objects = [...crds, ...objectsOf(plan.items)].map(({ object }) => object);
  return {
    ...run,
    client: run.client.with({ onThrottle }),
    dryRun: Boolean(run.client.api.scope.dryRun),
    retry,
    converter,
    healthOf: healthChecker(healthHooks, environmentOf(run), run.client.api.deadline),
    desiredIds: new Set([...objects, ...builtInCrds, ...plan.excluded].flatMap(possibleIds)),
    limit,
    stopped(): Result | undefined {
      if (run.deadline.passed) return { action: 'waiting', message: 'the run ended first' };
      const isAborted = run.settings.apply.abortOnError && changes.count('failed') > 0;
      return isAborted ? { action: 'waiting', message: 'stopped by an error' } : undefined;
    },
  };
}

/** Pruning is safe only after a complete apply: an old object may still be needed until its successor is there. */
async function pruneIfSafe(run: ApplyRun, inventory: Inventory, changes: ChangeSet, plan: Plan): Promise<void> {
  const isIncomplete = changes.count('failed') + changes.count('waiting') > 0;
  const reason =
    objectsOf(plan.items).length === 0 ? 'there are no manifests' : isIncomplete && 'not everything was applied';
  if (!reason) forgetRemovedProgress(run, inventory, plan);
  if (!run.settings.apply.prune) return;
  if (!reason) return prune(run, inventory, changes);
  const { length } = staleEntries(run, inventory).filter((entry) => !isCrd(entry));
  if (length > 0) run.log.warn(`${length} of the objects applied earlier left the manifests, but stay, as ${reason}`);
}

/** Drops the progress of hooks and waits that left the manifests, unless a filter may only be hiding their item. */
function forgetRemovedProgress({ desiredIds }: ApplyRun, inventory: Inventory, { items, excluded }: Plan): void {
  if (excluded.length > 0) return;
  const names = new Set(items.filter(({ objects }) => objects.some(({ hook }) => hook)).map(({ name }) => name));
  const keys = new Set(items.flatMap((item) => item.awaited.map((reference) => referenceKey(item, reference))));
  for (const name of inventory.rollouts.keys()) if (!names.has(name)) inventory.rollouts.delete(name);
  for (const key of inventory.waits.keys()) if (!keys.has(key) && !desiredIds.has(key)) inventory.waits.delete(key);
}
