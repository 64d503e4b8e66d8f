/** Parses the files that a hook writes: streams of JSON values, and admission and conversion responses. */

import { applyPatch, type Operation } from 'rfc6902';
import * as z from 'zod/mini';
import { describeIssue } from '../../core/errors.ts';
import { cloneJson, parseJson } from '../../core/json.ts';
import type { AnyObject } from '../../kube/objects.ts';

/** The index of the quote that ends the string which opens at `start`. */
function stringEnd(text: string, start: number): number {
  let at = start + 1;
  while (at < text.length && text[at] !== '"') at += text[at] === '\\' ? 2 : 1;
  return at;
}

/** The end of the object or array that opens at `start`, or of the text if it never closes. */
function valueEnd(text: string, start: number): number {
  let depth = 0;
  for (let at = start; at < text.length; at++) {
    const character = text[at];
    if (character === '"') at = stringEnd(text, at);
    else if (character === '{' || character === '[') depth++;
    else if ((character === '}' || character === ']') && --depth === 0) return at + 1;
  }
  return text.length;
}

/** Reads JSON objects that follow one another, as `jq` prints them. Errors never quote the text, which may be a Secret. */
export function* jsonValues(text: string): Generator<unknown> {
  const content = /\S/g;
  for (let count = 1, next = content.exec(text); next; count++, next = content.exec(text)) {
    content.lastIndex = valueEnd(text, next.index);
    let value: unknown;
    try {
      value = parseJson(text.slice(next.index, content.lastIndex));
    } catch {
      throw new Error(`value ${count} is not valid JSON`);
    }
    yield value;
  }
}

/** `zod/mini` has no messages of its own. */
function explain(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'invalid_type') return issue.input === undefined ? 'is required' : `expected ${issue.expected}`;
  return undefined;
}

/** Checks a value that a hook wrote against a schema. `where` is the prefix of the error. */
export function checkedOutput<Schema extends z.ZodMiniType>(
  schema: Schema,
  value: unknown,
  where: string,
): z.output<Schema> {
  const result = schema.safeParse(value, { error: explain });
  if (result.success) return result.data;
  throw new Error(`${where}: ${result.error.issues.map(describeIssue).join('; ')}`);
}

const admissionSchema = z.object({
  allowed: z.nullish(z.boolean()),
  message: z.nullish(z.string()),
  warnings: z.nullish(z.array(z.string())),
  patch: z.nullish(z.string()),
});

const patchSchema = z.array(z.looseObject({ op: z.string(), path: z.string(), from: z.nullish(z.string()) }));

const conversionSchema = z.object({
  failedMessage: z.nullish(z.string()),
  convertedObjects: z.nullish(z.array(z.unknown())),
});

function firstValue(text: string): unknown {
  const { done, value } = jsonValues(text).next();
  if (done) throw new Error('the hook wrote nothing');
  return value;
}

export type AdmissionResponse = z.output<typeof admissionSchema>;

export function readAdmission(text: string): AdmissionResponse {
  if (/"patch"\s*:\s*"[\w+/=]+\r?\n/.test(text)) {
    throw new Error('the patch holds a line break, which JSON does not allow: encode it with "base64 -w 0"');
  }
  return checkedOutput(admissionSchema, firstValue(text), 'not a response');
}

/** A copy of `object` with a base64 JSON Patch applied. */
export function patched(object: AnyObject, encoded: string): AnyObject {
  const [decoded] = jsonValues(Buffer.from(encoded, 'base64').toString());
  const operations = checkedOutput(patchSchema, decoded, 'the patch is not a base64 JSON Patch');
  // Held one level down, so that an operation on the root works like any other.
  const holder = { object: cloneJson(object) };
  for (const { op, path, from, ...rest } of operations) {
    const [error] = applyPatch(holder, [{ ...rest, op, path: `/object${path}`, from: `/object${from}` } as Operation]);
    if (error) throw new Error(`the patch cannot ${op} ${path} (${error.name})`);
  }
  return holder.object;
}

export const readConversion = (text: string): z.output<typeof conversionSchema> =>
  checkedOutput(conversionSchema, firstValue(text), 'not a response');
