import { applyPatch, type Operation } from 'rfc6902';
import * as z from 'zod/mini';
import { cloneJson } from '../../core/json.ts';
import type { AnyObject } from '../../kube/objects.ts';
import { checkedOutput } from './checked.ts';
import { jsonValues } from './json-stream.ts';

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
    const [fault] = applyPatch(holder, [{ ...rest, op, path: `/object${path}`, from: `/object${from}` } as Operation]);
    if (fault) throw new Error(`the patch cannot ${op} ${path} (${fault.name})`);
  }
  return holder.object;
}

export const readConversion = (text: string): z.output<typeof conversionSchema> =>
  checkedOutput(conversionSchema, firstValue(text), 'not a response');
