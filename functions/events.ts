import type { Bundle } from '../lib/aws/lambda/bundle.ts';
import { logUncaughtErrors } from '../lib/aws/lambda/late-errors.ts';
import { type ScheduledHandler, scheduled } from '../lib/aws/lambda/scheduled.ts';
import { runEvents } from '../lib/events/run.ts';
import { hooksRunBy } from '../lib/hooks/index.ts';
import { whenServing } from '../lib/kube/scheduled-run.ts';

export function createHandler(bundle: Bundle): ScheduledHandler {
  logUncaughtErrors('events');
  const input = { hooks: hooksRunBy('events', bundle.hooks), contentId: bundle.contentId };
  return scheduled(
    'events',
    bundle,
    whenServing((run, pause) => runEvents(run, input, pause)),
    whenServing((run, pause) => runEvents(run, { ...input, woken: true }, pause)),
  );
}
