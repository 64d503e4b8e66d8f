import { cloneJson, isRecord, type JsonRecord } from '../core/json.ts';
import type { Schema } from '../hooks/kinds/structural.ts';

const ownFields = ['apiVersion', 'kind', 'metadata'];

function schemaOfField({ properties, additionalProperties: others }: Schema, key: string): Schema | undefined {
  if (properties && Object.hasOwn(properties, key)) return properties[key];
  return isRecord(others) ? others : undefined;
}

function prune(value: JsonRecord, schema: Schema): void {
  const keepsUnknown = schema['x-kubernetes-preserve-unknown-fields'] || schema.additionalProperties === true;
  for (const key of Object.keys(value)) {
    const field = schemaOfField(schema, key);
    const kept = field ? value[key] !== null || field.nullable : keepsUnknown;
    if (!kept && !(schema['x-kubernetes-embedded-resource'] && ownFields.includes(key))) delete value[key];
  }
}

function conform(value: unknown, schema: Schema): void {
  if (Array.isArray(value) && schema.items) for (const item of value) conform(item, schema.items);
  if (!isRecord(value)) return;
  prune(value, schema);
  for (const [key, field] of Object.entries(schema.properties ?? {})) {
    if (value[key] === undefined && field.default !== undefined) value[key] = cloneJson(field.default);
  }
  for (const key of Object.keys(value)) {
    const field = schemaOfField(schema, key);
    if (field && !(key === 'metadata' && schema['x-kubernetes-embedded-resource'])) conform(value[key], field);
  }
}

/** Edits a custom object as the API server does on reading it: unknown fields go, and defaults come. */
export const conformToSchema = (object: JsonRecord, schema: Schema): void =>
  conform(object, { ...schema, 'x-kubernetes-embedded-resource': true });
