import type { Command } from 'commander';
import { withFields } from '../../apply/generated.ts';
import { crdManifests, loadManifests } from '../../apply/load/load.ts';
import { type Manifest, objectsOf } from '../../apply/plan.ts';
import { isSecret, mask, withoutSecretValues } from '../../core/redact.ts';
import { settingsFor } from '../../core/settings/load.ts';
import { plain, printLine, printProblem, printValue } from '../../core/terminal.ts';
import { printYaml } from '../../core/yaml/index.ts';
import type { AnyObject } from '../../kube/objects.ts';
import { loadWithWarnings } from '../load.ts';
import { type ProjectFlags, withExamples, withProjectFlags } from '../options.ts';

const mapValues = (map: Record<string, string> | undefined, shown: (value: string) => string) =>
  map && Object.fromEntries(Object.entries(map).map(([key, value]) => [key, shown(value)]));

/** A Secret's annotations may quote its values, and a chart may generate a password anywhere. */
function masked({ object, generated }: Manifest): AnyObject {
  if (!isSecret(object)) return withFields(object, generated?.fields.map(({ path }) => path) ?? [], () => mask);
  const annotations = mapValues(object.metadata.annotations, (text) => withoutSecretValues(text, object));
  return { ...object, metadata: { ...object.metadata, annotations }, data: mapValues(object.data, () => mask) };
}

async function render(flags: ProjectFlags): Promise<void> {
  const project = await loadWithWarnings(flags.project);
  const { plan, warnings } = await loadManifests(project, settingsFor(project, flags.cluster));
  for (const warning of warnings) printProblem('warning', warning);
  const manifests = [...crdManifests(project), ...objectsOf(plan.items)];
  if (flags.json) return printValue({ apiVersion: 'v1', kind: 'List', items: manifests.map(masked) });
  for (const manifest of manifests) {
    printLine(
      `---\n# Source: ${plain(manifest.place).replaceAll('\n', ' ')}\n${printYaml(masked(manifest)).slice(0, -1)}`,
    );
  }
}

export function define(command: Command): void {
  withExamples(
    withProjectFlags(command),
    'podless render',
    'podless render --cluster prod | podless check -',
    'diff <(podless render --cluster staging) <(podless render --cluster prod)',
  ).action(render);
}
