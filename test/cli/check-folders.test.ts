import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { printYaml } from '../../lib/core/yaml/index.ts';
import { podless } from '../support/cli.ts';
import { configMap, deployment } from '../support/objects.ts';
import { scratchFolder, writeFiles, writeProject } from '../support/project.ts';

const project = writeProject({
  'hooks/rules.ts': `import { deny, validate } from 'podless'; import { ConfigMap, Pod } from 'podless/kinds';
    export const pinned = validate(Pod, ({ object }) => object.spec.containers.map(({ image }) => image.endsWith(':latest') && deny(image)));
    export const team = validate(ConfigMap, ({ object }) => [!object.metadata.labels?.team && deny('no team')]);`,
});

const check = (files, ...args) =>
  podless(['check', '--project', project, ...args], { cwd: writeFiles(scratchFolder(), files) });

async function verdicts(files, ...args) {
  const { stdout, stderr } = await check(files, ...args, '--json');
  const { objects } = JSON.parse(stdout);
  return objects?.map(({ file, namespace, name, allowed }) => `${file} ${namespace}/${name} ${allowed}`) ?? stderr;
}

const overlay = (namespace, newTag) => ({ namespace, resources: ['../../base'], images: [{ name: 'app', newTag }] });
const kustomized = {
  'app/base/kustomization.yaml': { resources: ['web.yaml'] },
  'app/base/web.yaml': deployment('web', undefined, { image: 'app:latest' }),
  'app/overlays/prod/kustomization.yaml': overlay('prod', '1.0'),
  'app/overlays/test/kustomization.yaml': overlay('test', 'latest'),
};
const [prod, testing] = [
  'app/overlays/prod/kustomization.yaml (rendered) prod/web true',
  'app/overlays/test/kustomization.yaml (rendered) test/web false',
];

test.each([
  ['app/overlays/prod', [prod]],
  ['app/overlays/prod/kustomization.yaml', [prod]],
  ['.', [prod, testing]],
])('%s is checked as kustomize builds it', async (path, expected) => {
  expect(await verdicts(kustomized, path)).toEqual(expected);
});

test('an overlay below a kustomization is checked too', async () => {
  const files = { ...kustomized, 'app/kustomization.yaml': { ...overlay('main', '1.0'), resources: ['base'] } };
  expect(await verdicts(files, 'app')).toEqual(['app/kustomization.yaml (rendered) main/web true', prod, testing]);
});

test('hooks read the nearest of several definitions, and a tie is never silent', async () => {
  const project = writeProject({
    'hooks/frozen.ts': `import { deny, validate } from 'podless'; import { ConfigMap } from 'podless/kinds';
      export const frozen = validate(ConfigMap, { namespaceSelector: { env: 'prod' } }, () => deny('frozen'));`,
  });
  const shop = (env) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop', labels: { env } } });
  const map = configMap('a', 'shop');
  const cwd = writeFiles(scratchFolder(), {
    'envs/prod/map.yaml': map,
    'envs/prod/shop.yaml': shop('prod'),
    'envs/test/map.yaml': map,
    'envs/test/shop.yaml': shop('test'),
    'other.yaml': configMap('b', 'shop'),
  });
  const run = async (...args) =>
    JSON.parse((await podless(['check', '--project', project, ...args, '--json'], { cwd })).stdout);
  const [envs, all, one] = await Promise.all([run('envs'), run('.'), run('envs/prod/map.yaml', '--with', 'envs')]);
  expect(one.allowed).toBe(false);
  expect([envs.objects.map(({ allowed }) => allowed), envs.doubts]).toEqual([[false, true, true, true], []]);
  expect(all.doubts).toEqual([
    'Namespace shop differs between envs/prod/shop.yaml:1 and envs/test/shop.yaml:1, and was read from the latter',
  ]);
});

test('an empty path beside a full one is refused if it is stdin, and else fails --strict', async () => {
  const files = { 'a.yaml': deployment('a'), 'empty/notes.txt': '' };
  const results = await Promise.all(
    [['-'], ['empty', './a.yaml'], ['empty', '--strict']].map((more) => check(files, 'a.yaml', ...more)),
  );
  expect(results).toMatchObject([
    { code: 2, stderr: 'error: no objects in stdin\n' },
    { code: 0, stderr: 'warning: no objects in empty\n', stdout: expect.stringMatching(/^1 object checked/) },
    { code: 1 },
  ]);
});

const template = printYaml(deployment('NAME', null, { image: 'IMAGE' }))
  .replaceAll('NAME', '{{ .Release.Name }}')
  .replace('IMAGE', 'app:{{ .Values.tag }}');
const charts = {
  'charts/web/Chart.yaml': { apiVersion: 'v2', name: 'other-name', version: '1.0.0' },
  'charts/web/values.yaml': { tag: 'latest' },
  'charts/web/templates/web.yaml': template,
  'charts/common/Chart.yaml': { apiVersion: 'v2', name: 'common', version: '1.0.0', type: 'library' },
  'charts/plain.yaml': configMap('plain'),
  'prod.yaml': { tag: '1.0' },
  'more.yaml': { other: true },
};

test('a chart is rendered with its own values, or with --values', async () => {
  const rendered = 'charts/web/templates/web.yaml (rendered)';
  expect(await verdicts(charts, 'charts')).toEqual([
    'charts/plain.yaml default/plain false',
    `${rendered} default/release-name false`,
  ]);
  expect(await verdicts(charts, 'charts/web', '--values', 'prod.yaml', '--values', 'more.yaml', '-n', 'shop')).toEqual([
    `${rendered} shop/release-name true`,
  ]);
});

test("a render's SARIF points at a file that exists, and leaves nothing in the folder", async () => {
  const cwd = writeFiles(scratchFolder(), { ...charts, ...kustomized });
  const { stdout } = await podless(['check', '--project', project, 'charts/web', 'app', '--sarif'], { cwd });
  expect(JSON.parse(stdout).runs[0].results.map(({ locations }) => locations[0].physicalLocation)).toEqual(
    ['charts/web/templates/web.yaml', 'app/overlays/test/kustomization.yaml'].map((uri) => ({
      artifactLocation: { uri },
      region: { startLine: 1 },
    })),
  );
  expect(existsSync(join(cwd, '.podless'))).toBe(false);
});

test('a kluctl project is checked with its variables, common labels and releases', async () => {
  const files = {
    'deployment.yaml': {
      vars: [{ values: { name: 'shop' } }],
      commonLabels: { team: 'a' },
      deployments: [{ path: 'maps' }, { path: 'web' }, { path: 'unused', onlyRender: true }],
    },
    'maps/a.yaml': printYaml(configMap('NAME')).replace('NAME', '{{ name }}'),
    'unused/a.yaml': configMap('unused'),
    'web/helm-chart.yaml': { helmChart: { path: '../charts/web', releaseName: 'web', namespace: 'shop' } },
    'web/helm-values.yaml': { tag: '2.0' },
    ...charts,
  };
  expect(await verdicts(files, '.')).toEqual([
    'maps/a.yaml (rendered) default/shop true',
    'web/helm-chart.yaml (rendered) shop/web true',
  ]);
});

test('what SOPS has encrypted passes, as a file and in a folder', async () => {
  const value = 'ENC[AES256_GCM,data:AA==,iv:AA==,tag:AA==,type:str]';
  const secret = {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 's' },
    data: { a: value },
    sops: { mac: value },
  };
  const results = await Promise.all(
    ['.', 's.yaml'].map((path) =>
      check(
        { 's.yaml': [secret, { ...secret, kind: 'ConfigMap', metadata: { name: 'm', labels: { team: 'a' } } }] },
        path,
        '--strict',
      ),
    ),
  );
  expect(results).toMatchObject([{ code: 0 }, { code: 0 }]);
});

test.each([
  [
    'a kustomization that lists a missing file',
    { 'k/kustomization.yaml': { resources: ['gone.yaml'] } },
    ['k'],
    'k/kustomization.yaml: kustomize failed',
  ],
  [
    'a broken template',
    { ...charts, 'charts/web/templates/web.yaml': '{{ .Values.a.b }}' },
    ['charts/web'],
    'charts/web/Chart.yaml: helm failed',
  ],
  ['values that are not there', charts, ['charts/web', '--values', 'gone.yaml'], 'gone.yaml: cannot be read'],
  ['values for a kustomization', kustomized, ['app', '--values', 'a.yaml'], '--values is for a chart'],
  ['values for a file', charts, ['charts/plain.yaml', '--values', 'prod.yaml'], '--values is for a chart'],
])('%s is exit 2', async (_what, files, args, message) => {
  expect(await check(files, ...args)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
});
