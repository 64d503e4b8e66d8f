import type { Bundle } from '../lib/aws/lambda/bundle.ts';
import { type ScheduledHandler, scheduled } from '../lib/aws/lambda/scheduled.ts';
import { hooksRunBy } from '../lib/hooks/index.ts';
import { exclusively } from '../lib/kube/scheduled-run.ts';
import { runStatus } from '../lib/status/index.ts';

export const createHandler = (bundle: Bundle): ScheduledHandler =>
  scheduled(
    'status',
    bundle,
    exclusively('status', async (run) => {
      const { failures } = await runStatus(run, { hooks: hooksRunBy('status', bundle.hooks), mode: 'function' });
      return { failures };
    }),
  );
