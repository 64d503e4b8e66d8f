import { join } from 'node:path';
import { scratchFolder, writeFiles } from '../support/project.ts';
import { report, sideBySide } from './measure.ts';
import { compare, namespaces, node, podless, workloads } from './workloads.ts';

const times = {};
for (const count of [1, 5000, 50_000]) {
  const folder = writeFiles(scratchFolder(), { 'all.yaml': workloads(count), 'namespaces.yaml': namespaces });
  const file = join(folder, 'all.yaml');
  const parse = `console.log(require('js-yaml').loadAll(fs.readFileSync(process.argv[1], 'utf8')).length)`;
  const figures = await sideBySide(count === 1 ? 11 : 3, {
    floor: node(['-e', parse, file], String(count)),
    own: node(
      podless('check', file, '--with', join(folder, 'namespaces.yaml')),
      `checked: ${Math.ceil(count / 10)} denied`,
    ),
  });
  compare(`check of ${count} objects, against a Node process that only parses them`, figures);
  times[count] = figures.own;
}
report('check of 50,000 objects, against 5,000', times[50_000] / times[5000], 'x', { atMost: 12 });
