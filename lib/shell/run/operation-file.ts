import * as z from 'zod/mini';
import { isRecord } from '../../core/json.ts';
import { parseYaml } from '../../core/yaml/index.ts';
import { checkedOutput } from './checked.ts';
import { jsonValues } from './json-stream.ts';

const text = z.string().check(z.minLength(1, 'is empty'));
const flag = z.nullish(z.boolean());

/** A value may also be given as YAML or JSON text. */
const orText = <Schema extends z.ZodMiniType>(schema: Schema): z.ZodMiniType<z.output<Schema>> =>
  z.pipe(
    z.transform((value) => (typeof value === 'string' ? parseYaml(value, 'embedded text')[0]?.value : value)),
    schema,
  );

const metadata = z.looseObject({ name: z.optional(z.string()), namespace: z.nullish(z.string()) });
const target = { apiVersion: z.nullish(z.string()), kind: text, name: text, namespace: z.nullish(z.string()) };
const patching = { ...target, subresource: z.nullish(z.string()), ignoreMissingObject: flag, ignoreHookError: flag };

const operationSchema = z.discriminatedUnion(
  'operation',
  [
    z.object({
      operation: z.enum(['Create', 'CreateIfNotExists', 'CreateOrUpdate']),
      object: orText(z.looseObject({ apiVersion: text, kind: text, metadata })),
    }),
    z.object({ operation: z.enum(['Delete', 'DeleteInBackground', 'DeleteNonCascading']), ...target }),
    z.object({
      operation: z.literal('MergePatch'),
      ...patching,
      mergePatch: orText(z.custom<object>(isRecord, 'expected a map')),
    }),
    z.object({
      operation: z.literal('JSONPatch'),
      ...patching,
      jsonPatch: orText(z.array(z.looseObject({ op: text, path: z.string() }))),
    }),
    z.object({ operation: z.literal('JQPatch'), ...patching, jqFilter: text }),
  ],
  'expected a map whose operation is Create, CreateIfNotExists, CreateOrUpdate, Delete, DeleteInBackground, DeleteNonCascading, MergePatch, JSONPatch or JQPatch',
);

export type ObjectOperation = z.output<typeof operationSchema>;

function documentsIn(source: string): unknown[] {
  try {
    return [...jsonValues(source)];
  } catch {
    return parseYaml(source, 'as YAML').map(({ value }) => value);
  }
}

/** Concatenated JSON objects, or YAML documents. One that is invalid cancels them all. */
export const readOperations = (source: string): ObjectOperation[] =>
  documentsIn(source).map((document, index) => checkedOutput(operationSchema, document, `operation ${index + 1}`));
