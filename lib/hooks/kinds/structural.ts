/** From zod to the subset of OpenAPI that Kubernetes calls structural. */
import { type $ZodObject, toJSONSchema } from 'zod/v4/core';
import { InputError } from '../../core/errors.ts';
import { inexpressible } from './inexpressible.ts';

export interface Schema {
  type?: string;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  items?: Schema;
  required?: string[];
  enum?: unknown[];
  format?: string;
  pattern?: string;
  nullable?: boolean;
  anyOf?: Schema[];
  oneOf?: Schema[];
  allOf?: Schema[];
  $ref?: string;
  [keyword: string]: unknown;
}

interface Place {
  /** The file and the kind. */
  where: string;
  path: string[];
  definitions: Record<string, Schema>;
  /** The references being expanded. */
  entered: string[];
}

const faultKey = 'x-podless-fault';
const keepsUnknown = 'x-kubernetes-preserve-unknown-fields';

const plainKeywords = new Set([
  ...['type', 'title', 'description', 'default', 'nullable', 'enum', 'required', 'format', 'pattern'],
  ...['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum', 'multipleOf'],
  ...['minLength', 'maxLength', 'minItems', 'maxItems', 'minProperties', 'maxProperties'],
]);

/** Maps zod's formats to those that the API server validates. It ignores any other format, or warns about it. */
const formats: Record<string, string> = {
  ...Object.fromEntries(
    ['date', 'date-time', 'email', 'hostname', 'ipv4', 'ipv6', 'uri', 'uuid'].map((name) => [name, name]),
  ),
  base64: 'byte',
  cidrv4: 'cidr',
  cidrv6: 'cidr',
};

function refuse({ where, path }: Place, what: string): never {
  throw new InputError(`${where}: ${path.join('.') || 'schema'}: a CRD cannot express ${what}`);
}

const below = (place: Place, step: string): Place => ({ ...place, path: [...place.path, step] });

/** Go's regular expressions have no look-around and no back-references, and spell code points another way. */
function goPattern(pattern: string, place: Place): string {
  return pattern.replace(/\\u\{?([\da-f]{4,6}(?=\})|[\da-f]{4})\}?|\\.|\(\?<?[=!]/gi, (token, codePoint) => {
    if (/^(\(|\\[1-9k])/.test(token)) refuse(place, `"${token}" in a regular expression`);
    return codePoint ? `\\x{${codePoint}}` : token;
  });
}

function textRules({ format, pattern, allOf }: Schema, place: Place): Schema {
  const known = format === undefined ? undefined : formats[format];
  if (format && !known && !pattern && !allOf) refuse(place, `the format ${format}`);
  return {
    format: known,
    // zod's own pattern for a host name needs look-ahead.
    pattern: pattern && known !== 'hostname' ? goPattern(pattern, place) : undefined,
    allOf: allOf?.map((part) => ({ pattern: goPattern(part.pattern ?? '', place) })),
  };
}

function objectRules({ properties = {}, additionalProperties: others }: Schema, place: Place): Schema {
  const fields = Object.entries(properties).map(([name, field]) => [name, structural(field, below(place, name))]);
  const rules: Schema = fields.length > 0 ? { properties: Object.fromEntries(fields) } : {};
  if (typeof others !== 'object') return rules;
  if (Object.keys(others).length === 0) return { ...rules, [keepsUnknown]: true };
  if (fields.length > 0) refuse(place, 'named fields beside a catch-all; move the rest into a z.record()');
  return { additionalProperties: structural(others, below(place, '*')) };
}

function unionRules(options: Schema[], place: Place): Schema {
  const isNull = (option: Schema): boolean => option.enum?.length === 1 && option.enum[0] === null;
  const values = options.filter((option) => !isNull(option)).map((option) => structural(option, place));
  const nullable = values.length < options.length ? { nullable: true } : {};
  const types = [...new Set(values.map(({ type }) => type))].sort();
  if (values.length === 1) return { ...values[0], ...nullable };
  if (types.length === 1 && values.every((option) => option.enum)) {
    return { type: types[0], enum: values.flatMap((option) => option.enum), ...nullable };
  }
  if (values.length !== 2 || types.join() !== 'integer,string') {
    refuse(place, 'a union, except of literals or of an integer and a string; use one object with optional fields');
  }
  // Limits on numbers apply only to numbers, and those on text only to text.
  const { type: _type, ...limits }: Schema = Object.assign({}, ...values);
  if (limits.enum || limits.format) refuse(place, 'an integer or a string with fixed values or a format');
  return { ...limits, 'x-kubernetes-int-or-string': true, ...nullable };
}

function rulesOf(schema: Schema, place: Place): Schema {
  const { $ref, allOf, type } = schema;
  const options = schema.anyOf ?? schema.oneOf;
  if ($ref) {
    const target = place.definitions[$ref.replace('#/definitions/', '')];
    if (!target || place.entered.includes($ref)) refuse(place, 'a recursive schema; end it with z.unknown()');
    return structural(target, { ...place, entered: [...place.entered, $ref] });
  }
  if (options) return unionRules(options, place);
  if (type === 'string') return textRules(schema, place);
  if (allOf?.length === 1) return structural(allOf[0] as Schema, place);
  if (allOf) refuse(place, 'this intersection; use .extend()');
  if (type === 'object') return objectRules(schema, place);
  if (type === 'array') return { items: structural(schema.items ?? {}, below(place, '*')) };
  if (!type && schema.enum) refuse(place, 'literals of several types');
  return type ? {} : { [keepsUnknown]: true };
}

function structural(schema: Schema, place: Place): Schema {
  if (schema[faultKey]) refuse(place, String(schema[faultKey]));
  const kept = Object.entries(schema).filter(([key]) => plainKeywords.has(key) || key.startsWith('x-kubernetes-'));
  const result: Schema = { ...Object.fromEntries(kept), ...rulesOf(schema, place) };
  if (result.enum?.every(Number.isInteger)) result.type = 'integer';
  // The API server checks null against the enum, and rejects it even if the enum lists null.
  if (result.nullable && result.enum) refuse(place, 'null among fixed values; use .optional()');
  return result;
}

/** `where` names the file and the kind in errors. */
export function structuralSchema(schema: $ZodObject, where: string): Schema {
  const open = toJSONSchema(schema, {
    target: 'openapi-3.0',
    io: 'input',
    unrepresentable: 'any',
    override({ zodSchema, jsonSchema }) {
      const fault = inexpressible(zodSchema);
      if (fault) jsonSchema[faultKey] = fault;
    },
  }) as Schema;
  const definitions = (open.definitions ?? {}) as Record<string, Schema>;
  // The round trip through JSON drops the keywords that were left undefined.
  return JSON.parse(JSON.stringify(structural(open, { where, path: [], definitions, entered: [] })));
}
