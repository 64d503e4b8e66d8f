import { messageOf } from '../core/errors.ts';
import type { AnyObject } from '../kube/objects.ts';
import type { Run } from '../kube/run.ts';
import { isFieldConflict, type Resolution, resolveConflicts } from './conflicts.ts';
import { relabelling } from './crds/relabel.ts';
import type { ConflictRule } from './plan.ts';
import { afterTakeover, formerEntries, takeOver } from './takeover.ts';

// An apply refuses unknown fields whatever this says. Any other value has the server parse the body a second time.
const fieldValidation = 'Ignore';

async function applyOver(run: Run, wanted: AnyObject, live: AnyObject, rules: ConflictRule[]): Promise<Resolution> {
  const { client, settings } = run;
  // All was decided on this very version, so any other must give a 409.
  const { uid, resourceVersion } = live.metadata;
  const kind = { apiVersion: live.apiVersion, kind: live.kind };
  const sameVersion = { op: 'replace', path: '/metadata/resourceVersion', value: resourceVersion };
  const apply = (object: AnyObject, force: boolean): Promise<AnyObject> =>
    client.apply({ ...object, metadata: { ...object.metadata, uid, resourceVersion } }, { force, fieldValidation });
  try {
    return { object: await apply(wanted, settings.apply.forceConflicts), yielded: [] };
  } catch (error) {
    const isLost = (version: string): boolean => messageOf(error).endsWith(`invalid group/version: ${version}`);
    const patch = relabelling(live, isLost, live.apiVersion);
    if (patch.length > 0) {
      if (client.api.scope.dryRun) return { object: wanted, yielded: [] };
      return applyOver(run, wanted, await client.patch(kind, live.metadata, [sameVersion, ...patch]), rules);
    }
    if (!isFieldConflict(error)) throw error;
    const current = await client.get(kind, live.metadata);
    if (current?.metadata.resourceVersion !== resourceVersion) throw error;
    // An object with no managedFields conflicts with `before-first-apply`, which the server makes up.
    if (!live.metadata.managedFields?.length) return { object: await apply(wanted, true), yielded: [] };
    const { object, yielded } = resolveConflicts(error, { wanted, live }, rules, settings.name);
    return { object: await apply(object, true), yielded };
  }
}

/** Applies a manifest, and gives the object that came of it. A 409 means that `live` is out of date. */
export async function send(
  run: Run,
  wanted: AnyObject,
  live: AnyObject | undefined,
  rules: ConflictRule[] = [],
): Promise<Resolution> {
  const former = (object: AnyObject) => formerEntries(object, run.settings.name, rules);
  const inheritAndApply = async (object: AnyObject): Promise<Resolution> =>
    applyOver(run, wanted, await takeOver(run, object, former(object)), rules);
  // Unforced, so that an object which another project has just made conflicts on its label.
  const sent = live
    ? await inheritAndApply(live)
    : { object: await run.client.apply(wanted, { fieldValidation }), yielded: [] };
  // Some former managers show only in the reply.
  const left = former(sent.object);
  if (left.length === 0) return sent;
  if (run.client.api.scope.dryRun) return { ...sent, object: await afterTakeover(run, sent.object, left) };
  return inheritAndApply(sent.object);
}
