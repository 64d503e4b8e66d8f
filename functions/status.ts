import { readApplied } from '../lib/apply/applied.ts';
import type { Bundle } from '../lib/aws/lambda/bundle.ts';
import { catchingLateErrors } from '../lib/aws/lambda/late-errors.ts';
import { type ScheduledHandler, scheduled } from '../lib/aws/lambda/scheduled.ts';
import { exclusively } from '../lib/kube/scheduled-run.ts';
import { runStatus } from '../lib/status/index.ts';

export function createHandler(bundle: Bundle): ScheduledHandler {
  const hooks = catchingLateErrors('status', bundle.hooks);
  const job = exclusively('status', async (run) => {
    const { failures, warnings } = await runStatus(run, { hooks, mode: 'function', readApplied });
    for (const warning of warnings) run.log.warn(warning);
    return { failures };
  });
  return scheduled('status', bundle, job);
}
