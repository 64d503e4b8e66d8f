import { matchedVia } from '../admission/matching.ts';
import { messageOf } from '../core/errors.ts';
import { beforeDeadline, TimeoutError } from '../core/time-limit.ts';
import type { AdmissionHook, AdmissionRequest } from '../hooks/admission.ts';
import { exemptNamespaces } from '../hooks/match-rules.ts';
import type { Resource } from '../kube/discovery.ts';
import { hasCode } from '../kube/errors.ts';
import type { AnyObject } from '../kube/objects.ts';
import type { Run } from '../kube/run.ts';
import { simulatedEnvironment } from '../simulator/environment.ts';
import { liveNamespace } from '../simulator/namespaces.ts';
import { reviewOf, simulateValidation } from '../simulator/review.ts';
import { whyNotAudited } from './permissions.ts';
import { type LimitRangesIn, limitRangeCache, readCache } from './read-cache.ts';
import { type AuditFinding, count, type Position, type Summary, tallyOf } from './summary.ts';
import { resourceOf, type Target, targetsOf } from './targets.ts';

export interface Scan {
  /** The validators, and the mutators that a workload's template goes through. */
  hooks: AdmissionHook[];
  /** The position to resume from, and the findings up to it. The scan updates both. */
  progress: { summary: Summary; place: Position };
  /** Default: all. */
  namespace?: string;
  /** Findings quote what a hook throws. Not for findings that are stored. */
  showsErrors?: boolean;
  onFinding(finding: AuditFinding): void;
  /** Called after each page. */
  checkpoint?(): Promise<void>;
}

const auditUser = { username: 'podless:audit', groups: [] };
const pageSize = 500;
const concurrency = 20;
// A timer may fire a moment before the clock reaches the deadline.
const clockSlackMs = 50;

/** The API server lists objects in the order of this key. */
const keyOf = ({ metadata }: AnyObject): string => `${metadata.namespace ?? ''}/${metadata.name}`;

/** Skips the templates of a Deployment's ReplicaSets and a CronJob's Jobs, which are past or present copies of the owner's. */
function validatorsFor(request: AdmissionRequest, { validators }: Target): AdmissionHook[] {
  const owner = request.object?.metadata.ownerReferences?.find(({ controller }) => controller);
  const copiesOwner = owner?.kind === 'Deployment' || owner?.kind === 'CronJob';
  return copiesOwner ? validators.filter((hook) => matchedVia(hook, request) !== 'template') : validators;
}

type AuditObject = (object: AnyObject) => Promise<AuditFinding[]>;

/** Each page gets its own, with a new read cache, so that hooks never see reads older than the page. */
function auditorOf(
  run: Run,
  { hooks, showsErrors }: Scan,
  target: Target,
  resource: Resource,
  limitRangesIn: LimitRangesIn,
): AuditObject {
  const readerFor = readCache(run.client);
  const mutators = hooks.filter(({ type }) => type === 'mutate');
  return async (object) => {
    const { namespace, name } = object.metadata;
    const reader = readerFor(object);
    const environment = simulatedEnvironment({ ...run, showsErrors }, () => reader);
    const limitRanges = (): Promise<AnyObject[]> => limitRangesIn(namespace);
    const surroundings = { environment, namespace: { ...liveNamespace(reader, namespace), limitRanges } };
    const review = reviewOf({ object, operation: 'CREATE', userInfo: auditUser, dryRun: true }, resource, surroundings);
    const findings = await simulateValidation(validatorsFor(review.request, target), mutators, review);
    const { apiVersion, kind } = object;
    return findings.map((finding) => ({ apiVersion, kind, namespace, name, ...finding }));
  };
}

async function scanObjects(run: Run, scan: Scan, objects: AnyObject[], auditObject: AuditObject): Promise<void> {
  const { summary, place } = scan.progress;
  for (let start = 0; start < objects.length; start += concurrency) {
    if (run.deadline.passed) throw new TimeoutError('out of time');
    const batch = objects.slice(start, start + concurrency);
    for (const finding of (await beforeDeadline(Promise.all(batch.map(auditObject)), run.deadline)).flat()) {
      count(summary, finding);
      scan.onFinding(finding);
    }
    summary.objects += batch.length;
    place.after = keyOf(batch.at(-1) as AnyObject);
  }
}

async function scanTarget(run: Run, scan: Scan, target: Target): Promise<void> {
  const { namespace, progress } = scan;
  const { place } = progress;
  const client = run.client.with({ deadline: run.deadline });
  const resource = await resourceOf(target, client);
  if (!resource || (namespace && !resource.namespaced)) return;
  const exempt = exemptNamespaces(run.settings);
  const limitRangesIn = limitRangeCache(client, namespace);
  const { from, after = '' } = place;
  const isDue = (object: AnyObject): boolean =>
    keyOf(object) > after && !object.metadata.deletionTimestamp && !exempt.includes(object.metadata.namespace ?? '');
  try {
    for await (const { items, next } of client.pages(resource, { namespace, pageSize, from })) {
      await scanObjects(run, scan, items.filter(isDue), auditorOf(run, scan, target, resource, limitRangesIn));
      if (!next) return;
      place.from = next;
      await scan.checkpoint?.();
    }
  } catch (error) {
    // A continue token expires after a few minutes. The list then restarts, and skips the objects already audited.
    if (!hasCode(error, 410) || !place.from) throw error;
    place.from = undefined;
    await scanTarget(run, scan, target);
  }
}

/** Runs the validators over existing objects, resuming from `scan.progress`. False if time ran out first. */
export async function scanCluster(run: Run, scan: Scan): Promise<boolean> {
  const { progress } = scan;
  const validators = scan.hooks.filter((hook) => hook.type === 'validate' && !whyNotAudited(hook, run.settings));
  for (const target of await targetsOf(validators, run.client)) {
    for (const { name } of target.validators) tallyOf(progress.summary, name);
    if (target.key < progress.place.subject) continue;
    if (target.key !== progress.place.subject) progress.place = { subject: target.key };
    try {
      await scanTarget(run, scan, target);
    } catch (error) {
      if (run.deadline.remainingMs < clockSlackMs) return false;
      progress.summary.unread.push(`${target.key} could not be audited: ${messageOf(error)}`);
    }
  }
  progress.summary.finishedAt = new Date().toISOString();
  return true;
}
