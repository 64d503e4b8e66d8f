/** Reads helm-chart.yaml, and finds the chart that it names: in the project, in the cache, or in its repository. */
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { valid } from 'semver';
import * as z from 'zod';
import { cacheFolder } from '#launcher/programs.js';
import { digest } from '../../../core/digest.ts';
import { InputError, messageOf } from '../../../core/errors.ts';
import { namespacePattern } from '../../../core/names.ts';
import { checked } from '../../../core/schema-check.ts';
import { readText } from '../../../core/text-file.ts';
import { parseYaml } from '../../../core/yaml/index.ts';
import { placeOfPath } from '../../../core/yaml/place.ts';
import { runProgram } from '../../run-program.ts';
import { unsupported } from '../config-files.ts';
import { helmPath } from '../programs.ts';

const isOci = (repo = ''): boolean => repo.startsWith('oci://');

const releaseSchema = z
  .strictObject({
    ...unsupported('git', 'credentialsId'),
    repo: z.url({ protocol: /^(https?|oci)$/, error: 'expected an https:// or oci:// URL' }).optional(),
    path: z.string().min(1).optional(),
    chartName: z
      .string()
      .regex(/^\w[\w.-]*$/, "expected a chart's name")
      .optional(),
    chartVersion: z
      .string('expected an exact version such as 1.2.3')
      .refine((version) => valid(version), 'expected an exact version such as 1.2.3')
      .optional(),
    releaseName: z
      .string()
      .regex(/^[a-z\d][a-z\d.-]{0,52}$/, 'expected up to 53 lower-case letters, digits and hyphens'),
    namespace: z.string().regex(namespacePattern, 'expected the name of a namespace').optional(),
    output: z.string().min(1).default('helm-rendered.yaml'),
    skipCRDs: z.boolean().optional(),
    // These steer kluctl's own commands.
    updateConstraints: z.string().optional(),
    skipUpdate: z.boolean().optional(),
    skipPrePull: z.boolean().optional(),
  })
  .refine(({ repo, path }) => !repo !== !path, 'needs either repo or path')
  .refine(({ repo, chartVersion }) => !repo || chartVersion, 'needs a chartVersion, so that every build gets one chart')
  .refine(({ repo, chartName }) => !repo || isOci(repo) || chartName, 'needs a chartName');

export interface Release extends z.output<typeof releaseSchema> {
  /** The folder of helm-chart.yaml. */
  folder: string;
  /** What errors call helm-chart.yaml. */
  file: string;
}

export function readRelease(text: string, path: string, base: string): Release {
  const file = relative(base, path);
  const schema = z.strictObject({ helmChart: releaseSchema });
  const { helmChart } = checked(schema, parseYaml(text, file)[0]?.value, (at) => placeOfPath(file, text, at));
  return { ...helmChart, folder: dirname(path), file };
}

export const isChart = (folder: string): boolean => existsSync(join(folder, 'Chart.yaml'));

/** Where `kluctl helm-pull` puts a chart, below .helm-charts. */
function vendoredPath(repo: string, name: string, version: string): string {
  const { protocol, port, hostname, pathname } = new URL(repo);
  const host = [protocol.slice(0, -1), port || [], hostname].flat().join('_');
  return join(`${host}${pathname}`.toLowerCase(), isOci(repo) ? '' : name, version);
}

function hasVersion(chart: string, wanted: string): boolean {
  const path = join(chart, 'Chart.yaml');
  const { version } = (parseYaml(readText(path), path)[0]?.value ?? {}) as { version?: unknown };
  return valid(String(version)) === valid(wanted);
}

/** Helm uses the credentials of `helm repo add` only for a chart that is named by that repository's alias. */
async function referenceOf(helm: string, repo: string, name: string): Promise<string[]> {
  if (isOci(repo)) return [repo];
  const added: { name: string; url: string }[] = JSON.parse(await runProgram(helm, ['repo', 'list', '-o', 'json']));
  const alias = added.find(({ url }) => url.replace(/\/$/, '') === repo.replace(/\/$/, ''))?.name;
  if (!alias) return [name, '--repo', repo];
  await runProgram(helm, ['repo', 'update', alias]);
  return [`${alias}/${name}`];
}

async function pull(repo: string, name: string, version: string): Promise<string> {
  const folder = join(cacheFolder(), 'helm-charts', `${name}-${version}-${digest(repo)}`);
  if (existsSync(folder)) return folder;
  const helm = await helmPath();
  mkdirSync(dirname(folder), { recursive: true });
  // Filled aside and renamed, so that an interrupted pull leaves nothing that passes for a chart.
  const scratch = mkdtempSync(`${folder}.partial-`);
  try {
    const reference = await referenceOf(helm, repo, name);
    await runProgram(helm, ['pull', ...reference, '--version', version, '--untar', '--untardir', scratch]);
    if (!existsSync(folder)) renameSync(join(scratch, name), folder);
    return folder;
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** The folder of a release's chart. `searched` are the folders that may hold a .helm-charts. */
export async function chartOf(release: Release, searched: string[]): Promise<string> {
  const { folder, file, path, repo = '', chartVersion: version = '' } = release;
  if (path) {
    if (!isChart(join(folder, path))) throw new InputError(`${file}: helmChart.path: ${path} has no Chart.yaml`);
    return join(folder, path);
  }
  const name = isOci(repo) ? (repo.split('/').at(-1) as string) : (release.chartName as string);
  const vendored = [
    ...searched.map((parent) => join(parent, '.helm-charts', vendoredPath(repo, name, version))),
    join(folder, 'charts', name),
  ].find((chart) => isChart(chart) && hasVersion(chart, version));
  try {
    return vendored ?? (await pull(repo, name, version));
  } catch (error) {
    const cause = messageOf(error).replace(/\/\/[^/@\s]+@/g, '//***@');
    throw new InputError(`${file}: could not pull ${name} ${version}: ${cause}`);
  }
}
