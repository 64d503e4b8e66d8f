import assert from 'node:assert/strict';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import pMap from 'p-map';
import { startCluster } from '../../lib/dev/local/cluster.ts';
import { installReportCrds, PolicyReport, reportsOf } from '../audit/support.ts';
import { writeFiles, writeProject } from '../support/project.ts';
import { deployStack } from '../support/stack.ts';
import { memoryOf, ms, report, sideBySide, timed } from './measure.ts';
import { compare, namespaces, node, podless, workloads } from './workloads.ts';

const counts = process.env.PODLESS_OBJECTS ? [Number(process.env.PODLESS_OBJECTS)] : [1000, 10_000];
const api = await startCluster();
const createAll = (objects) => pMap(objects, (object) => api.client.create(object), { concurrency: 20 });

async function measureCommand(count: number) {
  const figures = await sideBySide(3, {
    floor: node([join(api.kubeconfig, '../list.mjs')], String(count)),
    own: node(podless('audit', '--kubeconfig', api.kubeconfig), `${count} objects audited: ${count / 10} denials`),
  });
  compare(`audit of ${count} objects, against a Node process that only lists them`, figures);
}

/** By the API server's own count. */
async function reportWrites(): Promise<number> {
  const metrics = await api.client.api.exchange({ path: '/metrics', accept: 'text/plain' }, text);
  const lines = metrics.match(/^apiserver_request_total.*resource="policyreports".*verb="(POST|PUT|DELETE)".*/gm) ?? [];
  return lines.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}

async function measureReports(count: number) {
  await installReportCrds(api.client);
  const project = writeProject({
    'podless.yaml': { name: 'bench' },
    'hooks/a.ts': `import { deny, validate } from 'podless'; import { Pod } from 'podless/kinds';
      const each = (check, message) => validate(Pod, ({ object }) => object.spec.containers.map((c) => !check(c) && deny(message)));
      export const unprivileged = each((c) => !c.securityContext?.privileged, 'is privileged');
      export const limited = each((c) => c.resources?.limits?.memory, 'has no memory limit');
      export const tagged = each((c) => c.image.includes(':'), 'has no tag');`,
  });
  const app = await deployStack(project, api, ['reconcile', 'validate', 'audit']);
  const finished = () => app.lines.filter((line) => line.includes('audit finished')).length;
  try {
    await app.invoke('reconcile');
    for (const [name, expected] of Object.entries({ 'first audit': count, 'unchanged audit': 0 })) {
      const [writesBefore, finishedBefore] = [await reportWrites(), finished()];
      let runs = 0;
      const time = await timed(async () => {
        for (; finished() === finishedBefore; runs++)
          assert.deepEqual((await app.invoke('audit')).default.failures, []);
      });
      const writes = (await reportWrites()) - writesBefore;
      assert.equal(writes, expected);
      const detail = `${writes} writes, ${runs} runs, ${ms(time / count)} for each object`;
      report(`${name} of ${count} objects by the function, with reports`, time / 1000, ' s', { detail });
    }
    report('peak memory of both', memoryOf(app.stack.process('audit').pid), ' MiB', { atMost: 300 });
    const reports = await reportsOf(api.client, 'bench', PolicyReport);
    assert.equal(reports.filter(({ summary }) => summary.fail > 0).length, count / 10);
  } finally {
    await app.stop();
  }
}

try {
  await createAll(namespaces);
  const list = `const lists = await Promise.all(['/api/v1/pods', '/apis/apps/v1/deployments'].map(async (path) =>
    (await fetch('${api.server}' + path, { headers: { authorization: 'Bearer ${api.token}' } })).json()));
    console.log(lists[0].items.length + lists[1].items.length);`;
  writeFiles(join(api.kubeconfig, '..'), { 'list.mjs': list });
  process.env.NODE_EXTRA_CA_CERTS = join(api.kubeconfig, '../tls.crt');
  let stored = 0;
  for (const count of counts) {
    await createAll(workloads(count).slice(stored));
    stored = count;
    await measureCommand(count);
  }
  await measureReports(stored);
} finally {
  await api.stop();
}
