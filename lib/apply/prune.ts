/** Deletes the objects that are in the inventory and no longer in the manifests. */
import { stateNamespace } from '../core/names.ts';
import type { Resource } from '../kube/discovery.ts';
import type { CustomResourceDefinition } from '../kube/kinds.ts';
import { type AnyObject, groupKind, groupOf } from '../kube/objects.ts';
import { retryOnConflict } from '../kube/retry.ts';
import { type ChangeSet, failure, type Result } from './changes.ts';
import { deleteLive, mayDelete, protectionOf } from './delete.ts';
import { filterInputOf, hasTagFilter, passesFilters, skipDeleteIfTagsAnnotation } from './filters.ts';
import type { Entry, Inventory } from './inventory.ts';
import { fieldsOf, ownEntry, subsetAt } from './managed-fields.ts';
import { appliedBy, hasFlag, offLimits } from './metadata.ts';
import { inTiers } from './order.ts';
import { definedKind, idOf, isCrd, isNamespace } from './plan.ts';
import { servedKinds } from './references.ts';
import { type ApplyRun, converterOutage } from './run.ts';

export const staleEntries = ({ desiredIds }: ApplyRun, { entries }: Inventory): Entry[] =>
  [...entries].flatMap(([id, entry]) => (desiredIds.has(id) ? [] : entry));

/** Goes through the tiers in reverse. An object that cannot be deleted stays in the inventory, for the next run. */
export async function prune(run: ApplyRun, inventory: Inventory, changes: ChangeSet): Promise<void> {
  const resources = new Map<string, Promise<Resource | undefined>>();
  async function pruneAndReport(entry: Entry): Promise<void> {
    const key = `${entry.apiVersion} ${entry.kind}`;
    const attempt = async (): Promise<Result | undefined> => {
      if (!resources.has(key)) resources.set(key, currentResource(run, entry));
      return pruneObject(run, inventory, entry, await resources.get(key));
    };
    const result = run.stopped() ?? (await retryOnConflict(run.deadline, attempt).catch(failure));
    if (result) changes.add(entry, result);
  }
  for (const tier of inTiers(staleEntries(run, inventory)).reverse()) {
    await Promise.all(tier.map((entry) => run.limit(() => pruneAndReport(entry))));
  }
}

/** Bypasses discovery's cache, since the version that we applied may be gone while another still serves the object. */
async function currentResource(run: ApplyRun, { apiVersion, kind }: Entry): Promise<Resource | undefined> {
  const { discovery, api } = run.client;
  const same = (await discovery.resourcesOf(api, apiVersion)).find((resource) => resource.kind === kind);
  return same ?? (await servedKinds(run, { group: groupOf(apiVersion), kind }))[0];
}

/** Undefined when the object is already gone or terminating. */
async function pruneObject(
  run: ApplyRun,
  inventory: Inventory,
  entry: Entry,
  resource: Resource | undefined,
): Promise<Result | undefined> {
  const outage = resource && converterOutage(run, `${resource.plural}.${groupOf(entry.apiVersion)}`);
  if (outage) return outage;
  const live = resource && (await run.client.get(resource, entry.metadata));
  if (!live || live.metadata.deletionTimestamp) return void inventory.forget(idOf(entry));

  const notOurs = reasonNotOurs(entry, live, run.settings.name);
  if (notOurs) inventory.forget(idOf(entry));
  const reason = notOurs ?? reasonToKeep(run, inventory, live);
  if (reason) return { action: 'skipped', message: `not pruned, as ${reason}` };
  const blocked = offLimits(live, run.settings.name);
  if (blocked) return blocked;

  await deleteLive(run, live);
  inventory.forget(idOf(entry));
  return { action: 'deleted', before: live };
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
