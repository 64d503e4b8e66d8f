/** What the functions behind API Gateway share: the token in the URL, and errors as responses. */
import middy, { type MiddlewareObj, type MiddyfiedHandler } from '@middy/core';
import type { APIGatewayProxyEventV2, APIGatewayProxyStructuredResultV2 } from 'aws-lambda';
import { InputError, messageOf } from '../../core/errors.ts';
import { printJson } from '../../core/json.ts';
import type { Logger } from '../../core/log.ts';
import type { FunctionName } from '../../core/names.ts';
import type { Settings } from '../../core/settings/index.ts';
import { isSigned, parseRoute } from '../../hooks/webhook-url.ts';
import { tokenSecrets } from './environment.ts';
import { flushLogs, functionLog } from './logging.ts';

export type HttpEvent = APIGatewayProxyEventV2;
export type HttpResult = APIGatewayProxyStructuredResultV2;

/** An error whose message may be shown to the caller. */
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

const maxPayloadBytes = 6 * 1024 * 1024;

/** Lambda's limit is on the whole event or result as JSON, in which each quote and backslash of the body is escaped. */
export const fitsLambda = (payload: HttpEvent | HttpResult): boolean =>
  Buffer.byteLength(JSON.stringify(payload)) <= maxPayloadBytes;

function httpErrorOf(error: unknown): HttpError | undefined {
  if (error instanceof HttpError) return error;
  // A stack overflow means a bad request, as the API server stores nothing deeper than 10,000 levels.
  if (error instanceof RangeError && error.message.includes('call stack'))
    return new HttpError(400, 'the review nests too deeply');
  return error instanceof InputError ? new HttpError(400, error.message) : undefined;
}

/**
 * Unlike middy's error handler, this responds with a Kubernetes `Status`, whose message the API server shows its user.
 */
const answerErrors = (log: Logger): MiddlewareObj<HttpEvent, HttpResult> => ({
  onError(request) {
    const refusal = httpErrorOf(request.error);
    if (refusal) log.warn(`refused a call: ${refusal.message}`, { status: refusal.status });
    else log.error(messageOf(request.error));
    if (!refusal) log.metrics({ name: 'Failures', value: 1 });
    const { status: code, message } = refusal ?? { status: 500, message: 'podless failed; see its log' };
    request.response = jsonResult({ apiVersion: 'v1', kind: 'Status', status: 'Failure', code, message }, code);
  },
});

export interface RoutedEvent extends HttpEvent {
  route: {
    settings: Settings;
    /** The path after the token. */
    segments: string[];
  };
}

function requireRouteToken(name: FunctionName, clusters: Settings[]): MiddlewareObj<RoutedEvent, HttpResult> {
  return {
    before({ event }) {
      const secrets = tokenSecrets();
      const route = parseRoute(name, event.rawPath);
      const settings = clusters.find(({ cluster }) => cluster.name === route?.cluster);
      if (!route || !settings || !isSigned(route, secrets)) {
        throw new HttpError(403, "the URL does not hold this route's token");
      }
      event.route = { settings, segments: route.segments };
    },
  };
}

export type HttpHandler = MiddyfiedHandler<RoutedEvent, HttpResult>;

/** middy's timeout is off, because each hook and each read has a deadline of its own, and is named when it passes. */
export const httpFunction = (
  name: FunctionName,
  clusters: Settings[],
  outer: MiddlewareObj<HttpEvent, HttpResult>[] = [],
): HttpHandler =>
  middy<RoutedEvent, HttpResult>({ timeoutEarlyInMillis: 0 })
    .use(flushLogs())
    .use(outer)
    .use(answerErrors(functionLog(name)))
    .use(requireRouteToken(name, clusters));
