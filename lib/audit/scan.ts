import { messageOf } from '../core/errors.ts';
import { beforeDeadline, TimeoutError } from '../core/time-limit.ts';
import type { AdmissionHook } from '../hooks/admission.ts';
import { exemptNamespaces } from '../hooks/match-rules.ts';
import type { Resource } from '../kube/discovery.ts';
import { hasCode } from '../kube/errors.ts';
import type { AnyObject } from '../kube/objects.ts';
import type { Run } from '../kube/run.ts';
import { Duplicates, type Verdicts } from './duplicates.ts';
import { auditedRules, whyNotAudited } from './permissions.ts';
import { limitRangeCache } from './read-cache.ts';
import { lastKey, type Reports } from './reports/index.ts';
import { reviewerOf } from './review.ts';
import { type AuditFinding, count, isOutOfTime, type Progress, type Subject, tallyOf } from './summary.ts';
import { resourceOf, type Target, targetsOf } from './targets.ts';
import { subjectFinder } from './workloads.ts';

export interface Scan {
  /** The validators, and the mutators that a workload's template goes through. */
  hooks: AdmissionHook[];
  /** The position to resume from, and the findings up to it. The scan updates both. */
  progress: Progress;
  /** Default: all. */
  namespace?: string;
  /** Findings quote what a hook throws. Not for findings that are stored. */
  showsErrors?: boolean;
  /** Only for a scan of all namespaces with all hooks, as it deletes the reports on whatever the scan leaves out. */
  reports?: Reports;
  onFinding(finding: AuditFinding, fingerprint: string): void;
  /** Called after each page. */
  checkpoint?(): Promise<void>;
}

const pageSize = 500;
const concurrency = 20;

/** The API server lists objects in the order of this key. */
const keyOf = ({ metadata }: AnyObject): string => `${metadata.namespace ?? ''}/${metadata.name}`;

/** The pages of objects that are still to be audited. The position is saved once the caller is through with each. */
async function* duePages(run: Run, scan: Scan, resource: Resource): AsyncGenerator<AnyObject[]> {
  const { place } = scan.progress;
  const { from, after = '' } = place;
  const exempt = exemptNamespaces(run.settings);
  const isDue = (object: AnyObject): boolean =>
    keyOf(object) > after && !object.metadata.deletionTimestamp && !exempt.includes(object.metadata.namespace ?? '');
  try {
    for await (const { items, next } of run.client.pages(resource, { namespace: scan.namespace, pageSize, from })) {
      yield items.filter(isDue);
      if (!next) return;
      place.from = next;
      await scan.checkpoint?.();
    }
  } catch (error) {
    // A continue token expires after a few minutes. The list then restarts, and skips the objects already audited.
    if (!hasCode(error, 410) || !place.from) throw error;
    place.from = undefined;
    yield* duePages(run, scan, resource);
  }
}

function record({ progress, onFinding }: Scan, { findings }: Verdicts): void {
  for (const [fingerprint, finding] of findings) {
    count(progress.summary, finding);
    onFinding(finding, fingerprint);
  }
}

async function scanTarget(run: Run, scan: Scan, target: Target): Promise<void> {
  const { validators } = target;
  const { progress, showsErrors } = scan;
  const { summary, place } = progress;
  const client = run.client.with({ deadline: run.deadline });
  const resource = await resourceOf(target, client);
  if (!resource || (scan.namespace && !resource.namespaced)) return;
  const mutators = scan.hooks.filter(({ type }) => type === 'mutate');
  const known = limitRangeCache(client, scan.namespace);
  const subjectsOf = subjectFinder(client);
  const templateHooks = validators.filter((hook) => auditedRules(hook).some(({ via }) => via === 'template'));
  progress.seen ??= [];
  const duplicates = new Duplicates(
    progress.seen,
    templateHooks.map(({ name }) => name),
  );
  const writer = await scan.reports?.writerFor(resource);
  for await (const objects of duePages({ ...run, client }, scan, resource)) {
    const review = reviewerOf(run, { resource, validators, mutators, known, showsErrors });
    for (let start = 0; start < objects.length; start += concurrency) {
      if (run.deadline.passed) throw new TimeoutError('out of time');
      const batch = objects.slice(start, start + concurrency);
      const pending = Promise.all([Promise.all(batch.map(review)), subjectsOf(batch)]);
      const [reviews, subjects] = await beforeDeadline(pending, run.deadline);
      // Nothing is awaited from here until the position has moved, so a batch counts whole or not at all.
      for (const [index, reviewed] of reviews.entries()) {
        const verdicts = duplicates.verdictsOf(reviewed, subjects[index] as Subject);
        record(scan, verdicts);
        writer?.add(verdicts);
      }
      summary.objects += batch.length;
      place.after = keyOf(batch.at(-1) as AnyObject);
      await writer?.flush(place.after);
    }
  }
  // A resumed run must not take the reports that this one wrote for stale ones.
  place.after = lastKey;
  await writer?.flush(lastKey);
}

/** Runs the validators over existing objects, resuming from `scan.progress`. False if time ran out first. */
export async function scanCluster(run: Run, scan: Scan): Promise<boolean> {
  const { progress } = scan;
  const validators = scan.hooks.filter((hook) => hook.type === 'validate' && !whyNotAudited(hook, run.settings));
  const targets = await targetsOf(validators, run.client);
  for (const { name } of targets.flatMap((target) => target.validators)) tallyOf(progress.summary, name);
  const keys = targets.map(({ key }) => key);
  const done = progress.done ?? keys.filter((key) => key < progress.place.subject);
  progress.done = done;
  // The current target comes first, as its position would be lost to a kind that a deploy has added meanwhile.
  const isCurrent = ({ key }: Target): number => Number(key === progress.place.subject);
  const due = targets.filter(({ key }) => !done.includes(key)).sort((a, b) => isCurrent(b) - isCurrent(a));
  for (const target of due) {
    if (!isCurrent(target)) progress.place = { subject: target.key };
    try {
      await scanTarget(run, scan, target);
    } catch (error) {
      if (isOutOfTime(run)) return false;
      progress.summary.unread.push(`${target.key} could not be audited: ${messageOf(error)}`);
    }
    done.push(target.key);
  }
  if (scan.reports && !(await scan.reports.keepOnly(keys))) return false;
  progress.summary.finishedAt = new Date().toISOString();
  return true;
}
