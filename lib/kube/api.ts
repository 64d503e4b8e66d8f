import type { IncomingMessage } from 'node:http';
import { Deadline } from '../core/deadline.ts';
import { messageOf } from '../core/errors.ts';
import { parseJson, printJson } from '../core/json.ts';
import { withoutSecretValues } from '../core/redact.ts';
import { hasCode, KubeError } from './errors.ts';
import { retryDelayMs } from './retry.ts';
import { readBody, type Transport } from './transport.ts';

export type Query = Record<string, string | number | boolean | undefined>;

export interface ApiRequest {
  /** Default: GET. */
  method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Query;
  body?: unknown;
  contentType?: string;
  accept?: string;
  /** False when sending it twice could take effect twice. */
  repeatable?: boolean;
  stallMs?: number;
}

/** Options that apply to every request of one client. `KubeClient.with` changes them. */
export interface Scope {
  deadline?: Deadline;
  fieldManager?: string;
  /** Writes are checked by the server, and not stored. */
  dryRun?: boolean;
  /** Overrides how long a silent server is waited for before a retry. */
  stallMs?: number;
  onWarning?(message: string): void;
  /** Called for each 429, before waiting. */
  onThrottle?(): void;
}

const readStallMs = 20_000;
// A write may wait 30 s for a webhook.
const writeStallMs = 35_000;

/** Raw JSON requests by path, under the retry policy. */
export class Api {
  readonly transport: Transport;
  readonly scope: Scope;
  readonly deadline: Deadline;

  constructor(transport: Transport, scope: Scope) {
    this.transport = transport;
    this.scope = scope;
    this.deadline = scope.deadline ?? new Deadline();
  }

  request<T>(request: ApiRequest): Promise<T> {
    return this.exchange(request, async (response) => parseJson<T>(await readBody(response)));
  }

  /** Like `request`, for callers that read the response themselves. A failure inside `read` is retried too. */
  async exchange<T>(request: ApiRequest, read: (response: IncomingMessage) => T | Promise<T>): Promise<T> {
    const {
      method = 'GET',
      repeatable = true,
      accept = 'application/json',
      contentType = 'application/json',
    } = request;
    const attempt = {
      method,
      path: request.path + this.#queryText(request),
      headers: { accept, 'content-type': contentType, 'user-agent': 'podless' },
      body: bodyText(request),
      onWarning: (warning: string) => this.scope.onWarning?.(redacted(warning, request)),
      signal: this.scope.deadline?.signal,
      stallMs: request.stallMs ?? this.scope.stallMs ?? (method === 'GET' ? readStallMs : writeStallMs),
    };
    for (let count = 1; ; count++) {
      try {
        return await read(await this.transport.send(attempt));
      } catch (error) {
        if (hasCode(error, 429)) this.scope.onThrottle?.();
        const delay = retryDelayMs(error, count, repeatable);
        if (delay === undefined || delay >= this.deadline.remainingMs) throw this.#explain(error, request);
        await this.deadline.sleep(delay);
      }
    }
  }

  #queryText({ method = 'GET', query }: ApiRequest): string {
    const { fieldManager, dryRun } = this.scope;
    const forWrite = { fieldManager: method === 'DELETE' ? undefined : fieldManager, dryRun: dryRun && 'All' };
    const text = Object.entries(method === 'GET' ? (query ?? {}) : { ...forWrite, ...query })
      .filter(([, value]) => value !== undefined && value !== '' && value !== false)
      .map(([key, value]) => `${key}=${encodeURIComponent(String(value))}`)
      .join('&');
    return text && `?${text}`;
  }

  #explain(error: unknown, request: ApiRequest): Error {
    if (error instanceof KubeError) {
      const causes = error.details.causes?.map((cause) => ({
        ...cause,
        message: redacted(cause.message ?? '', request),
      }));
      const message = redacted(error.message, request);
      return new KubeError({ code: error.code, reason: error.reason, message, details: { ...error.details, causes } });
    }
    const cause = this.deadline.passed ? 'out of time' : messageOf(error);
    const { origin } = this.transport.connection.server;
    return new Error(`${request.method ?? 'GET'} ${origin}${request.path} failed: ${cause}`, { cause: error });
  }
}

/** The API server parses an apply as YAML, which folds or refuses these characters unless they are escaped. */
const specialInYaml = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

function bodyText({ body, contentType }: ApiRequest): string | undefined {
  if (body === undefined) return undefined;
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return contentType?.endsWith('yaml') ? printJson(body).replace(specialInYaml, escaped) : printJson(body);
}

/** The API server quotes a value that it cannot accept, even a Secret's. */
const redacted = (text: string, { path, body }: ApiRequest): string =>
  /^\/api\/v1\/namespaces\/[^/]+\/secrets/.test(path) ? withoutSecretValues(text, body) : text;
