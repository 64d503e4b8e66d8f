import assert from 'node:assert/strict';
import { Agent, get } from 'node:https';
import { text } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import pMap from 'p-map';
import { startCluster } from '../../lib/dev/local/cluster.ts';
import { healthOf } from '../../lib/health/index.ts';
import { Application } from '../../lib/status/application.ts';
import { applicationCrd } from '../../lib/status/application-crd.ts';
import { application, condition, createAll, installCrd, of, service, web } from '../status/objects.ts';
import { configMap, crd, createNamespace, pod } from '../support/objects.ts';
import { writeProject } from '../support/project.ts';
import { startProxy } from '../support/proxy.ts';
import { httpEvent, routePath } from '../support/review.ts';
import { deployStack } from '../support/stack.ts';
import { memoryOf, ms, report, sideBySide, timed } from './measure.ts';

const namespaces = 20;
const kinds = ['Deployment.apps', 'Pod', 'Service', 'ConfigMap', 'Database.example.com'];
const metadataOnly = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';
const lists = [
  ['/apis/app.k8s.io/v1beta1/applications'],
  ['/apis/apps/v1/deployments'],
  ['/api/v1/pods'],
  ['/api/v1/services'],
  ['/api/v1/configmaps', metadataOnly],
  ['/apis/example.com/v1/databases'],
];

/** Ten components. Every tenth Application has a Deployment that is short of Pods. */
function objectsOf(index: number) {
  const [name, namespace] = [`app-${index}`, `team-${index % namespaces}`];
  const several = (count, make) => Array.from({ length: count }, (_, n) => make(`${name}-${n}`, namespace, of(name)));
  const status = { conditions: [condition('Ready', 'True', 'Provisioned'), condition('Synced', 'True')] };
  return [
    application(name, namespace, kinds),
    web(name, namespace, of(name), index % 10 === 0 ? 1 : 3),
    ...several(1, (...[name, namespace, metadata]) => ({
      ...pod(name, namespace, {}, metadata),
      status: { phase: 'Succeeded' },
    })),
    ...several(2, service),
    ...several(3, (name, namespace, metadata) => configMap(name, namespace, { key: 'value' }, metadata)),
    ...several(3, (name, namespace, metadata) => ({
      apiVersion: 'example.com/v1',
      kind: 'Database',
      metadata: { name, namespace, ...metadata },
      spec: { size: 1 },
      status,
    })),
  ];
}

const cluster = await startCluster();
const { client } = cluster;
const agent = new Agent({ keepAlive: true, ca: cluster.certificate.cert });

/** The floor: the same objects in pages of the same size, every kind at once, with nothing but Node. */
async function listAndParse([path, accept = 'application/json']: string[]) {
  const headers = { accept, authorization: `Bearer ${cluster.token}` };
  let [count, next] = [0, ''];
  do {
    const url = `${cluster.server}${path}?limit=1000&continue=${next}`;
    const page = JSON.parse(await text(await new Promise((resolve) => get(url, { agent, headers }, resolve))));
    count += page.items.length;
    next = page.metadata.continue;
  } while (next);
  return count;
}

async function measure(deployed, total: number, atMost?: number) {
  const firstMs = await timed(() => deployed.invoke('status'));
  const { floor, podless } = await sideBySide(7, {
    floor: () =>
      timed(async () => assert((await Promise.all(lists.map(listAndParse))).reduce((a, b) => a + b) >= total * 11)),
    podless: () => timed(() => deployed.invoke('status')),
  });
  const stored = await client.list(Application);
  const tally = Object.groupBy(stored, ({ status }) => `${status.conditions[0].reason} ${status.componentsReady}`);
  assert.deepEqual([tally['Normal 10/10'].length, tally['InProgress 9/10'].length], [total * 0.9, total * 0.1]);
  report(
    `${total} Applications and ${total * 10} components, unchanged, against listing and parsing them`,
    podless / floor,
    'x',
    {
      atMost,
      detail: `${ms(podless)}, ${ms(floor)}; the first run, which stores the new ones, ${ms(firstMs)}`,
    },
  );
}

async function measurePage({ stack }) {
  const event = httpEvent(routePath(stack.endpoint.secret, 'page', 'clusters/default'), '', {
    headers: { 'accept-encoding': 'gzip' },
    requestContext: { http: { method: 'GET' } },
  });
  const ask = () => stack.process('page').invoke(event);
  const bytes = Buffer.from((await ask()).body, 'base64');
  assert.equal(JSON.parse(gunzipSync(bytes).toString()).roots.length, 1000);
  const { floor, podless } = await sideBySide(7, {
    floor: () => timed(() => listAndParse(lists[0])),
    podless: () => timed(ask),
  });
  report("the page's data for 1000 Applications, against listing and parsing them", podless / floor, 'x', {
    detail: `${ms(podless)}, ${ms(floor)}; ${Math.round(bytes.length / 1024)} KiB`,
  });
}

const stops = [cluster.stop, () => agent.destroy()];
try {
  const databases = crd('Database');
  // Without the subresource, one request makes an object with its status.
  databases.spec.versions[0].subresources = undefined;
  await Promise.all([installCrd(client, applicationCrd), installCrd(client, databases)]);
  await pMap(Array(namespaces).keys(), (index) => createNamespace(client, `team-${index}`));
  const create = (object) => (object.kind === 'Database' ? client.create(object) : createAll(client, [object]));
  const grow = (from, to) => pMap([...Array(to).keys()].slice(from).flatMap(objectsOf), create, { concurrency: 16 });

  const project = writeProject({});
  const deployed = await deployStack(project, cluster, ['status', 'page']);
  stops.unshift(deployed.stop);
  await grow(0, 100);
  await measure(deployed, 100);
  await grow(100, 1000);
  await measure(deployed, 1000, 1.5);
  report('peak memory of the function over all those runs', memoryOf(deployed.stack.process('status').pid), ' MiB', {
    atMost: 300,
  });

  await measurePage(deployed);

  const proxy = await startProxy(cluster);
  const watched = await deployStack(project, proxy, ['status']);
  stops.unshift(watched.stop, proxy.stop);
  proxy.reset();
  await watched.invoke('status');
  assert.deepEqual(proxy.writes(), []);
  console.log(`an unchanged run makes ${proxy.requests.length} requests, and writes only its Lease`);
} finally {
  for (const stop of stops) await stop();
}

for (const count of [1000, 10_000]) {
  const parents = Array.from({ length: count }, (_, index) => ({
    name: `p${index}`,
    conditions: [condition('Accepted', 'True', 'Accepted')],
  }));
  const json = JSON.stringify({
    apiVersion: 'example.com/v1',
    kind: 'Route',
    metadata: { name: 'r' },
    status: { parents },
  });
  const object = JSON.parse(json);
  assert.equal(healthOf(object).status, 'Normal');
  const { parse, judge } = await sideBySide(21, {
    parse: () => timed(() => JSON.parse(json)),
    judge: () => timed(() => healthOf(object)),
  });
  report(`healthOf on a status of ${count} parts, against parsing it`, judge / parse, 'x', {
    detail: `${ms(judge)}, ${ms(parse)}`,
  });
}
