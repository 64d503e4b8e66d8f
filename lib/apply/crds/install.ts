import pMap from 'p-map';
import { messageOf } from '../../core/errors.ts';
import { poll } from '../../core/poll.ts';
import { ignoring } from '../../kube/errors.ts';
import { CustomResourceDefinition } from '../../kube/kinds.ts';
import { recordEvent } from '../../kube/record-event.ts';
import { retryOnConflict } from '../../kube/retry.ts';
import type { Run } from '../../kube/run.ts';
import { type Result, resultOfWrite } from '../changes.ts';
import { appliedByLabel, suspension } from '../metadata.ts';
import type { Converter } from '../run.ts';
import { applyTo } from '../server-side-apply.ts';
import { takeOver } from '../takeover.ts';
import { desiredCrd, isConverted, isUpToDate, lacksConverter, servesAllOf } from './desired.ts';
import { droppedVersions, refusalToUpdate, refuseBreakingChange } from './guards.ts';
import { migrateStoredObjects } from './migrate.ts';

type Crd = CustomResourceDefinition;

export interface CrdResult extends Result {
  /** The CRD as the project defines it. */
  crd: Crd;
  /** What the cluster now holds, or in a dry run would hold. */
  after?: Crd;
}

type Attempt = Pick<CrdResult, 'action' | 'message'> & { after?: Crd };

// Checking a large schema takes the API server most of a core.
const concurrency = 8;
const establishTimeoutMs = 60_000;

/** Installs, upgrades and repairs CRDs. A failure does not stop the others. If all are current it makes one request. */
export async function installCrds(run: Run, crds: Crd[], converter: Converter): Promise<CrdResult[]> {
  if (crds.length === 0) return [];
  const labels = { [appliedByLabel]: run.settings.name };
  // A CRD that the list lacks is read by name.
  const listed = await run.client.list(CustomResourceDefinition, { labels }).catch(ignoring(403));
  const own = new Map(listed?.map((crd) => [crd.metadata.name, crd]));
  return pMap(crds, (crd) => installCrd(run, crd, own.get(crd.metadata.name), converter), { concurrency });
}

async function installCrd(base: Run, crd: Crd, listed: Crd | undefined, converter: Converter): Promise<CrdResult> {
  const warnings: string[] = [];
  const run = { ...base, client: base.client.with({ onWarning: (warning) => warnings.push(warning) }) };
  const { dryRun } = run.client.api.scope;
  let before = listed;
  let attempts = 0;
  try {
    const attempt = await retryOnConflict(run.deadline, async () => {
      if (attempts++ > 0 || !before) before = await run.client.get(CustomResourceDefinition, crd.metadata);
      return createOrUpdate(run, crd, before, converter);
    });
    const result = { crd, warnings, before, after: before, ...attempt };
    if (!attempt.after) return result;
    const after = dryRun ? attempt.after : await waitUntilEstablished(run, attempt.after);
    if (!after) return { ...result, action: 'waiting', message: 'it is not Established yet' };
    return {
      ...result,
      after,
      action: result.action === 'configured' ? resultOfWrite(before, after).action : result.action,
    };
  } catch (error) {
    const message = messageOf(error);
    const reason = before ? 'CRDUpdateFailed' : 'CRDCreateFailed';
    const about = before ?? { ...crd, metadata: { name: crd.metadata.name } };
    if (!dryRun) await recordEvent(base.client, run.log, { about, type: 'Warning', reason, message });
    return { crd, warnings, before, after: before, action: 'failed', message };
  }
}

async function createOrUpdate(run: Run, crd: Crd, live: Crd | undefined, converter: Converter): Promise<Attempt> {
  const { settings } = run;
  const desired = desiredCrd(crd, live, converter, settings);
  const suspended = suspension(crd) ?? suspension(live);
  if (suspended) return { action: suspended.action, message: suspended.message };
  if (live?.metadata.deletionTimestamp) return { action: 'waiting', message: 'it is being deleted' };
  const refusal = live && refusalToUpdate(live, desired, settings);
  if (refusal && servesAllOf(live, desired)) return { action: 'unchanged' };
  if (refusal)
    return { action: 'conflict', message: `the live CRD lacks versions or fields of this one, and ${refusal}` };
  if (lacksConverter(desired, converter)) {
    const message = 'its versions need the converter, so "podless dev" or the deployed reconcile function installs it';
    return { action: 'skipped', message };
  }
  if (live && isUpToDate(live, desired, settings.name)) return { action: 'unchanged', after: live };
  if (run.deadline.passed) return { action: 'waiting', message: 'the run is out of time' };
  // A create is not forced, so that losing a race is a conflict, and the retry checks the winner's CRD.
  return live ? update(run, desired, live, converter) : { action: 'created', after: await run.client.apply(desired) };
}

async function update(run: Run, desired: Crd, live: Crd, converter: Converter): Promise<Attempt> {
  refuseBreakingChange(live, desired);
  const dropped = droppedVersions(live, desired).join(' and ');
  let current: Crd | undefined = live;
  if (dropped) {
    const message = `its objects must be rewritten before ${dropped} is dropped`;
    if (run.client.api.scope.dryRun) return { action: 'configured', message, after: desired };
    const canConvert = converter.answers || !isConverted(live, converter);
    current = canConvert ? await migrateStoredObjects(run, live, desired) : undefined;
    if (!current) return { action: 'waiting', message };
  }
  const owned = await takeOver(run, current, { object: desired });
  return { action: 'configured', after: (await applyTo(run, owned, desired, { force: true })) as Crd };
}

/** The CRD once its kind is served, or undefined if the run is out of time first. */
export async function waitUntilEstablished({ client, deadline }: Run, crd: Crd): Promise<Crd | undefined> {
  if (isEstablished(crd)) return crd;
  const established = await poll(deadline.within(establishTimeoutMs), async () => {
    const live = await client.get(CustomResourceDefinition, crd.metadata);
    if (!live) throw new Error('it was deleted before it was Established');
    return isEstablished(live) ? live : undefined;
  });
  if (established || deadline.passed) return established;
  throw new Error(`it is not Established after ${establishTimeoutMs / 1000} s`);
}

/** Throws when the API server has refused the CRD's names. */
function isEstablished({ spec, status }: Crd): boolean {
  const condition = (name: string) => status?.conditions?.find(({ type }) => type === name);
  const names = condition('NamesAccepted');
  if (names?.status === 'False') throw new Error(`its names were not accepted: ${names.message}`);
  return condition('Established')?.status === 'True' && status?.acceptedNames?.kind === spec.names.kind;
}
