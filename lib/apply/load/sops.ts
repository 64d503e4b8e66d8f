/** Reads Secrets that SOPS has encrypted. Their values stay encrypted until they are applied. */
import * as z from 'zod';
import { InputError } from '../../core/errors.ts';
import { printJson } from '../../core/json.ts';
import { isCiphertext, isSecret } from '../../core/redact.ts';
import { checked } from '../../core/schema-check.ts';
import { compareText } from '../../core/text.ts';
import { parseYaml, printYaml } from '../../core/yaml/index.ts';
import { type AnyObject, describeObject } from '../../kube/objects.ts';
import type { EncryptedFile, Manifest } from '../plan.ts';
import { secretValuesIn } from '../resolve.ts';
import { listOf } from './config-files.ts';

const ciphertext = /ENC\[AES256_GCM,[^\]]*\]/g;

const keysSchema = z.object({
  kms: listOf(z.object({ arn: z.string(), role: z.string().optional(), aws_profile: z.string().optional() })),
  age: listOf(z.unknown()),
});

const metadataSchema = keysSchema.extend({ key_groups: listOf(keysSchema) });

/** Plaintext anywhere but in a Secret's values would show in diffs and errors. */
function checkDocument({ sops: _sops, data, stringData, ...rest }: AnyObject, place: string): void {
  const values = printJson([data, stringData]);
  if (printJson(rest).includes('ENC[') || (!isSecret(rest) && values.includes('ENC['))) {
    throw new InputError(
      `${place}: only the values of a Secret may be encrypted; encrypt it with --encrypted-regex '^(data|stringData)$'`,
    );
  }
  if (/,type:(?!str\])/.test(values)) throw new InputError(`${place}: a Secret's values must be text; quote them`);
}

/** The file as the plan keeps it, and its objects as YAML that kustomize can read, with ciphertext for values. */
export function readEncrypted(text: string, file: string): { encrypted: EncryptedFile; objects: string } {
  const documents = parseYaml(text, file).map(({ value, line }) => {
    checkDocument(value as AnyObject, `${file}:${line}`);
    return value as AnyObject;
  });
  const metadata = checked(metadataSchema, documents[0]?.sops, `${file}: sops`);
  const groups = [metadata, ...metadata.key_groups];
  return {
    encrypted: { file, text, kms: groups.flatMap(({ kms }) => kms), age: groups.some(({ age }) => age.length > 0) },
    objects: documents.map(({ sops: _sops, ...object }) => printYaml(object)).join('---\n'),
  };
}

/** kustomize can copy a value into another field, where nothing would decrypt it. */
function refuseCopies({ object, place }: Manifest, values: Set<string>, ciphertexts: Set<string>): void {
  const others = isSecret(object) ? Object.values<string>(object.data ?? {}).filter((value) => !values.has(value)) : [];
  const texts = [
    printJson(isSecret(object) ? { ...object, data: others } : object),
    ...others.map((value) => Buffer.from(value, 'base64').toString()),
  ];
  if (texts.some((text) => text.match(ciphertext)?.some((found) => ciphertexts.has(found)))) {
    throw new InputError(
      `${place}: ${describeObject(object)} holds a copy of an encrypted value, which cannot be decrypted there`,
    );
  }
}

/** The files that the manifests need, so that a cluster is not asked to decrypt Secrets that it does not get. */
export function usedFiles(files: EncryptedFile[], manifests: Manifest[]): EncryptedFile[] {
  if (files.length === 0) return [];
  const valuesOf = ({ text, file }: EncryptedFile): string[] => secretValuesIn(text, file).filter(isCiphertext);
  const values = new Set(files.flatMap(valuesOf));
  const ciphertexts = new Set(files.flatMap(({ text }) => text.match(ciphertext) ?? []));
  for (const manifest of manifests) refuseCopies(manifest, values, ciphertexts);
  const used = new Set(manifests.flatMap(({ object }) => (isSecret(object) ? Object.values(object.data ?? {}) : [])));
  return files
    .filter((file) => valuesOf(file).some((value) => used.has(value)))
    .sort((a, b) => compareText(a.file, b.file));
}
