import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { generateIdentity, identityToRecipient } from 'age-encryption';
import { unzipSync } from 'fflate';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ageKey } from '../../../lib/aws/auth/function-client.ts';
import { packageService } from '../../../lib/aws/plugin/package.ts';
import { decryptStatements } from '../../../lib/aws/plugin/roles.ts';
import { encrypt } from '../../apply/load/support.ts';
import { secret } from '../../apply/support.ts';
import { writeProject } from '../../support/project.ts';
import { testSettings } from '../../support/run.ts';
import { startAws } from '../aws.ts';
import { serviceOf } from '../service.ts';

const apply = { ageKeyParameter: '/shop/age' };

test("reconcile's package has sops and the ciphertext, runs on x86-64, and alone may read the age key", async () => {
  const age = `--age=${await identityToRecipient(await generateIdentity())}`;
  const directory = writeProject({
    'podless.yaml': { name: 'shop', apply, clusters: { lab: { kubeconfigPrefix: '/lab' } } },
    'manifests/a.yaml': await encrypt([secret('a', 'b', { key: 'hunter22' })], [age]),
  });
  const service = serviceOf(directory, (written) => {
    written.provider.architecture = 'arm64';
    written.functions = { reconcile: written.functions.reconcile, status: written.functions.status };
  });
  const { resources, functions, warnings } = await packageService(service);
  const readers = Object.keys(resources).filter((id) => JSON.stringify(resources[id]).includes('parameter/shop/age'));
  expect([readers, functions.reconcile.architecture]).toEqual([['PodlessReconcileRole'], 'x86_64']);
  expect(warnings.join()).not.toContain('go into the Lambda package');
  const files = unzipSync(readFileSync(join(directory, '.serverless/reconcile.zip')));
  const plans = Object.keys(files).flatMap((name) =>
    name.startsWith('manifests-') ? Buffer.from(files[name]).toString() : [],
  );
  expect([Buffer.from(files.sops.subarray(1, 4)).toString(), plans]).toEqual([
    'ELF',
    [expect.stringContaining('ENC[')],
  ]);
  expect(plans.join()).not.toMatch(/hunter22|aHVudGVyMj/);
});

test('a KMS key is granted by its ARN, or by the role that sops assumes for it', () => {
  const kms = [
    { arn: 'arn:key/a' },
    { arn: 'arn:key/b', role: 'arn:role/b' },
    { arn: 'arn:key/c', aws_profile: 'mine' },
  ];
  expect(decryptStatements([{ file: 'a.yaml', kms, age: true }], testSettings())).toEqual([
    { Effect: 'Allow', Action: ['kms:Decrypt'], Resource: ['arn:key/a'] },
    { Effect: 'Allow', Action: ['sts:AssumeRole'], Resource: ['arn:role/b'] },
  ]);
});

test.each([
  [true, 'set apply.ageKeyParameter'],
  [false, 'add a KMS key'],
])('a file that the function has no key for is refused (age: %s)', (age, message) => {
  expect(() => decryptStatements([{ file: 'a.yaml', kms: [], age }], testSettings())).toThrow(message);
});

test('the function reads the age key from SSM', async () => {
  const aws = await startAws();
  onTestFinished(() => aws.stop());
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const [name, value] of Object.entries({ ...aws.env, AWS_REGION: 'eu-west-1' })) vi.stubEnv(name, value);
  await expect(ageKey(testSettings({ apply }))).rejects.toThrow('/shop/age does not exist in eu-west-1');
  aws.parameters.set('eu-west-1 /shop/age', { Value: 'a key' });
  expect(await ageKey(testSettings({ apply }))).toBe('a key');
});
