// Peak memory in a namespace of 1 MiB ConfigMaps, behind ten small ones that make a first page look cheap.
import assert from 'node:assert/strict';
import pMap from 'p-map';
import { startCluster } from '../../lib/dev/local/cluster.ts';
import { configMap, createNamespace } from '../support/objects.ts';
import { writeProject } from '../support/project.ts';
import { deployStack } from '../support/stack.ts';
import { memoryOf, report } from './measure.ts';

const count = Number(process.env.PODLESS_OBJECTS ?? 560);
const namespace = 'large';
const range = (length) => Array.from({ length }, (_, index) => index);

const directory = writeProject({
  'podless.yaml': { name: 'large' },
  'manifests/small.yaml': range(17).map((index) => configMap(`applied-${index}`, namespace)),
  'hooks/a.ts': `import { validate, watch } from 'podless'; import { ConfigMap } from 'podless/kinds';
    const options = { namespaces: ['${namespace}'] };
    export const seen = watch(ConfigMap, options, () => {});
    export const audited = validate(ConfigMap, options, () => {});`,
});
// The API server's own cache would hold every object several times over.
const cluster = await startCluster({ flags: ['--watch-cache=false'] });
let app;
try {
  await createNamespace(cluster.client, namespace);
  for (const index of range(10)) await cluster.client.create(configMap(`a-${index}`, namespace));
  const data = { text: 'x'.repeat(2 ** 20 - 1024) };
  await pMap(range(count), (index) => cluster.client.create(configMap(`big-${index}`, namespace, data)), {
    concurrency: 4,
  });
  app = await deployStack(directory, cluster, ['reconcile', 'validate', 'events', 'audit']);
  for (const name of ['reconcile', 'events', 'audit']) {
    assert.deepEqual((await app.invoke(name)).default.failures, []);
    report(`${name} among ${count} objects of 1 MiB, peak memory`, memoryOf(app.stack.process(name).pid), ' MiB', {
      atMost: 400,
    });
  }
  assert.equal(JSON.parse(app.lines.find((line) => line.includes('HookRuns'))).HookRuns, count + 27);
} finally {
  await app?.stop();
  await cluster.stop();
}
