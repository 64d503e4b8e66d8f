import * as z from 'zod/mini';
import type { RunPolicy } from '../../hooks/events.ts';

export const retrySchema = z.object({ failures: z.number(), at: z.number() });

/** How often something has failed in a row, and when to try it again. */
export type Retry = z.output<typeof retrySchema>;

/** Unless the policy has its own delays, they double from 1 s to 5 min. */
export function nextRetry(previous: Retry | undefined, policy?: RunPolicy): Retry {
  const failures = (previous?.failures ?? 0) + 1;
  const seconds = policy?.retrySeconds?.(failures) ?? Math.min(2 ** (failures - 1), 300);
  return { failures, at: Date.now() + seconds * 1000 };
}

export const isBackingOff = (retry: Retry | undefined): boolean => retry !== undefined && retry.at > Date.now();

export const describeRetry = ({ failures, at }: Retry): string =>
  `attempt ${failures}; the next is due at ${new Date(at).toISOString()}`;
