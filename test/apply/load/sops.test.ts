import { generateIdentity, identityToRecipient } from 'age-encryption';
import { expect, test } from 'vitest';
import { configMap } from '../../support/objects.ts';
import { secret } from '../support.ts';
import { chart, encrypt, load, localRelease, under } from './support.ts';

const keys = [`--age=${await identityToRecipient(await generateIdentity())}`];
const values = () => encrypt([{ password: 'a' }], keys, { only: '.' });
const onlySecrets = 'podless decrypts only Secret manifests';

test('a plan holds only the encrypted files whose Secrets it applies', async () => {
  const files = {
    'deployment.yaml': { deployments: [{ path: 'a' }, { path: 'b' }] },
    'a/s.yaml': await encrypt([secret('a', 'x', { key: 'hunter22' })], keys),
    'b/s.yaml': await encrypt([secret('b', 'x', { key: 'hunter22' })], keys),
  };
  const { plan } = await load(files, { apply: { excludeTags: ['b'] } });
  expect(plan.encrypted).toEqual([{ file: 'manifests/a/s.yaml', text: files['a/s.yaml'], kms: [], age: true }]);
});

test.each([
  [
    'a file encrypted whole',
    async () => ({ 'a.yaml': await encrypt([secret('a', 'b', { c: 'd' })], keys, { only: '.' }) }),
    '--encrypted-regex',
  ],
  [
    'a ConfigMap',
    async () => ({ 'a.yaml': await encrypt([configMap('a', 'b', { c: 'd' })], keys) }),
    'only the values of a Secret',
  ],
  ['a number', async () => ({ 'a.yaml': await encrypt([secret('a', 'b', { pin: 1 })], keys) }), 'must be text'],
  ['vars', async () => ({ 'deployment.yaml': { vars: [{ file: 'v.yaml' }] }, 'v.yaml': await values() }), onlySecrets],
  [
    'Helm values',
    async () => ({
      'helm-chart.yaml': localRelease(),
      'helm-values.yaml': await values(),
      ...under('chart', chart({})),
    }),
    onlySecrets,
  ],
  [
    'a value that kustomize copies',
    async () => ({
      'kustomization.yaml': {
        resources: ['a.yaml', 'b.yaml'],
        replacements: [
          {
            source: { kind: 'Secret', fieldPath: 'stringData.c' },
            targets: [{ select: { kind: 'ConfigMap' }, fieldPaths: ['data.c'] }],
          },
        ],
      },
      'a.yaml': await encrypt([secret('a', 'b', { c: 'd' })], keys),
      'b.yaml': configMap('a', 'b', { c: 'x' }),
    }),
    'ConfigMap b/a holds a copy of an encrypted value',
  ],
  [
    "a generator's input",
    async () => ({
      'kustomization.yaml': { secretGenerator: [{ name: 'a', files: ['v.yaml'] }] },
      'v.yaml': await values(),
    }),
    onlySecrets,
  ],
])('refuses %s', async (_, files, message) => {
  await expect(load(await files())).rejects.toThrow(message);
});
