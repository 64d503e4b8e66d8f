/** The webhook of the `wake` function. It allows every write, and starts `events` for it. */
import { messageOf } from '../core/errors.ts';
import type { WebhookCall } from '../hooks/context.ts';

/** Writes this soon after one that started a run start no other. */
const debounceMs = 1000;

/**
 * A woken run listens until it has had nothing to do for this long. That covers the writes which were debounced, and
 * the time from a write's admission to its commit.
 */
export const quietMs = debounceMs + 1500;

export function wakeWebhook(startEvents: (cluster: string) => Promise<void>): (call: WebhookCall) => Promise<object> {
  const startedAt = new Map<string, number>();
  return async ({ body, environment: { settings, log } }) => {
    const { uid, dryRun } = (body as { request?: { uid?: unknown; dryRun?: unknown } } | null)?.request ?? {};
    const { name } = settings.cluster;
    // By the wall clock, which also advances while Lambda has the process frozen.
    if (!dryRun && Math.abs(Date.now() - (startedAt.get(name) ?? 0)) >= debounceMs) {
      startedAt.set(name, Date.now());
      try {
        await startEvents(name);
        log.metrics({ name: 'Wakes', value: 1 });
      } catch (error) {
        startedAt.delete(name);
        log.error(`could not start events, which will see the write in its next scheduled run: ${messageOf(error)}`);
        log.metrics({ name: 'Failures', value: 1 });
      }
    }
    return { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response: { uid, allowed: true } };
  };
}
