import assert from 'node:assert/strict';
import { join } from 'node:path';
import pMap from 'p-map';
import { startCluster } from '../../lib/dev/local/cluster.ts';
import { platform } from '../e2e/platform/objects.ts';
import { exec } from '../support/cli.ts';
import { deployment, pod } from '../support/objects.ts';
import { scratchFolder, writeFiles } from '../support/project.ts';
import { ms, report, sideBySide, timed } from './measure.ts';

const namespaces = Array.from({ length: 50 }, (_, index) => ({
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name: `team-${index}`, labels: { team: `team-${index}` } },
}));

/** Pods and Deployments in turn, which all go through a mutator and a validator. One in ten is privileged. */
const workloads = (count: number) =>
  Array.from({ length: count }, (_, index) =>
    (index % 2 ? deployment : pod)(`app-${index}`, `team-${index % namespaces.length}`, {
      ports: [{ containerPort: 8080 }],
      env: [{ name: 'INDEX', value: String(index) }],
      resources: { limits: { cpu: '500m', memory: '128Mi' } },
      securityContext: { privileged: index % 10 === 0 },
    }),
  );

/** Times a whole process, whose last line must hold `answer`. */
const node = (args: string[], answer: string) => () =>
  timed(async () => {
    const { stdout, stderr } = await exec(process.execPath, args);
    assert.ok(stdout.trim().split('\n').at(-1).includes(answer), stdout.slice(-200) + stderr);
  });

const podless = (...args: string[]) => ['bin/podless.js', ...args, '--project', platform];

function compare(name: string, { floor, own }) {
  report(name, own / floor, 'x', { detail: `${ms(own)}, ${ms(floor)}` });
}

for (const count of [1, 5000, 50_000]) {
  const folder = writeFiles(scratchFolder(), { 'all.yaml': workloads(count), 'namespaces.yaml': namespaces });
  const file = join(folder, 'all.yaml');
  const parse = `console.log(require('js-yaml').loadAll(fs.readFileSync(process.argv[1], 'utf8')).length)`;
  const figures = await sideBySide({ 1: 11, 5000: 3 }[count] ?? 1, {
    floor: node(['-e', parse, file], String(count)),
    own: node(
      podless('check', file, '--with', join(folder, 'namespaces.yaml')),
      `checked: ${Math.ceil(count / 10)} denied`,
    ),
  });
  compare(`check of ${count} objects, against a Node process that only parses them`, figures);
}

const api = await startCluster();
try {
  const createAll = (objects) => pMap(objects, (object) => api.client.create(object), { concurrency: 20 });
  await createAll(namespaces);
  const list = `const lists = await Promise.all(['/api/v1/pods', '/apis/apps/v1/deployments'].map(async (path) =>
    (await fetch('${api.server}' + path, { headers: { authorization: 'Bearer ${api.token}' } })).json()));
    console.log(lists[0].items.length + lists[1].items.length);`;
  writeFiles(join(api.kubeconfig, '..'), { 'list.mjs': list });
  process.env.NODE_EXTRA_CA_CERTS = join(api.kubeconfig, '../tls.crt');
  let stored = 0;
  for (const count of [1000, 10_000]) {
    await createAll(workloads(count).slice(stored));
    stored = count;
    const figures = await sideBySide(3, {
      floor: node([join(api.kubeconfig, '../list.mjs')], String(count)),
      own: node(podless('audit', '--kubeconfig', api.kubeconfig), `${count} objects audited: ${count / 10} denials`),
    });
    compare(`audit of ${count} objects, against a Node process that only lists them`, figures);
  }
} finally {
  await api.stop();
}
