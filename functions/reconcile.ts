import { ageKey } from '../lib/aws/auth/function-client.ts';
import type { Bundle } from '../lib/aws/lambda/bundle.ts';
import { endpoint } from '../lib/aws/lambda/environment.ts';
import { catchingLateErrors } from '../lib/aws/lambda/late-errors.ts';
import { type ScheduledHandler, scheduled } from '../lib/aws/lambda/scheduled.ts';
import { onceStackIsComplete } from '../lib/aws/lambda/stack-status.ts';
import { readDesiredState } from '../lib/reconcile/objects.ts';
import { reconcile } from '../lib/reconcile/reconcile.ts';

export function createHandler(bundle: Bundle): ScheduledHandler {
  const { directory } = bundle;
  const healthHooks = catchingLateErrors('reconcile', bundle.hooks);
  const job = onceStackIsComplete((run, stack) =>
    reconcile(run, {
      stack,
      endpoint: endpoint(),
      desired: readDesiredState(directory),
      directory,
      healthHooks,
      ageKey,
    }),
  );
  return scheduled('reconcile', bundle, job);
}
