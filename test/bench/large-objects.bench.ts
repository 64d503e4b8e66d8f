// Peak memory in a namespace of 1 MiB ConfigMaps, behind ten small ones that make a first page look cheap.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import pMap from 'p-map';
import { unregister } from '../../lib/admission/registration/index.ts';
import { startCluster } from '../../lib/dev/local/cluster.ts';
import { ConfigMap } from '../../lib/kube/kinds.ts';
import { start } from '../support/cli.ts';
import { configMap, createNamespace } from '../support/objects.ts';
import { root, writeProject } from '../support/project.ts';
import { testRun } from '../support/run.ts';
import { deployStack } from '../support/stack.ts';
import { memoryOf, report, withPeakMemory } from './measure.ts';

const counts = process.env.PODLESS_OBJECTS ? [Number(process.env.PODLESS_OBJECTS)] : [300, 560];
const namespace = 'large';
const range = (length, from = 0) => Array.from({ length: length - from }, (_, index) => from + index);

// The API server's own cache would hold every object several times over.
const cluster = await startCluster({ flags: ['--watch-cache=false'] });
const { client } = cluster;

const reportPeak = (name, count, mebibytes) =>
  report(`${name} among ${count} objects of 1 MiB, peak memory`, mebibytes, ' MiB', { atMost: 400 });

const projectOf = (name, files = {}) =>
  writeProject({
    'podless.yaml': { name },
    'manifests/small.yaml': range(17).map((index) => configMap(`${name}-${index}`, namespace)),
    ...files,
  });

async function measureFunctions(count) {
  const directory = projectOf(`functions-${count}`, {
    'hooks/a.ts': `import { validate, watch } from 'podless'; import { ConfigMap } from 'podless/kinds';
      const options = { namespaces: ['${namespace}'] };
      export const seen = watch(ConfigMap, options, () => {});
      export const audited = validate(ConfigMap, options, () => {});`,
  });
  const app = await deployStack(directory, cluster, ['reconcile', 'validate', 'events', 'audit']);
  try {
    for (const name of ['reconcile', 'events', 'audit']) {
      assert.deepEqual((await app.invoke(name)).default.failures, []);
      reportPeak(name, count, memoryOf(app.stack.process(name).pid));
    }
    const all = await client.list(ConfigMap, { namespace, metadataOnly: true });
    assert.equal(JSON.parse(app.lines.find((line) => line.includes('HookRuns'))).HookRuns, all.length);
  } finally {
    await unregister(testRun(client, { name: `functions-${count}` })).finally(app.stop);
  }
}

/** The second apply has an inventory, and so reads what the first one wrote. */
async function measureCommand(count) {
  const args = [join(root, 'bin/podless.js'), 'apply', '--project', projectOf(`command-${count}`)];
  for (const which of ['first', 'second']) {
    const running = start(process.execPath, args, { env: { KUBECONFIG: cluster.kubeconfig } });
    const { code, stderr, mebibytes } = await withPeakMemory(running);
    assert.equal(code, 0, stderr);
    reportPeak(`a ${which} podless apply of 17 small objects`, count, mebibytes);
  }
}

try {
  await createNamespace(client, namespace);
  for (const index of range(10)) await client.create(configMap(`a-${index}`, namespace));
  const data = { text: 'x'.repeat(2 ** 20 - 1024) };
  const create = async (index) => void (await client.create(configMap(`big-${index}`, namespace, data)));
  for (const [step, count] of counts.entries()) {
    await pMap(range(count, counts[step - 1]), create, { concurrency: 4 });
    await measureFunctions(count);
    await measureCommand(count);
  }
} finally {
  await cluster.stop();
}
