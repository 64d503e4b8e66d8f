/** Renders a release with `helm template`, and keeps the result until one of its inputs changes. */
import { existsSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { digest, digestJson } from '../../../core/digest.ts';
import { InputError, messageOf } from '../../../core/errors.ts';
import type { Settings } from '../../../core/settings/index.ts';
import { renderedName } from '../../../core/text.ts';
import { printYaml } from '../../../core/yaml/index.ts';
import { workFolder } from '../../../hooks/load/modules.ts';
import type { SourcedCrd } from '../../../kube/crd-files.ts';
import { parseObjects } from '../../../kube/object-files.ts';
import type { AnyObject } from '../../../kube/objects.ts';
import { RestMapper } from '../../../kube/rest-mapper.ts';
import { runProgram } from '../../run-program.ts';
import { helmName, helmPath } from '../programs.ts';
import type { Release } from './chart.ts';

export interface HelmInput {
  release: Release;
  chart: string;
  values: string;
  /** For a release that names none. */
  namespace?: string;
}

export interface HelmProject {
  directory: string;
  crds: SourcedCrd[];
  settings: Settings;
}

/** The template functions whose results differ from one render to the next. */
const randomFunction =
  /\b(rand(Alpha|AlphaNum|Ascii|Numeric|Bytes|Int)|uuidv4|shuffle|htpasswd|bcrypt|encryptAES|gen(CA|PrivateKey|(Self)?SignedCert)(WithKey)?)\b/;

function mayBeRandom(name: string, bytes: Buffer): boolean {
  if (!name.endsWith('.tgz')) return !name.endsWith('.md') && randomFunction.test(bytes.toString('latin1'));
  const subchart = gunzipSync(bytes).toString('latin1');
  return subchart.includes('.tgz\0') || randomFunction.test(subchart);
}

function inspect(chart: string): { digests: string[]; isRandom: boolean } {
  const files = readdirSync(chart, { recursive: true, encoding: 'utf8' })
    .filter((name) => !name.startsWith('.git/') && statSync(join(chart, name)).isFile())
    .sort()
    .map((name) => ({ name, bytes: readFileSync(join(chart, name)) }));
  return {
    digests: files.map(({ name, bytes }) => `${name} ${digest(bytes)}`),
    isRandom: files.some(({ name, bytes }) => mayBeRandom(name, bytes)),
  };
}

function argumentsOf(release: Release, namespace: string, { crds, settings }: HelmProject): string[] {
  const { kubeVersion, apiVersions } = settings.apply.helm;
  // Without a cluster Helm knows group versions but no kinds, and a chart that asks for one falls back to a removed beta.
  const served = RestMapper.of(crds)
    .servedKinds()
    .flatMap(({ apiVersion, kind }) => [apiVersion, `${apiVersion}/${kind}`]);
  const declared = apiVersions.flatMap((entry) => [entry, entry.replace(/\/[A-Z]\w*$/, '')]);
  return [
    release.releaseName,
    `--namespace=${namespace}`,
    `--kube-version=${kubeVersion}`,
    `--api-versions=${[...new Set([...served, ...declared])].join(',')}`,
    release.skipCRDs ? '--skip-crds' : '--include-crds',
    '--skip-tests',
    '--values=-',
  ];
}

/** Gives the template that a line of a render came from, by the comment that Helm puts before each document. */
export function templatesIn(printed: string): (line: number) => string {
  let template = '';
  const templates = printed.split('\n').map((text) => {
    template = /^# Source: (.*)/.exec(text)?.[1] ?? template;
    return template;
  });
  return (line) => templates[line - 1] ?? '';
}

/** `helm install` puts an object without a namespace into the release's, but `helm template` leaves it without. */
function withNamespace(printed: string, namespace: string, file: string, crds: SourcedCrd[]): string {
  const sources = parseObjects(printed, renderedName(file));
  const mapper = RestMapper.of([...crds, ...sources]);
  const placed = (object: AnyObject): AnyObject =>
    object.metadata.namespace || !mapper.resource(object).namespaced
      ? object
      : { ...object, metadata: { ...object.metadata, namespace } };
  const templateOf = templatesIn(printed);
  return sources.map(({ object, line }) => `# Source: ${templateOf(line)}\n${printYaml(placed(object))}`).join('---\n');
}

/** A release's objects as YAML. A chart that may generate values is rendered twice, so that they can be told apart. */
export async function renderRelease(input: HelmInput, project: HelmProject): Promise<string[]> {
  const { release, chart, values } = input;
  const namespace = release.namespace ?? input.namespace ?? 'default';
  const args = argumentsOf(release, namespace, project);
  const contents = inspect(chart);
  const isRandom = contents.isRandom || randomFunction.test(values);
  // Clusters must not share a generated password.
  const owner = digestJson([release.file, release.releaseName, namespace, isRandom && project.settings.cluster.name]);
  const cached = join(workFolder(project.directory, 'helm'), `${owner}.json`);
  const key = digestJson([helmName, args, values, contents.digests], 64);
  const earlier = existsSync(cached) ? JSON.parse(readFileSync(cached, 'utf8')) : undefined;
  if (earlier?.key === key) return earlier.renders;

  const helm = await helmPath();
  const [name = '', ...flags] = args;
  async function render(): Promise<string> {
    const options = { input: values, env: { ...process.env, KUBECONFIG: '/dev/null' } };
    const printed = await runProgram(helm, ['template', name, chart, ...flags], options).catch((error) => {
      throw new InputError(`${release.file}: helm failed: ${messageOf(error).replace(/\n+Use --debug.*/, '')}`);
    });
    return withNamespace(printed, namespace, release.file, project.crds);
  }
  const renders = [...new Set(await Promise.all(isRandom ? [render(), render()] : [render()]))];
  const partial = `${cached}.${crypto.randomUUID()}`;
  writeFileSync(partial, JSON.stringify({ key, renders }), { mode: 0o600 });
  renameSync(partial, cached);
  return renders;
}
