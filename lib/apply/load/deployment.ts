/** Flattens a deployment.yaml and its includes into items. */
import { realpathSync, statSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { InputError } from '../../core/errors.ts';
import { readText } from '../../core/text-file.ts';
import { parseYaml } from '../../core/yaml/index.ts';
import { parseObjects, type Sourced } from '../../kube/object-files.ts';
import type { AnyObject } from '../../kube/objects.ts';
import { itemFolderAnnotation, skipDeleteIfTagsAnnotation, tagLabelPrefix } from '../filters.ts';
import { hasFlag } from '../metadata.ts';
import type { Item } from '../plan.ts';
import {
  type DeploymentFile,
  type DeploymentItem,
  isLabelValue,
  readDeploymentFile,
  refuseTemplating,
} from './deployment-file.ts';
import type { ItemDefaults } from './manifest.ts';
import { kustomizationIn, kustomizeInto, noLoadRestrictions, renderSource, sourcesIn } from './tree.ts';

/** An item of deployment.yaml with its objects, before filters are applied. */
export interface SourceItem extends Omit<Item, 'objects'> {
  sources: Sourced[];
  defaults: ItemDefaults;
  tags: string[];
  folder?: string;
  alwaysDeploy?: boolean;
  onlyRender?: boolean;
}

/** What an item inherits from the deployment files that include it. */
interface Scope
  extends ItemDefaults,
    Pick<DeploymentItem, 'tags' | 'alwaysDeploy' | 'skipDeleteIfTags' | 'onlyRender'> {
  root: string;
  base: string;
  folders: string[];
  namespace?: string;
}

// Without `vars`, a Jinja template can use only these names. Other braces are Go templates, as in alerting rules.
const templating = /\{%|\{\{-?\s*(args|target|images|secrets|get_var|load_template|load_sha256)\b/;

async function readItem(folder: string, { recursive = false }: DeploymentItem, { base, namespace }: Scope) {
  const path = kustomizationIn(folder);
  const file = relative(base, path ?? folder);
  const written = path && (parseYaml(readText(path, file), file)[0]?.value as Partial<AnyObject> | undefined);
  const kustomization = { metadata: {}, ...written } as AnyObject;
  const paths = sourcesIn(folder, base, recursive);
  const texts =
    namespace && !kustomization.namespace && paths.length > 0
      ? [{ text: await kustomizeInto(namespace, paths, file), file: `${file} (rendered)` }]
      : await Promise.all(paths.map((source) => renderSource(source, base, noLoadRestrictions)));
  for (const each of texts) refuseTemplating(each.text, each.file, templating);
  return {
    sources: texts.flatMap((each) => parseObjects(each.text, each.file)),
    barrier: hasFlag(kustomization, 'kluctl.io/barrier'),
    awaited: hasFlag(kustomization, 'kluctl.io/wait-readiness'),
  };
}

function itemScope(scope: Scope, item: DeploymentItem, folder: string | undefined): Scope {
  const own = item.tags.length > 0 || !folder ? item.tags : [basename(folder)];
  return {
    ...scope,
    tags: [...new Set([...scope.tags, ...own])],
    alwaysDeploy: scope.alwaysDeploy || item.alwaysDeploy,
    skipDeleteIfTags: scope.skipDeleteIfTags || item.skipDeleteIfTags,
    onlyRender: scope.onlyRender || item.onlyRender,
  };
}

function defaultsOf(
  { labels, annotations, conflictResolution, tags, skipDeleteIfTags }: Scope,
  folder: string,
): ItemDefaults {
  const tagLabels = tags.filter(isLabelValue).map((tag, index) => [`${tagLabelPrefix}${index}`, tag]);
  const own = { [itemFolderAnnotation]: folder, ...(skipDeleteIfTags && { [skipDeleteIfTagsAnnotation]: 'true' }) };
  return {
    labels: { ...labels, ...Object.fromEntries(tagLabels) },
    annotations: { ...annotations, ...own },
    conflictResolution,
  };
}

function readInclude(folder: string, where: string, scope: Scope): Promise<SourceItem[]> {
  if (scope.folders.includes(realpathSync(folder))) throw new InputError(`${where}: includes itself`);
  const deployment = readDeploymentFile(folder, scope.base);
  if (!deployment) throw new InputError(`${where}: ${relative(scope.base, folder)} has no kluctl deployment.yaml`);
  return flatten(deployment, folder, scope);
}

function folderOf(item: DeploymentItem, parent: string, where: string): string | undefined {
  const named = item.path ?? item.include;
  const path = named && join(parent, named, '.');
  if (!path || statSync(path, { throwIfNoEntry: false })?.isDirectory()) return path;
  throw new InputError(`${where}: ${named} is not a folder`);
}

async function itemsOf(item: DeploymentItem, parent: string, where: string, outer: Scope): Promise<SourceItem[]> {
  const path = folderOf(item, parent, where);
  const scope = itemScope(outer, item, path);
  const folder = path && (relative(scope.root, path) || '.');
  const read = path && item.path ? await readItem(path, item, scope) : undefined;
  const own = {
    name: [folder ?? relative(scope.root, parent), scope.namespace ?? []].flat().join(' in '),
    sources: read?.sources ?? [],
    defaults: { ...defaultsOf(scope, folder ?? ''), awaited: item.waitReadiness || read?.awaited || undefined },
    deletions: item.deleteObjects,
    awaited: item.waitReadinessObjects,
    barrier: item.barrier || read?.barrier,
    message: item.message,
    tags: scope.tags,
    folder,
    alwaysDeploy: scope.alwaysDeploy,
    onlyRender: scope.onlyRender,
  };
  return path && item.include ? [...(await readInclude(path, where, scope)), own] : [own];
}

async function flatten(deployment: DeploymentFile, folder: string, outer: Scope): Promise<SourceItem[]> {
  const scope = {
    ...outer,
    folders: [...outer.folders, realpathSync(folder)],
    tags: [...outer.tags, ...deployment.tags],
    labels: { ...outer.labels, ...deployment.commonLabels },
    annotations: { ...outer.annotations, ...deployment.commonAnnotations },
    namespace: deployment.overrideNamespace ?? outer.namespace,
    conflictResolution: [...deployment.conflictResolution, ...(outer.conflictResolution ?? [])],
  };
  const items: SourceItem[] = [];
  for (const [index, item] of deployment.deployments.entries()) {
    items.push(...(await itemsOf(item, folder, `${deployment.file}: deployments.${index}`, scope)));
  }
  return items;
}

export const readDeployment = (deployment: DeploymentFile, root: string, base: string): Promise<SourceItem[]> =>
  flatten(deployment, root, { root, base, folders: [], tags: [] });
