/** What the readers of kluctl's and Helm's configuration files share. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { InputError } from '../../core/errors.ts';

export const yamlFileIn = (folder: string, name: string): string | undefined =>
  [`${name}.yaml`, `${name}.yml`].map((file) => join(folder, file)).find(existsSync);

export const unsupported = (...keys: string[]) =>
  Object.fromEntries(keys.map((key) => [key, z.never('is a kluctl feature that podless does not have').optional()]));

/** A key whose entries are all commented out reads as null. */
export const listOf = <T extends z.ZodType>(item: T) =>
  z
    .array(item)
    .nullish()
    .transform((list) => list ?? []);

/** Whether SOPS wrote this file, in any of its formats. It always adds an encrypted `mac`. */
export const isEncrypted = (text: string): boolean =>
  /^(sops:|\s*"sops": \{|sops_mac=|\[sops\])/m.test(text) && /mac"?\s*[:=]\s*"?ENC\[/.test(text);

/** What is rendered at build time goes into the package, where no plaintext may be. */
export function refuseEncrypted(text: string, file: string): void {
  if (!isEncrypted(text)) return;
  throw new InputError(
    `${file}: podless decrypts only Secret manifests, so that no plaintext is packaged; move these values into an encrypted Secret`,
  );
}
