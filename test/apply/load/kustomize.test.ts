import { describe, expect, test } from 'vitest';
import { bare, load, namesIn } from './support.ts';

const base = { 'base/kustomization.yaml': { resources: ['a.yaml'] }, 'base/a.yaml': bare('a') };
const overlay = (folder, more = {}) => ({
  [`${folder}/kustomization.yaml`]: { namePrefix: `${folder.split('/').at(-1)}-`, resources: ['../../base'], ...more },
});
const both = { ...base, ...overlay('envs/dev'), ...overlay('envs/prod') };

describe('bases and overlays', () => {
  test('a base or a component is applied only through what uses it', async () => {
    const component = { apiVersion: 'kustomize.config.k8s.io/v1alpha1', kind: 'Component', resources: ['c.yaml'] };
    const files = {
      ...base,
      ...overlay('envs/prod', { components: ['../../part'] }),
      'part/kustomization.yaml': component,
      'part/c.yaml': bare('c'),
      'unused/kustomization.yaml': component,
      'z.yaml': bare('z'),
    };
    expect(await namesIn(files)).toBe('prod-a prod-c z');
  });

  test('rival overlays are refused, with the setting that chooses one', async () => {
    await expect(load(both)).rejects.toThrow(
      'manifests/envs/dev and manifests/envs/prod are both overlays of manifests/base; choose one with "manifests: manifests/envs/dev"',
    );
    const apart = Object.fromEntries(
      ['dev', 'prod'].map((name) => [`overlays/${name}/kustomization.yaml`, { resources: [] }]),
    );
    await expect(load(apart)).rejects.toThrow('are both overlays in manifests/overlays');
  });

  test('either fix works', async () => {
    expect(await namesIn(both, { manifests: 'manifests/envs/prod' })).toBe('prod-a');
    expect(await namesIn({ ...both, 'envs/kustomization.yaml': { resources: ['dev', 'prod'] } })).toBe('dev-a prod-a');
  });

  test('two that use each other are an error, not an empty set', async () => {
    const files = { 'a/kustomization.yaml': { resources: ['../b'] }, 'b/kustomization.yaml': { resources: ['../a'] } };
    await expect(load(files)).rejects.toThrow(/cycle/);
  });
});

test('files without objects are noted, and so is a kustomization that lists one', async () => {
  const files = { ...base, 'base/kustomization.yaml': { resources: ['a.yaml', 'b.yaml'] }, 'base/b.yaml': '' };
  const { plan } = await load({ ...files, 'c.yaml': '\uFEFF# none\r\n---\r\n', 'd.yaml': bare('d') });
  expect(plan.emptyFiles).toEqual([
    'manifests/base/b.yaml',
    'manifests/base/kustomization.yaml (rendered)',
    'manifests/c.yaml',
    'manifests/c.yaml (rendered)',
  ]);
});
