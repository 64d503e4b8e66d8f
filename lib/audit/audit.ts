import type { AdmissionHook } from '../hooks/admission.ts';
import type { Outcome, Run } from '../kube/run.ts';
import { scanCluster } from './scan.ts';
import { auditStore, failuresOf, newSummary } from './summary.ts';

/** Resumes the current audit, or starts one. Every finding is logged; the cluster gets only a summary. */
export async function audit(run: Run, hooks: AdmissionHook[]): Promise<Outcome> {
  const store = auditStore(run);
  const { last, current = { summary: newSummary(), place: { subject: '' } } } = (await store.load()) ?? {};
  const { summary } = current;
  const checkpoint = (): Promise<void> => store.save({ last, current });
  const finished = await scanCluster(run, {
    hooks,
    progress: current,
    checkpoint,
    onFinding: ({ message, ...about }) => run.log.info(message, { audit: summary.startedAt, ...about }),
  });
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
