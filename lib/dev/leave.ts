import { unregister } from '../admission/registration/index.ts';
import { conversionBlockers, unregisterConversion } from '../conversion/registration.ts';
import { stackAnnotation, stateNamespace } from '../core/names.ts';
import { removeFinalizers } from '../events/finalizers.ts';
import { ignoring } from '../kube/errors.ts';
import { Namespace } from '../kube/kinds.ts';
import type { Run } from '../kube/run.ts';
import type { Project } from '../project/load.ts';
import { removeIdentities } from '../rbac/install.ts';

/** Removes what would call or wait for a dev that is gone. What was applied, and the project's state, stay. */
export async function leaveCluster(run: Run, { hooks }: Project): Promise<void> {
  await unregister(run);
  await removeFinalizers(run, hooks);
  const blockers = await conversionBlockers(run);
  for (const blocker of blockers) run.log.warn(`conversion stays pointed at this machine, as ${blocker}`);
  if (blockers.length === 0) await unregisterConversion(run);
  await removeIdentities(run.client, run.settings.name);
  const unclaimed = { metadata: { annotations: { [stackAnnotation]: null } } };
  await run.client.patch(Namespace, { name: stateNamespace(run.settings.name) }, unclaimed).catch(ignoring(404));
}
