/** Reads a folder of manifests, and renders the kustomizations in it. */
import { execFile } from 'node:child_process';
import { existsSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join, relative, sep } from 'node:path';
import { promisify } from 'node:util';
import { InputError, messageOf } from '../../core/errors.ts';
import { clusterPrograms } from '../../core/programs.ts';
import { maxFileBytes, readText } from '../../core/text-file.ts';
import { filesUnder, isObjectFile, parseObjects, type Sourced } from '../../kube/object-files.ts';
import { readDeploymentFile } from './deployment-file.ts';

export const kustomizationIn = (folder: string): string | undefined =>
  ['kustomization.yaml', 'kustomization.yml', 'Kustomization'].map((name) => join(folder, name)).find(existsSync);

/** kluctl lets a kustomization name files outside its folder. */
export const noLoadRestrictions = '--load-restrictor=LoadRestrictionsNone';

/** What `kubectl kustomize` prints. `name` is what errors call the folder. */
async function kustomize(folder: string, name: string, ...flags: string[]): Promise<string> {
  const kubectl = join(await clusterPrograms(), 'kubectl');
  try {
    return (await promisify(execFile)(kubectl, ['kustomize', folder, ...flags], { maxBuffer: maxFileBytes })).stdout;
  } catch (error) {
    const printed = (error as { stderr?: string }).stderr?.replace(/^error: /m, '').trim();
    throw new InputError(`${name}: kustomize failed: ${printed || messageOf(error)}`);
  }
}

/** Renders files and kustomizations into one namespace. kustomize also updates references, such as RBAC subjects. */
export async function kustomizeInto(namespace: string, paths: string[], name: string): Promise<string> {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'podless-kustomize-')));
  try {
    const resources = paths.map((path) => relative(folder, path));
    writeFileSync(join(folder, 'kustomization.yaml'), JSON.stringify({ namespace, resources }));
    return await kustomize(folder, name, noLoadRestrictions);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

const helmAdvice = 'Helm charts are not supported; put the output of "helm template" here instead';

function refuseUnsupported(path: string, base: string): void {
  const name = basename(path);
  if (!existsSync(path)) throw new InputError(`${relative(base, path)}: is a link to nothing`);
  if (/^(Chart|helm-chart)\.ya?ml$/.test(name)) throw new InputError(`${relative(base, path)}: ${helmAdvice}`);
  const nested = /^deployment\.ya?ml$/.test(name) && readDeploymentFile(dirname(path), base);
  if (nested)
    throw new InputError(`${nested.file}: is a kluctl deployment, so a deployment.yaml above it must "include" it`);
}

/** The YAML and JSON files of a folder. A folder with a kustomization is listed in place of its files. */
export function sourcesIn(folder: string, base: string, recursive = true): string[] {
  const files = filesUnder(folder);
  const kustomized = [...new Set(files.map(dirname))].filter(kustomizationIn).sort();
  const sources = files
    .filter((file) => recursive || dirname(file) === folder)
    .flatMap((file) => {
      const root = kustomized.find((parent) => file.startsWith(parent + sep));
      if (!root || basename(file).startsWith('helm-chart.')) refuseUnsupported(file, base);
      return root ?? (isObjectFile(file) ? file : []);
    });
  return [...new Set(sources)];
}

/** The text of a file, or what kustomize prints for a folder. */
export async function renderSource(
  source: string,
  base: string,
  ...kustomizeFlags: string[]
): Promise<{ text: string; file: string }> {
  const kustomization = kustomizationIn(source);
  const file = relative(base, kustomization ?? source);
  if (!kustomization) return { text: readText(source, file), file };
  return { text: await kustomize(source, file, ...kustomizeFlags), file: `${file} (rendered)` };
}

export async function readTree(folder: string, base: string): Promise<Sourced[]> {
  const objects: Sourced[][] = [];
  for (const source of sourcesIn(folder, base)) {
    const { text, file } = await renderSource(source, base);
    objects.push(parseObjects(text, file));
  }
  return objects.flat();
}
