import { withoutTokens } from '../core/redact.ts';

export interface StatusCause {
  reason?: string;
  message?: string;
  field?: string;
}

/** The API server's `Status` answer to a request that failed. */
export interface FailureStatus {
  code: number;
  reason?: string;
  message: string;
  details?: { name?: string; kind?: string; group?: string; causes?: StatusCause[]; retryAfterSeconds?: number };
}

/** An error response from the API server. A request that got no answer throws a plain Error. */
export class KubeError extends Error {
  override name = 'KubeError';
  readonly code: number;
  /** Such as NotFound, Conflict or AlreadyExists. */
  readonly reason: string;
  readonly details: NonNullable<FailureStatus['details']>;

  constructor({ code, reason = '', message, details = {} }: FailureStatus) {
    // A failed webhook call is reported with the webhook's URL.
    super(withoutTokens(message));
    this.code = code;
    this.reason = reason;
    this.details = details;
  }
}

/** The cluster does not serve a kind. Never a 404, so that it cannot pass for an absent object. */
export class UnknownKindError extends Error {
  override name = 'UnknownKindError';
}

export const hasCode = (error: unknown, ...codes: number[]): error is KubeError =>
  error instanceof KubeError && codes.includes(error.code);

/** For `.catch`: turns errors with the given status codes into undefined, and lets every other failure through. */
export const ignoring =
  (...codes: number[]) =>
  (error: unknown): undefined => {
    if (!hasCode(error, ...codes)) throw error;
  };
