/** Brings one object in line with its manifest. */
import { messageOf } from '../core/errors.ts';
import { jsonEqual } from '../core/json.ts';
import { poll } from '../core/poll.ts';
import { hasCode } from '../kube/errors.ts';
import { type AnyObject, groupKind } from '../kube/objects.ts';
import { retryOnConflict } from '../kube/retry.ts';
import { failure, type Step, stepBetween } from './changes.ts';
import type { Resolution } from './conflicts.ts';
import { hasFlag, suspendAnnotation } from './crds/marks.ts';
import { fingerprint } from './fingerprint.ts';
import { changesImmutableField, isInvalid, reasonNotToRecreate, replace, tryCreating } from './ladder.ts';
import { refusesNull, withoutNulls } from './nulls.ts';
import { offLimits, type Pass, suspended } from './pass.ts';
import { removeAndWait, stillDeleting } from './remove.ts';
import { send } from './send.ts';
import { appliedDigest, type Target, wantedOf } from './survey.ts';

const servingLagMs = 10_000;

interface Job {
  pass: Pass;
  target: Target;
  wanted: AnyObject;
}

function recorded({ pass, target }: Job, before: AnyObject | undefined, { object, yielded }: Resolution): Step {
  const { inventory, settings } = pass;
  if (!target.planned.hook) {
    inventory.record(object, {
      applied: appliedDigest(pass, target),
      live: fingerprint(object, settings.name, yielded),
      yielded: yielded.length > 0 ? yielded : undefined,
    });
  }
  return { ...stepBetween(before, object), warnings: yielded.flatMap(({ warning }) => warning ?? []) };
}

async function recreate(job: Job, live: AnyObject, refusal: Error): Promise<Step> {
  const { pass, target, wanted } = job;
  const reason = await reasonNotToRecreate(pass, wanted, live);
  if (reason) return { action: 'failed', message: `${refusal.message}; it was not recreated, as ${reason}` };
  const message = 'recreated, as an immutable field changed';
  if (pass.dryRun) return { action: 'configured', message, before: live, after: wanted };
  pass.inventory.record(target);
  await pass.inventory.save();
  const lingering = await removeAndWait(pass, live);
  return lingering ?? { ...recorded(job, live, await send(pass, wanted, undefined)), action: 'configured', message };
}

async function climb(job: Job, stale: AnyObject | undefined, error: unknown): Promise<Step> {
  const { pass, target, wanted } = job;
  const { onError } = pass.settings.apply;
  if (onError === 'fail' || !stale || !isInvalid(error)) throw error;
  // A takeover may have written it since.
  const live = await pass.client.get(target, target.metadata);
  if (!live || live.metadata.uid !== stale.metadata.uid) throw error;
  const obstacle = offLimits(pass, live);
  if (obstacle) return obstacle;
  if (changesImmutableField(error)) {
    if (onError === 'recreate') return recreate(job, live, error);
    throw error;
  }
  const replaced = await replace(pass, wanted, live);
  const sent = pass.dryRun
    ? { object: replaced, yielded: [] }
    : await send(pass, wanted, replaced, target.planned.rules);
  return { ...recorded(job, live, sent), message: 'replaced, as it could not be applied' };
}

async function attempt(job: Job, live: AnyObject | undefined): Promise<Step> {
  const { pass, target, wanted } = job;
  const obstacle = offLimits(pass, live) ?? (live?.metadata.deletionTimestamp && stillDeleting(pass, live));
  if (obstacle) return obstacle;
  return send(pass, wanted, live, target.planned.rules).then(
    (sent) => recorded(job, live, sent),
    (error) => {
      const cleaned = refusesNull(error) ? withoutNulls(wanted) : wanted;
      return jsonEqual(cleaned, wanted) ? climb(job, live, error) : attempt({ ...job, wanted: cleaned }, live);
    },
  );
}

/** In a dry run, an object whose namespace is still to come is checked in `default`. */
export async function rehearseCreation(pass: Pass, wanted: AnyObject): Promise<Step> {
  const isComing = pass.comingNamespaces.has(wanted.metadata.namespace ?? '');
  const tried = isComing ? { ...wanted, metadata: { ...wanted.metadata, namespace: 'default' } } : wanted;
  await tryCreating(pass, tried).catch((error) => {
    // The rights and policies of `default` say nothing about another namespace.
    if (!isComing || !hasCode(error, 403)) throw error;
  });
  return { action: 'created', after: wanted };
}

async function write(job: Job): Promise<Step> {
  const { pass, target, wanted } = job;
  if (pass.comingNamespaces.has(target.metadata.namespace ?? '')) return rehearseCreation(pass, wanted);
  let attempts = 0;
  return retryOnConflict(pass.deadline, async () =>
    attempt(job, attempts++ === 0 ? target.live : await pass.client.get(target, target.metadata)),
  );
}

/** The server knows nothing of a dry run's CRD, and one of several servers may not know a real one yet. */
async function writeUnderNewCrd(job: Job): Promise<Step> {
  const { pass, target, wanted } = job;
  if (pass.dryRun) {
    return write(job).catch((error) => ({
      action: target.live ? 'configured' : 'created',
      before: target.live,
      after: wanted,
      warnings: target.live ? [`not checked, as its CRD is still to change: ${messageOf(error)}`] : [],
    }));
  }
  const isUnserved = (error: unknown): boolean => hasCode(error, 404) && !error.details.name;
  const tryWrite = (): Promise<Step | undefined> =>
    write(job).catch((error) => (isUnserved(error) ? undefined : Promise.reject(error)));
  return (await poll(pass.deadline.within(servingLagMs), tryWrite)) ?? write(job);
}

/** Never rejects. `annotations` are added to the manifest's. */
export async function writeObject(outer: Pass, target: Target, annotations?: Record<string, string>): Promise<Step> {
  if (hasFlag(target.planned.object, suspendAnnotation)) return suspended;
  const warnings = new Set<string>();
  const pass = { ...outer, client: outer.client.with({ onWarning: (warning) => warnings.add(warning) }) };
  const job = { pass, target, wanted: wantedOf(target, pass.settings.name, annotations) };
  const crdAction = pass.definitions.get(groupKind(target))?.action;
  const hasNewCrd = crdAction === 'created' || crdAction === 'configured';
  const step = await (hasNewCrd ? writeUnderNewCrd(job) : write(job)).catch(failure);
  return { ...step, warnings: [...warnings, ...(step.warnings ?? [])] };
}
