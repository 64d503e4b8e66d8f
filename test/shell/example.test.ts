import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { clusterPrograms } from '../../lib/core/programs.ts';
import { kubectl, startPodless } from '../support/cli.ts';
import { root, scratchFolder } from '../support/project.ts';

describe('examples/shell under podless dev', () => {
  const directory = scratchFolder();
  let dev;
  let cluster;
  const run = (command) => kubectl(cluster, command.split(' '));
  const printed = async (command) => (await run(command)).stdout;

  beforeAll(async () => {
    cpSync(join(root, 'examples/shell'), directory, { recursive: true, filter: (path) => !path.endsWith('.podless') });
    cluster = { kubectl: join(await clusterPrograms(), 'kubectl'), kubeconfig: join(directory, '.podless/kubeconfig') };
    dev = startPodless(['dev', '--project', directory]);
    const ready = new Promise((resolve) =>
      dev.child.stdout.on('data', () => /^Ready/m.test(dev.output.stdout) && resolve()),
    );
    await Promise.race([ready, dev.done.then(({ stderr }) => Promise.reject(new Error(stderr)))]);
    await run('create namespace checkout');
    await run('label namespace checkout team=checkout');
  });
  afterAll(() => {
    dev.child.kill('SIGINT');
    return dev.done;
  });

  test('copies the settings, follows their changes, and shows its metric', async () => {
    const copy = () => printed('-n checkout get configmap settings -o jsonpath={.data.region}');
    await run('create configmap settings --from-literal region=eu');
    await expect.poll(copy).toBe('eu');
    await run('patch configmap settings -p {"data":{"region":"us"}}');
    await expect.poll(copy).toBe('us');
    await expect.poll(() => dev.output.stdout).toContain('[share-settings.sh] metrics: teams set 1');
  });

  test('refuses an image without a version', async () => {
    for (const image of ['nginx', 'nginx:latest', 'registry.example:5000/nginx']) {
      expect((await run(`-n checkout run web --image ${image}`)).stderr).toContain(`give a version for ${image}`);
    }
  });

  test("labels a Pod with its namespace's team", async () => {
    expect(await printed('-n checkout run web --image nginx:1.29 -o jsonpath={.metadata.labels}')).toBe(
      '{"run":"web","team":"checkout"}',
    );
    expect(dev.output.stderr).not.toMatch(/warning|error/);
  });
});
