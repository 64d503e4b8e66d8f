/** The filters and functions that kluctl adds to Jinja, but for those that read files. */
import { hash } from 'node:crypto';
import { isRecord, printJson } from '../../../core/json.ts';
import { parseYaml, printYaml } from '../../../core/yaml/index.ts';

export type Callback = (...args: never[]) => unknown;

/** Merges maps at every depth. Anything else in `over`, a list too, replaces what `base` has. */
export function merged<T>(base: T, over: unknown): T {
  if (!isRecord(base) || !isRecord(over)) return over as T;
  const entries = Object.entries(over).map(([key, value]) => [key, merged(base[key], value)]);
  return { ...base, ...Object.fromEntries(entries) };
}

/** `length` may be positional, or the keyword argument `digest_len`. */
export function sha256(text: string, length?: number | { digest_len: number }): string {
  return hash('sha256', text, 'hex').slice(0, isRecord(length) ? Number(length.digest_len) : length);
}

export const filters: Record<string, Callback> = {
  b64encode: (text: unknown) => Buffer.from(String(text)).toString('base64'),
  b64decode: (text: string) => Buffer.from(text, 'base64').toString(),
  from_yaml: (text: string) => parseYaml(text, 'from_yaml')[0]?.value ?? null,
  to_yaml: (value: unknown) => printYaml(value),
  to_json: (value: unknown) => printJson(value),
  sha256,
  slugify: (text: string) =>
    text
      .normalize('NFKD')
      .replace(/\p{M}/gu, '')
      .toLowerCase()
      .replace(/[^a-z\d]+/g, '-')
      .replace(/^-|-$/g, ''),
};

export const functions: Record<string, Callback> = {
  merge_dict: merged,
  raise(message: string) {
    throw new Error(message);
  },
};
