import type { $ZodObject, output } from 'zod/v4/core';
import { type Kind, type KubeObject, pluralOf } from '../../kube/objects.ts';

/** A column of `kubectl get`. */
export interface PrinterColumn {
  name: string;
  /** Such as `.spec.size`. */
  jsonPath: string;
  /** Default: the type of that field in the schema. */
  type?: 'string' | 'integer' | 'number' | 'boolean' | 'date';
  description?: string;
  /** Above 0, shown only by `-o wide`. */
  priority?: number;
}

export interface KindDefinition<Schema extends $ZodObject = $ZodObject> {
  /** A group and a version, such as `example.com/v1`. */
  apiVersion: string;
  kind: string;
  /** The fields beside `metadata`, usually `spec` and `status`. A `status` becomes a subresource. */
  schema: Schema;
  /** Default: Namespaced. */
  scope?: 'Namespaced' | 'Cluster';
  /** Default: the kind in lower case, made plural. */
  plural?: string;
  shortNames?: string[];
  categories?: string[];
  columns?: PrinterColumn[];
  /** Marks the stored version, when a kind has several. */
  storage?: boolean;
  /** Default: true. */
  served?: boolean;
  /** The warning that users of this version get. */
  deprecated?: string;
}

// A key for Symbol.for, because the hooks and the CLI that inspects them are separate bundles.
const definitionKey = 'podless.kind';

/**
 * One version of a custom kind. The build turns it into a CRD, and its type flows to hooks and to `kube`.
 *
 * @example
 * export const Backup = defineKind({
 *   apiVersion: 'example.com/v1',
 *   kind: 'Backup',
 *   schema: z.object({ spec: z.object({ keep: z.int().min(1).default(7) }) }),
 * });
 */
export function defineKind<Schema extends $ZodObject>(
  definition: KindDefinition<Schema>,
): Kind<KubeObject & output<Schema>> {
  const { apiVersion, kind, scope } = definition;
  const defined = { apiVersion, kind, plural: pluralOf(definition), namespaced: scope !== 'Cluster' };
  return Object.defineProperty(defined, Symbol.for(definitionKey), { value: definition });
}

/** What `defineKind` was given; undefined for any other value. */
export const definitionOf = (value: unknown): KindDefinition | undefined =>
  (value as Record<symbol, KindDefinition> | null | undefined)?.[Symbol.for(definitionKey)];
