import { existsSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { InputError } from '../core/errors.ts';
import { checked } from '../core/schema-check.ts';
import type { CustomResourceDefinition } from './kinds.ts';
import { placeOf, readObjects, type Sourced } from './object-files.ts';
import { describeObject } from './objects.ts';

export type SourcedCrd = Sourced<CustomResourceDefinition>;

const crdSchema = z
  .object({
    apiVersion: z.literal(
      'apiextensions.k8s.io/v1',
      'expected apiextensions.k8s.io/v1, with a structural schema for each version; Kubernetes 1.22 removed v1beta1',
    ),
    metadata: z.object({ name: z.string() }),
    spec: z.object({
      group: z.string(),
      scope: z.enum(['Namespaced', 'Cluster']),
      names: z.object({ kind: z.string(), plural: z.string() }),
      versions: z
        .array(z.object({ name: z.string(), served: z.boolean(), storage: z.boolean() }))
        .refine((versions) => versions.filter(({ storage }) => storage).length === 1, 'needs one storage version'),
    }),
  })
  .refine(({ metadata, spec }) => metadata.name === `${spec.names.plural}.${spec.group}`, {
    path: ['metadata', 'name'],
    error: 'must be spec.names.plural, a dot and spec.group',
  });

export const isWellFormedCrd = (object: unknown): boolean => crdSchema.safeParse(object).success;

export function checkedCrd(source: Sourced): SourcedCrd {
  if (source.object.kind !== 'CustomResourceDefinition') {
    throw new InputError(`${placeOf(source)}: ${describeObject(source.object)} is not a CRD; move it to manifests/`);
  }
  checked(crdSchema, source.object, placeOf(source));
  return source as SourcedCrd;
}

export function refuseDuplicateCrds(crds: SourcedCrd[]): void {
  for (const [name, [first, second]] of Map.groupBy(crds, ({ object }) => object.metadata.name)) {
    if (first && second)
      throw new InputError(`${placeOf(second)}: the CRD ${name} is already defined in ${placeOf(first)}`);
  }
}

export function readCrds(directory: string): SourcedCrd[] {
  const folder = join(directory, 'crds');
  return existsSync(folder) ? readObjects(folder, directory).map(checkedCrd) : [];
}
