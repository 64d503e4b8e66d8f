/** Finds the files that a kustomization uses, and renders it with `kubectl kustomize`. */
import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, isAbsolute, join, relative } from 'node:path';
import { InputError, messageOf } from '../../core/errors.ts';
import { isRecord } from '../../core/json.ts';
import { clusterPrograms } from '../../core/programs.ts';
import { parseYaml } from '../../core/yaml/index.ts';
import type { AnyObject } from '../../kube/objects.ts';
import { runProgram } from '../run-program.ts';

export const kustomizationIn = (folder: string): string | undefined =>
  ['kustomization.yaml', 'kustomization.yml', 'Kustomization'].map((name) => join(folder, name)).find(existsSync);

/** `resource` is a manifest or a patch. `secret` and `data` are the inputs of generators, and the like. */
export type FileRole = 'kustomization' | 'resource' | 'secret' | 'data';

/** A file's content after templating. */
export type ReadFile = (path: string, role: FileRole) => string | Buffer;

export interface Kustomization {
  /** The kustomization file itself. */
  config: Partial<AnyObject>;
  /** The folders of the kustomizations that it builds on, at any depth, but for components. */
  bases: Set<string>;
  /** Every local file that it uses, at any depth. */
  files: Map<string, string | Buffer>;
  /** The resources that it lists and that are not there: remote ones, and the output of charts. */
  absent: Set<string>;
}

const listAt = (value: unknown, ...keys: string[]): unknown[] =>
  keys.flatMap((key) => (isRecord(value) ? (value[key] ?? []) : []));

/** A generator's file may be written as `key=path`. */
const inputsOf = (generators: unknown[]): unknown[] =>
  generators
    .flatMap((each) => listAt(each, 'files', 'envs', 'env'))
    .map((entry) => String(entry).replace(/^[^=]*=/, ''));

/** The paths in a kustomization, or in the configuration of one of its built-in plugins. */
function pathsIn(config: unknown): [unknown[], FileRole | 'plugin'][] {
  const patches = listAt(config, 'patches', 'patchesJson6902', 'replacements', 'openapi');
  const isSecretGenerator = isRecord(config) && config.kind === 'SecretGenerator';
  return [
    [listAt(config, 'resources', 'bases', 'components', 'patchesStrategicMerge', 'paths'), 'resource'],
    [[config, ...patches].flatMap((each) => listAt(each, 'path')), 'resource'],
    [listAt(config, 'generators', 'transformers', 'validators'), 'plugin'],
    [inputsOf([...listAt(config, 'secretGenerator'), isSecretGenerator && config]), 'secret'],
    [inputsOf([...listAt(config, 'configMapGenerator'), config]), 'data'],
    [listAt(config, 'crds', 'configurations', 'targetFilePath'), 'data'],
  ];
}

export function readKustomization(root: string, read: ReadFile, base: string): Kustomization {
  const found: Omit<Kustomization, 'config'> = { bases: new Set(), files: new Map(), absent: new Set() };

  function readFile(path: string, role: FileRole): string | Buffer {
    const content = found.files.get(path) ?? read(path, role);
    found.files.set(path, content);
    return content;
  }

  const documentsOf = (path: string, role: FileRole): unknown[] =>
    parseYaml(String(readFile(path, role)), relative(base, path)).map(({ value }) => value);

  function visit(path: string, role: FileRole | 'plugin', folder: string): void {
    if (found.files.has(path)) return;
    // An entry may also be a URL, or inline YAML.
    if (!existsSync(path)) found.absent.add(path);
    else if (statSync(path).isDirectory()) readFolder(path);
    else if (role === 'plugin') for (const plugin of documentsOf(path, 'data')) follow(plugin, folder);
    else readFile(path, role);
  }

  function follow(config: unknown, folder: string): void {
    for (const [entries, role] of pathsIn(config)) {
      for (const entry of entries) {
        if (typeof entry === 'string' && !isAbsolute(entry)) visit(join(folder, entry, '.'), role, folder);
      }
    }
  }

  function readFolder(folder: string): Partial<AnyObject> {
    const path = kustomizationIn(folder);
    if (!path || found.files.has(path)) return {};
    const [config] = documentsOf(path, 'kustomization');
    if (!isRecord(config)) return {};
    if (folder !== root && config.kind !== 'Component') found.bases.add(folder);
    follow(config, folder);
    return config;
  }

  return { config: readFolder(root), ...found };
}

export interface Build {
  /** Files, and folders with a kustomization. More than one needs a `namespace`. */
  resources: string[];
  /** kustomize also updates references to the namespace, such as RBAC subjects. */
  namespace?: string;
  /** If any file differs from the one on disk: all of them. They are then built in a temporary copy. */
  files?: Map<string, string | Buffer>;
  /** kluctl lets a kustomization name files outside its folder. */
  unrestricted?: boolean;
}

/** What `kubectl kustomize` prints. `name` is what errors call the build. */
export async function kustomize({ resources, namespace, files, unrestricted }: Build, name: string): Promise<string> {
  const kubectl = join(await clusterPrograms(), 'kubectl');
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'podless-kustomize-')));
  const [copy, wrapper] = [join(scratch, 'copy'), join(scratch, 'namespace')];
  function write(path: string, content: string | Buffer): void {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
  }
  try {
    for (const [path, content] of files ?? []) write(join(copy, path), content);
    const paths = resources.map((path) => (files ? join(copy, path) : path));
    const wrapping = { namespace, resources: paths.map((path) => relative(wrapper, path)) };
    if (namespace) write(join(wrapper, 'kustomization.yaml'), JSON.stringify(wrapping));
    const flags = unrestricted ? ['--load-restrictor=LoadRestrictionsNone'] : [];
    return await runProgram(kubectl, ['kustomize', namespace ? wrapper : (paths[0] as string), ...flags]);
  } catch (error) {
    throw new InputError(`${name}: kustomize failed: ${messageOf(error).replaceAll(copy, '')}`);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
