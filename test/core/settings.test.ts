import { describe, expect, test } from 'vitest';
import { loadSettings } from '../../lib/core/settings/load.ts';
import { writeProject } from '../support/project.ts';

describe('podless.yaml', () => {
  const load = (text, files = {}) => loadSettings(writeProject({ 'podless.yaml': text, ...files }));

  test("needs only a name, and takes package.json's version", () => {
    expect(load('name: shop', { 'package.json': '{"version":"1.2.3"}' }).settings).toMatchObject({
      revision: '1.2.3',
      admission: { exempt: ['kube-system', 'kube-node-lease'] },
      apply: { prune: true },
    });
  });

  test('reads the same as people save it', () => {
    const clean = 'name: shop\nadmission:\n  modes:\n    a: off\n';
    const saved = [
      `\ufeff${clean.replaceAll('\n', '\r\n')}`,
      Buffer.from(`\ufeff${clean}`, 'utf16le'),
      `# note\n---\n${clean}apply:\n  # prune: false\n---\n`,
    ];
    expect(load(clean).settings.admission.modes).toEqual({ a: 'off' });
    for (const text of saved) expect(load(text).settings).toEqual(load(clean).settings);
  });

  test("merges a cluster's overrides key by key", () => {
    const { clusters } = load({
      name: 'shop',
      values: { a: 1, b: 1 },
      apply: { prune: false },
      clusters: { prod: { values: { b: 2 }, apply: { onError: 'replace' } } },
    });
    expect(clusters).toMatchObject([
      { cluster: { name: 'prod' }, values: { a: 1, b: 2 }, apply: { prune: false, onError: 'replace' } },
    ]);
  });

  test('keeps a cluster whose entry is empty', () => {
    expect(load('name: shop\nclusters:\n  lab:\n').clusters).toMatchObject([{ cluster: { name: 'lab' } }]);
  });

  test.each([
    ['', 'podless.yaml: name: is required'],
    ['name: shop\naplly: {}', 'podless.yaml:2: unknown key "aplly" (did you mean "apply"?)'],
    [
      'name: shop\nclusters:\n  prod:\n    apply: { prnue: true }',
      'podless.yaml:4: clusters.prod.apply: unknown key "prnue" (did you mean "prune"?)',
    ],
    ['name: shop\napply:\n  prune: maybe', 'podless.yaml:3: apply.prune: '],
    ['name: shop\nname: other', 'podless.yaml:2:1: duplicated mapping key'],
    ['name: shop\nrevision: latest', 'revision: "latest" is not a semantic version'],
    ['name: shop\n---\nname: other', 'podless.yaml:3: a second document'],
  ])('refuses %j', (text, message) => {
    expect(() => load(text)).toThrow(message);
  });
});

// The API server would refuse the whole registration over the first, and the second would never match.
test.each([
  ['exempt.0', { exempt: ['kube-*'] }],
  ['exceptions.0.namespace', { exceptions: [{ hook: 'a', namespace: '*', reason: 'a', until: '2999-01-01' }] }],
])('a pattern in admission.%s is refused', (path, admission) => {
  const folder = writeProject({ 'podless.yaml': { name: 'test', admission } });
  expect(() => loadSettings(folder)).toThrow(`admission.${path}: is not a namespace name`);
});
