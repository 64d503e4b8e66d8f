import { copyFileSync, existsSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadManifests } from '../apply/load/load.ts';
import { sopsPath } from '../apply/load/programs.ts';
import { objectsOf, ownPlanFile, type Plan, sharedPlanFile } from '../apply/plan.ts';
import { secretValuesIn } from '../apply/resolve.ts';
import { printJson } from '../core/json.ts';
import type { FunctionName } from '../core/names.ts';
import { lambdaMachine } from '../core/programs.ts';
import { isSecret } from '../core/redact.ts';
import type { Settings } from '../core/settings/index.ts';
import { describeObject } from '../kube/objects.ts';
import type { Project } from '../project/load.ts';
import { desiredStateFile } from '../reconcile/objects.ts';
import type { ProjectPrefilters } from './prefilters.ts';

function secretWarnings({ items, encrypted = [] }: Plan): string[] {
  const ciphertexts = new Set(encrypted.flatMap(({ text, file }) => secretValuesIn(text, file)));
  const [first, ...others] = objectsOf(items).filter(
    ({ object }) =>
      isSecret(object) && Object.values<string>(object.data ?? {}).some((value) => !ciphertexts.has(value)),
  );
  if (!first) return [];
  const secrets = describeObject(first.object) + (others.length > 0 ? ` and ${others.length} more` : '');
  return [
    `${first.place}: the values of ${secrets} go into the Lambda package, which all who may read the function or its ` +
      'bucket can open; encrypt them with SOPS, or apply an ExternalSecret instead (docs/manifests.md#secrets)',
  ];
}

/** Writes what `reconcile` applies into its folder: the hooks, CRDs and each cluster's manifests. Returns warnings. */
export async function writeReconcileFiles(
  project: Project,
  { clusters, functions, platform }: { clusters: Settings[]; functions: readonly FunctionName[]; platform: string },
  folder: string,
  compiled: ProjectPrefilters,
): Promise<string[]> {
  const prefilters = Object.fromEntries(clusters.map((each) => [each.cluster.name, compiled.conditions(each)]));
  const desired = { functions, hooks: project.hooks, crds: project.crds.map(({ object }) => object), prefilters };
  writeFileSync(join(folder, desiredStateFile), printJson(desired));
  const warnings = [[...compiled.warnings]];
  let needsSops = false;
  for (const settings of clusters) {
    if (existsSync(join(folder, sharedPlanFile(settings)))) continue;
    const { plan, warnings: found } = await loadManifests(project, settings);
    const isOwn = objectsOf(plan.items).some(({ generated }) => generated);
    writeFileSync(join(folder, isOwn ? ownPlanFile(settings) : sharedPlanFile(settings)), printJson(plan));
    warnings.push(found, secretWarnings(plan));
    needsSops ||= Boolean(plan.encrypted?.length);
  }
  if (needsSops && platform === 'lambda') copyFileSync(await sopsPath(lambdaMachine), join(folder, 'sops'));
  else if (needsSops) symlinkSync(await sopsPath(), join(folder, 'sops'));
  return [...new Set(warnings.flat())];
}
