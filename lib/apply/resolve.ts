/** Fills in what a plan cannot hold when it is built: decrypted Secrets, and the live values of generated fields. */
import { tmpdir } from 'node:os';
import pMap from 'p-map';
import { messageOf } from '../core/errors.ts';
import { isSecret } from '../core/redact.ts';
import { parseYaml } from '../core/yaml/index.ts';
import type { AnyObject } from '../kube/objects.ts';
import type { Run } from '../kube/run.ts';
import { keepGeneratedValues } from './generated.ts';
import { type EncryptedFile, type Manifest, objectsOf, type Plan } from './plan.ts';
import { runProgram } from './run-program.ts';

/** The sops program, and any age key that its environment lacks. */
export type Sops = () => Promise<{ path: string; ageKey?: string }>;

/** Each sops process takes some 60 MiB. */
const concurrency = 2;

/** By ciphertext. A warm function need not call KMS every minute. */
const decrypted = new Map<string, [string, string][]>();

/** The values of a file's Secrets, in order, as their `data` will hold them. */
export const secretValuesIn = (text: string, file: string): string[] =>
  parseYaml(text, file).flatMap(({ value }) => {
    const { data, stringData } = value as AnyObject;
    const encoded = Object.values(stringData ?? {}).map((each) => Buffer.from(String(each ?? '')).toString('base64'));
    return [...Object.values(data ?? {}).map(String), ...encoded];
  });

async function decryptAll({ deadline }: Run, files: EncryptedFile[], sops: Sops): Promise<Map<string, string>> {
  const pending = files.filter(({ text }) => !decrypted.has(text));
  if (pending.length > 0) {
    const { path, ageKey } = await sops();
    const env = { HOME: tmpdir(), ...process.env, ...(ageKey && { SOPS_AGE_KEY: ageKey }) };
    async function decrypt({ file, text }: EncryptedFile): Promise<void> {
      const args = ['decrypt', `--input-type=${/\.json$/i.test(file) ? 'json' : 'yaml'}`, '--output-type=yaml'];
      const plain = await runProgram(path, args, { input: text, env, signal: deadline.signal }).catch((error) => {
        throw new Error(`${file}: sops could not decrypt it: ${messageOf(error).replace(/[\s|]+/g, ' ')}`);
      });
      const values = secretValuesIn(plain, file);
      decrypted.set(
        text,
        secretValuesIn(text, file).map((ciphertext, index) => [ciphertext, values[index] as string]),
      );
    }
    await pMap(pending, decrypt, { concurrency });
  }
  return new Map(files.flatMap(({ text }) => decrypted.get(text) ?? []));
}

/** The digest stays that of the ciphertext, so that nothing stored is derived from the plaintext. */
function withPlaintext(manifest: Manifest, plaintexts: Map<string, string>): Manifest {
  const { object } = manifest;
  if (!isSecret(object) || !object.data || plaintexts.size === 0) return manifest;
  const entries = Object.entries<string>(object.data).map(([key, value]) => [key, plaintexts.get(value) ?? value]);
  return { ...manifest, object: { ...object, data: Object.fromEntries(entries) } };
}

/** Throws if any of it fails, since workloads must not roll out without their Secrets. */
export async function resolvePlan(run: Run, plan: Plan, sops: Sops): Promise<Plan> {
  const [plaintexts, kept] = await Promise.all([
    decryptAll(run, plan.encrypted ?? [], sops),
    keepGeneratedValues(run.client, objectsOf(plan.items)),
  ]);
  const resolved = (manifest: Manifest): Manifest => withPlaintext(kept.get(manifest) ?? manifest, plaintexts);
  return { ...plan, items: plan.items.map((item) => ({ ...item, objects: item.objects.map(resolved) })) };
}
