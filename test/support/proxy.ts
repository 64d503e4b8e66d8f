import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { Agent, createServer, request } from 'node:https';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { KubeClient } from '../../lib/kube/client.ts';
import { localConnection } from '../../lib/kube/connection.ts';
import { printKubeconfig } from '../../lib/kube/print-kubeconfig.ts';
import { scratchFolder } from './project.ts';

export interface Seen {
  method: string;
  url: string;
  body: string;
  headers: Record<string, string>;
}

/**
 * `reset` drops the socket before the API server sees the request, `lose-reply` after it has acted, and `cut` halfway
 * through the answer. `stall` never answers. A `code` is answered in the API server's place.
 */
export type Fault = 'reset' | 'lose-reply' | 'cut' | 'stall' | { code: number; headers?: object; body?: unknown };

function answerWith(response, { code, headers, body }) {
  response.writeHead(code, { 'content-type': 'application/json', ...headers });
  response.end(JSON.stringify(body ?? { kind: 'Status', status: 'Failure', code, message: `injected ${code}` }));
}

/** An HTTPS proxy on loopback in front of a local cluster. It records requests, and injects what `fault` returns. */
export async function startProxy(cluster) {
  const agent = new Agent({ keepAlive: true, ca: cluster.certificate.cert });

  function forward({ method, url, headers }, body, response, fault) {
    const upstream = request(cluster.server + url, { method, headers, agent }, (answer) => {
      answer.on('error', () => response.destroy());
      if (fault === 'lose-reply') return answer.resume().on('end', () => response.destroy());
      response.writeHead(answer.statusCode, answer.headersDistinct);
      if (fault === 'cut')
        return answer.once('data', (data) => response.write(data.subarray(0, 20), () => response.destroy()));
      if (url.includes('watch=')) response.flushHeaders();
      return answer.pipe(response);
    });
    upstream.on('error', () => response.destroy()).end(body);
    response.on('close', () => response.writableFinished || upstream.destroy());
  }

  const server = createServer(cluster.certificate, async (incoming, response) => {
    const body = await buffer(incoming).catch(() => undefined);
    if (!body) return;
    const seen = {
      method: incoming.method,
      url: incoming.url,
      headers: incoming.headers,
      body: body.toString(),
    } as Seen;
    proxy.requests.push(seen);
    const fault = await proxy.fault(seen);
    if (proxy.delayMs) await sleep(proxy.delayMs);
    if (fault === 'reset') incoming.socket.destroy();
    else if (typeof fault === 'object') answerWith(response, fault);
    else if (fault !== 'stall') forward(incoming, body, response, fault);
  });
  server.keepAliveTimeout = 120_000;
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const url = `https://127.0.0.1:${server.address().port}`;
  const kubeconfig = join(scratchFolder(), 'kubeconfig');
  writeFileSync(kubeconfig, printKubeconfig({ server: url, ca: cluster.certificate.cert, token: cluster.token }));

  const proxy = {
    ...cluster,
    server: url,
    kubeconfig,
    client: KubeClient.connect(localConnection({ kubeconfig })),
    requests: [] as Seen[],
    /** Added to each round trip. */
    delayMs: 0,
    fault: (_seen: Seen): Fault | undefined | Promise<Fault | undefined> => undefined,
    /** Injects `fault` into the next `times` requests that match. */
    inject(matches: (seen: Seen) => boolean, fault: Fault, times = 1) {
      let left = times;
      proxy.fault = (seen) => (matches(seen) && left-- > 0 ? fault : undefined);
    },
    /** The requests that could change stored objects, apart from Leases. */
    writes: () => proxy.requests.filter(({ method, url }) => method !== 'GET' && !/\/leases|dryRun=|reviews/.test(url)),
    reset() {
      Object.assign(proxy, { requests: [], fault: () => undefined, delayMs: 0 });
    },
    dropConnections: () => server.closeAllConnections(),
    async stop() {
      server.close();
      server.closeAllConnections();
      agent.destroy();
    },
  };
  return proxy;
}
