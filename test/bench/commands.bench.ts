// The commands that no other benchmark covers, as users run them.
import assert from 'node:assert/strict';
import { appendFileSync, cpSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startCluster } from '../../lib/dev/local/cluster.ts';
import { exec, start } from '../support/cli.ts';
import { root, scratchFolder, writeProject } from '../support/project.ts';
import { median, ms, report, sideBySide, timed } from './measure.ts';

const bin = join(root, 'bin/podless.js');
const platform = scratchFolder();
cpSync(join(root, 'examples/platform'), platform, { recursive: true });

const validator = (index) => `import { deny, validate } from 'podless';
  export const v${index} = validate({ apiVersion: 'example.com/v1', kind: 'Kind${index}' }, () => deny('no'));`;
const projectOf = (files) =>
  writeProject(
    Object.fromEntries(Array.from({ length: files }, (_, index) => [`hooks/${index}.ts`, validator(index)])),
  );

const node =
  (...args) =>
  () =>
    timed(async () => {
      const { code, stderr } = await exec(process.execPath, args);
      assert.equal(code, 0, stderr);
    });

const { bare, ...commands } = await sideBySide(7, {
  bare: node('-e', ''),
  '--help': node(bin, '--help'),
  'hooks, on examples/platform': node(bin, 'hooks', '--project', platform),
  'hooks, on 100 files': node(bin, 'hooks', '--project', projectOf(100)),
  'hooks, on 1,000 files': node(bin, 'hooks', '--project', projectOf(1000)),
});
for (const [name, time] of Object.entries(commands)) {
  report(`podless ${name}`, time, ' ms', { detail: `bare Node ${ms(bare)}` });
}

let cluster;
const clusterMs = await timed(async () => {
  cluster = await startCluster();
});
await cluster.stop();

const dev = start(process.execPath, [bin, 'dev', '--project', platform]);
async function printed(word, times) {
  for (let waited = 0; dev.output.stdout.split(word).length <= times; waited += 10) {
    assert.ok(dev.child.exitCode === null && waited < 60_000, dev.output.stderr);
    await sleep(10);
  }
}
try {
  report('podless dev on examples/platform, to Ready', await timed(() => printed('Ready.', 1)), ' ms', {
    detail: `etcd and kube-apiserver alone ${ms(clusterMs)}`,
  });
  const reloads = [];
  for (let count = 1; count <= 5; count++) {
    await sleep(2000);
    appendFileSync(join(platform, 'hooks/no-privileged.ts'), `export const edit${count} = ${count};\n`);
    reloads.push(await timed(() => printed('Reloaded.', count)));
  }
  report('Its reload', median(reloads), ' ms');
  const flags = ['--project', platform, '--kubeconfig', join(platform, '.podless/kubeconfig')];
  for (const command of ['doctor', 'pause', 'resume']) {
    report(`podless ${command}`, await node(bin, command, ...flags)(), ' ms');
  }
} finally {
  dev.child.kill('SIGINT');
  await dev.done;
}
