import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { objectsOf } from '../../../lib/apply/plan.ts';
import { InputError } from '../../../lib/core/errors.ts';
import { printYaml } from '../../../lib/core/yaml/index.ts';
import { configMap, crd, deployment } from '../../support/objects.ts';
import { scratchFolder } from '../../support/project.ts';
import { annotated, namespace, secret } from '../support.ts';
import { bare, load, loadFrom, namesIn, objectsIn, writeManifests } from './support.ts';

describe('a tree', () => {
  it('holds YAML, JSON and Lists at any depth, and a deployment.yaml of objects is just a manifest', async () => {
    const files = {
      'a.YML': configMap('a'),
      'b/c/d.Json': JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [configMap('b'), configMap('c')] }),
      'deployment.yaml': deployment('d'),
      'e.json': [configMap('e'), configMap('f')].map((object) => JSON.stringify(object, null, 2)).join('\n'),
      'README.md': '# no manifest',
      '.hidden/x.yaml': 'not: read',
    };
    expect(await namesIn(files)).toBe('a b c d e f');
  });

  it('reads CRLF, a byte-order mark and UTF-16 like a clean file', async () => {
    const text = printYaml(configMap('a', 'default', { text: 'x\ny\n' }));
    const variants = [text.replaceAll('\n', '\r\n'), `\ufeff${text}`, Buffer.from(`\ufeff${text}`, 'utf16le')];
    for (const variant of variants)
      expect(await objectsIn({ 'a.yaml': variant })).toEqual(await objectsIn({ 'a.yaml': text }));
  });

  it('renders a kustomization, at the top or below it', async () => {
    const files = (folder) => ({
      [`${folder}kustomization.yaml`]: {
        namePrefix: 'x-',
        resources: ['a.yaml'],
        configMapGenerator: [{ name: 'made', literals: ['a=1'] }],
      },
      [`${folder}a.yaml`]: configMap('a'),
      [`${folder}patches/unused.yaml`]: 'not: an object',
    });
    expect(await namesIn(files(''))).toMatch(/^x-a x-made-\w{10}$/);
    expect(await namesIn({ ...files('sub/'), 'z.yaml': configMap('z') })).toMatch(/^x-a x-made-\w{10} z$/);
  });

  it('may be absent, unless the settings name it', async () => {
    expect((await loadFrom(scratchFolder())).plan.items).toEqual([]);
    await expect(load({}, { manifests: 'prod' })).rejects.toThrow('manifests: prod is not a folder');
  });

  it('fails on a broken link, which may have been a folder of manifests', async () => {
    const directory = writeManifests({ 'a.yaml': configMap('a') });
    symlinkSync('../moved', join(directory, 'manifests/shared'));
    await expect(loadFrom(directory)).rejects.toThrow(/shared: is a link to nothing/);
  });

  it('applies a Helm test hook as an ordinary object, with a warning', async () => {
    const { plan, warnings } = await load({ 'a.yaml': annotated(configMap('a'), { 'helm.sh/hook': 'test' }) });
    expect([objectsOf(plan.items)[0].hook, warnings]).toEqual([
      undefined,
      [expect.stringContaining('ordinary object')],
    ]);
  });
});

describe('deployment.yaml', () => {
  const files = {
    'deployment.yaml': {
      tags: ['all'],
      commonLabels: { team: 'outer', site: 'a' },
      deployments: [
        { path: 'base', alwaysDeploy: true },
        { include: 'apps', barrier: true },
        { path: 'deep', recursive: true, tags: ['extra'] },
        { path: 'shown', onlyRender: true },
      ],
    },
    'base/a.yaml': [bare('base'), annotated(bare('ignored'), { 'kluctl.io/ignore': 'true' })],
    'base/below/a.yaml': bare('unread'),
    'apps/deployment.yaml': {
      commonLabels: { team: 'inner' },
      overrideNamespace: 'apps',
      deployments: [{ path: 'web' }, { path: 'db' }],
    },
    'apps/web/deployment.yaml': deployment('web'),
    'apps/db/kustomization.yaml': {
      metadata: { annotations: { 'kluctl.io/barrier': 'true', 'kluctl.io/wait-readiness': 'true' } },
      resources: ['a.yaml'],
    },
    'apps/db/a.yaml': bare('db'),
    'deep/below/a.yaml': bare('deep'),
    'shown/a.yaml': bare('shown'),
  };

  it('flattens includes, and passes down tags, labels and the namespace', async () => {
    const { items, excluded } = (await load(files)).plan;
    expect(items.map(({ name, barrier }) => `${name}${barrier ? '|' : ''}`)).toEqual([
      'base',
      'apps/web in apps',
      'apps/db in apps|',
      'apps|',
      'deep',
      'shown',
    ]);
    expect(items[1].objects[0].object.metadata).toEqual({
      name: 'web',
      namespace: 'apps',
      labels: {
        team: 'inner',
        site: 'a',
        'kluctl.io/tag-0': 'all',
        'kluctl.io/tag-1': 'apps',
        'kluctl.io/tag-2': 'web',
      },
      annotations: { 'kluctl.io/deployment-item-dir': 'apps/web' },
    });
    expect(items[2].objects).toMatchObject([{ awaited: true, object: { metadata: { namespace: 'apps' } } }]);
    expect(excluded.map(({ metadata }) => metadata.name)).toEqual(['ignored', 'shown']);
  });

  it.each([
    [{}, 'base web db deep'],
    [{ includeTags: ['extra'] }, 'base db deep'],
    [{ includeTags: ['apps'], excludeDirs: ['apps/web/'] }, 'base db'],
    [{ includeDirs: ['./apps'] }, 'base web db'],
  ])('with the filters %j applies: %s', async (apply, names) => {
    expect(await namesIn(files, { apply })).toBe(names);
  });

  it('refuses a filter that matches nothing', async () => {
    await expect(load(files, { apply: { excludeTags: ['extar'] } })).rejects.toThrow('did you mean "extra"');
  });
});

const item = (fields, more = {}) => ({
  'deployment.yaml': { deployments: [{ path: 'app', ...fields }] },
  'app/a.yaml': bare('a'),
  ...more,
});
const withAnnotations = (annotations) => ({ 'a.yaml': annotated(bare('a'), annotations) });

it.each([
  [
    'two definitions',
    { 'a.yaml': bare('x'), 'b.yaml': configMap('x') },
    'b.yaml:1: ConfigMap default/x is already defined in manifests/a.yaml:1',
  ],
  [
    'two definitions, one with a namespace that its kind ignores',
    { 'a.yaml': [namespace('x'), { ...namespace(), metadata: { name: 'x', namespace: 'y' } }] },
    'already defined',
  ],
  [
    'a CRD that crds/ has too',
    { 'a.yaml': crd('Thing'), '../crds/a.yaml': crd('Thing') },
    'already defined in crds/a.yaml:1',
  ],
  ['an old CRD', { 'a.yaml': { ...crd('Thing'), apiVersion: 'apiextensions.k8s.io/v1beta1' } }, '1.22 removed v1beta1'],
  ['a document that is no object', { 'a.yaml': [bare('a'), { replicas: 1 }] }, 'a.yaml:6: apiVersion: is required'],
  ['generateName', { 'a.yaml': { ...bare(), metadata: { generateName: 'a-' } } }, 'needs a name'],
  [
    'a label that is no text',
    { 'a.yaml': configMap('a', 'b', {}, { labels: { version: 1 } }) },
    'labels.version: expected text',
  ],
  [
    'a Secret value that is no text',
    { 'a.yaml': secret('a', 'b', { pin: 1234 }) },
    /stringData.pin: expected text; quote it$/,
  ],
  ['SOPS', { 'a.yaml': { ...secret('a', 'b', {}), sops: {} } }, 'SOPS'],
  ['a Helm chart', { 'app/Chart.yaml': { name: 'app' } }, 'no helm-chart.yaml names'],
  [
    "kluctl's Helm chart",
    item({}, { 'app/helm-chart.yaml': {}, 'app/kustomization.yaml': {} }),
    'helmChart: is required',
  ],
  [
    'a broken kustomization',
    { 'kustomization.yaml': { resources: ['absent.yaml'] } },
    /kustomization.yaml: kustomize failed: .*absent/,
  ],
  ['a deployment.yaml that nothing includes', { 'app/deployment.yaml': { deployments: [] } }, 'must "include" it'],
  [
    'vars',
    { 'deployment.yaml': { deployments: [], vars: [{ vault: {} }] } },
    'deployment.yaml:3: vars.0.vault: is a kluctl feature',
  ],
  ['a git include', item({ git: 'https://example.com' }), 'deployments.0.git: is a kluctl feature'],
  ['a misspelt key', item({ waitReadines: true }), 'did you mean "waitReadiness"'],
  [
    'an undefined variable in deployment.yaml',
    { 'deployment.yaml': '# a comment\ndeployments:\n  - path: {{ args.a }}\n' },
    'deployment.yaml:3: args.a is undefined',
  ],
  [
    'an undefined variable in an item',
    item({}, { 'app/b.yaml': configMap('b', '{{ target.name }}') }),
    'b.yaml:5: target.name is undefined',
  ],
  ['a missing folder', item({ path: 'gone' }), 'deployments.0: gone is not a folder'],
  ['an include of itself', { 'deployment.yaml': { deployments: [{ include: '.' }] } }, 'includes itself'],
  ['a deletion with only a name', item({ deleteObjects: [{ name: 'a' }] }), 'needs a group or a kind'],
  ['an unknown hook', withAnnotations({ 'kluctl.io/hook': 'pre-install' }), '"pre-install" is not one of'],
  [
    'a wrong weight',
    withAnnotations({ 'kluctl.io/hook': 'pre-deploy', 'kluctl.io/hook-weight': 'first' }),
    'not a whole number',
  ],
  [
    'a wrong timeout',
    withAnnotations({ 'kluctl.io/hook': 'pre-deploy', 'kluctl.io/hook-timeout': 'soon' }),
    'not a duration',
  ],
  [
    'a skip-delete that is not a boolean',
    withAnnotations({ 'kluctl.io/skip-delete': 'yes' }),
    'expected "true" or "false"',
  ],
  ['a wrong pattern', withAnnotations({ 'kluctl.io/force-apply-manager': '(' }), 'Invalid regular expression'],
  [
    'an unsupported annotation',
    withAnnotations({ 'kluctl.io/diff-name': 'true' }),
    'kluctl.io/diff-name is not supported',
  ],
])('refuses %s', async (_what, files, message) => {
  const loading = load(files);
  await expect(loading).rejects.toThrow(message);
  await expect(loading).rejects.toBeInstanceOf(InputError);
});
