/** Reads any folder of manifests for `podless check`, which reviews the objects and does not apply them. */
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import pMap from 'p-map';
import { InputError } from '../../core/errors.ts';
import { renderedName } from '../../core/text.ts';
import { readText } from '../../core/text-file.ts';
import { parseYaml } from '../../core/yaml/index.ts';
import { parseObjects, type Sourced, withoutCiphertext } from '../../kube/object-files.ts';
import { hasFlag } from '../metadata.ts';
import { yamlFileIn } from './config-files.ts';
import { readDeployment } from './deployment.ts';
import { isChart } from './helm/chart.ts';
import { type HelmProject, templatesIn } from './helm/render.ts';
import { manifestOf } from './manifest.ts';
import { type Load, Reader } from './reader.ts';
import { concurrency, readTree } from './tree.ts';

/** How to render a chart that no helm-chart.yaml names. */
export interface ChartOptions {
  namespace: string;
  /** The paths of files of values. */
  values?: string[];
}

/** A library chart has only helpers for other charts, and Helm refuses to render it. */
function isLibrary(chart: string, reader: Reader): boolean {
  const path = join(chart, 'Chart.yaml');
  const file = reader.nameOf(path);
  return (parseYaml(readText(path, file), file)[0]?.value as { type?: unknown } | undefined)?.type === 'library';
}

/** Renders a chart as `helm template` does. Each object's place is its template, unless that is inside an archive. */
async function readChart(folder: string, reader: Reader, { namespace, values }: ChartOptions): Promise<Sourced[]> {
  const file = reader.nameOf(join(folder, 'Chart.yaml'));
  const release = { folder, file, path: '.', releaseName: 'release-name', output: '' };
  const [printed = ''] = (
    await reader.render(
      release,
      namespace,
      values?.map((path) => resolve(path)),
    )
  ).renders;
  const templateOf = templatesIn(printed);
  return parseObjects(printed, renderedName(file)).map((source) => {
    // Helm starts the path with the chart's name, which need not be its folder's.
    const template = join(folder, ...templateOf(source.line).split('/').slice(1));
    const isFile = template !== folder && existsSync(template);
    return isFile ? { ...source, file: renderedName(reader.nameOf(template)) } : source;
  });
}

/** A kluctl project's objects, with the labels and annotations that it gives them. Undefined for any other folder. */
async function readKluctl(load: Load): Promise<Sourced[] | undefined> {
  const { root, settings } = load;
  // The project's target is for its own manifests, which need not be this folder.
  const target = yamlFileIn(root, '.kluctl') && settings.apply.target;
  const items = await readDeployment({ ...load, settings: { ...settings, apply: { ...settings.apply, target } } });
  return items
    ?.filter(({ onlyRender }) => !onlyRender)
    .flatMap(({ sources, defaults }) =>
      sources.map((source) => ({ ...source, object: manifestOf(withoutCiphertext(source), defaults, []).object })),
    )
    .filter(({ object }) => !hasFlag(object, 'kluctl.io/ignore') && !hasFlag(object, 'kluctl.io/delete'));
}

/**
 * The objects of a kluctl project, a kustomization, a chart, or a folder that holds files, kustomizations and charts.
 * Files are named relative to the working directory.
 */
export async function readForReview(folder: string, project: HelmProject, options: ChartOptions): Promise<Sourced[]> {
  const root = resolve(folder);
  const load: Load = {
    ...project,
    root,
    base: resolve(),
    keepsCiphertext: true,
    emptyFiles: new Set(),
    encrypted: new Map(),
  };
  const reader = new Reader(load);
  if (options.values && !isChart(root))
    throw new InputError(`--values is for a chart, and ${folder} has no Chart.yaml`);
  const deployed = await readKluctl(load);
  if (deployed) return deployed;
  const { sources, unusedCharts } = await readTree(root, reader, { recursive: true, forReview: true });
  const charts = unusedCharts.filter((chart) => !isLibrary(chart, reader));
  return [sources, ...(await pMap(charts, (chart) => readChart(chart, reader, options), { concurrency }))].flat();
}
