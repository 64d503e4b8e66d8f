/**
 * A client for the few AWS calls that podless makes. The SDK would add more to a cold start than the rest of a
 * function.
 */
import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import aws4 from 'aws4';
import { Deadline } from '../../core/deadline.ts';
import { messageOf } from '../../core/errors.ts';
import { isRecord, type JsonRecord } from '../../core/json.ts';
import { backoffMs } from '../../kube/retry.ts';
import { readBody } from '../../kube/transport.ts';

export interface AwsCredentials {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

export interface AwsCaller {
  region: string;
  credentials(): Promise<AwsCredentials>;
}

export interface AwsCall {
  service: 'eks' | 'ssm' | 'lambda' | 'cloudformation' | 'sts';
  /** Such as DescribeCluster. */
  action: string;
  /** Default: the root, where the action is named by a header. */
  path?: string;
  headers?: Record<string, string>;
  body?: JsonRecord;
  /** For a service that takes a form, and answers in XML. */
  form?: Record<string, string>;
}

/** An error response from AWS. `type` is its error code, such as ResourceNotFoundException. */
class AwsError extends Error {
  override name = 'AwsError';
  readonly type: string;
  readonly isRetryable: boolean;

  constructor(type: string, status: number, message: string) {
    super(message);
    this.isRetryable = status >= 500 || status === 429 || type.startsWith('Throttling');
    this.type = type;
  }
}

/** For `.catch`: turns one type of AWS error into undefined. */
export const ignoringAws =
  (type: string) =>
  (error: unknown): undefined => {
    if (!(error instanceof AwsError) || error.type !== type) throw error;
  };

/** The credentials of the function's role, which Lambda puts into its environment. */
export async function roleCredentials(): Promise<AwsCredentials> {
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = process.env;
  if (!accessKeyId || !secretAccessKey) throw new Error('the function has no AWS credentials in its environment');
  return { accessKeyId, secretAccessKey, sessionToken: process.env.AWS_SESSION_TOKEN };
}

export const awsHost = (service: string, region: string): string =>
  `${service}.${region}.amazonaws.com${region.startsWith('cn-') ? '.cn' : ''}`;

const attemptMs = 4000;
const maxAttempts = 6;

function contentOf({ action, path, body, form, headers: extra }: AwsCall): Pick<aws4.Request, 'headers' | 'body'> {
  if (form) {
    const headers = { 'content-type': 'application/x-www-form-urlencoded' };
    return { headers, body: String(new URLSearchParams({ Action: action, ...form })) };
  }
  const headers = path
    ? { 'content-type': 'application/json', ...extra }
    : { 'content-type': 'application/x-amz-json-1.1', 'x-amz-target': `AmazonSSM.${action}` };
  return { headers, body: body && JSON.stringify(body) };
}

async function signedRequest(
  { region, credentials }: AwsCaller,
  call: AwsCall,
): Promise<{ url: URL; options: aws4.Request }> {
  const { service, path = '/' } = call;
  const url = new URL(path, process.env.AWS_ENDPOINT_URL || `https://${awsHost(service, region)}`);
  const request = { host: url.host, path: url.pathname, ...contentOf(call), service, region };
  return { url, options: aws4.sign(request, await credentials()) };
}

/** Uses node:https, because loading `fetch` takes longer than the call itself. */
function exchange(url: URL, { method, headers, body }: aws4.Request): Promise<[IncomingMessage, string]> {
  const request = url.protocol === 'http:' ? httpRequest : httpsRequest;
  return new Promise((resolve, reject) => {
    // No keep-alive: these calls are rare, and an idle socket may die while Lambda has the process frozen.
    request(url, { method, headers: { ...headers, connection: 'close' }, signal: AbortSignal.timeout(attemptMs) })
      .on('response', (response) => readBody(response).then((text) => resolve([response, text]), reject))
      .on('error', reject)
      .end(body);
  });
}

/** Signs and sends a call, and retries it after throttling, a server error or a timeout. */
export async function callAws<T>(caller: AwsCaller, call: AwsCall): Promise<T> {
  const what = `${call.service}:${call.action} in ${caller.region}`;
  const deadline = new Deadline(2 * attemptMs);
  for (let attempt = 1; ; attempt++) {
    const { url, options } = await signedRequest(caller, call);
    try {
      return await answerOf<T>(what, call, ...(await exchange(url, options)));
    } catch (error) {
      const isAwsError = error instanceof AwsError;
      if ((isAwsError && !error.isRetryable) || attempt === maxAttempts || deadline.passed)
        throw isAwsError ? error : new Error(`${what} got no answer: ${messageOf(error)}`);
      await deadline.sleep(backoffMs(attempt));
    }
  }
}

function recordOf(text: string): JsonRecord | undefined {
  try {
    return [JSON.parse(text)].find(isRecord);
  } catch {
    // The parser's own message would quote the answer, which may hold a credential.
    return undefined;
  }
}

/** The result or the error in an XML answer. */
async function recordOfXml(text: string, action: string): Promise<JsonRecord | undefined> {
  const { XMLParser } = await import('fast-xml-parser');
  const root = new XMLParser({ parseTagValue: false, isArray: (tag) => tag === 'member' }).parse(text);
  return [root[`${action}Response`]?.[`${action}Result`], root.ErrorResponse?.Error].find(isRecord);
}

async function answerOf<T>(
  what: string,
  { action, form }: AwsCall,
  { headers, statusCode: status = 0 }: IncomingMessage,
  text: string,
): Promise<T> {
  const answer = form ? await recordOfXml(text, action) : recordOf(text);
  // An asynchronous invocation is accepted with no body.
  if (status === 202 || (status < 300 && answer)) return answer as T;
  const named = String(headers['x-amzn-errortype'] ?? answer?.__type ?? answer?.Code ?? `status ${status}`);
  const type = named.replace(/:.*/, '').replace(/.*#/, '');
  const detail = answer?.message ?? answer?.Message;
  throw new AwsError(type, status, `${what} failed: ${type}${detail ? `: ${detail}` : ''}`);
}
