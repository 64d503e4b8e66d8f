import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { MiddlewareObj } from '@middy/core';
import httpContentEncoding from '@middy/http-content-encoding';
import httpContentNegotiation from '@middy/http-content-negotiation';
import type { Context } from 'aws-lambda';
import { Deadline } from '../../core/deadline.ts';
import { messageOf } from '../../core/errors.ts';
import { withoutTokens } from '../../core/redact.ts';
import type { Settings } from '../../core/settings/index.ts';
import { beforeDeadline } from '../../core/time-limit.ts';
import { contentSecurityPolicy, invalidLinkDocument, pageDocument, scriptFile } from '../../status/page/document.ts';
import { readReport } from '../../status/page/read.ts';
import { type Bundle, clientFor } from './bundle.ts';
import {
  HttpError,
  type HttpEvent,
  type HttpHandler,
  type HttpResult,
  httpFunction,
  jsonResult,
  type RoutedEvent,
} from './http.ts';

const clusterTimeoutMs = 20_000;

/** The URL holds the token, so no answer may be stored, indexed, framed or named as a referrer. */
function keepPrivate(script: string): MiddlewareObj<HttpEvent, HttpResult> {
  const headers = {
    'cache-control': 'no-store',
    'referrer-policy': 'no-referrer',
    'content-security-policy': contentSecurityPolicy(script),
    'x-content-type-options': 'nosniff',
    'x-robots-tag': 'noindex',
    'cross-origin-opener-policy': 'same-origin',
    'cross-origin-resource-policy': 'same-origin',
  };
  function addHeaders({ response }: { response?: HttpResult | null }): void {
    if (response) response.headers = { ...response.headers, ...headers };
  }
  return { after: addHeaders, onError: addHeaders };
}

const html = (body: string, statusCode = 200): HttpResult => ({
  statusCode,
  headers: { 'content-type': 'text/html; charset=utf-8' },
  body,
});

/** A person who opens a bad link gets a sentence. The page's own requests for data still get JSON. */
const explainBadLink: MiddlewareObj<HttpEvent, HttpResult> = {
  onError(request) {
    const { statusCode = 0 } = request.response ?? {};
    if ([403, 404].includes(statusCode) && request.event.headers?.accept?.includes('text/html')) {
      request.response = html(invalidLinkDocument(), statusCode);
    }
  },
};

async function reportOn(settings: Settings, context: Context): Promise<HttpResult> {
  const deadline = new Deadline(Math.min(clusterTimeoutMs, context.getRemainingTimeInMillis() * 0.8));
  try {
    const client = await beforeDeadline(clientFor('page', settings), deadline);
    const result = jsonResult(await readReport(client.with({ deadline }), settings));
    return { ...result, body: withoutTokens(result.body ?? '') };
  } catch (error) {
    throw new HttpError(502, withoutTokens(messageOf(error)));
  }
}

/** The status page. The browser asks for each cluster by itself, so one that is unreachable delays no other. */
export function page({ clusters, directory }: Bundle): HttpHandler {
  const script = readFileSync(join(directory, scriptFile), 'utf8');

  async function answer({ route, requestContext }: RoutedEvent, context: Context): Promise<HttpResult> {
    if (!/^(GET|HEAD)$/.test(requestContext.http.method)) throw new HttpError(405, 'the status page is read-only');
    const path = route.segments.join('/');
    if (path === '') return html(pageDocument(route.settings.name, clusters, script));
    const asked = clusters.find(({ cluster }) => path === `clusters/${cluster.name}`);
    if (!asked) throw new HttpError(404, 'there is no such page');
    return reportOn(asked, context);
  }

  // Responses are compressed here, because API Gateway compresses nothing and Lambda returns at most 6 MiB.
  return httpFunction('page', clusters, [keepPrivate(script), explainBadLink])
    .use(httpContentNegotiation({ availableEncodings: ['gzip'], failOnMismatch: false }))
    .use(httpContentEncoding())
    .handler(answer);
}
