import { readdirSync, realpathSync, statSync } from 'node:fs';
import { join, relative } from 'node:path';
import * as z from 'zod';
import { InputError } from '../core/errors.ts';
import { isRecord } from '../core/json.ts';
import { isCiphertext, mask } from '../core/redact.ts';
import { checked } from '../core/schema-check.ts';
import { readText } from '../core/text-file.ts';
import { parseYaml } from '../core/yaml/index.ts';
import type { Lines } from '../core/yaml/place.ts';
import type { AnyObject } from './objects.ts';

/** An object, and where it was written. */
export interface Sourced<T = AnyObject> {
  object: T;
  file: string;
  line: number;
  /** The line of one of its fields. */
  lineOf?: Lines['lineOf'];
}

export const placeOf = ({ file, line }: { file: string; line: number }): string => `${file}:${line}`;

function masked(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(masked);
  if (isRecord(value)) return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, masked(field)]));
  return typeof value === 'string' && isCiphertext(value) ? mask : value;
}

/** For a reader that decrypts nothing: each value that SOPS has encrypted is masked, as `podless render` masks it. */
export function withoutCiphertext(source: Sourced): Sourced {
  if (!isRecord(source.object.sops)) return source;
  const { sops: _sops, ...object } = source.object;
  return { ...source, object: masked(object) as AnyObject };
}

export const isObjectFile = (path: string): boolean => /\.(ya?ml|json)$/i.test(path);

/** The files below a folder in a stable order, without hidden ones and node_modules. Links are followed once. */
export function filesUnder(folder: string, entered = new Set<string>()): string[] {
  const real = realpathSync(folder);
  if (entered.has(real)) return [];
  entered.add(real);
  return readdirSync(folder)
    .filter((name) => !name.startsWith('.') && name !== 'node_modules')
    .sort()
    .map((name) => join(folder, name))
    .flatMap((path) => (statSync(path, { throwIfNoEntry: false })?.isDirectory() ? filesUnder(path, entered) : path));
}

const text = z.string({ error: ({ input }) => (input === undefined ? 'is required' : 'expected text; quote it') });

const objectSchema = z.object(
  {
    apiVersion: text.min(1),
    kind: text.min(1),
    metadata: z
      .object({ name: text.optional(), generateName: text.optional(), namespace: text.nullish() })
      .refine(({ name, generateName }) => name || generateName, 'needs a name'),
  },
  'expected a Kubernetes object, with apiVersion, kind and metadata',
);

/** The objects in YAML or JSON text, with each `List` replaced by its items. `file` names the text in errors. */
export function parseObjects(source: string, file: string): Sourced[] {
  const objectsIn = (value: unknown, { line, lineOf, items: itemLines }: Lines): Sourced[] => {
    const where = placeOf({ file, line });
    if (isRecord(value) && typeof value.kind === 'string' && value.kind.endsWith('List') && 'items' in value) {
      const items = value.items ?? [];
      if (!Array.isArray(items)) throw new InputError(`${where}: items: expected a list`);
      // The items of a typed list, such as a PodList, may leave out what the list says.
      const implied = value.kind === 'List' ? {} : { apiVersion: value.apiVersion, kind: value.kind.slice(0, -4) };
      return items.flatMap((item, index) => objectsIn({ ...implied, ...item }, itemLines?.[index] ?? { line, lineOf }));
    }
    checked(objectSchema, value, where);
    return [{ object: value as AnyObject, file, line, lineOf }];
  };
  return parseYaml(source, file).flatMap((document) => objectsIn(document.value, document));
}

/** The objects of one file, or of every YAML and JSON file below a folder. Files are named relative to `base`. */
export function readObjects(path: string, base: string): Sourced[] {
  const isFolder = statSync(path, { throwIfNoEntry: false })?.isDirectory();
  return (isFolder ? filesUnder(path).filter(isObjectFile) : [path]).flatMap((file) => {
    const name = relative(base, file);
    return parseObjects(readText(file, name), name);
  });
}
