import { inspect } from 'node:util';
import { isRecord } from './json.ts';

export const mask = '***';

/** Starts every route token, so that one can be recognised wherever the API server quotes a URL. */
export const tokenPrefix = 'pdl_';

const token = new RegExp(`${tokenPrefix}[\\w-]{20,}`, 'g');

export const withoutTokens = (text: string): string => text.replace(token, mask);

export const isSecret = (object: unknown): boolean =>
  isRecord(object) && object.kind === 'Secret' && object.apiVersion === 'v1';

/** Whether a value of a Secret's `data` is encrypted by SOPS. One that came from `stringData` is in base64. */
export const isCiphertext = (value: string): boolean =>
  value.startsWith('ENC[') || Buffer.from(value.slice(0, 8), 'base64').toString().startsWith('ENC[');

// Shorter values would match ordinary words and numbers, and garble the message.
const minMaskedLength = 4;
/** Output is often cut short, as `console.log` cuts a long string. This much of a value's start is enough to mask it. */
const minMaskedPrefix = 32;
/** How many characters of values one masker keeps. */
const defaultCapacity = 32 * 1024 * 1024;

/** `JSON.parse` quotes a few characters around a fault, too few to be recognised as a whole value. */
const jsonExcerpt = /Unexpected token '.{1,2}', .{1,40} is not valid JSON/gs;

export function leavesOf(value: unknown): string[] {
  if (value === undefined || value === null) return [];
  return typeof value === 'object' ? Object.values(value).flatMap(leavesOf) : [String(value)];
}

/** The values of a Secret, or of a patch for one. */
function valuesOf(secret: unknown): string[] {
  if (Array.isArray(secret)) return secret.flatMap((operation) => leavesOf(operation?.value));
  return isRecord(secret) ? leavesOf([secret.data, secret.stringData]) : [];
}

/** The strings inside a value that is JSON, such as the password in a `.dockerconfigjson`. */
function stringsIn(text: string): string[] {
  const strings: string[] = [];
  try {
    if (/^\s*[{[]/.test(text)) JSON.parse(text, (_key, field) => (typeof field === 'string' ? strings.push(field) : 0));
  } catch {
    // It only looked like JSON.
  }
  return strings;
}

/** The passwords of the URLs in a value, such as a database's connection string. */
const passwordsIn = (text: string): string[] =>
  text.includes('://') ? Array.from(text.matchAll(/:\/\/[^\s:/@]*:([^\s/@]+)@/g), ([, password = '']) => password) : [];

const maxPasswordLength = 4096;

/**
 * A password inside longer base64, as in a Basic authorization header, where it may start at any of three offsets.
 * The characters at each end that also depend on its neighbours are left out.
 */
function base64Within(text: string): string[] {
  if (text.length < 2 * minMaskedLength || text.length > maxPasswordLength || /[\n\ufffd]/.test(text)) return [];
  const bytes = Buffer.from(text);
  return [0, 1, 2].map((skipped) => {
    const rest = bytes.subarray(skipped);
    return rest.toString('base64', 0, rest.length - (rest.length % 3));
  });
}

/** The ways in which code commonly prints a value. A stored value is base64, and one in `stringData` is not. */
function formsOf(value: string): string[] {
  const bytes = Buffer.from(value, 'base64');
  // Output is masked line by line, so each line of a value such as a PEM key must be recognised alone.
  const texts = [value, bytes.toString()].flatMap((text) => [
    text,
    ...text.split('\n').map((line) => line.trim()),
    ...stringsIn(text),
    ...passwordsIn(text),
  ]);
  const escaped = [...new Set(texts)].flatMap((text) =>
    /^[\w-]*$/.test(text)
      ? text
      : [text, JSON.stringify(text).slice(1, -1), inspect(text).slice(1, -1), encodeURIComponent(text.toWellFormed())],
  );
  const asBuffer = bytes.length < minMaskedLength ? [] : inspect(bytes).slice('<Buffer '.length, -1);
  return escaped.concat(Buffer.from(value).toString('base64'), asBuffer, [...new Set(texts)].flatMap(base64Within));
}

/** How much of `text`, from `at`, is `form` or a long enough start of it. */
function matchLength(text: string, at: number, form: string): number {
  let length = 0;
  while (length < form.length && text.charCodeAt(at + length) === form.charCodeAt(length)) length++;
  return length >= Math.min(form.length, minMaskedPrefix) ? length : 0;
}

/** Masks the values of the Secrets that it was given, encoded or not, wherever a text quotes them. */
export class SecretMasker {
  readonly #capacity: number;
  /** The one that was added longest ago comes first. */
  readonly #values = new Set<string>();
  #size = 0;
  /** Forms are worked out only when there is text to mask, as most calls of most hooks print nothing. */
  #unindexed: string[] = [];
  /** Forms by how they start, so that a line costs little more with thousands of Secrets than with one. */
  readonly #forms = new Map<string, Set<string>>();

  constructor(capacity = defaultCapacity) {
    this.#capacity = capacity;
  }

  get isEmpty(): boolean {
    return this.#values.size === 0;
  }

  /** Takes Secrets, or patches for them. Past its capacity it forgets old values, but never any of this call's. */
  add(secrets: unknown[]): this {
    if (secrets.length > 0 && this.#size > this.#capacity) this.#forgetOldest();
    for (const value of secrets.flatMap(valuesOf)) {
      if (!this.#values.delete(value)) {
        this.#size += value.length;
        this.#unindexed.push(value);
      }
      this.#values.add(value);
    }
    return this;
  }

  readonly mask = (quoting: string): string => this.maskExcept(quoting, () => false);

  /** Leaves alone the matches that `isKnown` accepts. */
  maskExcept(quoting: string, isKnown: (match: string) => boolean): string {
    if (this.isEmpty) return quoting;
    this.#index();
    const text = quoting.replace(jsonExcerpt, `${mask} is not valid JSON`);
    let [masked, hiddenUpTo] = ['', 0];
    for (let at = 0; at < text.length; at++) {
      const length = this.#longestMatch(text, at, hiddenUpTo);
      if (length === 0 || isKnown(text.slice(at, at + length))) continue;
      if (at >= hiddenUpTo) masked += text.slice(hiddenUpTo, at) + mask;
      // One value may start inside another.
      hiddenUpTo = Math.max(hiddenUpTo, at + length);
    }
    return masked + text.slice(hiddenUpTo);
  }

  #longestMatch(text: string, at: number, hiddenUpTo: number): number {
    let longest = 0;
    for (const form of this.#forms.get(text.slice(at, at + minMaskedLength)) ?? []) {
      // Inside a match, only a whole value that goes on past its end matters. Checking its last character first keeps
      // a value that repeats itself from taking quadratic time.
      const end = at + form.length;
      if (at < hiddenUpTo && (end <= hiddenUpTo || text[end - 1] !== form.at(-1))) continue;
      longest = Math.max(longest, matchLength(text, at, form));
    }
    return longest;
  }

  #index(): void {
    for (const form of this.#unindexed.flatMap(formsOf)) {
      if (form.length < minMaskedLength) continue;
      const start = form.slice(0, minMaskedLength);
      this.#forms.set(start, (this.#forms.get(start) ?? new Set<string>()).add(form));
    }
    this.#unindexed = [];
  }

  /** Frees a quarter at a time, as the rest must then be indexed again. */
  #forgetOldest(): void {
    for (const value of this.#values) {
      if (this.#size <= this.#capacity * 0.75) break;
      this.#values.delete(value);
      this.#size -= value.length;
    }
    this.#forms.clear();
    this.#unindexed = [...this.#values];
  }
}

export const secretMasker = (secrets: unknown[]): ((text: string) => string) => new SecretMasker().add(secrets).mask;

export const withoutSecretValues = (text: string, secret: unknown): string => secretMasker([secret])(text);

// The hooks and the CLI that runs them each have their own copy of this module, and must share one masker.
const shared = globalThis as { podlessSecrets?: SecretMasker };
shared.podlessSecrets ??= new SecretMasker();

/**
 * The Secrets that any hook in this process was given or has read. Every log record is masked with it, because a hook
 * can keep a value between calls, and `console` does not say which hook is writing.
 */
export const seenSecrets: SecretMasker = shared.podlessSecrets;
