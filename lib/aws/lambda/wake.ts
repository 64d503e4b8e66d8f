import { callAws, roleCredentials } from '../auth/request.ts';
import { eventsFunction } from './environment.ts';
import type { WakeEvent } from './scheduled.ts';

/** Queues an invocation of `events`, and does not wait for it to run. */
export async function startEvents(cluster: string): Promise<void> {
  const path = `/2015-03-31/functions/${eventsFunction()}/invocations`;
  await callAws(
    { region: process.env.AWS_REGION ?? '', credentials: roleCredentials },
    {
      service: 'lambda',
      action: 'Invoke',
      path,
      headers: { 'x-amz-invocation-type': 'Event' },
      body: { wake: cluster } satisfies WakeEvent,
    },
  );
}
