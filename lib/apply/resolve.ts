/** Fills in what a plan cannot hold when it is built: decrypted Secrets, and the live values of generated fields. */
import { tmpdir } from 'node:os';
import pMap from 'p-map';
import { messageOf } from '../core/errors.ts';
import { isCiphertext, isSecret } from '../core/redact.ts';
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
const decrypted = new Map<string, string[]>();

/** The values of a file's Secrets, in order, as their `data` will hold them. */
export const secretValuesIn = (text: string, file: string): string[] =>
  parseYaml(text, file).flatMap(({ value }) => {
    const { data, stringData } = value as AnyObject;
    const encoded = Object.values(stringData ?? {}).map((each) => Buffer.from(String(each ?? '')).toString('base64'));
    return [...Object.values(data ?? {}).map(String), ...encoded];
  });

async function decrypt({ deadline }: Run, { file, text }: EncryptedFile, sops: Sops): Promise<string[]> {
  const { path, ageKey } = await sops();
  const env = { HOME: tmpdir(), ...process.env, ...(ageKey && { SOPS_AGE_KEY: ageKey }) };
  const args = ['decrypt', `--input-type=${/\.json$/i.test(file) ? 'json' : 'yaml'}`, '--output-type=yaml'];
  return secretValuesIn(await runProgram(path, args, { input: text, env, signal: deadline.signal }), file);
}

/** Maps each encrypted value to its plaintext, or to why its file could not be decrypted. */
async function decryptAll(run: Run, files: EncryptedFile[], sops: Sops): Promise<Map<string, string | Error>> {
  let opened: ReturnType<Sops> | undefined;
  function openOnce(): ReturnType<Sops> {
    opened ??= sops();
    return opened;
  }
  async function entriesOf(encrypted: EncryptedFile): Promise<[string, string | Error][]> {
    const { file, text } = encrypted;
    const values = secretValuesIn(text, file);
    try {
      const plaintexts = decrypted.get(text) ?? (await decrypt(run, encrypted, openOnce));
      decrypted.set(text, plaintexts);
      return values.map((value, index) => [value, plaintexts[index] as string]);
    } catch (cause) {
      const error = new Error(`${file} could not be decrypted: ${messageOf(cause).replace(/[\s|]+/g, ' ')}`);
      return values.map((value) => [value, error]);
    }
  }
  return new Map((await pMap(files, entriesOf, { concurrency })).flat().filter(([value]) => isCiphertext(value)));
}

/** The digest stays that of the ciphertext, so that nothing stored is derived from the plaintext. */
function withPlaintext(manifest: Manifest, plaintexts: Map<string, string | Error>): Manifest {
  const { object } = manifest;
  if (!isSecret(object) || !object.data || plaintexts.size === 0) return manifest;
  const entries = Object.entries<string>(object.data).map(([key, value]) => [key, plaintexts.get(value) ?? value]);
  const error = entries.flat().find((value) => value instanceof Error);
  if (error) return { ...manifest, unresolved: error.message };
  return { ...manifest, object: { ...object, data: Object.fromEntries(entries) } };
}

/** Never rejects. An object whose values cannot be filled in is marked `unresolved`, and fails by itself. */
export async function resolvePlan(run: Run, plan: Plan, sops: Sops): Promise<Plan> {
  const [plaintexts, kept] = await Promise.all([
    decryptAll(run, plan.encrypted ?? [], sops),
    keepGeneratedValues(run.client, objectsOf(plan.items)),
  ]);
  const resolved = (manifest: Manifest): Manifest => withPlaintext(kept.get(manifest) ?? manifest, plaintexts);
  return { ...plan, items: plan.items.map((item) => ({ ...item, objects: item.objects.map(resolved) })) };
}
