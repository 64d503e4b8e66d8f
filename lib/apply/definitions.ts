import type { CustomResourceDefinition } from '../kube/kinds.ts';
import { stepBetween } from './changes.ts';
import { installCrds } from './crds/install.ts';
import { appliedBy } from './crds/marks.ts';
import type { Pass } from './pass.ts';
import { idOf, type Planned } from './plan.ts';
import { targetOf } from './survey.ts';
import { formerEntries, takeOver } from './takeover.ts';

/** Enters CRDs in the inventory before they are installed. */
export function expectCrds({ inventory }: Pass, crds: Planned[]): void {
  for (const target of crds.map((planned) => targetOf(planned, false))) {
    if (!inventory.entries.has(idOf(target))) inventory.record(target);
  }
}

/** Sends CRDs down their guarded path. `builtIn` ones are podless's own: never pruned, and anyone's copy will do. */
export async function applyCrds(pass: Pass, crds: Planned[], builtIn: CustomResourceDefinition[]): Promise<void> {
  const { settings, converter } = pass;
  const written = [...crds.map(({ object }) => object as CustomResourceDefinition), ...builtIn];
  const outcomes = await installCrds(pass, written, {
    converter,
    beforeOverwrite: (live) => takeOver(pass, live, formerEntries(live, settings.name)),
  });
  outcomes.forEach(({ written: crd, ...outcome }, index) => {
    const { action, before, after } = outcome;
    const planned = crds[index];
    const step = action === 'configured' && after ? { ...outcome, ...stepBetween(before, after) } : outcome;
    pass.definitions.set(`${crd.spec.names.kind}.${crd.spec.group}`, { action: step.action, after, crd });
    if (planned && after && appliedBy(after) === settings.name) pass.inventory.record(after);
    if (planned || action !== 'skipped')
      pass.report({ ...crd, metadata: { name: crd.metadata.name } }, step, planned?.place);
  });
}
