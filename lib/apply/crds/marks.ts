/** What podless leaves on the objects that it applies. These names are stored data: changing one needs a migration. */
import type { KubeObject } from '../../kube/objects.ts';

/** Names the project whose `crds/` or manifests an object comes from. */
export const appliedByLabel = 'podless.dev/applied-by';
export const revisionAnnotation = 'podless.dev/revision';
export const digestAnnotation = 'podless.dev/digest';
export const suspendAnnotation = 'podless.dev/suspend';

/** Reads a yes or no as Go does, since kluctl's annotations are read that way. */
export const isTrue = (text: string | undefined): boolean => /^(1|t|true)$/i.test(text ?? '');

export const hasFlag = (object: KubeObject | undefined, annotation: string): boolean =>
  isTrue(object?.metadata.annotations?.[annotation]);

export const appliedBy = (object: KubeObject | undefined): string | undefined =>
  object?.metadata.labels?.[appliedByLabel];

/** A copy to send: marked as the project's, and without what an export from a cluster leaves in `metadata`. */
export function marked<T extends KubeObject>(object: T, project: string, annotations?: Record<string, string>): T {
  const metadata = { ...object.metadata, labels: { ...object.metadata.labels, [appliedByLabel]: project } };
  if (annotations) metadata.annotations = { ...metadata.annotations, ...annotations };
  for (const field of serverFields) if (field in metadata) delete metadata[field as 'uid'];
  return { ...object, metadata };
}

export const serverFields = ['uid', 'resourceVersion', 'generation', 'creationTimestamp', 'managedFields', 'selfLink'];
