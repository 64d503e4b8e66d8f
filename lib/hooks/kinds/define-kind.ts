import type { $ZodObject, output } from 'zod/v4/core';
import { type Kind, type KubeObject, pluralOf } from '../../kube/objects.ts';
import { kindDefinitionKey } from '../definition.ts';
import type { KindDefinition } from './crd.ts';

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
  definition: KindDefinition & { schema: Schema },
): Kind<KubeObject & output<Schema>> {
  const { apiVersion, kind, scope } = definition;
  const defined = { apiVersion, kind, plural: pluralOf(definition), namespaced: scope !== 'Cluster' };
  return Object.defineProperty(defined, kindDefinitionKey, { value: definition });
}

/** What `defineKind` was given; undefined for any other value. */
export const definitionOf = (value: unknown): KindDefinition | undefined =>
  (value as Record<symbol, KindDefinition> | null | undefined)?.[kindDefinitionKey];
