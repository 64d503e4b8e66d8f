/** Writes one object, and records it in the inventory. */
import { messageOf } from '../core/errors.ts';
import { jsonEqual } from '../core/json.ts';
import { poll } from '../core/poll.ts';
import { hasCode } from '../kube/errors.ts';
import type { AnyObject } from '../kube/objects.ts';
import { retryOnConflict } from '../kube/retry.ts';
import { failure, type Result, resultOfWrite } from './changes.ts';
import { type Resolution, withConflicts } from './conflicts.ts';
import { deleteAndWait, terminating } from './delete.ts';
import { withoutRefusedNulls } from './invalid.ts';
import type { Inventory } from './inventory.ts';
import { fingerprint } from './managed-fields.ts';
import { offLimits, suspension } from './metadata.ts';
import {
  changesImmutableField,
  dryRunCreate,
  isInvalid,
  propagationFor,
  reasonNotToRecreate,
  replace,
} from './on-error.ts';
import type { ApplyRun } from './run.ts';
import { serverSideApply } from './server-side-apply.ts';
import { appliedDigest, desiredObject, type Target } from './targets.ts';

const servingLagMs = 10_000;

interface Write {
  run: ApplyRun;
  inventory: Inventory;
  target: Target;
  desired: AnyObject;
}

/** Never rejects. `annotations` are added to the manifest's. */
export async function writeObject(
  base: ApplyRun,
  inventory: Inventory,
  target: Target,
  annotations?: Record<string, string>,
): Promise<Result> {
  const suspended = suspension(target.manifest.object);
  if (suspended) return suspended;
  const warnings = new Set<string>();
  const run = { ...base, client: base.client.with({ onWarning: (warning) => warnings.add(warning) }) };
  const write = { run, inventory, target, desired: desiredObject(target, run.settings.name, annotations) };
  const result = await (target.hasNewCrd ? applyUnderNewCrd(write) : applyWithRetries(write)).catch(failure);
  return { ...result, warnings: [...warnings, ...(result.warnings ?? [])] };
}

/** A dry run does not store its CRDs, and one of several API servers may not serve a real one yet. */
async function applyUnderNewCrd(write: Write): Promise<Result> {
  const { run, target, desired } = write;
  if (run.dryRun) {
    return applyWithRetries(write).catch((error) => ({
      action: target.live ? 'configured' : 'created',
      before: target.live,
      after: desired,
      warnings: target.live ? [`not checked, as its CRD is still to change: ${messageOf(error)}`] : [],
    }));
  }
  const isUnserved = (error: unknown): boolean => hasCode(error, 404) && !error.details.name;
  const applyIfServed = (): Promise<Result | undefined> =>
    applyWithRetries(write).catch((error) => (isUnserved(error) ? undefined : Promise.reject(error)));
  return (await poll(run.deadline.within(servingLagMs), applyIfServed)) ?? applyWithRetries(write);
}

async function applyWithRetries(write: Write): Promise<Result> {
  const { run, target, desired } = write;
  if (target.lacksNamespace) return previewCreate(run, target, desired);
  let attempts = 0;
  return retryOnConflict(run.deadline, async () =>
    applyOnce(write, attempts++ === 0 ? target.live : await run.client.get(target, target.metadata)),
  );
}

/** Checks a new object in a dry run. If its Namespace does not exist yet, it is checked in `default`. */
export async function previewCreate(run: ApplyRun, { lacksNamespace }: Target, desired: AnyObject): Promise<Result> {
  const sent = lacksNamespace ? { ...desired, metadata: { ...desired.metadata, namespace: 'default' } } : desired;
  await dryRunCreate(run, sent).catch((error) => {
    // The RBAC rules and policies of `default` say nothing about another namespace.
    if (!lacksNamespace || !hasCode(error, 403)) throw error;
  });
  return { action: 'created', after: desired };
}

async function applyOnce(write: Write, live: AnyObject | undefined): Promise<Result> {
  const { run, target, desired } = write;
  const blocked =
    offLimits(live, run.settings.name, desired) ?? (live?.metadata.deletionTimestamp && terminating(run, live));
  if (blocked) return blocked;
  try {
    return record(write, live, await serverSideApply(run, desired, live, target.manifest.rules));
  } catch (error) {
    const cleaned = withoutRefusedNulls(desired, error);
    if (jsonEqual(cleaned, desired)) return replaceOrRecreate(write, live, error);
    return applyOnce({ ...write, desired: cleaned }, live);
  }
}

/** Follows `apply.onError` after a refused apply. Throws `error` where the setting allows nothing more. */
async function replaceOrRecreate(write: Write, stale: AnyObject | undefined, error: unknown): Promise<Result> {
  const { run, target, desired } = write;
  const { onError } = run.settings.apply;
  if (onError === 'fail' || !stale || !isInvalid(error)) throw error;
  // Taking over managedFields may have changed the resourceVersion.
  const live = await run.client.get(target, target.metadata);
  if (!live || live.metadata.uid !== stale.metadata.uid) throw error;
  const blocked = offLimits(live, run.settings.name, desired);
  if (blocked) return blocked;
  if (changesImmutableField(error)) {
    if (onError === 'recreate') return recreate(write, live, error);
    throw error;
  }
  const object = await replace(run, desired, live);
  const applied = run.dryRun
    ? { object, yielded: [] }
    : await serverSideApply(run, desired, object, target.manifest.rules);
  return { message: 'replaced, as it could not be applied', ...record(write, live, applied) };
}

async function recreate(write: Write, live: AnyObject, refusal: Error): Promise<Result> {
  const { run, inventory, target, desired } = write;
  const reason = await reasonNotToRecreate(run, desired, live);
  if (reason) return { action: 'failed', message: `${refusal.message}; it was not recreated, as ${reason}` };
  const message = 'recreated, as an immutable field changed';
  if (run.dryRun) return { action: 'configured', message, before: live, after: desired };
  // The entry loses its UID first, so that the new object is still ours if this run is killed.
  inventory.record(target);
  await inventory.save();
  const undeleted = await deleteAndWait(run, live, propagationFor(live));
  if (undeleted) return undeleted;
  return { ...record(write, live, await serverSideApply(run, desired, undefined)), action: 'configured', message };
}

function record(write: Write, before: AnyObject | undefined, { object, yielded }: Resolution): Result {
  const { run, inventory, target } = write;
  if (!target.manifest.hook) {
    inventory.record(object, {
      applied: inventory.keyed(appliedDigest(run, target)),
      live: inventory.keyed(fingerprint(object, run.settings.name, yielded)),
      yielded: yielded.length > 0 ? yielded : undefined,
    });
  }
  return withConflicts(resultOfWrite(before, object), yielded);
}
