/** Pruning and defaulting, as a CRD's schema says. */
import { cloneJson, isRecord, type JsonRecord } from '../../core/json.ts';
import type { CrdVersion } from '../../kube/rest-mapper.ts';
import { Field } from '../field.ts';

export interface CelRule {
  rule: string;
  message?: string;
  fieldPath?: string;
  optionalOldSelf?: boolean;
}

type Limit = `${'min' | 'max'}${'imum' | 'Length' | 'Items' | 'Properties'}` | 'multipleOf';

export interface Schema extends Partial<Record<Limit, number>> {
  type?: string;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  items?: Schema;
  required?: string[];
  default?: unknown;
  nullable?: boolean;
  enum?: unknown[];
  format?: string;
  pattern?: string;
  exclusiveMinimum?: boolean;
  exclusiveMaximum?: boolean;
  allOf?: Schema[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  not?: Schema;
  'x-kubernetes-preserve-unknown-fields'?: boolean;
  'x-kubernetes-embedded-resource'?: boolean;
  'x-kubernetes-int-or-string'?: boolean;
  'x-kubernetes-list-type'?: string;
  'x-kubernetes-list-map-keys'?: string[];
  'x-kubernetes-validations'?: CelRule[];
}

/** The whole object has an apiVersion, a kind and metadata, as an embedded resource does. */
export function rootSchemaOf(version: CrdVersion | undefined): Schema | undefined {
  const schema = version?.schema?.openAPIV3Schema as Schema | undefined;
  return schema && { ...schema, 'x-kubernetes-embedded-resource': true };
}

export const isResourceField = (schema: Schema, key: string): boolean =>
  Boolean(schema['x-kubernetes-embedded-resource']) && (key === 'apiVersion' || key === 'kind' || key === 'metadata');

const isProperty = ({ properties }: Schema, key: string): boolean => Object.hasOwn(properties ?? {}, key);

export function schemaOfKey(schema: Schema, key: string): Schema | undefined {
  if (isProperty(schema, key)) return schema.properties?.[key] ?? {};
  return isRecord(schema.additionalProperties) ? schema.additionalProperties : undefined;
}

/** The items of a list or the fields of a map, each with its schema if it has one. */
export function childrenOf(field: Field, schema: Schema): [Field, Schema | undefined][] {
  if (Array.isArray(field.value)) return field.entries().map((item) => [item, schema.items ?? undefined]);
  if (!isRecord(field.value)) return [];
  return Object.keys(field.value)
    .filter((key) => field.value[key] !== undefined)
    .map((key) => {
      const isEntry = schema.additionalProperties && !isProperty(schema, key);
      return [isEntry ? field.entry(key) : field.at(key), schemaOfKey(schema, key)];
    });
}

export interface Visitor {
  /** A field of `parent` that the API server would drop. */
  unknown(field: Field, parent: JsonRecord, schema: Schema): void;
  /** The whole object, and each one that is embedded in it. */
  resource?(field: Field): void;
}

export function visitUnknown(field: Field, schema: Schema, visitor: Visitor, inPreservedList = false): void {
  const { value } = field;
  if (typeof value !== 'object' || value === null) return;
  const preserves = inPreservedList || schema['x-kubernetes-preserve-unknown-fields'];
  if (Array.isArray(value)) {
    for (const item of field.entries()) visitUnknown(item, schema.items ?? {}, visitor, preserves);
  } else visitFields(field, schema, visitor, preserves);
}

function visitFields(field: Field, schema: Schema, visitor: Visitor, preserves?: boolean): void {
  if (schema['x-kubernetes-embedded-resource']) visitor.resource?.(field);
  for (const [child, own] of childrenOf(field, schema)) {
    if (isResourceField(schema, child.key)) continue;
    // Even `additionalProperties: true` keeps only the keys themselves, and no field below them.
    if (own || typeof schema.additionalProperties === 'boolean') visitUnknown(child, own ?? {}, visitor);
    else if (!preserves) visitor.unknown(child, field.value, schema);
  }
}

const hasDefault = (schema: Schema | undefined): boolean => schema?.default !== undefined && schema.default !== null;

function fillItems(list: unknown[], schema: Schema): void {
  for (const [index, item] of list.entries()) {
    if (item === null && !schema.nullable && hasDefault(schema)) list[index] = cloneJson(schema.default);
    fillDefaults(list[index], schema);
  }
}

/** In place. A null counts as absent, unless its field is nullable. */
function fillDefaults(value: unknown, schema: Schema): void {
  if (Array.isArray(value) && schema.items) fillItems(value, schema.items);
  if (!isRecord(value)) return;
  for (const key of new Set([...Object.keys(value), ...Object.keys(schema.properties ?? {})])) {
    const own = schemaOfKey(schema, key);
    if (!own) continue;
    const isAbsent = !Object.hasOwn(value, key) || value[key] === undefined || (value[key] === null && !own.nullable);
    if (isAbsent && hasDefault(own)) value[key] = cloneJson(own.default);
    else if (isAbsent) delete value[key];
    fillDefaults(value[key], own);
  }
}

/** Drops unknown fields and fills in defaults, in place. */
export function pruneAndDefault(value: unknown, schema: Schema): void {
  visitUnknown(new Field(value), schema, { unknown: ({ key }, parent) => delete parent[key] });
  fillDefaults(value, schema);
}
