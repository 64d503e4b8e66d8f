/** Deletes the objects that are in the inventory and no longer in the manifests. */
import { stateNamespace } from '../core/names.ts';
import type { Resource } from '../kube/discovery.ts';
import type { CustomResourceDefinition } from '../kube/kinds.ts';
import { type AnyObject, groupKind, groupOf } from '../kube/objects.ts';
import { retryOnConflict } from '../kube/retry.ts';
import { type ChangeSet, failure, type Result } from './changes.ts';
import { deleteLive, mayDelete, protectionOf, unlessNamespaceIsDeleted } from './delete.ts';
import { filterInputOf, hasTagFilter, passesFilters, skipDeleteIfTagsAnnotation } from './filters.ts';
import type { Entry, Inventory } from './inventory.ts';
import { fieldsOf, ownEntry, subsetAt } from './managed-fields.ts';
import { appliedBy, hasFlag, suspension } from './metadata.ts';
import { inTiers } from './order.ts';
import { definedKind, idOf, isCrd, isNamespace, type Plan } from './plan.ts';
import { confirmationOf, emptiedFile, heldByUnfinished, isMassPrune } from './prune-holds.ts';
import { servedKinds } from './references.ts';
import { type ApplyRun, converterOutage } from './run.ts';

export const staleEntries = ({ desiredIds }: ApplyRun, { entries }: Inventory): Entry[] =>
  [...entries].flatMap(([id, entry]) => (desiredIds.has(id) ? [] : entry));

/** The result of a stale entry that stays for now, or else the live object to delete. Undefined when it is gone. */
type Verdict = { result: Result; isOurs: boolean } | { live: AnyObject } | undefined;

/**
 * Prunes the stale entries that nothing holds back. It throws, and deletes nothing, if they are most of the inventory
 * and nobody has confirmed that.
 */
export async function prune(run: ApplyRun, inventory: Inventory, changes: ChangeSet, plan: Plan): Promise<void> {
  const stale = staleEntries(run, inventory);
  const heldBack = heldByUnfinished(changes.unfinished(), inventory);
  const inspect = inspector(run, inventory);
  /** Those of the entries that would be deleted, or that cannot be read. */
  const deletable = async (entries: Entry[]): Promise<Entry[]> => {
    const stays = (entry: Entry) =>
      inspect(entry).then(
        (verdict) => !verdict || 'result' in verdict,
        () => false,
      );
    const staying = await Promise.all(entries.map((entry) => run.limit(() => stays(entry))));
    return entries.filter((_, index) => !staying[index]);
  };

  const suspects = stale.filter((entry) => emptiedFile(entry, inventory, plan));
  const emptied = new Set(await deletable(suspects));
  const due = stale.filter((entry) => {
    const message = `not pruned, as ${emptiedFile(entry, inventory, plan)} is empty; restore that file, or delete it if its objects are to go`;
    const held = emptied.has(entry) ? { action: 'failed' as const, message } : heldBack(entry);
    if (held) changes.add(entry, held);
    return !held;
  });

  // The objects that are held back count too, or a failure would let most of them go unconfirmed in two steps.
  const doomed = !run.confirmsPrune && isMassPrune(stale.length, inventory, plan) ? await deletable(stale) : [];
  const confirmation = confirmationOf(doomed);
  const isUnconfirmed = isMassPrune(doomed.length, inventory, plan) && run.settings.apply.confirmPrune !== confirmation;
  if (isUnconfirmed && due.length > 0) {
    const dueIds = new Set(due.map(idOf));
    for (const entry of doomed) {
      if (dueIds.has(idOf(entry)))
        changes.add(entry, { action: 'waiting', message: 'not pruned until that is confirmed' });
    }
    throw new Error(
      `${doomed.length} of the ${Math.max(inventory.baseline.size, doomed.length)} applied objects left the manifests, so none was pruned; if that is meant, ` +
        `run "podless apply --confirm-prune", or deploy with apply.confirmPrune: ${confirmation}`,
    );
  }
  await pruneEntries(run, inventory, changes, due);
  // A suspect that this run's filters spared must still be one for the next run.
  if (!isUnconfirmed && suspects.length === 0) {
    const size = inventory.entries.size - staleEntries(run, inventory).length;
    inventory.baseline = { size, emptyFiles: plan.emptyFiles ?? [] };
  }
}

/** Goes through the tiers in reverse. An object that cannot be deleted stays in the inventory, for the next run. */
export async function pruneEntries(
  run: ApplyRun,
  inventory: Inventory,
  changes: ChangeSet,
  entries: Entry[],
): Promise<void> {
  const inspect = inspector(run, inventory);
  async function pruneEntry(entry: Entry): Promise<Result | undefined> {
    const verdict = await inspect(entry);
    if (verdict && 'live' in verdict) await deleteLive(run, verdict.live);
    if (!verdict || 'live' in verdict || !verdict.isOurs) inventory.forget(idOf(entry));
    return verdict && ('live' in verdict ? { action: 'deleted', before: verdict.live } : verdict.result);
  }
  async function pruneAndReport(entry: Entry): Promise<void> {
    const result = run.stopped() ?? (await retryOnConflict(run.deadline, () => pruneEntry(entry)).catch(failure));
    if (result) changes.add(entry, result);
  }
  for (const tier of inTiers(entries).reverse()) {
    await Promise.all(tier.map((entry) => run.limit(() => pruneAndReport(entry))));
  }
}

/** Gives a function that reads an entry's object and decides on it. It looks each kind up once. */
function inspector(run: ApplyRun, inventory: Inventory): (entry: Entry) => Promise<Verdict> {
  const resources = new Map<string, Promise<Resource | undefined>>();
  return async (entry) => {
    const key = `${entry.apiVersion} ${entry.kind}`;
    if (!resources.has(key)) resources.set(key, currentResource(run, entry));
    const resource = await resources.get(key);
    const outage = resource && converterOutage(run, `${resource.plural}.${groupOf(entry.apiVersion)}`);
    if (outage) return { result: outage, isOurs: true };
    const live =
      resource &&
      (await run.client
        .get(resource, entry.metadata)
        .catch((error) => unlessNamespaceIsDeleted(run, entry.metadata.namespace, error)));
    if (!live || live.metadata.deletionTimestamp) return undefined;
    const notOurs = reasonNotOurs(entry, live, run.settings.name);
    const reason = notOurs ?? reasonToKeep(run, inventory, live);
    const result: Result | undefined = reason
      ? { action: 'skipped', message: `not pruned, as ${reason}` }
      : suspension(live);
    return result ? { result, isOurs: !notOurs } : { live };
  };
}

/** Bypasses discovery's cache, since the version that we applied may be gone while another still serves the object. */
async function currentResource(run: ApplyRun, { apiVersion, kind }: Entry): Promise<Resource | undefined> {
  const { discovery, api } = run.client;
  const same = (await discovery.resourcesOf(api, apiVersion)).find((resource) => resource.kind === kind);
  return same ?? (await servedKinds(run, { group: groupOf(apiVersion), kind }))[0];
}

function reasonNotOurs({ metadata }: Entry, live: AnyObject, project: string): string | undefined {
  if ((metadata.uid ?? live.metadata.uid) !== live.metadata.uid) return 'someone else has recreated it';
  if (appliedBy(live) !== project) return "it lacks this project's label";
  if (hasFlag(live, 'kluctl.io/force-managed')) return undefined;
  const own = ownEntry(live, project);
  if (!own) return 'this project manages none of its fields';
  const isAdopted =
    live.metadata.ownerReferences?.length && !subsetAt(fieldsOf(own), ['f:metadata', 'f:ownerReferences']);
  return isAdopted ? 'another object owns it' : undefined;
}

function reasonToKeep({ settings }: ApplyRun, inventory: Inventory, live: AnyObject): string | undefined {
  const protection = protectionOf(live);
  if (protection) return `${protection} protects it`;
  // A manifest of a Node only adds to what its kubelet made, and deleting the Node would evict its Pods.
  if (groupKind(live) === 'Node') return 'a Node belongs to its kubelet';
  if (!mayDelete(live, settings)) return `a ${live.kind} holds data: delete it yourself, or set apply.pruneAlso`;
  if (!passesFilters(filterInputOf(live), settings.apply)) return 'the filters leave it out';
  if (hasTagFilter(settings.apply) && hasFlag(live, skipDeleteIfTagsAnnotation)) return 'tags are filtered';
  return holdsAppliedObjects(live, inventory, settings.name) ? 'it holds objects that are to stay' : undefined;
}

/** Deleting a CRD or a Namespace also deletes the objects of that kind, or in that namespace. */
function holdsAppliedObjects(live: AnyObject, { entries }: Inventory, project: string): boolean {
  const { name } = live.metadata;
  if (isCrd(live))
    return entries.values().some((entry) => groupKind(entry) === definedKind(live as CustomResourceDefinition));
  if (!isNamespace(live)) return false;
  return name === stateNamespace(project) || entries.values().some(({ metadata }) => metadata.namespace === name);
}
