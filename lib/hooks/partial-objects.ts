/**
 * During a server-side apply the API server converts the object without the applier's fields. So a converter can be
 * given an object with no `spec`, or without a field that the schema requires.
 */
import type { $ZodObject, $ZodOptional, $ZodType } from 'zod/v4/core';
import { cloneJson, isRecord } from '../core/json.ts';
import type { AnyKind, AnyObject } from '../kube/objects.ts';
import { kindDefinitionKey } from './definition.ts';

const fieldsBesideSpec = ['apiVersion', 'kind', 'metadata', 'status'];

const schemaOf = (kind: AnyKind): $ZodObject | undefined =>
  (kind as unknown as Record<symbol, { schema: $ZodObject } | undefined>)[kindDefinitionKey]?.schema;

/** Adds each required object or list that is missing, empty. Returns `value` itself if none is. */
function withRequiredContainers(value: unknown, schema: $ZodType): unknown {
  const { def } = schema._zod;
  if (def.type === 'array') return value ?? [];
  if ('innerType' in def) return value && withRequiredContainers(value, (schema as $ZodOptional)._zod.def.innerType);
  if (def.type !== 'object' || (value !== undefined && !isRecord(value))) return value;
  const added = Object.entries((schema as $ZodObject)._zod.def.shape)
    .map(([key, field]) => [key, withRequiredContainers(value?.[key], field)] as const)
    .filter(([key, field]) => field !== value?.[key]);
  return value && added.length === 0 ? value : { ...value, ...Object.fromEntries(added) };
}

/**
 * A step that fails to read what is missing is tried again with empty objects and lists in its place. If it still fails,
 * an object with nothing but metadata and status is passed on as it is.
 */
export async function convertPossiblyPartial(
  object: AnyObject,
  kind: AnyKind,
  convertOne: (object: AnyObject) => Promise<unknown>,
): Promise<unknown> {
  const schema = schemaOf(kind);
  const withSpec = object.spec ? object : { ...object, spec: {} };
  const completed = (schema ? withRequiredContainers(withSpec, schema) : withSpec) as AnyObject;
  const unlessTypeError = (error: unknown): unknown => (error instanceof TypeError ? error : Promise.reject(error));
  // A step may edit its object, which a second attempt needs as it was.
  const first = await convertOne(completed === object ? object : cloneJson(object)).catch(unlessTypeError);
  if (!(first instanceof TypeError)) return first;
  const second = completed === object ? first : await convertOne(cloneJson(completed)).catch(unlessTypeError);
  if (!(second instanceof TypeError)) return isRecord(second) && !object.spec ? { ...second, spec: undefined } : second;
  if (Object.keys(object).every((field) => object[field] === undefined || fieldsBesideSpec.includes(field)))
    return object;
  throw new TypeError(`${first.message} (during a server-side apply, even a required field can be missing)`);
}
