/** Finds the parts of a zod schema that its JSON Schema would silently leave out. */
import type { $ZodCheck, $ZodTypes } from 'zod/v4/core';

const useRules = "state it in CEL, with .meta({ 'x-kubernetes-validations': [{ rule }] }), or in a validator";

const faultsByType: Record<string, string> = {
  pipe: 'a transform, pipe or codec; change values in a mutator',
  transform: 'a transform; change values in a mutator',
  catch: 'a fallback for invalid values; use .default()',
  custom: `a custom type; ${useRules}`,
  date: 'a Date; use z.iso.datetime()',
  bigint: 'a bigint; use z.int()',
  map: 'a Map; use z.record()',
  set: 'a Set; use z.array()',
  tuple: 'a tuple; use z.array() or z.object()',
};

const jsonTypes = ['string', 'number', 'boolean', 'literal', 'enum', 'template_literal', 'any', 'unknown', 'null'];
const containers = ['object', 'record', 'array', 'union', 'intersection', 'lazy'];
const wrappers = ['optional', 'nonoptional', 'nullable', 'default', 'prefault', 'readonly'];
const expressible = new Set([...jsonTypes, ...containers, ...wrappers]);

function faultOfCheck({ _zod: { def } }: $ZodCheck): string | undefined {
  if (def.check === 'custom' || def.check === 'property') return `a refinement; ${useRules}`;
  if (def.check === 'overwrite') return 'a rewrite such as .trim(); change values in a mutator';
  const { format, pattern } = def as { format?: string; pattern?: RegExp };
  const hasFlags = format === 'regex' && /[ims]/.test(pattern?.flags ?? '');
  return hasFlags ? 'the flags of a regular expression; spell them out, as in [aA]' : undefined;
}

function limitsKeys({ _zod: { def } }: $ZodTypes): boolean {
  return def.type !== 'string' || Boolean(def.checks?.length) || 'format' in def;
}

/** Describes the problem, if there is one, as the end of the sentence "a CRD cannot express …". */
export function inexpressible({ _zod: { def } }: $ZodTypes): string | undefined {
  if (!expressible.has(def.type)) return faultsByType[def.type] ?? `the type ${def.type}`;
  if ('coerce' in def && def.coerce) return 'coercion; the API server takes values as they are';
  const { protocol, hostname } = def as { protocol?: RegExp; hostname?: RegExp };
  if (protocol || hostname) return "limits on a URL's protocol or host; use z.url().regex()";
  if (def.type === 'record' && limitsKeys(def.keyType as $ZodTypes)) {
    return `limits on the keys of a record; use z.string(), and ${useRules}`;
  }
  return (def.checks as $ZodCheck[] | undefined)?.map(faultOfCheck).find(Boolean);
}
