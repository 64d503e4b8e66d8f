/** Reads a folder of manifests: plain files, kustomizations and Helm releases. */
import { existsSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { basename, dirname, join, sep } from 'node:path';
import pMap from 'p-map';
import { InputError } from '../../core/errors.ts';
import { renderedName } from '../../core/text.ts';
import { readText } from '../../core/text-file.ts';
import { filesUnder, isObjectFile, parseObjects } from '../../kube/object-files.ts';
import type { AnyObject } from '../../kube/objects.ts';
import { yamlFileIn } from './config-files.ts';
import { isChart, type Release } from './helm/chart.ts';
import { markGenerated, type Source } from './helm/generated.ts';
import { isDeploymentFile } from './kluctl/deployment-file.ts';
import { type Kustomization, kustomizationIn, kustomize, readKustomization } from './kustomize.ts';
import type { Reader, RenderedRelease } from './reader.ts';

export interface TreeOptions {
  recursive: boolean;
  /** Moves every object into this namespace, unless the folder's kustomization has its own. */
  namespace?: string;
  /** Lets a kustomization name files outside its folder. */
  unrestricted?: boolean;
  /**
   * The objects will not be applied together, so overlays may be rivals or lie inside another
   * kustomization, and a chart needs no release.
   */
  forReview?: boolean;
}

/** A file, a kustomization or a Helm release. */
interface Entry extends Pick<Kustomization, 'files'> {
  /** The file, the kustomization's folder, or the name that a release's output has. */
  path: string;
  /** What errors call it. */
  name: string;
  releases: Release[];
  kustomization?: Kustomization;
}

/** Each render is a process of its own. */
export const concurrency = availableParallelism();

const outputOf = ({ folder, output }: Release): string => join(folder, output);
const isInside = (path: string, folder: string): boolean => path.startsWith(folder + sep);

function kustomizationEntry(folder: string, reader: Reader): Entry {
  const kustomization = readKustomization(folder, reader.read, reader.load.base);
  const { files, absent } = kustomization;
  const isListed = (release: Release): boolean => absent.has(outputOf(release)) || files.has(outputOf(release));
  const releases = [...new Set([...files.keys(), ...absent].map(dirname))]
    .flatMap((parent) => yamlFileIn(parent, 'helm-chart') ?? [])
    .map((path) => reader.release(path));
  const unlisted = releases.find((release) => !isListed(release) && files.has(kustomizationIn(release.folder) ?? ''));
  if (unlisted) throw new InputError(`${unlisted.file}: the kustomization beside it must list ${unlisted.output}`);
  const name = reader.nameOf(kustomizationIn(folder) as string);
  return { path: folder, name, files, releases: releases.filter(isListed), kustomization };
}

function fileEntry(path: string, reader: Reader): Entry[] {
  const name = reader.nameOf(path);
  if (!existsSync(path)) throw new InputError(`${name}: is a link to nothing`);
  if (/^helm-chart\.ya?ml$/.test(basename(path))) {
    const release = reader.release(path);
    return [{ path: outputOf(release), name, files: new Map(), releases: [release] }];
  }
  if (!isObjectFile(path) || (/^helm-values\.ya?ml$/.test(basename(path)) && yamlFileIn(dirname(path), 'helm-chart'))) {
    return [];
  }
  if (/^deployment\.ya?ml$/.test(basename(path)) && isDeploymentFile(readText(path, name), name)) {
    throw new InputError(`${name}: is a kluctl deployment, so a deployment.yaml above it must "include" it`);
  }
  return [{ path, name, files: new Map([[path, reader.read(path, 'resource')]]), releases: [] }];
}

/** Overlays of one base are alternatives, such as staging and production. Applied together, they would fight. */
function refuseRivals(overlays: Entry[], reader: Reader): void {
  const users = new Map<string, string>();
  for (const { path, kustomization } of overlays) {
    const siblings = basename(dirname(path)) === 'overlays' ? [dirname(path)] : [];
    for (const shared of [...(kustomization?.bases ?? []), ...siblings]) {
      const rival = users.get(shared);
      if (rival) {
        const [first, second] = [reader.nameOf(rival), reader.nameOf(path)];
        throw new InputError(
          `${first} and ${second} are both overlays ${siblings.includes(shared) ? 'in' : 'of'} ${reader.nameOf(shared)}; ` +
            `choose one with "manifests: ${first}" in podless.yaml, or list both in a kustomization above them`,
        );
      }
      users.set(shared, path);
    }
  }
}

/** What is applied by itself. A kustomization or a chart stands for its whole folder, and for all else that it uses. */
function entriesIn(folder: string, reader: Reader, options: TreeOptions): { entries: Entry[]; charts: string[] } {
  if (kustomizationIn(folder) && !options.forReview)
    return { entries: [kustomizationEntry(folder, reader)], charts: [] };
  const files = filesUnder(folder).filter((file) => options.recursive || dirname(file) === folder);
  const owners = [...new Set(files.map(dirname))].filter((each) => kustomizationIn(each) || isChart(each)).sort();
  const inChart = (path: string): boolean => owners.some((owner) => isInside(path, owner) && !kustomizationIn(owner));
  const nested = options.forReview ? owners.filter((owner) => kustomizationIn(owner) && !inChart(owner)) : [];
  const outermost = files.map((file) => owners.find((owner) => isInside(file, owner)) ?? file);
  const paths = [...new Set([...outermost, ...nested])];
  const kustomized = paths.filter(kustomizationIn).map((path) => kustomizationEntry(path, reader));
  const mainFiles = new Map(paths.map((path) => [path, kustomizationIn(path) ?? path]));
  const uses = ({ files, releases }: Entry, path: string): boolean =>
    files.has(mainFiles.get(path) as string) || releases.some(({ file }) => file === reader.nameOf(path));
  const isUsed = (path: string): boolean => kustomized.some((other) => uses(other, path));
  // Two that use each other are both kept, for kustomize to report the cycle.
  const isBase = (entry: Entry): boolean =>
    kustomized.some((other) => uses(other, entry.path) && !uses(entry, other.path));
  const overlays = kustomized.filter((entry) => !isBase(entry) && entry.kustomization?.config.kind !== 'Component');
  if (!options.forReview) refuseRivals(overlays, reader);
  const entries = paths.flatMap((path) => {
    if (owners.includes(path)) return overlays.filter((overlay) => overlay.path === path);
    return isUsed(path) ? [] : fileEntry(path, reader);
  });
  // An output file that was left on disk gives way to the chart's own.
  const outputs = entries.flatMap(({ releases }) => releases.map(outputOf));
  return {
    entries: entries.filter(({ path, releases }) => releases.length > 0 || !outputs.includes(path)),
    charts: paths.filter((path) => owners.includes(path) && !kustomizationIn(path)),
  };
}

/** Builds entries, which are several only when they share a namespace. */
async function build(
  entries: Entry[],
  rendered: RenderedRelease[],
  reader: Reader,
  options: TreeOptions & { name: string },
) {
  const { namespace, unrestricted, name } = options;
  const { emptyFiles } = reader.load;
  const [{ path, kustomization }] = entries as [Entry];
  // Objects that were built, templated or decrypted have that as their place, so it counts as empty too.
  const hasEmptyFile = entries.some(({ files }) =>
    [...files.keys()].some((file) => emptyFiles.has(reader.nameOf(file))),
  );
  if (hasEmptyFile) emptyFiles.add(renderedName(name));
  async function objectsOf(render: 0 | -1): Promise<Source[]> {
    const files = new Map(entries.flatMap((entry) => [...entry.files]));
    const differs = rendered.length > 0 || [...files.keys()].some((file) => reader.changed.has(file));
    for (const { release, renders } of rendered) files.set(outputOf(release), renders.at(render) as string);
    if (!namespace && !kustomization) return parseObjects(String(files.get(path)), differs ? renderedName(name) : name);
    const resources = entries.map((entry) => entry.path);
    const printed = await kustomize({ resources, namespace, unrestricted, files: differs ? files : undefined }, name);
    return parseObjects(printed, renderedName(name));
  }
  if (rendered.every(({ renders }) => renders.length === 1)) return objectsOf(0);
  return markGenerated(...(await Promise.all([objectsOf(0), objectsOf(-1)])), name);
}

/** A folder's objects, its own kustomization file if it has one, and the charts that no release names. */
export async function readTree(
  folder: string,
  reader: Reader,
  options: TreeOptions,
): Promise<{ sources: Source[]; kustomization?: Partial<AnyObject>; unusedCharts: string[] }> {
  const { entries, charts } = entriesIn(folder, reader, options);
  const own = entries.find(({ path }) => path === folder);
  const kustomization = own?.kustomization?.config;
  // A component cannot be built by itself.
  if (kustomization?.kind === 'Component' && options.unrestricted) return { sources: [], unusedCharts: [] };
  const namespace = kustomization?.namespace ? undefined : options.namespace;
  const usedCharts: string[] = [];
  async function read(group: Entry[]): Promise<Source[]> {
    const releases = group.flatMap((entry) => entry.releases);
    const releaseNamespace = kustomization?.namespace ?? options.namespace;
    const rendered = await pMap(releases, (release) => reader.render(release, releaseNamespace), { concurrency });
    usedCharts.push(...rendered.flatMap(({ release, chart }) => [chart, join(release.folder, 'charts')]));
    const name = namespace && !own ? reader.nameOf(folder) : (group[0] as Entry).name;
    return build(group, rendered, reader, { ...options, namespace, name });
  }
  const groups = namespace && entries.length > 0 ? [entries] : entries.map((entry) => [entry]);
  const sources = (await pMap(groups, read, { concurrency })).flat();
  const unusedCharts = charts.filter((chart) => !usedCharts.some((used) => chart === used || isInside(chart, used)));
  const [unused] = unusedCharts;
  if (unused && !options.forReview) {
    throw new InputError(
      `${reader.nameOf(unused)}: is a Helm chart that no helm-chart.yaml names (docs/gitops.md#helm)`,
    );
  }
  return { sources, kustomization, unusedCharts };
}
