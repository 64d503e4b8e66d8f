import { audit } from '../lib/audit/audit.ts';
import type { Bundle } from '../lib/aws/lambda/bundle.ts';
import { catchingLateErrors } from '../lib/aws/lambda/late-errors.ts';
import { type ScheduledHandler, scheduled } from '../lib/aws/lambda/scheduled.ts';
import { exclusively } from '../lib/kube/scheduled-run.ts';

export function createHandler(bundle: Bundle): ScheduledHandler {
  const hooks = catchingLateErrors('audit', bundle.hooks);
  const job = exclusively('audit', (run, pause) =>
    audit(
      run,
      hooks.filter(({ name }) => !pause.hooks.includes(name)),
    ),
  );
  return scheduled('audit', bundle, job);
}
