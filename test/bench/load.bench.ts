// 100 clients write through the API server at once. Every verdict is checked, and the functions' memory is followed.
import assert from 'node:assert/strict';
import { startCluster } from '../../lib/dev/local/cluster.ts';
import { ConfigMap } from '../../lib/kube/kinds.ts';
import { configMap } from '../support/objects.ts';
import { writeProject } from '../support/project.ts';
import { deployStack } from '../support/stack.ts';
import { memoryOf, report, timed } from './measure.ts';

const [clients, writes, samples] = [100, 20_000, 10];
const routes = ['validate', 'mutate'];

// Both answer with their own object's name, so that a verdict given to the wrong request would show.
const hooks = `
  import { deny, mutate, validate } from 'podless';
  import { ConfigMap } from 'podless/kinds';
  export const stamp = mutate(ConfigMap, ({ object }) => { object.metadata.labels = { stamp: object.metadata.name }; });
  export const noThirds = validate(ConfigMap, async ({ object }) => {
    await new Promise((resolve) => setTimeout(resolve, object.data.n % 5));
    if (object.data.n % 3 === 0) return deny(object.metadata.labels.stamp + ' is a third');
  });`;

const cluster = await startCluster();
const app = await deployStack(writeProject({ 'hooks/a.ts': hooks }), cluster, [...routes, 'reconcile']);
try {
  await app.invoke('reconcile');
  const memory = [];
  let sent = 0;

  async function write(n) {
    const name = `c${n}`;
    const answer = await cluster.client.create(configMap(name, 'default', { n: String(n) })).catch(String);
    if (n % 3 === 0) assert.match(answer, new RegExp(`denied the request: noThirds: ${name} is a third$`));
    else assert.deepEqual(answer.metadata?.labels ?? answer, { stamp: name });
    if (n % (writes / samples) === 0)
      memory.push(routes.map((route) => memoryOf(app.stack.process(route).pid, 'VmRSS')));
  }

  async function client() {
    while (sent < writes) await write(++sent);
  }

  const elapsed = await timed(() => Promise.all(Array.from({ length: clients }, client)));
  const stored = await cluster.client.list(ConfigMap, { namespace: 'default', metadataOnly: true });
  assert.equal(stored.length, writes - Math.floor(writes / 3));
  report(`${writes} writes by ${clients} clients, every verdict right`, (writes / elapsed) * 1000, ' a second');
  routes.forEach((route, index) => {
    const series = memory.map((sample) => sample[index]);
    report(`Memory of ${route} at the end, against halfway`, series.at(-1) / series[samples / 2 - 1], 'x', {
      atMost: 1.1,
      detail: `${series.map((value) => value.toFixed(0)).join(' ')} MiB`,
    });
  });
} finally {
  await app.stop();
  await cluster.stop();
}
