/** Real projects' manifests, where the test data is present. kubectl is the oracle. */
import { cpSync, existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, it } from 'vitest';
import { startCluster } from '../../lib/dev/local/cluster.ts';
import { kubectl, podless } from '../support/cli.ts';
import { uniqueName } from '../support/objects.ts';
import { dataFolder, writeProject } from '../support/project.ts';
import { startProxy } from '../support/proxy.ts';
import { deployStack } from '../support/stack.ts';

const cleanUps = [];
afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});

async function deploy(directory, clusters, functions = ['reconcile']) {
  const deployed = await deployStack(directory, clusters, functions);
  cleanUps.push(deployed.stop);
  return deployed;
}

const setsFolder = dataFolder && join(dataFolder, 'manifests');
const sets =
  setsFolder && existsSync(setsFolder) ? readdirSync(setsFolder).filter((name) => !name.endsWith('.md')) : [];

describe.skipIf(sets.length === 0)('third-party manifests', () => {
  const interfaces = {
    async function(directory, proxy) {
      const deployed = await deploy(directory, proxy);
      return () => deployed.invoke('reconcile');
    },
    CLI:
      (directory, { kubeconfig }) =>
      async () =>
        expect(await podless(['apply', '--project', directory, '--kubeconfig', kubeconfig])).toMatchObject({ code: 0 }),
  };

  it.each(Object.keys(interfaces))(
    'apply in one run through the %s, as kubectl would',
    { timeout: 400_000 },
    async (way) => {
      const cluster = await startCluster();
      const proxy = await startProxy(cluster);
      cleanUps.push(cluster.stop, proxy.stop);
      for (const set of sets) {
        const directory = writeProject({ 'podless.yaml': { name: uniqueName('set') } });
        cpSync(join(setsFolder, set), join(directory, 'manifests', set), { recursive: true });
        const apply = await interfaces[way](directory, proxy);
        await apply();
        proxy.reset();
        await apply();
        expect(
          proxy.writes().map(({ url }) => url),
          set,
        ).toEqual([]);
        const diff = await kubectl(cluster, [
          'diff',
          '--server-side',
          '--force-conflicts',
          '-Rf',
          join(directory, 'manifests'),
        ]);
        expect(diff, set).toMatchObject({ code: 0, stdout: '' });
        rmSync(directory, { recursive: true });
      }
    },
  );
});
