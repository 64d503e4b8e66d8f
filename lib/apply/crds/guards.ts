import isNewer from 'semver/functions/gt.js';
import validVersion from 'semver/functions/valid.js';
import { fieldManager } from '../../core/names.ts';
import type { Settings } from '../../core/settings/index.ts';
import type { CustomResourceDefinition } from '../../kube/kinds.ts';
import type { KubeObject, ManagedFieldsEntry } from '../../kube/objects.ts';
import { appliedBy, appliedByLabel, revisionAnnotation } from './marks.ts';

/** The fields that a project's own applies have set. */
export const ownEntry = ({ metadata }: KubeObject, project: string): ManagedFieldsEntry | undefined =>
  metadata.managedFields?.find(
    ({ manager, operation, subresource }) => operation === 'Apply' && !subresource && manager === fieldManager(project),
  );

/** Why a live CRD is not this project's to change, if it is not. */
export function foreignReason(live: CustomResourceDefinition, { name, apply }: Settings): string | undefined {
  const owner = appliedBy(live);
  if (owner) return owner === name ? undefined : `it belongs to the project "${owner}"`;
  if (apply.adoptCrds || ownEntry(live, name)) return undefined;
  return `something else installed it; to take it over, label it ${appliedByLabel}=${name} or set apply.adoptCrds`;
}

/** An older schema would prune the fields that a newer one added. */
export function tooNewReason(live: CustomResourceDefinition, { revision }: Settings): string | undefined {
  const installed = live.metadata.annotations?.[revisionAnnotation];
  if (installed === undefined) return undefined;
  if (!validVersion(installed)) {
    return `its ${revisionAnnotation} annotation, "${installed}", is not a version, so it may be newer; correct or remove it`;
  }
  return isNewer(installed, revision) ? `it is at revision ${installed}, which is newer than ${revision}` : undefined;
}

export const storageVersion = ({ spec }: CustomResourceDefinition): string | undefined =>
  spec.versions.find(({ storage }) => storage)?.name;

/** The versions that objects may still be stored in, and that `wanted` no longer has. */
export const droppedVersions = (live: CustomResourceDefinition, wanted: CustomResourceDefinition): string[] =>
  (live.status?.storedVersions ?? []).filter((stored) => !wanted.spec.versions.some(({ name }) => name === stored));

/** Throws for a change that would strand the stored objects. */
export function refuseStranding(live: CustomResourceDefinition, wanted: CustomResourceDefinition): void {
  const stored = storageVersion(live) ?? '';
  if (droppedVersions(live, wanted).includes(stored)) {
    throw new Error(
      `its objects are stored as ${stored}, which the new definition lacks; ` +
        `first release one that keeps ${stored} and stores ${storageVersion(wanted)}, then drop ${stored}`,
    );
  }
  if (live.spec.scope !== wanted.spec.scope) {
    throw new Error(`its scope is ${live.spec.scope}, which cannot change without deleting all its objects`);
  }
}
