import { matchedVia } from '../admission/matching.ts';
import { messageOf } from '../core/errors.ts';
import { beforeDeadline, TimeoutError } from '../core/time-limit.ts';
import type { AdmissionHook, AdmissionRequest } from '../hooks/admission.ts';
import type { HookEnvironment } from '../hooks/context.ts';
import { exemptNamespaces } from '../hooks/match-rules.ts';
import type { Resource } from '../kube/discovery.ts';
import { hasCode } from '../kube/errors.ts';
import type { AnyObject } from '../kube/objects.ts';
import type { Run } from '../kube/run.ts';
import { creationOf, hooksOwnLog, reviewOf, simulateValidation } from '../simulator/review.ts';
import { withUnsentWrites } from '../simulator/unsent-writes.ts';
import { whyNotAudited } from './permissions.ts';
import { sharedReads } from './shared-reads.ts';
import { resourceOf, type Subject, subjectsOf } from './subjects.ts';
import { type AuditFinding, count, type Place, type Summary, tallyOf } from './summary.ts';

export interface Scan {
  /** The validators, and the mutators that a workload's template goes through. */
  hooks: AdmissionHook[];
  /** Where to go on from, and what was found up to there. Both are updated as the scan proceeds. */
  progress: { summary: Summary; place: Place };
  /** Default: all. */
  namespace?: string;
  onFinding(finding: AuditFinding): void;
  /** Called after each page. */
  checkpoint?(): Promise<void>;
}

const auditor = { username: 'podless:audit', groups: [] };
const pageSize = 500;
const concurrency = 20;
// A timer may fire a moment before the clock reaches the deadline.
const clockSlackMs = 50;

/** Lists come in the order of these. */
const keyOf = ({ metadata }: AnyObject): string => `${metadata.namespace ?? ''}/${metadata.name}`;

/** A Deployment's old ReplicaSets and a CronJob's past Jobs would repeat what their owner is told, or used to be. */
function validatorsFor(request: AdmissionRequest, { validators }: Subject): AdmissionHook[] {
  const owner = request.object?.metadata.ownerReferences?.find(({ controller }) => controller);
  const copiesOwner = owner?.kind === 'Deployment' || owner?.kind === 'CronJob';
  return copiesOwner ? validators.filter((hook) => matchedVia(hook, request) !== 'template') : validators;
}

type Judge = (object: AnyObject) => Promise<AuditFinding[]>;

/** One for each page, which bounds how old the reads that it shares can be. */
function judgeOf(run: Run, { hooks }: Scan, subject: Subject, resource: Resource): Judge {
  const readerFor = sharedReads(run.client);
  const common = { settings: run.settings, log: hooksOwnLog(run.log) };
  const mutators = hooks.filter(({ type }) => type === 'mutate');
  return async (object) => {
    const request = creationOf(object, resource, auditor);
    const environment: HookEnvironment = { ...common, backend: () => withUnsentWrites(readerFor(object)) };
    const findings = await simulateValidation(
      validatorsFor(request, subject),
      mutators,
      reviewOf(request, environment),
    );
    const { apiVersion, kind, metadata } = object;
    return findings.map((finding) => ({
      apiVersion,
      kind,
      namespace: metadata.namespace,
      name: metadata.name,
      ...finding,
    }));
  };
}

async function scanObjects(run: Run, scan: Scan, objects: AnyObject[], judge: Judge): Promise<void> {
  const { summary, place } = scan.progress;
  for (let start = 0; start < objects.length; start += concurrency) {
    if (run.deadline.passed) throw new TimeoutError('out of time');
    const batch = objects.slice(start, start + concurrency);
    for (const finding of (await beforeDeadline(Promise.all(batch.map(judge)), run.deadline)).flat()) {
      count(summary, finding);
      scan.onFinding(finding);
    }
    summary.objects += batch.length;
    place.after = keyOf(batch.at(-1) as AnyObject);
  }
}

async function scanSubject(run: Run, scan: Scan, subject: Subject): Promise<void> {
  const { namespace, progress } = scan;
  const { place } = progress;
  const client = run.client.with({ deadline: run.deadline });
  const resource = await resourceOf(subject, client);
  if (!resource || (namespace && !resource.namespaced)) return;
  const exempt = exemptNamespaces(run.settings);
  const { from, after = '' } = place;
  const isDue = (object: AnyObject): boolean =>
    keyOf(object) > after && !object.metadata.deletionTimestamp && !exempt.includes(object.metadata.namespace ?? '');
  try {
    for await (const { items, next } of client.pages(resource, { namespace, pageSize, from })) {
      await scanObjects(run, scan, items.filter(isDue), judgeOf(run, scan, subject, resource));
      if (!next) return;
      place.from = next;
      await scan.checkpoint?.();
    }
  } catch (error) {
    // A token lasts a few minutes. Without one the list starts again, and what is done is passed over.
    if (!hasCode(error, 410) || !place.from) throw error;
    place.from = undefined;
    await scanSubject(run, scan, subject);
  }
}

/** Runs the validators over what exists, from the place reached. False if time ran out first. */
export async function scanCluster(run: Run, scan: Scan): Promise<boolean> {
  const { progress } = scan;
  const validators = scan.hooks.filter((hook) => hook.type === 'validate' && !whyNotAudited(hook, run.settings));
  for (const subject of await subjectsOf(validators, run.client)) {
    for (const { name } of subject.validators) tallyOf(progress.summary, name);
    if (subject.key < progress.place.subject) continue;
    if (subject.key !== progress.place.subject) progress.place = { subject: subject.key };
    try {
      await scanSubject(run, scan, subject);
    } catch (error) {
      if (run.deadline.remainingMs < clockSlackMs) return false;
      progress.summary.unread.push(`${subject.key} could not be audited: ${messageOf(error)}`);
    }
  }
  progress.summary.finishedAt = new Date().toISOString();
  return true;
}
