import { messageOf } from '../core/errors.ts';
import type { AnyObject } from '../kube/objects.ts';
import type { Run } from '../kube/run.ts';
import { isFieldConflict, type Resolution, resolveConflicts } from './conflicts.ts';
import { writeWithoutLeftovers } from './invalid.ts';
import { entryVersionPatch } from './managed-fields.ts';
import type { ConflictRule } from './plan.ts';
import { inheritances, previewTakeover, takeOver } from './takeover.ts';

// An apply refuses unknown fields whatever this says. Any other value has the server parse the body a second time.
const fieldValidation = 'Ignore';

/** Takes over from earlier field managers, applies, and resolves conflicts. A 409 means that `live` is out of date. */
export async function serverSideApply(
  run: Run,
  desired: AnyObject,
  live: AnyObject | undefined,
  rules: ConflictRule[] = [],
): Promise<Resolution> {
  const successor = { object: desired, rules };
  const takeOverAndApply = async (object: AnyObject): Promise<Resolution> =>
    applyOver(run, desired, await takeOver(run, object, successor), rules);
  // A create is not forced, so that an object which another project has just created conflicts on its label.
  const applied = live
    ? await takeOverAndApply(live)
    : { object: await run.client.apply(desired, { fieldValidation }), yielded: [] };
  // Some earlier managers, such as `before-first-apply`, appear only in the reply.
  const inherited = inheritances(applied.object, run.settings.name, successor);
  if (inherited.length === 0) return applied;
  if (run.client.api.scope.dryRun) return { ...applied, object: await previewTakeover(run, applied.object, inherited) };
  return takeOverAndApply(applied.object);
}

/** Applies to this very version of `live`, on which every decision was made. */
export async function applyTo(
  run: Run,
  live: AnyObject,
  object: AnyObject,
  options: { force: boolean; rules?: ConflictRule[] },
): Promise<AnyObject> {
  const { force, rules } = options;
  const apply = ({ metadata: { uid, resourceVersion } }: AnyObject): Promise<AnyObject> =>
    run.client.apply({ ...object, metadata: { ...object.metadata, uid, resourceVersion } }, { force, fieldValidation });
  try {
    return await apply(live);
  } catch (error) {
    const patched = await writeWithoutLeftovers(run, { object, rules }, live, error);
    // The patch set the values, and the apply records who owns them. A dry run has stored nothing to apply to.
    if (run.client.api.scope.dryRun) return { ...patched, metadata: { ...patched.metadata, managedFields: undefined } };
    return apply(await takeOver(run, patched, { object, rules }));
  }
}

async function applyOver(run: Run, desired: AnyObject, live: AnyObject, rules: ConflictRule[]): Promise<Resolution> {
  const { client, settings } = run;
  const { resourceVersion } = live.metadata;
  const kind = { apiVersion: live.apiVersion, kind: live.kind };
  const precondition = { op: 'replace', path: '/metadata/resourceVersion', value: resourceVersion };
  const apply = (object: AnyObject, force: boolean): Promise<AnyObject> => applyTo(run, live, object, { force, rules });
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
