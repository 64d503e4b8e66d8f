/** Turns the paths that `podless check` is given into objects. */
import { statSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import type { HelmProject } from '../apply/load/helm/render.ts';
import type { ChartOptions } from '../apply/load/review.ts';
import { InputError } from '../core/errors.ts';
import { decodeText, maxFileBytes } from '../core/text-file.ts';
import { parseObjects, readObjects, type Sourced, withoutCiphertext } from '../kube/object-files.ts';

async function readStdin(): Promise<Sourced[]> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of process.stdin) {
    bytes += chunk.length;
    if (bytes > maxFileBytes) throw new InputError(`stdin: is over ${maxFileBytes >> 20} MiB; split it`);
    chunks.push(chunk);
  }
  const objects = parseObjects(decodeText(Buffer.concat(chunks), 'stdin'), 'stdin');
  // That is what a failed `helm template` leaves in a pipeline.
  if (objects.length === 0) throw new InputError('no objects in stdin');
  return objects;
}

/** A kustomization.yaml or a Chart.yaml stands for its folder. */
function folderOf(path: string): string | undefined {
  const found = statSync(path, { throwIfNoEntry: false });
  if (found?.isDirectory()) return path;
  return found && /^(kustomization\.ya?ml|Kustomization|Chart\.yaml)$/.test(basename(path)) ? dirname(path) : undefined;
}

/** Only a folder waits for the project, whose settings and CRDs decide how it is rendered. */
export async function readInputs(
  paths: string[],
  project: Promise<HelmProject>,
  chart: ChartOptions,
): Promise<{ objects: Sourced[]; emptyPaths: string[] }> {
  async function read(path: string): Promise<Sourced[]> {
    if (path === '-') return readStdin();
    const folder = folderOf(path);
    if (folder === undefined) return readObjects(path, '.');
    const { readForReview } = await import('../apply/load/review.ts');
    return readForReview(folder, await project, chart);
  }
  if (chart.values && !paths.some(folderOf)) throw new InputError('--values is for a chart, and no folder was given');
  const distinct = [...new Map(paths.map((path) => [path === '-' ? '' : resolve(path), path])).values()];
  const found = await Promise.all(distinct.map(read));
  return {
    objects: found.flat().map(withoutCiphertext),
    emptyPaths: distinct.filter((_, index) => found[index]?.length === 0),
  };
}
