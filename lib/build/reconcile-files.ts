import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadManifests } from '../apply/load/load.ts';
import { objectsOf, type Plan, planFile } from '../apply/plan.ts';
import { printJson } from '../core/json.ts';
import type { FunctionName } from '../core/names.ts';
import { isSecret } from '../core/redact.ts';
import type { Settings } from '../core/settings/index.ts';
import { describeObject } from '../kube/objects.ts';
import type { Project } from '../project/load.ts';
import { desiredStateFile } from '../reconcile/objects.ts';

function secretWarnings({ items }: Plan): string[] {
  const [first, ...others] = objectsOf(items).filter(({ object }) => isSecret(object) && object.data);
  if (!first) return [];
  const secrets = describeObject(first.object) + (others.length > 0 ? ` and ${others.length} more` : '');
  return [
    `${first.place}: the values of ${secrets} go into the Lambda package, which all who may read the function or its ` +
      'bucket can open; keep them in AWS Secrets Manager, and apply an ExternalSecret instead (docs/manifests.md#secrets)',
  ];
}

/** Writes what `reconcile` applies into its folder: the hooks, CRDs and each cluster's manifests. Returns warnings. */
export async function writeReconcileFiles(
  project: Project,
  { clusters, functions }: { clusters: Settings[]; functions: readonly FunctionName[] },
  folder: string,
): Promise<string[]> {
  const desired = { functions, hooks: project.hooks, crds: project.crds.map(({ object }) => object) };
  writeFileSync(join(folder, desiredStateFile), printJson(desired));
  const warnings: string[][] = [];
  for (const [file, settings] of new Map(clusters.map((cluster) => [planFile(cluster), cluster]))) {
    const manifests = await loadManifests(project, settings);
    writeFileSync(join(folder, file), printJson(manifests.plan));
    warnings.push(manifests.warnings, secretWarnings(manifests.plan));
  }
  return [...new Set(warnings.flat())];
}
