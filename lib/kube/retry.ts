import type { Deadline } from '../core/deadline.ts';
import { hasCode, KubeError } from './errors.ts';

const maxAttempts = 5;
const maxThrottledAttempts = 10;
const maxConflictAttempts = 8;

const neverSent = new Set(['ECONNREFUSED', 'EAI_AGAIN', 'EHOSTUNREACH', 'ENETUNREACH']);
const connectionLost = new Set(['ECONNRESET', 'EPIPE', 'ETIMEDOUT', 'ECONNABORTED']);
// These come as 500, but say that the request is wrong or that a webhook has already used its whole timeout.
const permanentFailure = /failed calling webhook|denied the request|conversion webhook|failed to create typed/;

/** Doubles from 100 ms, with jitter so that callers which failed together do not return together. */
export const backoffMs = (attempt: number): number => Math.min(100 * 2 ** (attempt - 1), 5000) * (0.5 + Math.random());

function delayAfterStatus(error: KubeError, attempt: number, repeatable: boolean): number | undefined {
  const delay = (error.details.retryAfterSeconds ?? 0) * 1000 + backoffMs(attempt);
  if (error.code === 429) return attempt < maxThrottledAttempts ? delay : undefined;
  // The transport has dropped the credentials that were refused.
  if (error.code === 401) return attempt === 1 ? 0 : undefined;
  const transient = error.code >= 500 && error.code !== 501 && !permanentFailure.test(error.message);
  return transient && repeatable && attempt < maxAttempts ? delay : undefined;
}

/**
 * The one retry policy: how long to wait after a failed attempt (counted from 1), or undefined to give up.
 * A request that is not `repeatable` is sent again only when it surely had no effect.
 */
export function retryDelayMs(error: unknown, attempt: number, repeatable: boolean): number | undefined {
  if (error instanceof KubeError) return delayAfterStatus(error, attempt, repeatable);
  const code = (error as NodeJS.ErrnoException).code ?? '';
  const worthRetrying = neverSent.has(code) || (repeatable && connectionLost.has(code));
  // The first retry goes at once: the usual cause is a socket that died while the function was frozen.
  return worthRetrying && attempt < maxAttempts ? backoffMs(attempt) * Number(attempt > 1) : undefined;
}

/** Runs a read-modify-write again, a bounded number of times, while someone else writes first. */
export async function retryOnConflict<T>(deadline: Deadline, readModifyWrite: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await readModifyWrite();
    } catch (error) {
      if (!hasCode(error, 409) || attempt === maxConflictAttempts) throw error;
      await deadline.sleep(backoffMs(attempt) / 5);
    }
  }
}
