import { once } from 'node:events';
import { cpSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { generateIdentity, identityToRecipient } from 'age-encryption';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { parseYaml } from '../../lib/core/yaml/index.ts';
import { ConfigMap, Deployment, Secret } from '../../lib/kube/kinds.ts';
import { podless } from '../support/cli.ts';
import { useCluster } from '../support/cluster.ts';
import { configMap, crd, createNamespace, uniqueName } from '../support/objects.ts';
import { dataFolder, root, scratchFolder, writeFiles, writeProject } from '../support/project.ts';
import { deployStack } from '../support/stack.ts';
import { chart, encrypt, localRelease, under } from './load/support.ts';
import { secret } from './support.ts';

const cluster = useCluster();
const run = (command, directory, env = {}, ...more) =>
  podless([command, '--project', directory, '--kubeconfig', cluster.kubeconfig, ...more], { env });
const projectWith = (files, settings = {}) =>
  writeProject({ 'podless.yaml': { name: uniqueName('p'), ...settings }, ...under('manifests', files) });

/** Applies, and gives what was written. */
async function apply(directory, env = {}, ...more) {
  const { code, stdout, stderr } = await run('apply', directory, env, '--json', ...more);
  expect({ code, stderr, failures: stdout && JSON.parse(stdout).failures }).toMatchObject({ code: 0, failures: [] });
  return JSON.parse(stdout).changes.flatMap(({ action, kind }) => (action === 'unchanged' ? [] : `${action} ${kind}`));
}

test.runIf(dataFolder).each([
  ['simple', { apply: { target: 'another' } }, 3],
  ['gitops-deployment', { values: { cluster_name: 'test.example.com' } }, 5],
  ['helm-integration', {}, 29],
])("kluctl's %s applies unedited, and a second run writes nothing", async (name, settings, count) => {
  const directory = projectWith({}, settings);
  cpSync(join(dataFolder, 'kluctl', name), join(directory, 'manifests'), { recursive: true });
  if (name === 'gitops-deployment') {
    writeFiles(directory, {
      'crds/a.yaml': crd('KluctlDeployment', { group: 'gitops.kluctl.io', versions: ['v1beta1'] }),
    });
  }
  expect(await apply(directory)).toHaveLength(count);
  rmSync(join(directory, '.podless'), { recursive: true, force: true });
  expect(await apply(directory)).toEqual([]);
});

test('what a chart generates is kept, and a caBundle follows its Secret', async () => {
  const namespace = await createNamespace(cluster.client);
  const template = `
{{- $ca := genCA "a" 1 }}{{ $password := randAlphaNum 16 }}
apiVersion: v1
kind: Secret
metadata: { name: login }
stringData: { password: "{{ $password }}", url: "db://app:{{ $password }}@{{ .Values.host }}", user: {{ .Values.user }} }
---
apiVersion: v1
kind: Secret
metadata: { name: tls }
data: { ca: {{ $ca.Cert | b64enc }} }
---
apiVersion: v1
kind: ConfigMap
metadata: { name: bundle }
data: { ca: {{ $ca.Cert | b64enc }} }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: web }
spec:
  selector: { matchLabels: { a: b } }
  template:
    metadata: { labels: { a: b }, annotations: { checksum: "{{ sha256sum $password }}" } }
    spec: { containers: [{ name: main, image: a, env: [{ name: SEED, value: "{{ randAlpha 9 }}" }] }] }`;
  const directory = projectWith({
    'helm-chart.yaml': localRelease({ namespace }),
    ...under('chart', chart({ 'a.yaml': template })),
  });
  function build(values = {}) {
    rmSync(join(directory, '.podless'), { recursive: true, force: true });
    return writeFiles(directory, { 'manifests/helm-values.yaml': { host: 'first-host', user: 'a', ...values } });
  }
  const read = (kind, name) => cluster.client.get(kind, { name, namespace });
  const generated = async () => [
    (await read(Secret, 'login')).data.password,
    (await read(Deployment, 'web')).spec.template.spec.containers[0].env,
  ];
  await apply(build());
  const [first, firstCa] = [await generated(), (await read(Secret, 'tls')).data.ca];
  expect(await apply(build())).toEqual([]);
  expect(await apply(build({ user: 'b' }))).toEqual(['configured Secret', 'configured Deployment']);

  await cluster.client.delete(Secret, { name: 'tls', namespace });
  expect((await apply(build({ user: 'b' }))).sort()).toEqual(['configured ConfigMap', 'created Secret']);
  const { ca } = (await read(Secret, 'tls')).data;
  expect([ca === firstCa, (await read(ConfigMap, 'bundle')).data.ca, await generated()]).toEqual([false, ca, first]);

  const { code, stdout } = await run('apply', build({ host: 'second-host' }));
  expect([code, stdout]).toEqual([
    1,
    expect.stringMatching(/failed .*login.*: data.url has changed, but also holds a value/),
  ]);
});

test('a generated PEM inside a larger value is kept, and a change to the rest of the value is not hidden', async () => {
  const namespace = await createNamespace(cluster.client);
  // `issued` stands for the line with a certificate's dates, which two renders in one second share.
  const template = `
apiVersion: v1
kind: Secret
metadata: { name: config }
stringData:
  app.yaml: |
    host: {{ .Values.host }}
    own: |
      -----BEGIN CERTIFICATE-----
      {{ randAlpha 64 }}
      {{ repeat 64 .Values.issued }}
      -----END CERTIFICATE-----
    trusted: |
      -----BEGIN CERTIFICATE-----
      {{ repeat 64 .Values.trusted }}
      -----END CERTIFICATE-----`;
  const directory = projectWith({
    'helm-chart.yaml': localRelease({ namespace }),
    ...under('chart', chart({ 'a.yaml': template })),
  });
  function build(values = {}) {
    rmSync(join(directory, '.podless'), { recursive: true, force: true });
    return writeFiles(directory, { 'manifests/helm-values.yaml': { host: 'a', issued: 'A', trusted: 'A', ...values } });
  }
  const read = async () => (await cluster.client.get(Secret, { name: 'config', namespace })).data;
  await apply(build());
  const first = await read();
  await apply(build({ issued: 'B' }));
  for (const change of [{ host: 'b' }, { trusted: 'B' }]) {
    const { code, stdout } = await run('apply', build(change));
    expect([change, code, stdout]).toEqual([change, 1, expect.stringContaining('data.app.yaml has changed')]);
  }
  expect(await read()).toEqual(first);
});

test('ignoreForDiff hides fields from the diff, and they are still applied', async () => {
  const namespace = await createNamespace(cluster.client);
  const files = (value) => ({
    'deployment.yaml': { deployments: [{ path: 'a' }], ignoreForDiff: [{ kind: 'ConfigMap', fieldPath: 'data.a' }] },
    'a/a.yaml': configMap(
      'a',
      namespace,
      { a: value, b1: value, c: value },
      { annotations: { 'kluctl.io/ignore-diff-field-regex': 'data.b.*' } },
    ),
  });
  const directory = projectWith(files('old'));
  await apply(directory);
  writeFiles(directory, under('manifests', files('new')));
  expect((await run('diff', directory)).stdout.match(/^[-+].*/gm)).toEqual(['-  c: old', '+  c: new']);
  await apply(directory);
  expect((await cluster.client.get(ConfigMap, { name: 'a', namespace })).data.a).toBe('new');
});

describe('SOPS', async () => {
  const SOPS_AGE_KEY = await generateIdentity();
  const age = [`--age=${await identityToRecipient(SOPS_AGE_KEY)}`];
  const plaintext = /hunter22|aHVudGVyMj/;
  const dataOf = async (name, namespace) => (await cluster.client.get(Secret, { name, namespace })).data;

  test("the CLI decrypts with the user's key, through kustomize, and shows no plaintext", async () => {
    const namespace = await createNamespace(cluster.client);
    const mixed = { ...secret('a', 'x', { text: 'hunter22\nyes\n', word: 'no', empty: '' }), data: { bytes: 'AP8=' } };
    const directory = projectWith({
      'kustomization.yaml': { namespace, namePrefix: 'x-', resources: ['a.yaml', 'c.json', 'd.yaml'] },
      'd.yaml': configMap('d'),
      'a.yaml': `\uFEFF${(await encrypt([mixed, secret('b', 'x', { key: 'hunter22' })], age)).replaceAll('\n', '\r\n')}`,
      'c.json': await encrypt([secret('c', 'x', { key: 'hunter22' })], age, { type: 'json' }),
    });
    const shown = [await run('diff', directory, { SOPS_AGE_KEY }), await podless(['render', '--project', directory])];
    expect(shown.map(({ stdout }) => stdout.match(/key: .?\*\*\*/g).length)).toEqual([2, 2]);
    expect(JSON.stringify(shown)).not.toMatch(plaintext);

    const wrongKey = await run('apply', directory, { SOPS_AGE_KEY: await generateIdentity() });
    expect([wrongKey.code, wrongKey.stdout]).toEqual([
      1,
      expect.stringMatching(/created +ConfigMap.*failed +Secret.*manifests\/a.yaml could not be decrypted/s),
    ]);
    expect(await cluster.client.list(Secret, { namespace })).toEqual([]);

    await apply(directory, { SOPS_AGE_KEY });
    expect(await Promise.all(['x-a', 'x-b', 'x-c'].map((name) => dataOf(name, namespace)))).toEqual([
      { text: btoa('hunter22\nyes\n'), word: btoa('no'), empty: '', bytes: 'AP8=' },
      { key: btoa('hunter22') },
      { key: btoa('hunter22') },
    ]);
    expect(await apply(directory, { SOPS_AGE_KEY })).toEqual([]);
  });

  test('reconcile decrypts with KMS once, and its package and log hold no plaintext', async () => {
    // Stands in for KMS. Its ciphertext is the data key itself.
    const calls = [];
    const kms = createServer(async (request, response) => {
      const { Plaintext, CiphertextBlob, KeyId } = JSON.parse(await text(request));
      calls.push(request.headers['x-amz-target']);
      response.end(JSON.stringify({ KeyId, Plaintext: CiphertextBlob, CiphertextBlob: Plaintext }));
    });
    await once(kms.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => kms.close().closeAllConnections());
    vi.stubEnv('AWS_ENDPOINT_URL', `http://127.0.0.1:${kms.address().port}`);
    for (const name of ['AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY']) vi.stubEnv(name, 'test');
    onTestFinished(() => vi.unstubAllEnvs());

    const namespace = await createNamespace(cluster.client);
    const key = ['--kms=arn:aws:kms:eu-west-1:111122223333:key/a'];
    const directory = projectWith({ 'a.yaml': await encrypt([secret('a', namespace, { key: 'hunter22' })], key) });
    const deployed = await deployStack(directory, cluster, ['reconcile']);
    onTestFinished(deployed.stop);
    await deployed.invoke('reconcile');
    await deployed.invoke('reconcile');
    expect([await dataOf('a', namespace), calls]).toEqual([
      { key: btoa('hunter22') },
      ['TrentService.Encrypt', 'TrentService.Decrypt'],
    ]);
    const [{ folder }] = deployed.built;
    const plans = readdirSync(folder).filter((name) => /manifests-.*\.json$/.test(name));
    expect(plans).not.toEqual([]);
    expect([...plans.map((name) => readFileSync(join(folder, name), 'utf8')), ...deployed.lines].join()).not.toMatch(
      plaintext,
    );
  });
});

test('examples/environments serves two environments from one chart', async () => {
  const directory = scratchFolder();
  cpSync(join(root, 'examples/environments'), directory, { recursive: true });
  async function rendered(name) {
    const { stdout } = await podless(['render', '--project', directory, '--cluster', name]);
    return parseYaml(stdout, 'stdout').map(({ value: { kind, spec, data } }) =>
      [kind, spec?.replicas ?? data?.key].join(' ').trim(),
    );
  }
  expect(await rendered('staging')).toEqual(['Namespace', 'Secret ***', 'Service', 'Deployment 1']);
  expect(await rendered('prod')).toEqual(['Namespace', 'Secret ***', 'Service', 'Deployment 3', 'PodDisruptionBudget']);
  expect(await apply(directory)).toHaveLength(4);
});
