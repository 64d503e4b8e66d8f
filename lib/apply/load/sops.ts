/** Reads Secrets that SOPS has encrypted. Their values stay encrypted until they are applied. */
import * as z from 'zod';
import { InputError } from '../../core/errors.ts';
import { printJson } from '../../core/json.ts';
import { isSecret } from '../../core/redact.ts';
import { checked } from '../../core/schema-check.ts';
import { parseYaml, printYaml } from '../../core/yaml/index.ts';
import type { AnyObject } from '../../kube/objects.ts';
import type { EncryptedFile } from '../plan.ts';
import { listOf } from './config-files.ts';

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
