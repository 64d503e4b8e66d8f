import { clockMs } from '../core/deadline.ts';
import type { AdmissionHook } from '../hooks/admission.ts';
import type { Outcome, Run } from '../kube/run.ts';
import { Reports } from './reports/index.ts';
import { scanCluster } from './scan.ts';
import { auditStore, failuresOf, newProgress, type Progress, reportsHint } from './summary.ts';

/** The saved state grows with the number of workloads, so saving it after every page would take quadratic time. */
const checkpointMs = 10_000;

const positionOf = ({ place: { subject, after, drafts = {} } }: Progress): string =>
  `${subject} ${after} ${Object.keys(drafts).length}`;

/** Resumes the current audit, or starts one. Every finding is logged, and the cluster gets a summary and the reports. */
export async function audit(run: Run, hooks: AdmissionHook[]): Promise<Outcome> {
  const store = auditStore(run);
  const { last, current = newProgress() } = (await store.load()) ?? {};
  const { summary } = current;
  const startedFrom = positionOf(current);
  let savedAt = clockMs();
  async function checkpoint(): Promise<void> {
    if (clockMs() - savedAt < checkpointMs) return;
    await store.save({ last, current });
    savedAt = clockMs();
  }
  const group = run.settings.audit.reports;
  const finished = await scanCluster(run, {
    hooks,
    progress: current,
    checkpoint,
    reports: group === 'off' ? undefined : new Reports(run, current, group),
    onFinding: ({ message, ...about }) => run.log.info(message, { audit: summary.startedAt, ...about }),
  });
  if (summary.mayNotReport) run.log.warn(reportsHint);
  if (finished) {
    await store.save({ last: summary });
    run.log.info('audit finished', { objects: summary.objects });
    run.log.metrics({ name: 'AuditedObjects', value: summary.objects });
    for (const { hook, denials, warnings } of summary.hooks) {
      run.log
        .child({ hook })
        .metrics({ name: 'AuditDenials', value: denials }, { name: 'AuditWarnings', value: warnings });
    }
  } else {
    await store.save({ last, current });
    run.log.info('out of time; the next run resumes from here', { objects: summary.objects });
  }
  const { subject } = current.place;
  const isStuck = !finished && positionOf(current) === startedFrom && !current.done?.includes(subject);
  return { failures: [...failuresOf(summary), ...(isStuck ? [`a whole run got no further with ${subject}`] : [])] };
}
