/** The checks that keep a CRD update from destroying stored data, or from overwriting someone else's CRD. */
import isNewer from 'semver/functions/gt.js';
import validVersion from 'semver/functions/valid.js';
import type { Settings } from '../../core/settings/index.ts';
import type { CustomResourceDefinition } from '../../kube/kinds.ts';
import { ownEntry } from '../managed-fields.ts';
import { appliedBy, appliedByLabel, otherProjects, revisionAnnotation } from '../metadata.ts';

/** Why a live CRD is not this project's to change, if it is not. */
export function refusalToUpdate(
  live: CustomResourceDefinition,
  desired: CustomResourceDefinition,
  settings: Settings,
): string | undefined {
  const { name, apply } = settings;
  const owner = appliedBy(live);
  // The revisions of two projects cannot be compared.
  if (owner && owner !== name) return otherProjects(live, name, desired)?.message;
  if (owner || apply.adoptCrds || ownEntry(live, name)) return tooNewReason(live, settings);
  return `something else installed it; to take it over, label it ${appliedByLabel}=${name} or set apply.adoptCrds`;
}

/** An older schema would prune the fields that a newer one added. */
function tooNewReason(live: CustomResourceDefinition, { revision }: Settings): string | undefined {
  const installed = live.metadata.annotations?.[revisionAnnotation];
  if (installed === undefined) return undefined;
  if (!validVersion(installed)) {
    return `its ${revisionAnnotation} annotation, "${installed}", is not a version, so it may be newer; correct or remove it`;
  }
  return isNewer(installed, revision) ? `it is at revision ${installed}, which is newer than ${revision}` : undefined;
}

export const storageVersion = ({ spec }: CustomResourceDefinition): string | undefined =>
  spec.versions.find(({ storage }) => storage)?.name;

/** The versions that objects may still be stored in, and that `desired` no longer has. */
export const droppedVersions = (live: CustomResourceDefinition, desired: CustomResourceDefinition): string[] =>
  (live.status?.storedVersions ?? []).filter((stored) => !desired.spec.versions.some(({ name }) => name === stored));

/** Throws for a change that would make the stored objects unreadable. */
export function refuseBreakingChange(live: CustomResourceDefinition, desired: CustomResourceDefinition): void {
  const stored = storageVersion(live) ?? '';
  if (droppedVersions(live, desired).includes(stored)) {
    throw new Error(
      `its objects are stored as ${stored}, which the new definition lacks; ` +
        `first release one that keeps ${stored} and stores ${storageVersion(desired)}, then drop ${stored}`,
    );
  }
  if (live.spec.scope !== desired.spec.scope) {
    throw new Error(`its scope is ${live.spec.scope}, which cannot change without deleting all its objects`);
  }
}
