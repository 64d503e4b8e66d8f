/** podless's labels and annotations on applied objects. They are stored data: renaming one needs a migration. */
import type { KubeObject } from '../kube/objects.ts';
import { type Result, serverFields } from './changes.ts';

/** Names the project whose `crds/` or manifests an object comes from. */
export const appliedByLabel = 'podless.dev/applied-by';
export const revisionAnnotation = 'podless.dev/revision';
export const digestAnnotation = 'podless.dev/digest';
const adoptAnnotation = 'podless.dev/adopt-from';
const suspendAnnotation = 'podless.dev/suspend';

/** Accepts what Go's `strconv.ParseBool` does, since kluctl reads its annotations with it. */
export const isTrue = (text: string | undefined): boolean => /^(1|t|true)$/i.test(text ?? '');

export const hasFlag = (object: KubeObject | undefined, annotation: string): boolean =>
  isTrue(object?.metadata.annotations?.[annotation]);

export const appliedBy = (object: KubeObject | undefined): string | undefined =>
  object?.metadata.labels?.[appliedByLabel];

/** A copy to send, with the project's label, and without the server's fields that an exported manifest still has. */
export function labelled<T extends KubeObject>(object: T, project: string, annotations?: Record<string, string>): T {
  const metadata = { ...object.metadata, labels: { ...object.metadata.labels, [appliedByLabel]: project } };
  if (annotations) metadata.annotations = { ...metadata.annotations, ...annotations };
  for (const field of serverFields) if (field in metadata) delete metadata[field as 'uid'];
  return { ...object, metadata };
}

export const suspension = (object: KubeObject | undefined): Result | undefined =>
  hasFlag(object, suspendAnnotation) ? { action: 'skipped', message: 'it is suspended' } : undefined;

/** The project from which a manifest takes its object over. */
export const adoptedFrom = (object: KubeObject | undefined): string | undefined =>
  object?.metadata.annotations?.[adoptAnnotation];

/** Why a project may not write an object that has another project's label, unless `desired` adopts it from that one. */
export function otherProjects(live: KubeObject | undefined, project: string, desired?: KubeObject): Result | undefined {
  const owner = appliedBy(live);
  if (!owner || owner === project) return undefined;
  if (adoptedFrom(live) === project) {
    return {
      action: 'skipped',
      message: `it was handed over to the project "${owner}"; remove it from these manifests`,
    };
  }
  if (adoptedFrom(desired) === owner) return undefined;
  const handover =
    `; to move it here without deleting it, annotate this manifest with ${adoptAnnotation}: ${owner}, ` +
    `and deploy this project before you remove it from "${owner}"`;
  return { action: 'failed', message: `it belongs to the project "${owner}"${desired ? handover : ''}` };
}

/** The result to report instead of writing or deleting a live object that is suspended, or is another project's. */
export const offLimits = (live: KubeObject | undefined, project: string, desired?: KubeObject): Result | undefined =>
  otherProjects(live, project, desired) ?? suspension(live);
