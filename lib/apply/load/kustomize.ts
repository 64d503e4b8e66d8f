import { execFile } from 'node:child_process';
import { existsSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { promisify } from 'node:util';
import { InputError, messageOf } from '../../core/errors.ts';
import { clusterPrograms } from '../../core/programs.ts';
import { maxFileBytes } from '../../core/text-file.ts';

export const kustomizationIn = (folder: string): string | undefined =>
  ['kustomization.yaml', 'kustomization.yml', 'Kustomization'].map((name) => join(folder, name)).find(existsSync);

/** kluctl lets a kustomization name files outside its folder. */
export const noLoadRestrictions = '--load-restrictor=LoadRestrictionsNone';

/** What `kubectl kustomize` prints. `name` is what errors call the folder. */
export async function kustomize(folder: string, name: string, ...flags: string[]): Promise<string> {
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
