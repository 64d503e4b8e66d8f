/** OpenAPI's validation of a value, with the extensions that Kubernetes adds. */
import { canonicalJson, isRecord, jsonEqual, printJson } from '../../core/json.ts';
import { counted } from '../../core/text.ts';
import { kindName, objectMetadata, pathSegment } from '../built-in/metadata.ts';
import { type Field, fitsBits, isError, isInteger, type Value, wrongType } from '../field.ts';
import { refuseRepeats, required, struct } from '../rules.ts';
import { compilePattern, hasFormat, isFormat } from './formats.ts';
import { childrenOf, type Schema } from './structural.ts';

const isString = (value: unknown): boolean => typeof value === 'string';

const types = new Map<string, [fits: (value: unknown) => boolean, name: string]>(
  Object.entries({
    string: [isString, 'a string'],
    boolean: [(value) => typeof value === 'boolean', 'a boolean'],
    integer: [(value) => fitsBits(value, 64), 'an integer'],
    number: [(value) => typeof value === 'number' || isInteger(value), 'a number'],
    array: [Array.isArray, 'a list'],
    object: [isRecord, 'a map'],
    intOrString: [(value) => isString(value) || fitsBits(value, 64), 'an integer or a string'],
  }),
);

function checkCount(field: Field, count: number, noun: string, least?: number, most?: number): void {
  if (count < (least ?? 0)) field.error(`must have at least ${counted(least as number, noun)}`);
  if (count > (most ?? count)) field.error(`must have at most ${counted(most as number, noun)}`);
}

function checkString(field: Field, { minLength, maxLength, pattern, format }: Schema): void {
  const text: string = field.value;
  if (minLength || maxLength !== undefined) checkCount(field, [...text].length, 'character', minLength, maxLength);
  if (pattern && compilePattern(pattern)?.matcher(text).find() === false) field.error(`must match ${pattern}`);
  const fits = !format || hasFormat(text, format);
  if (fits === false) field.error(`must have the format ${format}`);
  if (fits === undefined) field.add('doubt', `the format ${format} was not checked`);
}

function checkNumber(field: Field, schema: Schema): void {
  const { exclusiveMinimum, exclusiveMaximum } = schema;
  const { value } = field;
  // The API server drops the fraction of a limit before it compares an integer with it.
  const [minimum, maximum, multipleOf] = [schema.minimum, schema.maximum, schema.multipleOf].map((limit) =>
    typeof limit === 'number' && isInteger(value) ? Math.trunc(limit) : (limit ?? undefined),
  );
  if (multipleOf === 0) field.error(`cannot be a whole number, as the schema has multipleOf: ${schema.multipleOf}`);
  if (minimum !== undefined && (exclusiveMinimum ? value <= minimum : value < minimum)) {
    field.error(`must be ${exclusiveMinimum ? 'more than' : 'at least'} ${minimum}`);
  }
  if (maximum !== undefined && (exclusiveMaximum ? value >= maximum : value > maximum)) {
    field.error(`must be ${exclusiveMaximum ? 'less than' : 'at most'} ${maximum}`);
  }
  const times = multipleOf ? Number(value) / Number(multipleOf) : 0;
  if (Math.abs(times - Math.round(times)) > 1e-9 * Math.abs(times)) field.error(`must be a multiple of ${multipleOf}`);
}

function checkList(field: Field, schema: Schema): void {
  checkCount(field, field.value.length, 'item', schema.minItems, schema.maxItems);
  const type = schema['x-kubernetes-list-type'];
  const keys = schema['x-kubernetes-list-map-keys'] ?? [];
  const keyOf = (item: Value): string => canonicalJson(keys.map((key) => item?.[key]));
  if (type === 'set') refuseRepeats(field.entries(), 'is the same as an earlier item', canonicalJson);
  if (type === 'map') refuseRepeats(field.entries(), `has the same ${keys.join(' and ')} as an earlier item`, keyOf);
}

const embeddedResource = struct({
  apiVersion: required,
  kind: [required, kindName],
  metadata: objectMetadata(pathSegment, true),
});

function checkMap(field: Field, schema: Schema): void {
  const keys = new Set(Object.keys(field.value).filter((key) => field.value[key] !== undefined));
  checkCount(field, keys.size, 'field', schema.minProperties, schema.maxProperties);
  for (const key of schema.required ?? []) if (!keys.has(key)) field.at(key).error('is required');
  if (schema.additionalProperties === false) for (const entry of field.entries()) entry.error('is not allowed');
  if (schema['x-kubernetes-embedded-resource']) embeddedResource(field);
}

/** How many of the schemas the value surely fits, and how many it may fit. */
function countFits(field: Field, schemas: Schema[]): { surely: number; maybe: number } {
  const trials = schemas.map((schema) => field.trial((copy) => checkValue(copy, schema)));
  return {
    surely: trials.filter((findings) => findings.length === 0).length,
    maybe: trials.filter((findings) => !findings.some(isError)).length,
  };
}

function checkChoice(field: Field, schemas: Schema[], [least, most]: [number, number], demand: string): void {
  const { surely, maybe } = countFits(field, schemas);
  if (maybe < least || surely > most) field.error(`${demand} ${printJson(schemas).slice(0, 300)}`);
  else if (surely < least || maybe > most) field.add('doubt', 'a choice between schemas was not checked');
}

function checkJunctions(field: Field, { allOf, anyOf, oneOf, not }: Schema): void {
  for (const each of allOf ?? []) checkValue(field, each);
  if (anyOf?.length) checkChoice(field, anyOf, [1, anyOf.length], 'must fit at least one of');
  if (oneOf?.length) checkChoice(field, oneOf, [1, 1], 'must fit exactly one of');
  if (not) checkChoice(field, [not], [0, 0], 'may not fit');
}

function hasRightType(field: Field, schema: Schema): boolean {
  const { value } = field;
  const [fits, name = ''] = types.get(schema['x-kubernetes-int-or-string'] ? 'intOrString' : (schema.type ?? '')) ?? [];
  if (!fits || fits(value) || (value === null && schema.nullable)) return true;
  // The API server lets a list pass for a string that has a format.
  const passes = Array.isArray(value) && schema.type === 'string' && isFormat(schema.format ?? '');
  field.add(passes ? 'warning' : 'error', wrongType(name, value));
  return false;
}

export function checkValue(field: Field, schema: Schema): void {
  const { value } = field;
  if (field.isMasked || !hasRightType(field, schema)) return;
  if (schema.enum?.length && !schema.enum.some((each) => jsonEqual(each, value))) {
    field.error(`must be one of ${schema.enum.map((each) => printJson(each)).join(', ')}`);
  }
  if (value === null) return;
  if (isString(value)) checkString(field, schema);
  else if (Array.isArray(value)) checkList(field, schema);
  else if (isRecord(value)) checkMap(field, schema);
  else if (typeof value !== 'boolean') checkNumber(field, schema);
  checkJunctions(field, schema);
  for (const [child, own] of childrenOf(field, schema)) if (own) checkValue(child, own);
}
