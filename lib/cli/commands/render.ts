import type { Command } from 'commander';
import { withFields } from '../../apply/generated.ts';
import { crdManifests, loadManifests } from '../../apply/load/load.ts';
import { type Manifest, objectsOf } from '../../apply/plan.ts';
import { isSecret, mask } from '../../core/redact.ts';
import { settingsFor } from '../../core/settings/load.ts';
import { printProblem, printValue } from '../../core/terminal.ts';
import type { AnyObject } from '../../kube/objects.ts';
import { loadWithWarnings } from '../load.ts';
import { type ProjectFlags, withExamples, withProjectFlags } from '../options.ts';
import { maskSecret, printObject } from '../print-object.ts';

/** A chart may generate a password anywhere. */
const masked = ({ object, generated }: Manifest): AnyObject =>
  isSecret(object) ? object : withFields(object, generated?.fields.map(({ path }) => path) ?? [], () => mask);

async function render(flags: ProjectFlags): Promise<void> {
  const project = await loadWithWarnings(flags.project);
  const { plan, warnings } = await loadManifests(project, settingsFor(project, flags.cluster));
  for (const warning of warnings) printProblem('warning', warning);
  const manifests = [...crdManifests(project), ...objectsOf(plan.items)];
  if (flags.json) return printValue({ apiVersion: 'v1', kind: 'List', items: manifests.map(masked).map(maskSecret) });
  for (const manifest of manifests) printObject(masked(manifest), manifest.place);
}

export function define(command: Command): void {
  withExamples(
    withProjectFlags(command),
    'podless render',
    'podless render --cluster prod | podless check -',
    'diff <(podless render --cluster staging) <(podless render --cluster prod)',
  ).action(render);
}
