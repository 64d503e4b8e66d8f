import type { Context } from 'aws-lambda';
import { canaryAnswer, canaryPrefix } from '../../admission/canary.ts';
import { Deadline } from '../../core/deadline.ts';
import { parseJson } from '../../core/json.ts';
import type { WebhookFunction } from '../../core/names.ts';
import type { HookEnvironment, WebhookCall } from '../../hooks/context.ts';
import { type Bundle, clientFor } from './bundle.ts';
import {
  fitsLambda,
  HttpError,
  type HttpEvent,
  type HttpHandler,
  type HttpResult,
  httpFunction,
  jsonResult,
  type RoutedEvent,
} from './http.ts';
import { clusterFields, functionLog } from './logging.ts';

const gatewayTimeoutMs = 30_000;

/**
 * middy's body parser would reject a key named `__proto__`, which a ConfigMap may have, and put the body in its
 * errors.
 */
function bodyOf({ body = '', isBase64Encoded }: HttpEvent): unknown {
  try {
    return parseJson(isBase64Encoded ? Buffer.from(body, 'base64').toString() : body);
  } catch {
    // The parser's own message quotes the body, which may hold a Secret.
    throw new HttpError(400, 'the body is not valid JSON');
  }
}

function deadlineOf({ queryStringParameters }: HttpEvent, context: Context): Deadline {
  const callerMs = Number.parseFloat(queryStringParameters?.timeout ?? '') * 1000 || gatewayTimeoutMs;
  return new Deadline(Math.min(callerMs, gatewayTimeoutMs, context.getRemainingTimeInMillis()));
}

/** A function that the API server calls: it checks the token, parses the body, and answers with `answer`'s JSON. */
export function webhook(
  name: WebhookFunction | 'wake',
  { clusters }: Bundle,
  answer: (call: WebhookCall) => Promise<unknown>,
): HttpHandler {
  const log = functionLog(name);

  async function handleWebhook(event: RoutedEvent, context: Context): Promise<HttpResult> {
    const { settings, segments } = event.route;
    const canary = segments.findLast((segment) => segment.startsWith(canaryPrefix));
    if (canary) return jsonResult(canaryAnswer(bodyOf(event), canary));
    // Only the first segment is signed.
    const [rest = ''] = segments;
    const environment: HookEnvironment = {
      settings,
      log: log.child(clusterFields(settings)),
      backend: async (scope) => (await clientFor(name, settings)).with(scope),
    };
    const deadline = deadlineOf(event, context);
    const result = jsonResult(await answer({ body: bodyOf(event), rest, environment, deadline }));
    if (!fitsLambda(result)) throw new HttpError(413, "the answer is over Lambda's limit of 6 MiB");
    return result;
  }

  return httpFunction(name, clusters).handler(handleWebhook);
}
