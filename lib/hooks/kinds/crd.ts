import * as z from 'zod';
import type { $ZodObject } from 'zod/v4/core';
import { InputError } from '../../core/errors.ts';
import { jsonEqual } from '../../core/json.ts';
import { checked } from '../../core/schema-check.ts';
import { compareText } from '../../core/text.ts';
import type { CustomResourceDefinition } from '../../kube/kinds.ts';
import { groupOf, pluralOf, versionOf } from '../../kube/objects.ts';
import { crdNameOf } from '../conversion-paths.ts';
import { type Schema, structuralSchema } from './structural.ts';

type Spec = CustomResourceDefinition['spec'];

export interface DefinedVersion {
  definition: KindDefinition;
  file: string;
}

const name = z.string().regex(/^[a-z]([a-z\d-]{0,61}[a-z\d])?$/, 'expected lower-case letters, digits and hyphens');

const printerColumn = z.strictObject({
  name: z.string().min(1),
  jsonPath: z.string().startsWith('.', 'expected a path such as .spec.size'),
  /** Default: the type of that field in the schema. */
  type: z.enum(['string', 'integer', 'number', 'boolean', 'date']).optional(),
  description: z.string().optional(),
  /** Above 0, shown only by `-o wide`. */
  priority: z.int().min(0).optional(),
});

const definitionSchema = z.strictObject({
  /** A group and a version, such as `example.com/v1`. */
  apiVersion: z
    .string()
    .regex(/^[a-z\d-]+(\.[a-z\d-]+)+\/[a-z][a-z\d-]*$/, 'expected a domain and a version, such as example.com/v1'),
  kind: z.string().regex(/^[A-Z][A-Za-z\d]{0,58}$/, 'expected a name such as Backup'),
  /** The fields beside `metadata`, usually `spec` and `status`. A `status` becomes a subresource. */
  schema: z.custom<$ZodObject>(
    (value) => (value as $ZodObject)?._zod?.def.type === 'object',
    'expected a z.object() of zod 4',
  ),
  /** Default: Namespaced. */
  scope: z.enum(['Namespaced', 'Cluster']).optional(),
  /** Default: the kind in lower case, made plural. */
  plural: name.optional(),
  shortNames: z.array(name).optional(),
  categories: z.array(name).optional(),
  /** The columns of `kubectl get`. */
  columns: z.array(printerColumn).optional(),
  /** Turns on the scale subresource, for `kubectl scale` and autoscalers. */
  scale: z
    .strictObject({
      /** The wanted count, such as `.spec.replicas`. */
      specReplicasPath: z.string().startsWith('.spec.', 'expected a path such as .spec.replicas'),
      /** The actual count, such as `.status.replicas`. */
      statusReplicasPath: z.string().startsWith('.status.', 'expected a path such as .status.replicas'),
      /** The Pods' label selector as a string, which a HorizontalPodAutoscaler needs. */
      labelSelectorPath: z
        .string()
        .regex(/^\.(spec|status)\./, 'expected a path such as .status.selector')
        .optional(),
    })
    .optional(),
  /** Marks the storage version, when a kind has several. */
  storage: z.boolean().optional(),
  /** Default: true. */
  served: z.boolean().optional(),
  /** The warning that users of this version get. */
  deprecated: z.string().min(1).max(256).optional(),
});

export type KindDefinition = z.input<typeof definitionSchema>;
type PrinterColumn = z.input<typeof printerColumn>;

const whereIs = ({ file, definition }: DefinedVersion): string =>
  `${file}: ${definition.kind} ${definition.apiVersion}`;

const fieldAt = (schema: Schema, jsonPath: string): Schema | undefined =>
  jsonPath
    .split('.')
    .slice(1)
    .reduce<Schema | undefined>((parent, step) => parent?.properties?.[step], schema);

function typedColumn(column: PrinterColumn, schema: Schema, where: string): PrinterColumn & { type: string } {
  if (column.type) return { ...column, type: column.type };
  if (column.jsonPath === '.metadata.creationTimestamp') return { ...column, type: 'date' };
  const field = fieldAt(schema, column.jsonPath);
  if (!field?.type || field.type === 'object' || field.type === 'array') {
    const fault = `${column.jsonPath} is not a plain field of the schema; correct it, or give the column a type`;
    throw new InputError(`${where}: the column ${column.name}: ${fault}`);
  }
  return { ...column, type: field.format === 'date-time' ? 'date' : (field.type as 'string') };
}

function versionEntry(version: DefinedVersion, storage: boolean): Spec['versions'][number] {
  const { apiVersion, served = true, deprecated, columns, scale } = version.definition;
  const where = whereIs(version);
  const schema = structuralSchema(version.definition.schema, where);
  const reserved = ['apiVersion', 'kind', 'metadata'].find((field) => schema.properties?.[field]);
  if (reserved) throw new InputError(`${where}: ${reserved}: Kubernetes defines this field; leave it out`);
  if (schema.required?.includes('status')) {
    throw new InputError(`${where}: status: must be optional, as an object is created without it`);
  }
  for (const [option, path] of Object.entries(scale ?? {})) {
    const [type, advice] = option === 'labelSelectorPath' ? ['string', 'z.string()'] : ['integer', 'z.int()'];
    if (path && fieldAt(schema, path)?.type !== type)
      throw new InputError(`${where}: scale.${option}: ${path} must be a ${advice} of the schema`);
  }
  return {
    name: versionOf(apiVersion),
    served,
    storage,
    schema: { openAPIV3Schema: schema as object },
    ...(schema.properties?.status && { subresources: { status: {}, ...(scale && { scale }) } }),
    ...(columns && { additionalPrinterColumns: columns.map((column) => typedColumn(column, schema, where)) }),
    ...(deprecated && { deprecated: true, deprecationWarning: deprecated }),
  };
}

function storageVersionOf(versions: DefinedVersion[]): DefinedVersion {
  const [stored, second] = versions.filter(({ definition }) => definition.storage ?? versions.length === 1);
  if (stored && !second) return stored;
  throw new InputError(
    `${whereIs(second ?? (versions[0] as DefinedVersion))}: exactly one version needs storage: true`,
  );
}

/** The settings that apply to the whole CRD. Every version that gives one must give the same value. */
function scopeAndNames(versions: DefinedVersion[]): Pick<Spec, 'scope' | 'names'> {
  function agreed<T>(option: string, pick: (definition: KindDefinition) => T): T | undefined {
    const [first, ...rest] = versions.filter(({ definition }) => pick(definition) !== undefined);
    const value = first && pick(first.definition);
    const differing = rest.find(({ definition }) => !jsonEqual(pick(definition), value));
    if (!differing) return value;
    throw new InputError(`${whereIs(differing)}: ${option}: differs from that of ${first?.definition.apiVersion}`);
  }
  const shortNames = agreed('shortNames', (definition) => definition.shortNames);
  const categories = agreed('categories', (definition) => definition.categories);
  return {
    scope: agreed('scope', ({ scope = 'Namespaced' }) => scope) as string,
    names: {
      kind: versions[0]?.definition.kind as string,
      plural: agreed('plural', pluralOf) as string,
      ...(shortNames && { shortNames }),
      ...(categories && { categories }),
    },
  };
}

/** The CRD for all the versions of one kind. */
export function crdOf(given: DefinedVersion[]): CustomResourceDefinition {
  for (const version of given) checked(definitionSchema, version.definition, whereIs(version));
  const versions = given.toSorted((a, b) => compareText(a.definition.apiVersion, b.definition.apiVersion));
  for (const [first, second] of Map.groupBy(versions, ({ definition }) => definition.apiVersion).values()) {
    if (second) throw new InputError(`${whereIs(second)}: is already defined in ${first?.file}`);
  }
  const stored = storageVersionOf(versions);
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: crdNameOf(stored.definition) },
    spec: {
      group: groupOf(stored.definition.apiVersion),
      ...scopeAndNames(versions),
      versions: versions.map((version) => versionEntry(version, version === stored)),
    },
  };
}
