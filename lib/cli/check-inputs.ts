/** Turns the paths that `podless check` is given into objects. */
import { statSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import type { HelmProject } from '../apply/load/helm/render.ts';
import type { ChartOptions } from '../apply/load/review.ts';
import { InputError } from '../core/errors.ts';
import { isRecord } from '../core/json.ts';
import { isCiphertext, isSecret, mask } from '../core/redact.ts';
import { decodeText, maxFileBytes } from '../core/text-file.ts';
import { parseObjects, readObjects, type Sourced } from '../kube/object-files.ts';

async function readStdin(): Promise<Sourced[]> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of process.stdin) {
    bytes += chunk.length;
    if (bytes > maxFileBytes) throw new InputError(`stdin: is over ${maxFileBytes >> 20} MiB; split it`);
    chunks.push(chunk);
  }
  return parseObjects(decodeText(Buffer.concat(chunks), 'stdin'), 'stdin');
}

/** A kustomization.yaml or a Chart.yaml stands for its folder. */
function folderOf(path: string): string | undefined {
  const found = statSync(path, { throwIfNoEntry: false });
  if (found?.isDirectory()) return path;
  return found && /^(kustomization\.ya?ml|Kustomization|Chart\.yaml)$/.test(basename(path)) ? dirname(path) : undefined;
}

/** `check` decrypts nothing. The values that SOPS has encrypted are masked, as `podless render` masks a Secret's. */
function withoutCiphertext(source: Sourced): Sourced {
  if (!isSecret(source.object)) return source;
  const { sops: _sops, ...object } = source.object;
  for (const field of ['data', 'stringData'].filter((name) => isRecord(object[name]))) {
    for (const [key, value] of Object.entries(object[field])) {
      if (typeof value === 'string' && isCiphertext(value)) object[field][key] = mask;
    }
  }
  return { ...source, object };
}

/** Only a folder waits for the project, whose settings and CRDs decide how it is rendered. */
export async function readInputs(
  paths: string[],
  project: Promise<HelmProject>,
  chart: ChartOptions,
): Promise<Sourced[]> {
  async function read(path: string): Promise<Sourced[]> {
    if (path === '-') return readStdin();
    const folder = folderOf(path);
    if (folder === undefined) return readObjects(path, '.');
    const { readForReview } = await import('../apply/load/review.ts');
    return readForReview(folder, await project, chart);
  }
  if (chart.values && !paths.some(folderOf)) throw new InputError('--values is for a chart, and no folder was given');
  return (await Promise.all([...new Set(paths)].map(read))).flat().map(withoutCiphertext);
}
