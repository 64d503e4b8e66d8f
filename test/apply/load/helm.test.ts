import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { helmPath } from '../../../lib/apply/load/programs.ts';
import { objectsOf } from '../../../lib/apply/plan.ts';
import { printYaml } from '../../../lib/core/yaml/index.ts';
import { loopbackCertificate } from '../../../lib/dev/local/certificate.ts';
import { crd } from '../../support/objects.ts';
import { scratchFolder, writeFiles } from '../../support/project.ts';
import { bare, chart, load, loadFrom, localRelease, namesIn, objectsIn, under, writeManifests } from './support.ts';

const map = (name, value) => `apiVersion: v1\nkind: ConfigMap\nmetadata: { name: ${name} }\ndata:\n  v: ${value}\n`;
const hook = (name, events) => ({ ...bare(name), metadata: { name, annotations: { 'helm.sh/hook': events } } });
const simple = chart({ 'a.yaml': map('"{{ .Release.Name }}"', '"{{ .Values.size }}"') });
const withChart = (files, release = {}) => ({ 'helm-chart.yaml': localRelease(release), ...under('chart', files) });

afterEach(() => vi.unstubAllEnvs());

describe('a local chart', () => {
  test('gives its CRDs and hooks, no tests, and the namespace to what is namespaced', async () => {
    const files = {
      ...chart({
        'a.yaml': [bare('plain'), hook('before', 'pre-install'), hook('check', 'test')],
        'b.yaml': { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata: { name: 'role' } },
      }),
      'crds/thing.yaml': crd('Thing'),
    };
    const { plan, warnings } = await load(withChart(files, { namespace: 'shop' }));
    const seen = objectsOf(plan.items).map(({ object: { metadata }, hook }) => [
      metadata.name,
      metadata.namespace,
      hook?.events,
    ]);
    expect([seen.sort(), warnings]).toEqual([
      [
        ['before', 'shop', ['pre-initial']],
        ['plain', 'shop', undefined],
        ['role', undefined, undefined],
        ['things.example.com', undefined, undefined],
      ],
      [],
    ]);
    expect(await namesIn(withChart(files, { skipCRDs: true }))).not.toContain('things');
  });

  test('is told the version and the APIs of the cluster', async () => {
    const asked = ['policy/v1/PodDisruptionBudget', 'a.io/v1', 'a.io/v1/B', 'c.io/v1'];
    const template = `"{{ .Capabilities.KubeVersion.Minor }}${asked.map((api) => ` {{ .Capabilities.APIVersions.Has "${api}" }}`).join('')}"`;
    const helm = { kubeVersion: '1.31', apiVersions: ['a.io/v1/B'] };
    const [{ data }] = await objectsIn(withChart(chart({ 'a.yaml': map('a', template) })), { apply: { helm } });
    expect(data.v).toBe('31 true true true false');
  });

  test('takes templated values, and goes through the kustomization that lists its output', async () => {
    const files = {
      'deployment.yaml': { deployments: [{ path: 'app' }] },
      'app/helm-chart.yml': localRelease({ path: '../chart', output: 'out.yaml' }),
      'app/helm-values.yml': 'size: {{ values.size }}',
      'app/kustomization.yaml': { namePrefix: 'x-', namespace: 'shop', resources: ['out.yaml'] },
      ...under('chart', simple),
    };
    expect(await objectsIn(files, { values: { size: 3 } })).toMatchObject([
      { metadata: { name: 'x-web', namespace: 'shop' }, data: { v: '3' } },
    ]);
  });

  test('is rendered again only when the chart or its values change, and for each cluster if it is random', async () => {
    const directory = writeManifests(withChart(chart({ 'a.yaml': map('a', '{{ randAlpha 20 }}') })));
    const rendered = async (settings) => objectsOf((await loadFrom(directory, settings)).plan.items)[0];
    const all = [await rendered(), await rendered()];
    for (const files of [{ 'helm-values.yaml': 'a: 1' }, { 'chart/values.yaml': 'b: 1' }]) {
      writeFiles(join(directory, 'manifests'), files);
      all.push(await rendered());
    }
    const values = all.map(({ object }) => object.data.v);
    expect(values.map((value) => values.indexOf(value))).toEqual([0, 0, 2, 3]);
    expect(new Set(all.map(({ digest }) => digest)).size).toBe(1);
  });

  test('has its generated fields found, but not a time or a reference to a random name', async () => {
    const template = `{{ $name := randAlpha 9 | lower }}
apiVersion: example.com/v1
kind: Thing
metadata: { name: a }
spec:
  dated: "since 2020-01-01: {{ randAlpha 20 }}"
  number: {{ randInt 1 999999999 }}
  time: "{{ now }}"
  reference: job-{{ $name }}
---
${map('job-{{ $name }}', 'a')}`;
    const { plan } = await load(withChart(chart({ 'a.yaml': template })));
    const fields = objectsOf(plan.items).flatMap(({ generated }) => generated?.fields ?? []);
    expect(fields.map(({ path }) => path.join('.'))).toEqual(['spec.dated', 'spec.number']);
  });

  const remote = (more) => ({
    'helm-chart.yaml': { helmChart: { repo: 'https://127.0.0.1', releaseName: 'a', ...more } },
  });
  test.each([
    [
      withChart(chart({ 'a.yaml': '{{ fail "set a size" }}' })),
      /^manifests\/helm-chart.yaml: helm failed: .*set a size$/,
    ],
    [{ ...withChart(simple), 'helm-values.yaml': 'a: [' }, /^manifests\/helm-values.yaml:\d/],
    [{ ...withChart(simple), 'kustomization.yaml': { resources: [] } }, 'must list helm-rendered.yaml'],
    [
      { ...withChart(simple), ...under('other', simple) },
      'manifests/other: is a Helm chart that no helm-chart.yaml names',
    ],
    [withChart(simple, { path: 'absent' }), 'absent has no Chart.yaml'],
    [remote({ chartName: 'a' }), 'needs a chartVersion'],
    [remote({ chartName: 'a', chartVersion: '^1.0.0' }), 'expected an exact version'],
    [remote({ git: {} }), 'git: is a kluctl feature'],
  ])('is refused with the cause: %#', async (files, message) => {
    await expect(load(files)).rejects.toThrow(message);
  });
});

describe('a chart from a repository', () => {
  /** A Helm repository and an OCI registry on loopback, both with the chart app 1.0.0. */
  async function startRepository() {
    const folder = writeFiles(scratchFolder(), under('app', simple));
    const helm = await helmPath();
    execFileSync(helm, ['package', 'app'], { cwd: folder });
    const archive = readFileSync(join(folder, 'app-1.0.0.tgz'));
    const digestOf = (bytes) => `sha256:${createHash('sha256').update(bytes).digest('hex')}`;
    const blob = (mediaType, bytes) => ({ mediaType, digest: digestOf(bytes), size: bytes.length });
    const config = JSON.stringify(simple['Chart.yaml']);
    const manifestType = 'application/vnd.oci.image.manifest.v1+json';
    const manifest = JSON.stringify({
      schemaVersion: 2,
      mediaType: manifestType,
      config: blob('application/vnd.cncf.helm.config.v1+json', config),
      layers: [blob('application/vnd.cncf.helm.chart.content.v1.tar+gzip', archive)],
    });
    const files = {
      'index.yaml': printYaml({ apiVersion: 'v1', entries: { app: [{ ...simple['Chart.yaml'], urls: ['app.tgz'] }] } }),
      'app.tgz': archive,
      '1.0.0': manifest,
      ...Object.fromEntries([manifest, config, archive].map((bytes) => [digestOf(bytes), bytes])),
    };
    const certificate = await loopbackCertificate();
    const requests = [];
    const server = createServer(certificate, ({ url }, response) => {
      requests.push(url);
      const body = files[url.split('/').at(-1)];
      if (!body) return response.writeHead(404).end();
      const type = body === manifest ? manifestType : 'application/octet-stream';
      response.writeHead(200, {
        'content-type': type,
        'content-length': body.length,
        'docker-content-digest': digestOf(body),
      });
      response.end(body);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => server.close().closeAllConnections());
    // The programs stay where they are, and pulled charts go to a cache of the test's own.
    const cache = writeFiles(scratchFolder(), { 'ca.pem': certificate.cert });
    execFileSync('ln', ['-s', join(helm, '../..'), cache]);
    for (const name of ['PODLESS_CACHE', 'HELM_CACHE_HOME', 'HELM_CONFIG_HOME', 'DOCKER_CONFIG'])
      vi.stubEnv(name, cache);
    vi.stubEnv('SSL_CERT_FILE', join(cache, 'ca.pem'));
    return { host: `127.0.0.1:${server.address().port}`, requests };
  }
  const release = (repo, more) => ({
    'helm-chart.yaml': { helmChart: { repo, chartVersion: '1.0.0', releaseName: 'web', ...more } },
  });

  // Go reads SSL_CERT_FILE only on Linux.
  test.runIf(process.platform === 'linux').each([
    ['https://HOST/stable', { chartName: 'app' }],
    ['oci://HOST/charts/app', {}],
  ])('%s is pulled once', async (url, more) => {
    const { host, requests } = await startRepository();
    const repo = url.replace('HOST', host);
    expect(await namesIn(release(repo, more))).toBe('web');
    const count = requests.length;
    expect([await namesIn(release(repo, more)), requests.length]).toEqual(['web', count]);
    await expect(load(release(repo, { ...more, chartVersion: '2.0.0' }))).rejects.toThrow('could not pull app 2.0.0');
  });

  test.each([
    ['https://127.0.0.1:1/Stable', { chartName: 'app' }, '.helm-charts/https_1_127.0.0.1/stable/app/1.0.0'],
    ['oci://127.0.0.1/charts/app', {}, '.helm-charts/oci_127.0.0.1/charts/app/1.0.0'],
    ['https://127.0.0.1:1', { chartName: 'app' }, 'charts/app'],
  ])('%s is taken from where kluctl vendors it', async (repo, more, folder) => {
    expect(await namesIn({ ...release(repo, more), ...under(folder, simple) })).toBe('web');
  });
});
