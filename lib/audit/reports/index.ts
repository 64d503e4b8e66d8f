/** PolicyReports: one for each audited object, which the garbage collector removes with it. */
import pMap from 'p-map';
import { digest } from '../../core/digest.ts';
import { messageOf } from '../../core/errors.ts';
import { TimeoutError } from '../../core/time-limit.ts';
import type { Resource } from '../../kube/discovery.ts';
import { hasCode, ignoring } from '../../kube/errors.ts';
import { type AnyKind, groupOf } from '../../kube/objects.ts';
import type { Run } from '../../kube/run.ts';
import type { LabelRequirement } from '../../kube/selectors.ts';
import { isOutOfTime, type Progress } from '../summary.ts';
import { labelsOf, type ReportGroup, reportKinds, targetLabel } from './report.ts';
import { concurrency, ReportWriter } from './writer.ts';

export { reportKinds } from './report.ts';
export { lastKey, type ReportWriter } from './writer.ts';

/** Deletes the project's reports of a kind, but for those on the resources with these keys. Gives how many. */
async function deleteReports(
  { client: given, settings, deadline }: Run,
  kind: AnyKind,
  kept: string[],
): Promise<number> {
  const client = given.with({ deadline });
  if (!(await client.served(kind))) return 0;
  const matchExpressions: LabelRequirement[] = [{ key: targetLabel, operator: 'Exists' }];
  if (kept.length > 0)
    matchExpressions.push({ key: targetLabel, operator: 'NotIn', values: kept.map((key) => digest(key)) });
  const labels = { matchLabels: labelsOf(settings.name), matchExpressions };
  let deleted = 0;
  for await (const { items } of client.pages(kind, { labels, metadataOnly: true })) {
    const remove = ({ metadata: { name, namespace, uid } }: (typeof items)[number]): Promise<unknown> =>
      client.delete(kind, { name, namespace, uid }).catch(ignoring(409));
    await pMap(items, remove, { concurrency });
    deleted += items.length;
  }
  return deleted;
}

/** Deletes all the project's reports, or all that are not in the API group `kept`. Gives a line if there were any. */
export async function removeReports(run: Run, kept?: string): Promise<string[]> {
  const kinds = Object.entries(reportKinds).flatMap(([group, kinds]) => (group === kept ? [] : kinds));
  let deleted = 0;
  for (const kind of kinds) {
    // The CRD may be another tool's, in a cluster where podless never wrote a report.
    const count = await deleteReports(run, kind, []).catch(ignoring(403));
    if (count === undefined)
      run.log.warn(`you may not list or delete ${kind.plural}, so any that podless wrote remain`);
    deleted += count ?? 0;
  }
  return deleted > 0 ? [`deleted reports: ${deleted}`] : [];
}

/** The reports of one run. A fault in them never stops the audit. */
export class Reports {
  readonly #run: Run;
  readonly #progress: Progress;
  readonly #kinds: [AnyKind, AnyKind];

  constructor(run: Run, progress: Progress, group: ReportGroup) {
    this.#run = run;
    this.#progress = progress;
    this.#kinds = reportKinds[group];
  }

  /** For the resource that the scan is at. */
  async writerFor(resource: Resource): Promise<ReportWriter | undefined> {
    // Reports on reports would multiply with each audit.
    if (Object.hasOwn(reportKinds, groupOf(resource.apiVersion))) return undefined;
    const kind = this.#kinds[resource.namespaced ? 0 : 1];
    const writer = new ReportWriter(this.#run, this.#progress, resource);
    // After a failure the writer still keeps drafts, so that a run that resumes this one writes whole reports.
    let isServed = true;
    await this.#attempt(async () => {
      isServed = Boolean(await this.#run.client.served(kind));
      if (isServed) await writer.open(kind);
    });
    if (isOutOfTime(this.#run)) throw new TimeoutError('out of time');
    return isServed ? writer : undefined;
  }

  /** Deletes the reports on the resources that are no longer audited. False if time ran out first. */
  async keepOnly(targets: string[]): Promise<boolean> {
    for (const kind of this.#kinds) await this.#attempt(() => deleteReports(this.#run, kind, targets));
    return !isOutOfTime(this.#run);
  }

  async #attempt(work: () => Promise<unknown>): Promise<void> {
    const { summary } = this.#progress;
    try {
      await work();
    } catch (error) {
      if (isOutOfTime(this.#run)) return;
      if (hasCode(error, 403)) summary.mayNotReport = true;
      else summary.unreported ??= `the reports could not be brought up to date: ${messageOf(error)}`;
    }
  }
}
