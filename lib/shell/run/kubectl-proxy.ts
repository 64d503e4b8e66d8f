/** Stands between a shell hook's kubectl and the API server, to make writes dry runs or to learn which Secrets it reads. */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import {
  type ClientRequest,
  createServer,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type ServerResponse,
} from 'node:http';
import { request } from 'node:https';
import type { AddressInfo } from 'node:net';
import { createInterface } from 'node:readline';
import type { Duplex } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { messageOf } from '../../core/errors.ts';
import type { Connection } from '../../kube/connection.ts';

// These subresources reach a container or a node, so they have no dry run.
const connectSubresources =
  /^\/+api\/+v1\/+(namespaces\/+[^/]+\/+)?(pods|services|nodes)\/+[^/]+\/+(exec|attach|portforward|proxy)/;

function refuse(response: ServerResponse, code: number, message: string): void {
  if (response.headersSent) response.destroy();
  else {
    response.writeHead(code, { 'content-type': 'application/json' });
    response.end(JSON.stringify({ apiVersion: 'v1', kind: 'Status', status: 'Failure', code, message }));
  }
}

export interface ProxyOptions {
  /** Every write becomes a dry run. */
  dryRun: boolean;
  /** Told of the Secrets in a response before the hook gets it. */
  onSecrets(secrets: unknown[]): void;
}

const secretsPath = /^\/+api\/+v1\/+(watch\/+)?(namespaces\/+[^/]+\/+)?secrets(\/|$)/;

/** A response holds one Secret, a list or a table of them, or a watch event. A list's items do not name their kind. */
function secretsIn(json: string): unknown[] {
  const body = JSON.parse(json.startsWith('{') ? json : '{}');
  const { items, rows, ...one } = body.object ?? body;
  const objects: object[] = items ?? rows?.map(({ object }: { object: object }) => object) ?? [one];
  return objects.map((object) => ({ ...object, apiVersion: 'v1', kind: 'Secret' }));
}

/** Passes a response on. The API server ends each JSON value with a newline, and has none inside unless asked to. */
async function* reportingSecrets(answer: IncomingMessage, { onSecrets }: ProxyOptions): AsyncGenerator<string> {
  for await (const line of createInterface({ input: answer })) {
    onSecrets(secretsIn(line));
    yield `${line}\n`;
  }
  if (!answer.complete) throw new Error('the response was cut short');
}

async function send(
  connection: Connection,
  url: URL,
  method: string | undefined,
  headers: IncomingHttpHeaders,
): Promise<ClientRequest> {
  const { server } = connection;
  const options = await connection.requestOptions();
  const { host: _host, authorization: _authorization, ...passed } = headers;
  const path = server.pathname.replace(/\/$/, '') + url.pathname + url.search;
  return request(server, { ...options, method, path, headers: { ...passed, ...options.headers } });
}

async function forward(
  connection: Connection,
  url: URL,
  [incoming, response]: [IncomingMessage, ServerResponse],
  options: ProxyOptions,
): Promise<void> {
  const { method, headers } = incoming;
  const path = decodeURIComponent(url.pathname);
  // A DELETE takes `dryRun` from its body, not the URL, and kubectl would then wait forever for the object to go.
  if (options.dryRun && (method === 'DELETE' || connectSubresources.test(path))) {
    return refuse(response, 403, 'a hook cannot do this in a dry run');
  }
  if (options.dryRun && method !== 'GET') url.searchParams.set('dryRun', 'All');
  const holdsSecrets = secretsPath.test(path);
  if (holdsSecrets) {
    url.searchParams.set('pretty', 'false');
    const asJson = headers.accept?.split(',').filter((type) => type.includes('application/json'));
    Object.assign(headers, { accept: asJson?.join() || 'application/json', 'accept-encoding': 'identity' });
  }
  const outgoing = await send(connection, url, method, headers);
  response.on('close', () => response.writableFinished || outgoing.destroy());
  const [[answer]] = await Promise.all([once(outgoing, 'response'), pipeline(incoming, outgoing)]);
  if (holdsSecrets) delete answer.headers['content-length'];
  response.writeHead(answer.statusCode, answer.headers).flushHeaders();
  await pipeline(holdsSecrets ? reportingSecrets(answer, options) : answer, response);
}

/** Joins the two sockets of a `kubectl exec`, `attach`, `cp` or `port-forward`. */
async function tunnel(connection: Connection, url: URL, incoming: IncomingMessage, socket: Duplex): Promise<void> {
  const outgoing = (await send(connection, url, incoming.method, incoming.headers)).end();
  socket.on('close', () => outgoing.destroy());
  const [answer, upstream, early] = await Promise.race([once(outgoing, 'upgrade'), once(outgoing, 'response')]);
  const { 'transfer-encoding': _encoding, ...headers } = answer.headers;
  const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
  socket.write(`HTTP/1.1 ${answer.statusCode} ${answer.statusMessage}\r\n${lines.join('')}\r\n`);
  if (!upstream) return pipeline(answer, socket);
  socket.write(early);
  upstream.on('error', () => socket.destroy());
  socket.on('close', () => upstream.destroy());
  socket.pipe(upstream).pipe(socket);
}

/** Starts a loopback proxy to the API server. The hook never sees the credentials. */
export async function startKubectlProxy(
  connection: Connection,
  options: ProxyOptions,
): Promise<{ kubeconfig: string; close(): void }> {
  // kubectl sends no token over plain HTTP, so the secret that keeps other processes out is in the path.
  const prefix = `/${randomUUID()}`;
  const urlOf = ({ url }: IncomingMessage): URL | null =>
    url?.startsWith(`${prefix}/`) ? URL.parse(`http://proxy${url.slice(prefix.length)}`) : null;
  const proxy = createServer((incoming, response) => {
    const url = urlOf(incoming);
    if (!url) return refuse(response, 404, 'not found');
    forward(connection, url, [incoming, response], options).catch((error) => refuse(response, 502, messageOf(error)));
  });
  // With no listener, Node treats an upgrade as an ordinary request, which a dry run then refuses.
  if (!options.dryRun) {
    proxy.on('upgrade', (incoming, socket) => {
      const url = urlOf(incoming);
      socket.on('error', () => socket.destroy());
      if (!url || secretsPath.test(url.pathname)) socket.destroy();
      else tunnel(connection, url, incoming, socket).catch(() => socket.destroy());
    });
  }
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const server = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}${prefix}`;
  const name = 'podless';
  return {
    kubeconfig: JSON.stringify({
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': name,
      clusters: [{ name, cluster: { server } }],
      contexts: [{ name, context: { cluster: name, namespace: connection.namespace } }],
    }),
    close: () => proxy.close().closeAllConnections(),
  };
}
