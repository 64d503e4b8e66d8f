import pMap from 'p-map';
import { messageOf } from '../../core/errors.ts';
import { ignoring } from '../../kube/errors.ts';
import { CustomResourceDefinition } from '../../kube/kinds.ts';
import { recordEvent } from '../../kube/record-event.ts';
import { retryOnConflict } from '../../kube/retry.ts';
import type { Run } from '../../kube/run.ts';
import { covers } from './covers.ts';
import { established } from './established.ts';
import { droppedVersions, foreignReason, refuseStranding, tooNewReason } from './guards.ts';
import { appliedByLabel, hasFlag, suspendAnnotation } from './marks.ts';
import { migrateStoredObjects } from './migrate.ts';
import { type Converter, isConverted, isInPlace, lacksConverter, wantedCrd } from './wanted.ts';

type Crd = CustomResourceDefinition;

export interface CrdOptions {
  converter: Converter;
  /** Runs before a live CRD is overwritten, and gives it as it then is. */
  beforeOverwrite?(live: Crd): Promise<Crd>;
}

export interface CrdOutcome {
  written: Crd;
  action: 'created' | 'configured' | 'unchanged' | 'skipped' | 'waiting' | 'failed';
  message?: string;
  warnings: string[];
  before?: Crd;
  /** What the cluster now holds, or in a dry run would hold. */
  after?: Crd;
}

type Step = Pick<CrdOutcome, 'action' | 'message' | 'after'>;

// Checking a large schema takes the API server most of a core.
const concurrency = 8;

/** What keeps the live CRD from being written, if anything. */
function obstacle({ settings }: Run, written: Crd, wanted: Crd, live: Crd | undefined): Step | undefined {
  if (hasFlag(written, suspendAnnotation) || hasFlag(live, suspendAnnotation)) {
    return { action: 'skipped', message: 'it is suspended' };
  }
  if (!live) return undefined;
  if (live.metadata.deletionTimestamp) return { action: 'waiting', message: 'it is being deleted' };
  const message = foreignReason(live, settings) ?? tooNewReason(live, settings);
  if (!message) return undefined;
  return covers(live.spec, wanted.spec) ? { action: 'unchanged' } : { action: 'skipped', message };
}

async function overwrite(run: Run, wanted: Crd, live: Crd, { converter, beforeOverwrite }: CrdOptions): Promise<Step> {
  const { client } = run;
  refuseStranding(live, wanted);
  const dropped = droppedVersions(live, wanted).join(' and ');
  let current: Crd | undefined = live;
  if (dropped) {
    const message = `its objects must be rewritten before ${dropped} is dropped`;
    if (client.api.scope.dryRun) return { action: 'configured', message, after: wanted };
    const canConvert = converter.answers || !isConverted(live, converter);
    current = canConvert ? await migrateStoredObjects(run, live, wanted) : undefined;
    if (!current) return { action: 'waiting', message };
  }
  // The guards judged this very version of it.
  const { uid, resourceVersion } = ((await beforeOverwrite?.(current)) ?? current).metadata;
  const metadata = { ...wanted.metadata, uid, resourceVersion };
  return { action: 'configured', after: await client.apply({ ...wanted, metadata }, { force: true }) };
}

async function bringInLine(run: Run, written: Crd, live: Crd | undefined, options: CrdOptions): Promise<Step> {
  const wanted = wantedCrd(written, live, options.converter, run.settings);
  const stopped = obstacle(run, written, wanted, live);
  if (stopped) return stopped;
  if (lacksConverter(wanted, options.converter)) {
    const message = 'its versions need the converter, so "podless dev" or the deployed reconcile function installs it';
    return { action: 'skipped', message };
  }
  if (live && isInPlace(live, wanted, run.settings.name)) return { action: 'unchanged', after: live };
  if (run.deadline.passed) return { action: 'waiting', message: 'the run is out of time' };
  // Unforced, so that losing a race to create it is a conflict, after which the guards judge the winner's.
  return live ? overwrite(run, wanted, live, options) : { action: 'created', after: await run.client.apply(wanted) };
}

async function installCrd(outer: Run, written: Crd, listed: Crd | undefined, options: CrdOptions): Promise<CrdOutcome> {
  const warnings: string[] = [];
  const run = { ...outer, client: outer.client.with({ onWarning: (warning) => warnings.push(warning) }) };
  const { client } = run;
  const { dryRun } = client.api.scope;
  let before = listed;
  let attempts = 0;
  try {
    const step = await retryOnConflict(run.deadline, async () => {
      if (attempts++ > 0 || !before) before = await client.get(CustomResourceDefinition, written.metadata);
      return bringInLine(run, written, before, options);
    });
    const outcome = { written, warnings, before, after: before, ...step };
    if (!step.after || dryRun) return outcome;
    const after = await established(run, step.after);
    return after ? { ...outcome, after } : { ...outcome, action: 'waiting', message: 'it is not Established yet' };
  } catch (error) {
    const message = messageOf(error);
    const reason = before ? 'CRDUpdateFailed' : 'CRDCreateFailed';
    const about = before ?? { ...written, metadata: { name: written.metadata.name } };
    if (!dryRun) await recordEvent(outer.client, run.log, { about, type: 'Warning', reason, message });
    return { written, warnings, before, after: before, action: 'failed', message };
  }
}

/** Installs, upgrades and repairs CRDs, each whatever becomes of the others. One request when all are in place. */
export async function installCrds(run: Run, crds: Crd[], options: CrdOptions): Promise<CrdOutcome[]> {
  if (crds.length === 0) return [];
  const labels = { [appliedByLabel]: run.settings.name };
  // Whatever the list does not give is read by name.
  const listed = await run.client.list(CustomResourceDefinition, { labels }).catch(ignoring(403));
  const own = new Map(listed?.map((crd) => [crd.metadata.name, crd]));
  return pMap(crds, (crd) => installCrd(run, crd, own.get(crd.metadata.name), options), { concurrency });
}
