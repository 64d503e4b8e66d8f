/** Finds out what the cluster holds of the manifests, with one list for each kind. */
import { digest } from '../core/digest.ts';
import { poll } from '../core/poll.ts';
import type { Resource } from '../kube/discovery.ts';
import { ignoring, UnknownKindError } from '../kube/errors.ts';
import { type AnyKind, type AnyObject, groupKind, groupOf, type KubeObject, versionOf } from '../kube/objects.ts';
import { failure, type Step } from './changes.ts';
import { appliedByLabel, marked } from './crds/marks.ts';
import { fingerprint } from './fingerprint.ts';
import { offLimits, type Pass, withoutConverter } from './pass.ts';
import { idOf, type Planned } from './plan.ts';
import { formerEntries } from './takeover.ts';

/** One object of the manifests, on its way into one cluster. */
export interface Target extends KubeObject {
  planned: Planned;
  /** What the survey found. It is dropped when no longer needed, to bound memory. */
  live?: AnyObject;
  exists?: boolean;
  /** The cluster does not serve its kind, though a hook may yet see to that. */
  isUnserved?: boolean;
  /** What became of it. The survey sets this where there is nothing to send. */
  step?: Step;
}

// With more new objects than this, one list of all that exist is cheaper than asking for each.
const mostReadByName = 16;
const pageSize = 500;
const discoveryLagMs = 10_000;

export function targetOf(planned: Planned, namespaced: boolean): Target {
  const { apiVersion, kind, metadata } = planned.object;
  const namespace = namespaced ? metadata.namespace || 'default' : undefined;
  return { apiVersion, kind, metadata: { name: metadata.name, namespace }, planned };
}

/** The object as it is to be sent. */
export function wantedOf(
  { planned, metadata }: Target,
  project: string,
  annotations?: Record<string, string>,
): AnyObject {
  const wanted = marked(planned.object, project, annotations);
  wanted.metadata.namespace = metadata.namespace;
  return wanted;
}

export const appliedDigest = ({ settings }: Pass, { planned }: Target): string =>
  settings.apply.forceConflicts ? digest(`${planned.digest} forced`) : planned.digest;

function note(pass: Pass, target: Target, live: AnyObject): void {
  const { name: project } = pass.settings;
  const entry = pass.inventory.entries.get(idOf(target));
  const isInPlace =
    entry?.applied === appliedDigest(pass, target) &&
    entry.metadata.uid === live.metadata.uid &&
    !live.metadata.deletionTimestamp &&
    !offLimits(pass, live) &&
    formerEntries(live, project, target.planned.rules).length === 0 &&
    entry.live === fingerprint(live, project, entry.yielded);
  target.exists = true;
  if (isInPlace)
    target.step = { action: 'unchanged', warnings: entry.yielded?.flatMap(({ warning }) => warning ?? []) };
  else target.live = live;
}

/** True when an object that the list lacks does not exist. */
async function list(pass: Pass, resource: Resource, targets: Target[]): Promise<boolean> {
  const byId = new Map(targets.map((target) => [idOf(target), target]));
  const unknown = [...byId.keys()].filter((id) => !pass.inventory.entries.get(id)?.metadata.uid);
  const labels = unknown.length > mostReadByName ? undefined : { [appliedByLabel]: pass.settings.name };
  const namespaces = new Set(targets.map(({ metadata }) => metadata.namespace));
  const namespace = namespaces.size === 1 ? [...namespaces][0] : undefined;
  // A warning about the kind comes again with each object that is written.
  for await (const { items } of pass.client.with({ onWarning() {} }).pages(resource, { namespace, labels, pageSize })) {
    for (const live of items) {
      const target = byId.get(idOf(live));
      if (target) note(pass, target, live);
    }
  }
  return !labels;
}

async function readByName(pass: Pass, resource: Resource, target: Target): Promise<void> {
  try {
    target.step = pass.stopped();
    const live = target.step ? undefined : await pass.client.with({ onWarning() {} }).get(resource, target.metadata);
    if (live) note(pass, target, live);
  } catch (error) {
    target.step = failure(error);
  }
}

/** Undefined when only this dry run's CRDs would serve the kind. */
async function resourceOf(pass: Pass, kind: AnyKind): Promise<Resource | undefined> {
  const { crd, action } = pass.definitions.get(groupKind(kind)) ?? {};
  const isDefined = crd?.spec.versions.some(({ name, served }) => served && name === versionOf(kind.apiVersion));
  const isNew = isDefined && (action === 'created' || action === 'configured');
  const patience = pass.deadline.within(isNew && !pass.dryRun ? discoveryLagMs : 0);
  const resource = await poll(patience, () => pass.client.served(kind));
  if (resource || (isNew && pass.dryRun)) return resource;
  const why = action === 'failed' || action === 'skipped' ? ', and its CRD was not applied' : '';
  throw new UnknownKindError(`the cluster does not serve ${kind.kind} in ${kind.apiVersion}${why}`);
}

async function surveyKind(pass: Pass, group: Planned[]): Promise<Target[]> {
  const { apiVersion, kind, metadata } = (group[0] as Planned).object;
  const definition = pass.definitions.get(groupKind({ apiVersion, kind }));
  let namespaced = definition ? definition.crd.spec.scope === 'Namespaced' : Boolean(metadata.namespace);
  const all = (step?: Step): Target[] => group.map((planned) => ({ ...targetOf(planned, namespaced), step }));
  if (definition?.action === 'waiting' && !definition.after) return all({ action: 'waiting', message: 'for its CRD' });
  try {
    const resource = await resourceOf(pass, { apiVersion, kind });
    if (!resource) return all();
    namespaced = resource.namespaced;
    const targets = all(pass.stopped() ?? withoutConverter(pass, `${resource.plural}.${groupOf(apiVersion)}`));
    const kept = targets.filter(({ planned, step }) => !planned.hook && !step);
    // Secrets are often readable by name only.
    const isSettled =
      kept.length === 0 || (await pass.throttle.run(() => list(pass, resource, kept)).catch(ignoring(403, 405, 410)));
    const missing = isSettled ? [] : kept.filter(({ exists }) => !exists);
    await Promise.all(missing.map((target) => pass.throttle.run(() => readByName(pass, resource, target))));
    return targets;
  } catch (error) {
    return all(failure(error)).map((target) => ({ ...target, isUnserved: error instanceof UnknownKindError }));
  }
}

/** Also enters what is about to be made in the inventory, so that a run that is killed leaves no orphan. */
export async function survey(pass: Pass, objects: Planned[]): Promise<Target[]> {
  const kinds = Map.groupBy(objects, ({ object }) => `${object.apiVersion} ${object.kind}`);
  const targets = (await Promise.all([...kinds.values()].map((group) => surveyKind(pass, group)))).flat();
  const places = new Map<string, string>();
  for (const target of targets) {
    const id = idOf(target);
    // Only the cluster knows that the namespaces of these two mean nothing.
    if (places.has(id)) target.step = { action: 'failed', message: `it is already defined in ${places.get(id)}` };
    places.set(id, target.planned.place);
    if (!target.step && (!target.live || !pass.inventory.entries.has(id))) pass.inventory.record(target);
  }
  return targets;
}
