import { once } from 'node:events';
import { request } from 'node:http';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { startKubectlProxy } from '../../../lib/shell/run/kubectl-proxy.ts';
import { kubectl } from '../../support/cli.ts';
import { useCluster } from '../../support/cluster.ts';
import { configMap, pod } from '../../support/objects.ts';
import { scratchFolder, writeFiles } from '../../support/project.ts';

const cluster = useCluster();
const secret = (name) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name, namespace: 'default' },
  data: { key: btoa(`value-of-${name}`) },
});

async function startProxy() {
  const seen = [];
  const onSecrets = (secrets) => seen.push(...secrets.flatMap(({ data }) => (data?.key ? atob(data.key) : [])));
  const { kubeconfig, close } = await startKubectlProxy(cluster.client.connection, { dryRun: false, onSecrets });
  onTestFinished(close);
  const through = { ...cluster, kubeconfig: join(writeFiles(scratchFolder(), { kubeconfig }), 'kubeconfig') };
  const { server } = JSON.parse(kubeconfig).clusters[0].cluster;
  return { seen, server, run: (command) => kubectl(through, command.split(' ')) };
}

beforeAll(async () => {
  await cluster.client.create(secret('a'));
});

test.each([
  'get secret a -o yaml',
  'get secrets -A -o json',
  'get secrets --sort-by .data.key',
  'describe secret a',
  'get --raw /api/v1/namespaces/default/secrets/a?pretty=true',
])('learns the values from kubectl %s', async (command) => {
  const { seen, run } = await startProxy();
  const result = await run(command);
  expect(result, result.stderr).toMatchObject({ code: 0 });
  expect(seen).toContain('value-of-a');
});

test('learns the values that kubectl creates, and passes an error on', async () => {
  const { seen, run } = await startProxy();
  expect((await run('create secret generic made --from-literal key=typed-in')).code).toBe(0);
  expect(seen).toEqual(['typed-in']);
  expect((await run('get secret absent')).stderr).toContain('secrets "absent" not found');
});

test('passes each event of a watch on as it comes, and learns its values first', async () => {
  const { seen, server } = await startProxy();
  const response = await fetch(`${server}/api/v1/namespaces/default/secrets?watch=1&fieldSelector=metadata.name=late`);
  await cluster.client.create(secret('late'));
  const { value } = await response.body.getReader().read();
  expect(Buffer.from(value).toString()).toContain('"ADDED"');
  expect(seen).toEqual(['value-of-late']);
});

test('carries an upgraded connection', async () => {
  const { server } = await startProxy();
  await cluster.client.create(configMap('first', 'default'));
  const headers = {
    connection: 'Upgrade',
    upgrade: 'websocket',
    origin: 'http://127.0.0.1',
    'sec-websocket-version': '13',
    'sec-websocket-key': btoa('sixteen-bytes-ok'),
  };
  const outgoing = request(`${server}/api/v1/namespaces/default/configmaps?watch=1&resourceVersion=0`, {
    headers,
  }).end();
  const [, socket, early] = await once(outgoing, 'upgrade');
  onTestFinished(() => void socket.destroy());
  let received = String(early);
  socket.on('data', (data) => {
    received += data;
  });
  await cluster.client.create(configMap('over-websocket', 'default'));
  await expect.poll(() => received).toContain('over-websocket');
});

test("passes on the API server's refusal of an exec", async () => {
  const { run } = await startProxy();
  await cluster.client.create(pod('unscheduled', 'default'));
  expect((await run('exec unscheduled -- true')).stderr).toContain('does not have a host assigned');
});
