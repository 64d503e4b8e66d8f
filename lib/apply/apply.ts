import { messageOf } from '../core/errors.ts';
import type { Run } from '../kube/run.ts';
import { type Change, ChangeSet, isFailure, isUnfinished, qualifiedName } from './changes.ts';
import { Inventory } from './inventory.ts';
import { contentDigest, objectsOf, type Plan, possibleIds } from './plan.ts';
import { prune } from './prune.ts';
import { sourcesOf } from './prune-holds.ts';
import { repairingAdmission } from './repair.ts';
import { type ApplyInput, type ApplyResult, type ApplyRun, applyRunOf } from './run.ts';
import { StageApplier } from './stages.ts';
import { referenceKey, waitForAll } from './waits.ts';

/**
 * Applies the CRDs and manifests, then prunes. With a dry-run client it reports what that would change. The caller
 * holds the Lease. What is not done by the deadline is reported as `waiting`, and the next run continues it.
 */
export const applyPlan = (run: Run, input: ApplyInput): Promise<ApplyResult> =>
  repairingAdmission(run, input, (isFirst) => applyOnce(run, { ...input, retry: input.retry && isFirst }));

async function applyOnce(base: Run, input: ApplyInput): Promise<ApplyResult> {
  const { plan, crds, builtInCrds, onChange } = input;
  const inventory = await Inventory.load(base);
  const changes = new ChangeSet(Boolean(base.client.api.scope.dryRun), onChange);
  const run = applyRunOf(base, input, changes);
  const hookIds = new Set(objectsOf(plan.items).flatMap(({ hook, object }) => (hook ? possibleIds(object) : [])));
  const errors = new Set<string>();
  try {
    inventory.setSources(sourcesOf(plan));
    const crdItem = { name: 'crds/', objects: crds, deletions: [], awaited: [] };
    await new StageApplier(run, inventory, changes).applyAll([crdItem, ...plan.items], builtInCrds);
    if (input.wait && !run.dryRun) await waitForAll(run, changes, hookIds);
    if (changes.unfinished().length === 0) forgetRemovedProgress(run, inventory, plan);
    if (run.settings.apply.prune) await prune(run, inventory, changes, plan);
  } catch (error) {
    errors.add(messageOf(error));
  }
  const sorted = changes.sorted();
  const failures = sorted.filter(isFailure).map((change) => `${qualifiedName(change)}: ${change.message}`);
  const lastRun = {
    revision: revisionOf(run, inventory, plan),
    incomplete: summaryOf(sorted, errors.size > 0),
    failed: failures.length + errors.size > 0,
    transient: [...inventory.entries.keys()].filter((id) => hookIds.has(id) || !run.desiredIds.has(id)),
  };
  inventory.lastRun = objectsOf(plan.items).length > 0 ? lastRun : undefined;
  await inventory.save().catch((error) => errors.add(messageOf(error)));
  return { changes: sorted, failures: [...failures, ...errors] };
}

const revisionOf = ({ settings }: Run, { keyed }: Inventory, { items }: Plan): string =>
  `${settings.revision.replace(/\+.*/, '')}+${keyed(items.map(contentDigest).join()).slice(-8)}`;

function summaryOf(changes: Change[], hasError: boolean): string | undefined {
  const unfinished = changes.filter(isUnfinished);
  const first = unfinished.find(isFailure) ?? unfinished[0];
  if (!first) return hasError ? 'the last apply ended with an error' : undefined;
  return `${first.action} ${qualifiedName(first)}${unfinished.length > 1 ? `, and ${unfinished.length - 1} more` : ''}`;
}

/** Drops the progress of hooks and waits that left the manifests, unless a filter may only be hiding their item. */
function forgetRemovedProgress({ desiredIds }: ApplyRun, inventory: Inventory, { items, excluded }: Plan): void {
  if (excluded.length > 0 || objectsOf(items).length === 0) return;
  const names = new Set(items.filter(({ objects }) => objects.some(({ hook }) => hook)).map(({ name }) => name));
  const keys = new Set(items.flatMap((item) => item.awaited.map((reference) => referenceKey(item, reference))));
  for (const name of inventory.rollouts.keys()) if (!names.has(name)) inventory.rollouts.delete(name);
  for (const key of inventory.waits.keys()) if (!keys.has(key) && !desiredIds.has(key)) inventory.waits.delete(key);
}
