import { canonicalJson } from './json.ts';

/** A short hexadecimal fingerprint of text or bytes. node:crypto is slow to load, and most reviews never need it. */
export const digest = (data: string | Uint8Array, length = 16): string =>
  process.getBuiltinModule('node:crypto').hash('sha256', data, 'hex').slice(0, length);

/** A short fingerprint of a JSON value that does not depend on key order. */
export const digestJson = (value: unknown, length?: number): string => digest(canonicalJson(value), length);
