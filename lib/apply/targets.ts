/** Pairs each manifest with its live object, using one list request for each kind, and detects drift. */
import { digest } from '../core/digest.ts';
import { poll } from '../core/poll.ts';
import type { Resource } from '../kube/discovery.ts';
import { ignoring, UnknownKindError } from '../kube/errors.ts';
import { type AnyKind, type AnyObject, groupKind, groupOf, type KubeObject, versionOf } from '../kube/objects.ts';
import { failure, isWrite, type Result } from './changes.ts';
import { withConflicts } from './conflicts.ts';
import type { CrdResult } from './crds/install.ts';
import type { Inventory } from './inventory.ts';
import { fingerprint } from './managed-fields.ts';
import { appliedBy, appliedByLabel, labelled, suspension } from './metadata.ts';
import { idOf, type Manifest } from './plan.ts';
import { type ApplyRun, converterOutage } from './run.ts';
import { inheritances } from './takeover.ts';

/** One manifest in one cluster. Its namespace is defaulted or dropped, to fit the scope of its kind. */
export interface Target extends KubeObject {
  manifest: Manifest;
  /** The live object, kept only while it is still to be written. */
  live?: AnyObject;
  exists?: boolean;
  /** The cluster does not serve its kind, though a pre-deploy hook may still install it. */
  isUnserved?: boolean;
  /** This run created or changed the CRD of its kind. */
  hasNewCrd?: boolean;
  /** Its Namespace was created only in this dry run. */
  lacksNamespace?: boolean;
  /** Set when it has been written, or as soon as it is clear that there is nothing to write. */
  result?: Result;
}

/** This run's CRDs, by the kind that each defines. */
type Crds = ReadonlyMap<string, CrdResult>;

// With more new objects than this, one unfiltered list is cheaper than a GET for each.
const maxReadsByName = 16;
const pageSize = 500;
const discoveryLagMs = 10_000;

export function targetOf(manifest: Manifest, namespaced: boolean): Target {
  const { apiVersion, kind, metadata } = manifest.object;
  const namespace = namespaced ? metadata.namespace || 'default' : undefined;
  return { apiVersion, kind, metadata: { name: metadata.name, namespace }, manifest };
}

/** The object to send. `annotations` are added to the manifest's. */
export function desiredObject(target: Target, project: string, annotations?: Record<string, string>): AnyObject {
  const desired = labelled(target.manifest.object, project, annotations);
  desired.metadata.namespace = target.metadata.namespace;
  return desired;
}

/** `forceConflicts` is part of the digest, so that turning it on takes back the fields that were yielded. */
export const appliedDigest = ({ settings }: ApplyRun, { manifest }: Target): string =>
  settings.apply.forceConflicts ? digest(`${manifest.digest} forced`) : manifest.digest;

/** Never rejects: a read that fails becomes the `result` of the targets that needed it. */
export async function readTargets(
  run: ApplyRun,
  manifests: Manifest[],
  inventory: Inventory,
  crds: Crds,
): Promise<Target[]> {
  const kinds = Map.groupBy(manifests, ({ object }) => `${object.apiVersion} ${object.kind}`);
  const targets = (await Promise.all([...kinds.values()].map((group) => readKind(run, group, inventory, crds)))).flat();
  // The build cannot tell that two objects of a cluster-scoped kind are one, if it does not know the kind.
  const places = new Map<string, string>();
  for (const target of targets) {
    const id = idOf(target);
    if (places.has(id)) target.result = { action: 'failed', message: `it is already defined in ${places.get(id)}` };
    if (target.manifest.unresolved) target.result = { action: 'failed', message: target.manifest.unresolved };
    places.set(id, target.manifest.place);
  }
  return targets;
}

async function readKind(run: ApplyRun, manifests: Manifest[], inventory: Inventory, crds: Crds): Promise<Target[]> {
  const { apiVersion, kind, metadata } = (manifests[0] as Manifest).object;
  const definition = crds.get(groupKind({ apiVersion, kind }));
  const hasNewCrd = definition && isWrite(definition);
  let namespaced = definition ? definition.crd.spec.scope === 'Namespaced' : Boolean(metadata.namespace);
  const all = (result?: Result): Target[] =>
    manifests.map((manifest) => ({ ...targetOf(manifest, namespaced), hasNewCrd, result }));
  if (definition?.action === 'waiting' && !definition.after) return all({ action: 'waiting', message: 'for its CRD' });
  try {
    const resource = await discover(run, { apiVersion, kind }, definition);
    if (!resource) return all();
    namespaced = resource.namespaced;
    const targets = all(run.stopped() ?? converterOutage(run, `${resource.plural}.${groupOf(apiVersion)}`));
    // A hook is read when its turn comes.
    const unread = targets.filter(({ manifest, result }) => !manifest.hook && !result);
    if (unread.length > 0) await readLive(run, resource, unread, inventory);
    return targets;
  } catch (error) {
    return all(failure(error)).map((target) => ({ ...target, isUnserved: error instanceof UnknownKindError }));
  }
}

/** Undefined when the kind would be served only by a CRD of this dry run. */
async function discover(run: ApplyRun, kind: AnyKind, definition?: CrdResult): Promise<Resource | undefined> {
  const { crd, action } = definition ?? {};
  const isDefined = crd?.spec.versions.some(({ name, served }) => served && name === versionOf(kind.apiVersion));
  const isNew = isDefined && (action === 'created' || action === 'configured');
  const timeout = run.deadline.within(isNew && !run.dryRun ? discoveryLagMs : 0);
  const resource = await poll(timeout, () => run.client.served(kind));
  if (resource || (isNew && run.dryRun)) return resource;
  const why =
    action === 'failed' || action === 'skipped' || action === 'conflict' ? ', and its CRD was not applied' : '';
  throw new UnknownKindError(`the cluster does not serve ${kind.kind} in ${kind.apiVersion}${why}`);
}

async function readLive(run: ApplyRun, resource: Resource, targets: Target[], inventory: Inventory): Promise<void> {
  // A warning about the kind is repeated with each object that is written, and is reported there.
  const client = run.client.with({ onWarning() {} });
  const byId = new Map(targets.map((target) => [idOf(target), target]));
  const newCount = [...byId.keys()].filter((id) => !inventory.entries.get(id)?.metadata.uid).length;
  const labels = newCount > maxReadsByName ? undefined : { [appliedByLabel]: run.settings.name };
  const namespaces = new Set(targets.map(({ metadata }) => metadata.namespace));
  const namespace = namespaces.size === 1 ? [...namespaces][0] : undefined;

  /** True when the list was unfiltered, so that an object which it lacks does not exist. */
  async function list(): Promise<boolean> {
    for await (const { items } of client.pages(resource, { namespace, labels, pageSize })) {
      for (const live of items) {
        const target = byId.get(idOf(live));
        if (target) compare(run, target, live, inventory);
      }
    }
    return !labels;
  }

  async function get(target: Target): Promise<void> {
    try {
      target.result = run.stopped();
      const live = target.result ? undefined : await client.get(resource, target.metadata);
      if (live) compare(run, target, live, inventory);
    } catch (error) {
      target.result = failure(error);
    }
  }

  // Secrets can often be read only by name.
  if (await run.limit(list).catch(ignoring(403, 405, 410))) return;
  await Promise.all(targets.filter(({ exists }) => !exists).map((target) => run.limit(() => get(target))));
}

/** A target is `unchanged` when its manifest, and the live fields that we own, are as the last apply left them. */
function compare(run: ApplyRun, target: Target, live: AnyObject, { entries, keyed }: Inventory): void {
  const entry = entries.get(idOf(target));
  const { name: project } = run.settings;
  const isUpToDate =
    entry?.applied === keyed(appliedDigest(run, target)) &&
    entry.metadata.uid === live.metadata.uid &&
    !live.metadata.deletionTimestamp &&
    appliedBy(live) === project &&
    !suspension(live) &&
    !entry.yielded?.some(({ warning }) => warning) &&
    inheritances(live, project, target.manifest).length === 0 &&
    entry.live === keyed(fingerprint(live, project, entry.yielded));
  target.exists = true;
  if (!isUpToDate) target.live = live;
  else target.result = withConflicts({ action: 'unchanged' }, entry.yielded);
}
