/** What the last apply did, for `status` and `doctor`. */
import type { KubeClient } from '../kube/client.ts';
import type { KubeObject } from '../kube/objects.ts';
import { describeConflicts } from './conflicts.ts';
import { readInventory } from './inventory.ts';
import { appliedByLabel } from './metadata.ts';
import { idOf } from './plan.ts';

export interface Applied {
  /** The project's revision, and a digest of the manifests that the last run tried to apply. */
  revision?: string;
  /** Why that run did not finish, if it did not. It names objects and quotes no error, so it holds no Secret value. */
  incomplete?: string;
  /** That run had a failure or a conflict, and was not merely waiting. */
  failed: boolean;
  /** The labels that every applied object has. */
  labels: Record<string, string>;
  /** What should exist now: no hooks, and nothing that is still to be pruned. */
  objects: KubeObject[];
}

/** Undefined when the project has applied no manifests. */
export async function readApplied(client: KubeClient, project: string): Promise<Applied | undefined> {
  const stored = await readInventory(client, project);
  if (!stored?.lastRun) return undefined;
  const { revision, incomplete, failed = false, transient } = stored.lastRun;
  const skipped = new Set(transient);
  const objects = stored.objects
    .filter((entry) => !skipped.has(idOf(entry)))
    .map(({ apiVersion, kind, metadata: { name, namespace } }) => ({
      apiVersion,
      kind,
      metadata: { name, namespace },
    }));
  return { revision, incomplete, failed, labels: { [appliedByLabel]: project }, objects };
}

/** The objects in which another manager's value stands in place of the manifest's, and the rule that settles each. */
export async function readConflicts(
  client: KubeClient,
  project: string,
): Promise<{ object: KubeObject; problem: string; fix: string }[]> {
  const stored = await readInventory(client, project);
  const skipped = new Set(stored?.lastRun?.transient);
  return (stored?.objects ?? []).flatMap((object) => {
    const conflicts = describeConflicts(object.yielded);
    return conflicts && !skipped.has(idOf(object)) ? { object, ...conflicts } : [];
  });
}
