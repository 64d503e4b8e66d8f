import { isRecord } from './json.ts';

export const mask = '***';

/** Starts every route token, so that one can be recognised wherever the API server quotes a URL. */
export const tokenPrefix = 'pdl_';

const token = new RegExp(`${tokenPrefix}[\\w-]{20,}`, 'g');

export const withoutTokens = (text: string): string => text.replace(token, mask);

export const isSecret = (object: unknown): boolean =>
  isRecord(object) && object.kind === 'Secret' && object.apiVersion === 'v1';

// Shorter values would match ordinary words and numbers, and garble the message.
const minMaskedLength = 4;

/** `JSON.parse` quotes a few characters around a fault, too few to be recognised as a whole value. */
const jsonExcerpt = /Unexpected token '.{1,2}', .{1,40} is not valid JSON/gs;

/** Masks the values that Secrets (or patches for them) hold, encoded or not, wherever a text quotes them. */
export function secretMasker(secrets: unknown[]): (text: string) => string {
  const forms = secrets
    .flatMap(secretValues)
    // Output is masked line by line, so each line of a value such as a PEM key must be recognised alone.
    .flatMap((value) => [value, JSON.stringify(value).slice(1, -1), ...value.split('\n').map((line) => line.trim())]);
  const values = [...new Set(forms)]
    .filter(({ length }) => length >= minMaskedLength)
    .sort((a, b) => b.length - a.length);
  if (values.length === 0) return (text) => text;
  // Looked up by how they start, so that a line costs no more with thousands of Secrets than with one.
  const byStart = Map.groupBy(values, (value) => value.slice(0, minMaskedLength));
  return (quoting) => {
    const text = quoting.replace(jsonExcerpt, `${mask} is not valid JSON`);
    let [masked, hiddenUpTo] = ['', 0];
    for (let at = 0; at < text.length; at++) {
      const found = byStart.get(text.slice(at, at + minMaskedLength))?.find((value) => text.startsWith(value, at));
      if (!found) continue;
      if (at >= hiddenUpTo) masked += text.slice(hiddenUpTo, at) + mask;
      // One value may start inside another.
      hiddenUpTo = Math.max(hiddenUpTo, at + found.length);
    }
    return masked + text.slice(hiddenUpTo);
  };
}

export const withoutSecretValues = (text: string, secret: unknown): string => secretMasker([secret])(text);

function secretValues(secret: unknown): string[] {
  if (Array.isArray(secret)) return secret.flatMap((operation) => bothEncodings(operation?.value));
  return isRecord(secret) ? [...bothEncodings(secret.data), ...bothEncodings(secret.stringData)] : [];
}

function bothEncodings(value: unknown): string[] {
  if (value === undefined || value === null) return [];
  if (typeof value === 'object') return Object.values(value).flatMap(bothEncodings);
  const text = String(value);
  return [text, Buffer.from(text, 'base64').toString(), Buffer.from(text).toString('base64')];
}
