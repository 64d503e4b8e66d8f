import type { MiddlewareObj } from '@middy/core';
import type { APIGatewayProxyEventV2, APIGatewayProxyStructuredResultV2 } from 'aws-lambda';
import { InputError, messageOf } from '../../core/errors.ts';
import { printJson } from '../../core/json.ts';
import type { Logger } from '../../core/log.ts';

export type HttpEvent = APIGatewayProxyEventV2;
export type HttpResult = APIGatewayProxyStructuredResultV2;

/** A refusal whose message is fit for the caller. */
export class HttpError extends Error {
  override name = 'HttpError';
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export const jsonResult = (value: unknown, statusCode = 200): HttpResult => ({
  statusCode,
  headers: { 'content-type': 'application/json' },
  body: printJson(value),
});

function refusalOf(error: unknown): HttpError | undefined {
  if (error instanceof HttpError) return error;
  // A stack overflow: the API server itself stores nothing deeper than 10,000 levels.
  if (error instanceof RangeError && error.message.includes('call stack'))
    return new HttpError(400, 'the review nests too deeply');
  return error instanceof InputError ? new HttpError(400, error.message) : undefined;
}

/** Answers errors as a Kubernetes `Status`, whose message the API server passes on to its user. */
export const answerErrors = (log: Logger): MiddlewareObj<HttpEvent, HttpResult> => ({
  onError(request) {
    const refusal = refusalOf(request.error);
    if (refusal) log.warn(`refused a call: ${refusal.message}`, { status: refusal.status });
    else log.error(messageOf(request.error));
    if (!refusal) log.metrics({ name: 'Failures', value: 1 });
    const { status: code, message } = refusal ?? { status: 500, message: 'podless failed; see its log' };
    request.response = jsonResult({ apiVersion: 'v1', kind: 'Status', status: 'Failure', code, message }, code);
  },
});
