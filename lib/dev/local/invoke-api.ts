import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { variables } from '../../aws/lambda/environment.ts';

export interface InvokeApi {
  /** Points `wake` at it. */
  env: Record<string, string>;
  close(): void;
}

/** Stands in for Lambda's asynchronous Invoke of `events`, on loopback. The function's random name is the credential. */
export async function startInvokeApi(invoke: (event: unknown) => void): Promise<InvokeApi> {
  const name = randomUUID();
  const server = createServer(async (request, response) => {
    const isInvoke =
      request.url === `/2015-03-31/functions/${name}/invocations` &&
      request.headers['x-amz-invocation-type'] === 'Event';
    const event = isInvoke ? await json(request).catch(() => undefined) : undefined;
    if (event) invoke(event);
    response.writeHead(event ? 202 : 400).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const env = {
    [variables.eventsFunction]: name,
    AWS_ENDPOINT_URL: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    AWS_REGION: 'local',
    AWS_ACCESS_KEY_ID: 'local',
    AWS_SECRET_ACCESS_KEY: 'local',
    AWS_SESSION_TOKEN: '',
  };
  return { env, close: () => void server.close() };
}
