/** Deletes what the inventory holds and the manifests no longer do. */
import { stateNamespace } from '../core/names.ts';
import type { Resource } from '../kube/discovery.ts';
import { type AnyObject, groupKind, groupOf } from '../kube/objects.ts';
import { retryOnConflict } from '../kube/retry.ts';
import { failure, type Step } from './changes.ts';
import { ownEntry } from './crds/guards.ts';
import { appliedBy, hasFlag } from './crds/marks.ts';
import { fieldsOf, subsetAt } from './field-sets.ts';
import { filteredBy, hasTagFilter, passesFilters, skipDeleteIfTagsAnnotation } from './filters.ts';
import type { Entry } from './inventory.ts';
import { inTiers } from './order.ts';
import { offLimits, type Pass, withoutConverter } from './pass.ts';
import { idOf, isCrd, isNamespace } from './plan.ts';
import { servedKinds } from './references.ts';
import { mayDelete, protectionOf, remove } from './remove.ts';

export const staleEntries = ({ inventory, wanted }: Pass): Entry[] =>
  [...inventory.entries].flatMap(([id, entry]) => (wanted.has(id) ? [] : entry));

const kept = (reason: string): Step => ({ action: 'skipped', message: `not pruned, as ${reason}` });

/** Why the object is no longer the one that we applied, if it is not. */
function disowned({ settings }: Pass, { metadata }: Entry, live: AnyObject): string | undefined {
  if ((metadata.uid ?? live.metadata.uid) !== live.metadata.uid) return 'someone else has made it anew';
  if (appliedBy(live) !== settings.name) return "it does not bear this project's label";
  if (hasFlag(live, 'kluctl.io/force-managed')) return undefined;
  const own = ownEntry(live, settings.name);
  if (!own) return 'this project manages none of its fields';
  const isAdopted =
    live.metadata.ownerReferences?.length && !subsetAt(fieldsOf(own), ['f:metadata', 'f:ownerReferences']);
  return isAdopted ? 'another object owns it' : undefined;
}

/** Deleting a Namespace or a CRD would take along objects that are to stay. */
function isInUse({ inventory, settings }: Pass, live: AnyObject): boolean {
  const staying = [...inventory.entries.values()];
  const { name } = live.metadata;
  if (isCrd(live)) return staying.some((entry) => groupKind(entry) === `${live.spec.names.kind}.${live.spec.group}`);
  return name === stateNamespace(settings.name) || staying.some(({ metadata }) => metadata.namespace === name);
}

/** Why an object of ours stays, if it does. It stays in the inventory too. */
function reasonToKeep(pass: Pass, live: AnyObject): string | undefined {
  const { apply } = pass.settings;
  const protection = protectionOf(live);
  if (protection) return `${protection} protects it`;
  if (!mayDelete(live, pass.settings)) return `a ${live.kind} holds data: delete it yourself, or set apply.pruneAlso`;
  if (!passesFilters(filteredBy(live), apply)) return 'the filters leave it out';
  if (hasTagFilter(apply) && hasFlag(live, skipDeleteIfTagsAnnotation)) return 'tags are filtered';
  return (isCrd(live) || isNamespace(live)) && isInUse(pass, live) ? 'it holds objects that are to stay' : undefined;
}

/** The version that we applied may be gone, and the object still there in another. Discovery's cache would not tell. */
async function resourceOf(pass: Pass, { apiVersion, kind }: Entry): Promise<Resource | undefined> {
  const { discovery, api } = pass.client;
  const same = (await discovery.resourcesOf(api, apiVersion)).find((resource) => resource.kind === kind);
  return same ?? (await servedKinds(pass, { group: groupOf(apiVersion), kind }))[0];
}

async function pruneOne(pass: Pass, entry: Entry, resource: Resource | undefined): Promise<Step | undefined> {
  const { client, inventory } = pass;
  const group = groupOf(entry.apiVersion);
  const unconverted = resource && withoutConverter(pass, `${resource.plural}.${group}`);
  if (unconverted) return unconverted;
  const live = resource && (await client.get(resource, entry.metadata));
  if (!live || live.metadata.deletionTimestamp) return void inventory.forget(idOf(entry));
  const loss = disowned(pass, entry, live);
  const reason = loss ?? reasonToKeep(pass, live);
  const obstacle = reason ? kept(reason) : offLimits(pass, live);
  if (!obstacle) await remove(pass, live);
  if (!obstacle || loss) inventory.forget(idOf(entry));
  return obstacle ?? { action: 'deleted', before: live };
}

/** In the reverse of the order of applying. An object that cannot be deleted stays in the inventory. */
export async function prune(pass: Pass): Promise<void> {
  const resources = new Map<string, Promise<Resource | undefined>>();
  async function pruneAndReport(entry: Entry): Promise<void> {
    const key = `${entry.apiVersion} ${entry.kind}`;
    const attempt = async (): Promise<Step | undefined> => {
      if (!resources.has(key)) resources.set(key, resourceOf(pass, entry));
      return pruneOne(pass, entry, await resources.get(key));
    };
    const step = pass.stopped() ?? (await retryOnConflict(pass.deadline, attempt).catch(failure));
    if (step) pass.report(entry, step);
  }
  for (const tier of inTiers(staleEntries(pass), (entry) => entry).reverse()) {
    await Promise.all(tier.map((entry) => pass.throttle.run(() => pruneAndReport(entry))));
  }
}
