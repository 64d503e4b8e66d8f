import type { IncomingMessage } from 'node:http';
import { type Agent, type RequestOptions, request } from 'node:https';
import { isRecord, parseJson } from '../core/json.ts';
import type { Connection } from './connection.ts';
import { type FailureStatus, KubeError } from './errors.ts';

export interface Attempt {
  method: string;
  /** With its query. */
  path: string;
  headers: Record<string, string | number>;
  body?: string;
  signal?: AbortSignal;
  /** Give up when the server is silent for this long. */
  stallMs: number;
  /** Called for the warnings of an error response too. */
  onWarning?(message: string): void;
}

const credentialsLifeMs = 30_000;
// Lambda freezes between calls, and a socket that idled through a freeze may have been closed unnoticed.
const idleSocketLifeMs = 20_000;

/** Single HTTPS exchanges with one API server, over kept-alive sockets. */
export class Transport {
  readonly connection: Connection;
  #options: Promise<RequestOptions & { agent: Agent }> | undefined;
  #optionsAt = 0;
  #refused = false;
  #usedAt = Date.now();

  constructor(connection: Connection) {
    this.connection = connection;
  }

  /** Resolves once a 2xx response starts. Any other becomes a KubeError. */
  async send({ method, path, headers, body, signal, stallMs, onWarning }: Attempt): Promise<IncomingMessage> {
    const options = await this.#requestOptions();
    if (Date.now() - this.#usedAt > idleSocketLifeMs) dropIdleSockets(options.agent);
    this.#usedAt = Date.now();
    const { server } = this.connection;
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      let started: IncomingMessage | undefined;
      const outgoing = request(server, {
        ...options,
        method,
        signal,
        path: server.pathname.replace(/\/$/, '') + path,
        timeout: stallMs,
        // Without a length Node sends no body with DELETE, and its preconditions would be lost.
        headers: { ...options.headers, ...headers, 'content-length': Buffer.byteLength(body ?? '') },
      });
      outgoing.on('response', (incoming) => {
        started = incoming;
        resolve(incoming);
      });
      outgoing.on('timeout', () => {
        const stalled = Object.assign(new Error(`silent for ${stallMs / 1000} s`), { code: 'ETIMEDOUT' });
        (started ?? outgoing).destroy(stalled);
      });
      outgoing.on('error', (error) => {
        // If one kept-alive socket has died, the other idle ones have too.
        if (outgoing.reusedSocket && !signal?.aborted) dropIdleSockets(options.agent);
        reject(error);
      });
      outgoing.end(body);
    });
    const { statusCode = 0 } = response;
    if (response.headers.warning) for (const warning of warningsOf(response)) onWarning?.(warning);
    if (statusCode < 300) return response;
    if (statusCode === 401) this.#refused = true;
    throw new KubeError(failureOf(response, await readBody(response)));
  }

  #requestOptions(): Promise<RequestOptions & { agent: Agent }> {
    if (!this.#options || this.#refused || Date.now() - this.#optionsAt > credentialsLifeMs) {
      this.#optionsAt = Date.now();
      this.#options = this.connection.requestOptions(this.#refused);
      this.#refused = false;
      this.#options.catch(() => {
        this.#options = undefined;
      });
    }
    return this.#options;
  }
}

function dropIdleSockets(agent: Agent): void {
  for (const sockets of Object.values(agent.freeSockets)) for (const socket of [...(sockets ?? [])]) socket.destroy();
}

export function readBody(response: IncomingMessage): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    response.on('data', (chunk) => chunks.push(chunk));
    response.on('end', () => resolve(Buffer.concat(chunks).toString()));
    response.on('error', reject);
  });
}

function failureOf({ statusCode: code = 0, headers }: IncomingMessage, text: string): FailureStatus {
  const answer = headers['content-type']?.includes('json') && text.startsWith('{') ? parseJson(text) : undefined;
  const status = (isRecord(answer) ? answer : {}) as Partial<FailureStatus>;
  const retryAfterSeconds = Number(headers['retry-after']) || status.details?.retryAfterSeconds;
  return {
    code,
    reason: status.reason,
    message: status.message ?? `the API server answered ${code}: ${text.trim().slice(0, 200)}`,
    details: { ...status.details, retryAfterSeconds },
  };
}

/** The API server's `Warning` headers, such as deprecations and admission warnings. */
function warningsOf({ headersDistinct }: IncomingMessage): string[] {
  return (headersDistinct.warning ?? []).map((header) =>
    Buffer.from(header, 'latin1')
      .toString()
      .replace(/^299 \S+ "(.*)"$/, '$1')
      .replace(/\\(.)/g, '$1'),
  );
}
