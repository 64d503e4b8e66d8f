import { messageOf } from '../core/errors.ts';
import type { AnyObject } from '../kube/objects.ts';
import type { Run } from '../kube/run.ts';
import { isFieldConflict, type Resolution, resolveConflicts } from './conflicts.ts';
import { entryVersionPatch } from './managed-fields.ts';
import type { ConflictRule } from './plan.ts';
import { inheritedEntries, previewTakeover, takeOver } from './takeover.ts';

// An apply refuses unknown fields whatever this says. Any other value has the server parse the body a second time.
const fieldValidation = 'Ignore';

/** Takes over from earlier field managers, applies, and resolves conflicts. A 409 means that `live` is out of date. */
export async function serverSideApply(
  run: Run,
  desired: AnyObject,
  live: AnyObject | undefined,
  rules: ConflictRule[] = [],
): Promise<Resolution> {
  const takeOverAndApply = async (object: AnyObject): Promise<Resolution> =>
    applyOver(run, desired, await takeOver(run, object, rules), rules);
  // A create is not forced, so that an object which another project has just created conflicts on its label.
  const applied = live
    ? await takeOverAndApply(live)
    : { object: await run.client.apply(desired, { fieldValidation }), yielded: [] };
  // Some earlier managers, such as `before-first-apply`, appear only in the reply.
  const inherited = inheritedEntries(applied.object, run.settings.name, rules);
  if (inherited.length === 0) return applied;
  if (run.client.api.scope.dryRun) return { ...applied, object: await previewTakeover(run, applied.object, inherited) };
  return takeOverAndApply(applied.object);
}

async function applyOver(run: Run, desired: AnyObject, live: AnyObject, rules: ConflictRule[]): Promise<Resolution> {
  const { client, settings } = run;
  // Every decision was made on this resourceVersion, so each write has it as a precondition.
  const { uid, resourceVersion } = live.metadata;
  const kind = { apiVersion: live.apiVersion, kind: live.kind };
  const precondition = { op: 'replace', path: '/metadata/resourceVersion', value: resourceVersion };
  const apply = (object: AnyObject, force: boolean): Promise<AnyObject> =>
    client.apply({ ...object, metadata: { ...object.metadata, uid, resourceVersion } }, { force, fieldValidation });
  try {
    return { object: await apply(desired, settings.apply.forceConflicts), yielded: [] };
  } catch (error) {
    const isRemoved = (version: string): boolean => messageOf(error).endsWith(`invalid group/version: ${version}`);
    const patch = entryVersionPatch(live, isRemoved, live.apiVersion);
    if (patch.length > 0) {
      if (client.api.scope.dryRun) return { object: desired, yielded: [] };
      return applyOver(run, desired, await client.patch(kind, live.metadata, [precondition, ...patch]), rules);
    }
    if (!isFieldConflict(error)) throw error;
    const current = await client.get(kind, live.metadata);
    if (current?.metadata.resourceVersion !== resourceVersion) throw error;
    // An object with no managedFields conflicts with `before-first-apply`, a manager that the server makes up.
    if (!live.metadata.managedFields?.length) return { object: await apply(desired, true), yielded: [] };
    const { object, yielded } = resolveConflicts(error, { desired, live }, rules, settings.name);
    return { object: await apply(object, true), yielded };
  }
}
