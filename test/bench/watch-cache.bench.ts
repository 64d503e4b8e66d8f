// How long the API server takes to fill the watch cache of a converted version, when the gateway delays each call.
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { Deadline } from '../../lib/core/deadline.ts';
import { poll } from '../../lib/core/poll.ts';
import { loopbackCertificate } from '../../lib/dev/local/certificate.ts';
import { startCluster } from '../../lib/dev/local/cluster.ts';
import { FunctionProcess } from '../../lib/dev/local/function-process.ts';
import { startGateway } from '../../lib/dev/local/gateway.ts';
import { crd } from '../support/objects.ts';
import { routePath } from '../support/review.ts';
import { report } from './measure.ts';
import { packageHooks, secret } from './webhooks/servers.ts';

const [count, delayMs] = [300, 30];
const { convert } = await packageHooks(
  `const at = (version) => ({ apiVersion: 'example.com/' + version, kind: 'Widget' });
  export const toV2 = convert(at('v1'), at('v2'), { up: (w) => w, down: (w) => w });`,
  ['convert'],
);
const folder = dirname(convert);
const converter = new FunctionProcess({ folder, env: { PODLESS_SECRETS: secret }, timeoutMs: 30_000, onLine() {} });
const certificate = await loopbackCertificate();
const calls = [];
let [active, mostActive] = [0, 0];
const gateway = await startGateway(certificate, async (event) => {
  mostActive = Math.max(mostActive, ++active);
  await sleep(delayMs);
  const result = await converter.invoke(event);
  active--;
  calls.push({ at: performance.now(), objects: JSON.parse(event.body).request.objects.length });
  return result;
});
const cluster = await startCluster();
try {
  const { client } = cluster;
  await client.apply(crd('Widget', { versions: ['v1'] }));
  const create = (index) =>
    client.create({
      apiVersion: 'example.com/v1',
      kind: 'Widget',
      metadata: { name: `w${index}`, namespace: 'default' },
    });
  await poll(new Deadline(30_000), () => create(0).catch(() => undefined));
  await pMap(Array(count - 1).keys(), (index) => create(index + 1), { concurrency: 8 });

  const converted = crd('Widget', { versions: ['v1', 'v2'] });
  const url = gateway.url + routePath(secret, 'convert', 'widgets.example.com');
  const webhook = { clientConfig: { url, caBundle: btoa(certificate.cert) }, conversionReviewVersions: ['v1'] };
  converted.spec.conversion = { strategy: 'Webhook', webhook };
  await client.apply(converted);
  // Any request starts the caches of all versions, and one for the storage version converts nothing itself.
  await poll(new Deadline(120_000), async () => {
    await client.get({ apiVersion: 'example.com/v1', kind: 'Widget' }, { name: 'w0', namespace: 'default' });
    return calls.reduce((sum, { objects }) => sum + objects, 0) >= count || undefined;
  });
  const eachMs = (calls.at(-1).at - calls[0].at) / (calls.length - 1);
  report(`filling the watch cache with ${count} objects, ${delayMs} ms away`, eachMs, ' ms an object', {
    detail: `${calls.length} calls, at most ${mostActive} at once; five minutes allow ${Math.floor(300_000 / eachMs)} objects`,
  });
} finally {
  await Promise.all([cluster.stop(), gateway.close(), converter.kill()]);
}
