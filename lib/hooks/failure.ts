/**
 * What a hook throws may quote a Secret, a credential or an address, in any form. So its text goes only to the log, and
 * whatever is returned to a user or stored in the cluster gets an id with which to find it there.
 */
import { digest } from '../core/digest.ts';
import { messageOf } from '../core/errors.ts';
import { TimeoutError } from '../core/time-limit.ts';

/** A failure whose message anyone may see, because podless wrote it or a hook meant it for the requester. */
export class PublicError extends Error {}

export interface HookError {
  /** For the log only, with `errorId` as a field of the same record. */
  cause: string;
  errorId: string;
  /** For responses, Events, Leases and statuses. */
  publicText: string;
}

/**
 * `subject` names the hook and what it was working on. The id depends on nothing else, so it gives no hint of the
 * error's text, and a failure that repeats is one Event and one status, not a new one each time.
 */
export function hookError(error: unknown, ...subject: (string | undefined)[]): HookError {
  const cause = messageOf(error);
  const errorId = digest(subject.join('\n'), 8);
  const isPublic = error instanceof PublicError || error instanceof TimeoutError;
  return { cause, errorId, publicText: isPublic ? cause : `see error ${errorId} in the log` };
}
