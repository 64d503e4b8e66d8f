import type { Bundle } from '../lib/aws/lambda/bundle.ts';
import { endpoint } from '../lib/aws/lambda/environment.ts';
import { type ScheduledHandler, scheduled } from '../lib/aws/lambda/scheduled.ts';
import { hooksRunBy } from '../lib/hooks/index.ts';
import { readDesiredState } from '../lib/reconcile/objects.ts';
import { reconcile } from '../lib/reconcile/reconcile.ts';

export function createHandler(bundle: Bundle): ScheduledHandler {
  const { directory } = bundle;
  const healthHooks = hooksRunBy('reconcile', bundle.hooks);
  return scheduled('reconcile', bundle, (run, stack) =>
    reconcile(run, { stack, endpoint: endpoint(), desired: readDesiredState(directory), directory, healthHooks }),
  );
}
