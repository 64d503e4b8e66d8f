import type { AdmissionHook } from '../hooks/admission.ts';
import type { Outcome, Run } from '../kube/run.ts';
import { Reports } from './reports/index.ts';
import { scanCluster } from './scan.ts';
import { auditStore, failuresOf, newProgress, reportsHint } from './summary.ts';

/** Resumes the current audit, or starts one. Every finding is logged, and the cluster gets a summary and the reports. */
export async function audit(run: Run, hooks: AdmissionHook[]): Promise<Outcome> {
  const store = auditStore(run);
  const { last, current = newProgress() } = (await store.load()) ?? {};
  const { summary } = current;
  const checkpoint = (): Promise<void> => store.save({ last, current });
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
    await checkpoint();
    run.log.info('out of time; the next run resumes from here', { objects: summary.objects });
  }
  return { failures: failuresOf(summary) };
}
