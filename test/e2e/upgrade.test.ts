// Runs the first release against a cluster, and then today's code on what that release left there.
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { readInventory } from '../../lib/apply/inventory.ts';
import { buildFunctions } from '../../lib/build/functions.ts';
import { functionNames } from '../../lib/core/names.ts';
import { ConfigMap, Deployment, Secret } from '../../lib/kube/kinds.ts';
import { loadProject } from '../../lib/project/load.ts';
import { exec, podless } from '../support/cli.ts';
import { useCluster } from '../support/cluster.ts';
import { configMap, crd, createNamespace, deployment, pod } from '../support/objects.ts';
import { root, scratchFolder, writeFiles, writeProject } from '../support/project.ts';
import { deployStack } from '../support/stack.ts';

const release = '3356bd8';
const hasHistory = spawnSync('git', ['cat-file', '-e', release], { cwd: root }).status === 0;

const hooks = `
  import { deny, validate, watch } from 'podless';
  import { ConfigMap, Pod } from 'podless/kinds';
  export const noPods = validate(Pod, () => deny('no Pods'));
  export const paused = validate(Pod, () => deny('should be paused'));
  export const observer = watch(ConfigMap, { labels: { app: 'watched' } }, ({ type, object, log }) =>
    log.info('observer: ' + type + ' ' + object.metadata.name));
  export const holder = watch(ConfigMap, { labels: { app: 'held' }, finalizer: true }, ({ type, object, log }) =>
    log.info('holder: ' + type + ' ' + object.metadata.name));`;

const shellHook = `#!/usr/bin/env bash
if [[ $1 == --config ]]; then
  echo '{"configVersion":"v1","kubernetes":[{"kind":"Secret","jqFilter":".data","labelSelector":{"matchLabels":{"app":"watched"}}}]}'
else
  jq -r '.[] | "shell: \\(.watchEvent // .type) \\(.object.metadata.name // "")"' "$BINDING_CONTEXT_PATH"
fi`;

const secret = (name, password, labels = {}) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name, namespace: 'shop', labels },
  stringData: { password },
});
const manifestSecret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'login', namespace: 'shop' } };
const Application = { apiVersion: 'app.k8s.io/v1beta1', kind: 'Application' };
const web = deployment('web', 'shop');
const kept = [
  { ...web, spec: { ...web.spec, replicas: 2 } },
  configMap('kept', 'shop', { a: 'b' }, { labels: { app: 'shop' } }),
  { ...manifestSecret, stringData: { password: 'hunter2' } },
  configMap('deploy-hook', 'shop', {}, { annotations: { 'kluctl.io/hook': 'post-deploy' } }),
  {
    ...Application,
    metadata: { name: 'shop', namespace: 'shop' },
    spec: { selector: { matchLabels: { app: 'shop' } }, componentKinds: [{ group: '', kind: 'ConfigMap' }] },
  },
];

describe.skipIf(!hasHistory)('after an upgrade from the first release', () => {
  const cluster = useCluster();
  const functions = ['validate', 'reconcile', 'events', 'status', 'audit'];
  const checkout = scratchFolder();
  const project = writeProject({
    'podless.yaml': { name: 'shop' },
    'hooks/hooks.ts': hooks,
    'hooks/secrets.sh': shellHook,
    'crds/gear.yaml': crd('Gear'),
    'manifests/kept.yaml': kept,
  });
  const watched = { app: 'watched' };
  const get = (kind, name) => cluster.client.get(kind, { name, namespace: 'shop' });
  const applied = () => Promise.all([get(ConfigMap, 'kept'), get(Secret, 'login'), get(ConfigMap, 'deploy-hook')]);
  const calls = ({ lines }) =>
    lines.flatMap((line) => /"((?:observer|holder|shell): .*?)"/.exec(line)?.[1] ?? []).sort();
  let upgraded;
  let plainDigests;
  let before;

  async function stateText() {
    const state = await cluster.client.list(ConfigMap, { namespace: 'podless-shop' });
    const documents = state.flatMap(({ binaryData = {} }) => Object.values(binaryData));
    return documents.map((data) => gunzipSync(Buffer.from(data, 'base64'))).join();
  }

  async function runAll(deployed) {
    for (const name of ['reconcile', 'events', 'events', 'status', 'audit']) await deployed.invoke(name);
  }

  beforeAll(async () => {
    const install = `git archive ${release} | tar -x -C "$0" && cd "$0" && npm ci --omit=dev --ignore-scripts --no-audit --prefer-offline`;
    expect(await exec('sh', ['-c', install, checkout])).toMatchObject({ code: 0 });
    const { client } = cluster;
    await createNamespace(client, 'shop');
    await client.create(pod('old', 'shop'));
    for (const name of ['same', 'edited', 'removed']) {
      await client.apply(configMap(name, 'shop', {}, { labels: watched }));
      await client.apply(secret(name, 'first', watched));
    }
    await client.apply(configMap('held', 'shop', {}, { labels: { app: 'held' } }));

    const released = await import(join(checkout, 'test/support/stack.ts'));
    const old = await released.deployStack(project, cluster, functions);
    try {
      await runAll(old);
      const autoscaler = client.with({ fieldManager: 'kube-controller-manager' });
      await autoscaler.patch(Deployment, { ...web.metadata, subresource: 'scale' }, { spec: { replicas: 7 } });
      await old.invoke('reconcile');
      expect(await stateText()).toContain('"warning":".spec.replicas');
      const pause = ['pause', '--hook', 'paused', '--project', project, '--kubeconfig', cluster.kubeconfig];
      const paused = await exec(process.execPath, [join(checkout, 'lib/tooling/cli/main.ts'), ...pause]);
      expect(paused).toMatchObject({ code: 0 });
      expect(calls(old)).toContain('observer: Added same');
    } finally {
      await old.stop();
    }

    await client.apply(configMap('edited', 'shop', { a: 'b' }, { labels: watched }));
    await client.apply(secret('edited', 'second', watched));
    await client.patch(
      Secret,
      { name: 'same', namespace: 'shop' },
      { metadata: { annotations: { outside: 'filter' } } },
    );
    for (const name of ['removed', 'held']) await client.delete(ConfigMap, { name, namespace: 'shop' });
    plainDigests = (await stateText()).match(/(?<="(applied|live|digest|of)":"|"print":"#)\w{16}/g);
    before = await applied();
    upgraded = await deployStack(project, cluster, functions);
    await runAll(upgraded);
  }, 400_000);
  afterAll(() => upgraded?.stop());

  test('hooks hear of what changed in between, and of nothing else', async () => {
    // A shell hook is synchronized again whenever its function's code changes, as shell-operator's are by a restart.
    expect(calls(upgraded).filter((call) => !call.includes('Synchronization'))).toEqual([
      'holder: Deleted held',
      'observer: Deleted removed',
      'observer: Modified edited',
      'shell: Modified edited',
    ]);
    expect(await get(ConfigMap, 'held')).toBeUndefined();
  });

  test('applied objects are not written again, and deploy hooks do not run again', async () => {
    expect(before).not.toContain(undefined);
    expect(await applied()).toEqual(before);
  });

  test('no digest that the release stored is left', async () => {
    expect(plainDigests.length).toBeGreaterThan(6);
    const state = await stateText();
    expect(plainDigests.filter((digest) => state.includes(digest))).toEqual([]);
  });

  test('a field that the release left to an autoscaler stays with it, and is no conflict', async () => {
    expect((await get(Deployment, 'web')).spec.replicas).toBe(7);
    expect(await stateText()).not.toMatch(/"warning":|"conflict":/);
  });

  test("the release's inventory entries learn their file", async () => {
    const { objects } = await readInventory(cluster.client, 'shop');
    expect(objects.find(({ metadata }) => metadata.name === 'kept').source.file).toBe('manifests/kept.yaml');
  });

  test('the webhooks answer, and the paused hook stays paused', async () => {
    const denial = () => cluster.client.create(pod('new', 'shop')).catch(({ message }) => message);
    await expect.poll(denial).toMatch(/noPods: no Pods$/);
    expect(await denial()).not.toContain('should be paused');
  });

  test('the Application keeps its status', async () => {
    const shown = await podless(['status', '--project', project, '--kubeconfig', cluster.kubeconfig]);
    expect(shown).toMatchObject({ code: 0, stdout: expect.stringMatching(/shop\/shop +Normal/) });
  });

  test('an object that the release applied is pruned once it leaves the manifests', async () => {
    writeFiles(project, { 'manifests/kept.yaml': kept.filter(({ kind }) => kind !== 'Secret') });
    await upgraded.redeploy();
    await upgraded.invoke('reconcile');
    expect(await get(Secret, 'login')).toBeUndefined();
    expect(await get(ConfigMap, 'kept')).toBeDefined();
  });

  test("the release's examples build unchanged", async () => {
    const examples = readdirSync(join(checkout, 'examples')).map((name) => join(checkout, 'examples', name));
    expect(examples).toHaveLength(4);
    for (const folder of [...examples, join(checkout, 'template')]) {
      const loaded = await loadProject(folder);
      const target = { functions: functionNames, clusters: [loaded.settings], platform: 'local' };
      const built = await buildFunctions(loaded, { ...target, outDirectory: scratchFolder() });
      expect(built.flatMap(({ hooks }) => hooks)).toEqual(expect.arrayContaining(loaded.hooks.map(({ name }) => name)));
    }
  });
});
