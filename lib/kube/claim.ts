import { projectLabel, stackAnnotation, stateNamespace } from '../core/names.ts';
import type { KubeClient } from './client.ts';
import { Namespace } from './kinds.ts';
import type { KubeObject } from './objects.ts';

/** Every `podless dev` has this stack name, so that one can take over from another that was killed. */
export const devStack = 'dev';

/** Another stage or stack serves this project in the cluster. */
export class ForeignStackError extends Error {
  override name = 'ForeignStackError';
}

/** Throws if any of the objects is marked as another stack's. */
export function refuseTakeover(objects: (KubeObject | undefined)[], project: string, stack: string): void {
  for (const object of objects) {
    const owner = object?.metadata.annotations?.[stackAnnotation];
    if (owner && owner !== stack) {
      throw new ForeignStackError(
        `project "${project}" is served in this cluster by "${owner}", so "${stack}" leaves it alone; ` +
          'to hand it over, remove that deployment, or run "podless uninstall" and "podless install"',
      );
    }
  }
}

export const readStateNamespace = (client: KubeClient, project: string): Promise<Namespace | undefined> =>
  client.get(Namespace, { name: stateNamespace(project) });

/** Makes sure that the project's namespace exists. With a `stack`, also claims the cluster for it. */
export async function ensureStateNamespace(client: KubeClient, project: string, stack?: string): Promise<void> {
  const name = stateNamespace(project);
  // The claim is a separate write, by resourceVersion, so that of two stacks that start together only one wins.
  const metadata = { name, labels: { [projectLabel]: project } };
  const live =
    (await readStateNamespace(client, project)) ??
    (await client.apply<Namespace>({ apiVersion: 'v1', kind: 'Namespace', metadata }));
  if (!stack || live.metadata.annotations?.[stackAnnotation] === stack) return;
  await client.update(Namespace, { name }, (namespace) => {
    refuseTakeover([namespace], project, stack);
    namespace.metadata.annotations = { ...namespace.metadata.annotations, [stackAnnotation]: stack };
  });
}
