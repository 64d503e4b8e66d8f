import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import type { Duplex } from 'node:stream';
import { fitsLambda, type HttpEvent, type HttpResult } from '../../aws/lambda/http.ts';
import { messageOf } from '../../core/errors.ts';
import type { Certificate } from './certificate.ts';

export interface Gateway {
  url: string;
  close(): Promise<void>;
}

/** Gives undefined for a path that no function serves. */
export type Dispatch = (event: HttpEvent) => Promise<HttpResult> | undefined;

// API Gateway's limit.
const maxPayloadBytes = 10 * 1024 * 1024;

/** The parts of an HTTP API event (payload 2.0) that our functions read. */
function eventOf({ url = '/', method, headers }: IncomingMessage, body: string): HttpEvent {
  const [rawPath, rawQueryString = ''] = url.split('?', 2);
  return {
    version: '2.0',
    rawPath,
    rawQueryString,
    queryStringParameters: Object.fromEntries(new URLSearchParams(rawQueryString)),
    headers,
    cookies: headers.cookie?.split(/;\s*/),
    requestContext: { http: { method, path: rawPath } },
    body,
    isBase64Encoded: false,
  } as HttpEvent;
}

const refusal = (statusCode: number, message: string): HttpResult => ({
  statusCode,
  body: JSON.stringify({ message }),
});

function send(
  response: ServerResponse,
  { statusCode = 200, headers, cookies, body = '', isBase64Encoded }: HttpResult,
): void {
  response.statusCode = statusCode;
  for (const [name, value] of Object.entries(headers ?? {})) response.setHeader(name, String(value));
  if (cookies) response.setHeader('set-cookie', cookies);
  response.end(isBase64Encoded ? Buffer.from(body, 'base64') : body);
}

/** Stands in for API Gateway, on loopback. serverless-offline would print each URL, and so its token. */
export async function startGateway(certificate: Certificate, dispatch: Dispatch, port = 0): Promise<Gateway> {
  const server = createServer(certificate, (request, response) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    request.on('data', (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes <= maxPayloadBytes) chunks.push(chunk);
    });
    request.on('end', async () => {
      const event = eventOf(request, Buffer.concat(chunks).toString());
      if (bytes > maxPayloadBytes || !fitsLambda(event))
        return send(response, refusal(413, 'Request Entity Too Large'));
      const result =
        (await dispatch(event)?.catch((error) => refusal(500, messageOf(error)))) ?? refusal(404, 'Not Found');
      send(response, fitsLambda(result) ? result : refusal(500, "the answer is over Lambda's limit of 6 MiB"));
    });
  });
  // The API server keeps idle connections for 90 s, and does not retry on one that we closed.
  server.keepAliveTimeout = 120_000;
  // closeAllConnections would miss one that is still shaking hands, and close would wait for it.
  const sockets = new Set<Duplex>();
  server.on('connection', (socket) => {
    sockets.add(socket.on('close', () => sockets.delete(socket)));
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return {
    url: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async close() {
      const closed = once(server.close(), 'close');
      for (const socket of sockets) socket.destroy();
      await closed;
    },
  };
}
