import { digest } from '../core/digest.ts';
import { messageOf } from '../core/errors.ts';
import type { Logger } from '../core/log.ts';
import { withoutTokens } from '../core/redact.ts';
import type { KubeClient } from './client.ts';
import { Event } from './kinds.ts';
import type { KubeObject } from './objects.ts';

export interface EventReport {
  about: KubeObject;
  type: 'Normal' | 'Warning';
  /** One word, such as CRDUpdateFailed. */
  reason: string;
  message: string;
  /** Counts all reports with this reason in one Event, which shows the latest message. */
  aggregate?: boolean;
}

const maxMessageLength = 1024;

/**
 * Records a Kubernetes Event; a repeat raises its `count`. It needs get, create and patch on events, in the
 * object's namespace or, for a cluster-scoped object, in `default`. Never rejects: an Event is not worth a failed run.
 */
export async function recordEvent(client: KubeClient, log: Logger, report: EventReport): Promise<void> {
  const { about, type, reason } = report;
  const { name, namespace, uid } = about.metadata;
  const message = withoutTokens(report.message).slice(0, maxMessageLength);
  const safeName =
    name
      .toLowerCase()
      .replace(/[^a-z\d]+/g, '-')
      .slice(0, 200)
      .replace(/^-|-$/g, '') || 'object';
  const target = {
    name: `${safeName}.${digest([about.kind, name, uid, reason, report.aggregate ? type : message].join('\n'))}`,
    namespace: namespace || 'default',
  };
  const lastTimestamp = new Date().toISOString();
  try {
    const earlier = await client.get(Event, target);
    if (earlier) {
      await client.patch(Event, target, { count: (earlier.count ?? 1) + 1, lastTimestamp, message });
      return;
    }
    await client.create<Event>({
      apiVersion: 'v1',
      kind: 'Event',
      metadata: target,
      involvedObject: { apiVersion: about.apiVersion, kind: about.kind, name, namespace, uid },
      source: { component: client.api.scope.fieldManager },
      type,
      reason,
      message,
      count: 1,
      firstTimestamp: lastTimestamp,
      lastTimestamp,
    });
  } catch (error) {
    log.warn(`could not record the Event ${reason}: ${messageOf(error)}`);
  }
}
