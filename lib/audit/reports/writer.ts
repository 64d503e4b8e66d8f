/** Brings the reports on one resource's objects up to date, while the scan goes through those objects in order. */
import pMap from 'p-map';
import { digest } from '../../core/digest.ts';
import { messageOf } from '../../core/errors.ts';
import { compareText, sortedUnique } from '../../core/text.ts';
import { TimeoutError } from '../../core/time-limit.ts';
import type { DeleteOptions } from '../../kube/client.ts';
import type { Resource } from '../../kube/discovery.ts';
import { hasCode, ignoring } from '../../kube/errors.ts';
import { type AnyKind, type AnyObject, describeObject } from '../../kube/objects.ts';
import type { Run } from '../../kube/run.ts';
import type { Verdicts } from '../duplicates.ts';
import type { Draft, Progress, Subject } from '../summary.ts';
import { contentDigest, labelsOf, reportName, reportOf, resultOf, targetLabel } from './report.ts';

/** All that is kept of a report that exists. */
interface Existing {
  target: DeleteOptions;
  digest: string;
  /** See `dueAt`. */
  dueAt: string;
}

export const concurrency = 20;
/** Sorts after every name. */
export const lastKey = '\uffff';

/** A report that is there, or gone, or in a namespace that is going, was changed meanwhile. The next audit sees to it. */
const isRace = (error: unknown): boolean =>
  hasCode(error, 404, 409) ||
  (hasCode(error, 403) && Boolean(error.details.causes?.some(({ reason }) => reason === 'NamespaceTerminating')));

export class ReportWriter {
  readonly #run: Run;
  readonly #progress: Progress;
  readonly #resource: Resource;
  readonly #labels: Record<string, string>;
  /** By namespace and name. A report is taken out when its subject turns up. */
  readonly #existing = new Map<string, Existing>();
  /** The keys of those that this run's part of the scan answers for, the first one due at the end. */
  #unconfirmed: [string, Existing][] = [];
  /** Undefined while no reports can be written. */
  #kind: AnyKind | undefined;

  constructor(run: Run, progress: Progress, resource: Resource) {
    this.#run = run;
    this.#progress = progress;
    this.#resource = resource;
    this.#labels = { ...labelsOf(run.settings.name), [targetLabel]: digest(progress.place.subject) };
  }

  /** Reads the reports that exist. Until that has succeeded, none is written or deleted. */
  async open(kind: AnyKind): Promise<void> {
    const client = this.#run.client.with({ deadline: this.#run.deadline });
    for await (const { items } of client.pages(kind, { labels: this.#labels })) {
      for (const report of items as AnyObject[]) {
        const { name, namespace, uid, resourceVersion } = report.metadata;
        this.#existing.set(`${namespace}/${name}`, {
          target: { name, namespace, uid, resourceVersion },
          digest: contentDigest(report),
          dueAt: this.#dueAt({ ...report.scope, namespace }),
        });
      }
    }
    const { after = '' } = this.#progress.place;
    this.#unconfirmed = [...this.#existing]
      .filter(([, { dueAt }]) => dueAt > after)
      .sort(([, a], [, b]) => compareText(b.dueAt, a.dueAt));
    this.#kind = kind;
  }

  /** The place in the scan at which a subject's results are complete. A workload's replicas may be anywhere in its namespace. */
  #dueAt({ kind, namespace = '', name }: Subject): string {
    return `${namespace}/${kind === this.#resource.kind ? name : lastKey}`;
  }

  /** Drafts are part of the scan's position, so a run that is cut short loses none. */
  add({ subject, ran, flagged, findings }: Verdicts): void {
    if (!subject.uid || ran.length + flagged.length === 0) return;
    const { place } = this.#progress;
    const key = `${subject.namespace}/${reportName(this.#run.settings.name, place.subject, subject)}`;
    place.drafts ??= {};
    const draft = place.drafts[key] ?? { subject, ran: [], flagged: [], results: [] };
    draft.ran = sortedUnique([...draft.ran, ...ran]);
    draft.flagged = sortedUnique([...draft.flagged, ...flagged]);
    for (const finding of findings.values()) draft.results.push(resultOf(finding));
    place.drafts[key] = draft;
  }

  /** Writes the reports that are complete at this place in the scan, and deletes those whose subject did not turn up. */
  async flush(place: string): Promise<void> {
    const { drafts = {} } = this.#progress.place;
    const due = Object.keys(drafts).filter((key) => this.#dueAt((drafts[key] as Draft).subject) <= place);
    await this.#inTime(due, async (key) => {
      await this.#write(key, drafts[key]);
      delete drafts[key];
    });
    const passed = this.#unconfirmed.splice(this.#unconfirmed.findLastIndex(([, { dueAt }]) => dueAt > place) + 1);
    await this.#inTime(passed, ([key]) => this.#write(key, undefined));
  }

  async #inTime<T>(items: T[], work: (item: T) => Promise<void>): Promise<void> {
    const { deadline } = this.#run;
    await pMap(items, (item) => (deadline.passed ? undefined : work(item)), { concurrency });
    if (deadline.passed && items.length > 0) throw new TimeoutError('out of time');
  }

  async #write(key: string, draft: Draft | undefined): Promise<void> {
    const [kind, existing] = [this.#kind, this.#existing.get(key)];
    if (!kind) return;
    this.#existing.delete(key);
    const { client } = this.#run;
    const name = key.slice(key.indexOf('/') + 1);
    const report = draft && reportOf(draft, kind, { name, labels: this.#labels });
    try {
      if (!report) await (existing && client.delete(kind, existing.target).catch(ignoring(409)));
      else if (!existing) await client.create(report);
      else if (existing.digest !== contentDigest(report))
        await client.replace({ ...report, metadata: { ...report.metadata, ...existing.target } });
    } catch (error) {
      const about = describeObject({
        kind: kind.kind,
        metadata: { name, namespace: report?.metadata.namespace ?? existing?.target.namespace },
      });
      this.#failed(`${about} could not be written: ${messageOf(error)}`, error);
    }
  }

  #failed(message: string, error: unknown): void {
    this.#run.log.warn(message);
    if (isRace(error)) return;
    this.#progress.summary.unreported ??= message;
    // A refusal may concern one namespace. Other failures were retried already, and more retries would stall the audit.
    if (!hasCode(error, 400, 403, 413, 422)) this.#kind = undefined;
  }
}
