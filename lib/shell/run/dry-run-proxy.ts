import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { request } from 'node:https';
import type { AddressInfo } from 'node:net';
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

async function forward(
  connection: Connection,
  url: URL,
  incoming: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const { method, headers } = incoming;
  // A DELETE takes `dryRun` from its body, not the URL, and kubectl would then wait forever for the object to go.
  if (method === 'DELETE' || connectSubresources.test(decodeURIComponent(url.pathname))) {
    return refuse(response, 403, 'a hook cannot do this in a dry run');
  }
  if (method !== 'GET') url.searchParams.set('dryRun', 'All');
  const { server } = connection;
  const options = await connection.requestOptions();
  const outgoing = request(server, {
    ...options,
    method,
    path: server.pathname.replace(/\/$/, '') + url.pathname + url.search,
    headers: { accept: headers.accept ?? '*/*', 'content-type': headers['content-type'] ?? '', ...options.headers },
  });
  response.on('close', () => response.writableFinished || outgoing.destroy());
  const [[answer]] = await Promise.all([once(outgoing, 'response'), pipeline(incoming, outgoing)]);
  await pipeline(answer, response.writeHead(answer.statusCode, answer.headers));
}

/** Starts a loopback proxy to the API server that makes every write a dry run. The hook never sees the credentials. */
export async function startDryRunProxy(connection: Connection): Promise<{ kubeconfig: string; close(): void }> {
  // kubectl sends no token over plain HTTP, so the secret that keeps other processes out is in the path.
  const prefix = `/${randomUUID()}`;
  const proxy = createServer((incoming, response) => {
    const url = incoming.url?.startsWith(`${prefix}/`) && URL.parse(`http://proxy${incoming.url.slice(prefix.length)}`);
    if (!url) return refuse(response, 404, 'not found');
    forward(connection, url, incoming, response).catch((error) => refuse(response, 502, messageOf(error)));
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const server = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}${prefix}`;
  const name = 'dry-run';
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
