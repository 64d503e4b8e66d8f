// What `events` writes for one created object, as the number of watched objects grows.
import assert from 'node:assert/strict';
import pMap from 'p-map';
import { startCluster } from '../../lib/dev/local/cluster.ts';
import { configMap, createNamespace } from '../support/objects.ts';
import { writeProject } from '../support/project.ts';
import { startProxy } from '../support/proxy.ts';
import { deployStack } from '../support/stack.ts';
import { report } from './measure.ts';

const namespace = 'watched';
const directory = writeProject({
  'hooks/a.ts': `import { watch } from 'podless'; import { ConfigMap } from 'podless/kinds';
    export const seen = watch(ConfigMap, { namespaces: ['${namespace}'] }, () => {});`,
});
const cluster = await startCluster();
const proxy = await startProxy(cluster);
let app;
let made = 0;

/** Creates objects, runs the function, and returns the KiB that it wrote, apart from its Lease. */
async function writtenFor(creates) {
  const create = async () => void (await cluster.client.create(configMap(`app-${made++}`, namespace)));
  await pMap(Array(creates), create, { concurrency: 32 });
  proxy.reset();
  assert.deepEqual((await app.invoke('events')).default.failures, []);
  assert.notEqual(proxy.writes().length, 0);
  return proxy.writes().reduce((bytes, { body }) => bytes + body.length, 0) / 1024;
}

try {
  await createNamespace(cluster.client, namespace);
  app = await deployStack(directory, proxy, ['events']);
  for (const count of [5000, 50_000]) {
    await writtenFor(count - made);
    const first = await writtenFor(1);
    // A segment of the journal holds 128 changes.
    await writtenFor(125);
    report(`one create among ${count} objects writes`, await writtenFor(1), ' KiB', {
      atMost: 16,
      detail: `${first.toFixed(2)} KiB into an empty segment of the journal, where this one was nearly full`,
    });
  }
} finally {
  await app?.stop();
  await proxy.stop();
  await cluster.stop();
}
