/** Flattens a deployment.yaml and its includes into items, and reads their objects. */
import { realpathSync, statSync } from 'node:fs';
import { basename, join, relative, sep } from 'node:path';
import pMap from 'p-map';
import { InputError } from '../../core/errors.ts';
import type { JsonRecord } from '../../core/json.ts';
import type { AnyObject } from '../../kube/objects.ts';
import { itemFolderAnnotation, skipDeleteIfTagsAnnotation, tagLabelPrefix } from '../filters.ts';
import { hasFlag } from '../metadata.ts';
import type { Item } from '../plan.ts';
import { yamlFileIn } from './config-files.ts';
import type { Source } from './helm/generated.ts';
import {
  type DeploymentFile,
  type DeploymentItem,
  isLabelValue,
  readDeploymentFile,
} from './kluctl/deployment-file.ts';
import { holds, isTemplateIgnored, renderTemplate, type TemplateScope } from './kluctl/jinja.ts';
import { projectVariables, withVars } from './kluctl/variables.ts';
import type { ItemDefaults } from './manifest.ts';
import { type Load, Reader } from './reader.ts';
import { concurrency, readTree } from './tree.ts';

/** An item of deployment.yaml with its objects, before filters are applied. */
export interface SourceItem extends Omit<Item, 'objects'> {
  sources: Source[];
  defaults: ItemDefaults;
  tags: string[];
  folder?: string;
  alwaysDeploy?: boolean;
  onlyRender?: boolean;
}

/** What an item inherits from the deployment files that include it. */
interface Scope
  extends ItemDefaults,
    TemplateScope,
    Pick<DeploymentItem, 'tags' | 'alwaysDeploy' | 'skipDeleteIfTags' | 'onlyRender'> {
  folders: string[];
  namespace?: string;
  /** The project has a .kluctl.yaml, or `vars`, so every file is a template. */
  templated: boolean;
}

interface FlatItem {
  item: DeploymentItem;
  scope: Scope;
  /** The folder of its deployment.yaml. */
  parent: string;
  /** Its own folder. */
  path?: string;
  /** Its `when` is false. */
  disabled?: boolean;
}

// Without `vars`, a Jinja template can use only these names. Other braces are Go templates, as in alerting rules.
const jinjaWithoutVars = /\{%|\{\{-?\s*(args|target|values|images|secrets|get_var|load_template|load_sha256)\b/;

function rendered(text: string, path: string, scope: Scope): string {
  const isTemplate = scope.templated ? text.includes('{') : jinjaWithoutVars.test(text);
  return isTemplate && !isTemplateIgnored(path, scope.root) ? renderTemplate(text, path, scope) : text;
}

function deploymentIn(folder: string, scope: Scope): DeploymentFile | undefined {
  return readDeploymentFile(folder, scope.base, (text, path) => {
    const templated = scope.templated || /\{[{%]/.test(text.replace(/^\s*#.*/gm, ''));
    return rendered(text, path, { ...scope, templated });
  });
}

function itemScope(scope: Scope, item: DeploymentItem, folder: string | undefined, variables: JsonRecord): Scope {
  const own = item.tags.length > 0 || !folder ? item.tags : [basename(folder)];
  return {
    ...scope,
    variables,
    templated: scope.templated || item.vars.length > 0,
    tags: [...new Set([...scope.tags, ...own])],
    alwaysDeploy: scope.alwaysDeploy || item.alwaysDeploy,
    skipDeleteIfTags: scope.skipDeleteIfTags || item.skipDeleteIfTags,
    onlyRender: scope.onlyRender || item.onlyRender,
  };
}

function flattenItem(deployment: DeploymentFile, index: number, parent: string, outer: Scope): FlatItem[] {
  const item = deployment.deployments[index] as DeploymentItem;
  const placeOf = (...keys: (string | number)[]): string => deployment.placeOf(['deployments', index, ...keys]);
  const where = `${deployment.file}: deployments.${index}`;
  const named = item.path ?? item.include;
  const path = named && join(parent, named, '.');
  if (!holds(item.when, placeOf('when'), deployment.path, outer)) {
    return [{ item, parent, path, disabled: true, scope: itemScope(outer, item, path, outer.variables) }];
  }
  if (path && !statSync(path, { throwIfNoEntry: false })?.isDirectory()) {
    throw new InputError(`${where}: ${named} is not a folder`);
  }
  const variables = withVars(outer, item.vars, deployment.path, (at) => placeOf('vars', at));
  const scope = itemScope(outer, item, path, variables);
  const own = { item, parent, path, scope };
  if (!path || !item.include) return [own];
  if (scope.folders.includes(realpathSync(path))) throw new InputError(`${where}: includes itself`);
  const included = deploymentIn(path, scope);
  if (!included) throw new InputError(`${where}: ${relative(scope.base, path)} has no kluctl deployment.yaml`);
  return [...flatten(included, path, scope), own];
}

function flatten(deployment: DeploymentFile, folder: string, outer: Scope): FlatItem[] {
  const scope = {
    ...outer,
    variables: withVars(outer, deployment.vars, deployment.path, (at) => deployment.placeOf(['vars', at])),
    templated: outer.templated || deployment.vars.length > 0,
    folders: [...outer.folders, realpathSync(folder)],
    tags: [...outer.tags, ...deployment.tags],
    labels: { ...outer.labels, ...deployment.commonLabels },
    annotations: { ...outer.annotations, ...deployment.commonAnnotations },
    namespace: deployment.overrideNamespace ?? outer.namespace,
    conflictResolution: [...deployment.conflictResolution, ...(outer.conflictResolution ?? [])],
    ignoreForDiff: [...deployment.ignoreForDiff, ...(outer.ignoreForDiff ?? [])],
  };
  if (!holds(deployment.when, deployment.placeOf(['when']), deployment.path, scope)) return [];
  return deployment.deployments.flatMap((_, index) => flattenItem(deployment, index, folder, scope));
}

function defaultsOf(scope: Scope, folder: string): ItemDefaults {
  const { labels, annotations, conflictResolution, ignoreForDiff, tags, skipDeleteIfTags } = scope;
  const tagLabels = tags.filter(isLabelValue).map((tag, index) => [`${tagLabelPrefix}${index}`, tag]);
  const own = { [itemFolderAnnotation]: folder, ...(skipDeleteIfTags && { [skipDeleteIfTagsAnnotation]: 'true' }) };
  return {
    labels: { ...labels, ...Object.fromEntries(tagLabels) },
    annotations: { ...annotations, ...own },
    conflictResolution,
    ignoreForDiff,
  };
}

const hasFiles = ({ item, disabled }: FlatItem): boolean => Boolean(item.path) && !disabled;

async function readItem(flat: FlatItem, all: FlatItem[], load: Load): Promise<SourceItem> {
  const { item, scope, parent, path, disabled } = flat;
  // A kustomization may use the files of another item, and those take that item's variables.
  const scopeOf = (file: string): Scope =>
    [flat, ...all].find((other) => hasFiles(other) && file.startsWith(other.path + sep))?.scope ?? scope;
  const reader = new Reader(load, (text, file) => rendered(text, file, scopeOf(file)));
  const options = { recursive: item.recursive ?? false, namespace: scope.namespace, unrestricted: true };
  const tree = path && hasFiles(flat) ? await readTree(path, reader, options) : undefined;
  const isMarked = (key: string): boolean => hasFlag({ metadata: {}, ...tree?.kustomization } as AnyObject, key);
  const folder = path && (relative(scope.root, path) || '.');
  const awaited = item.waitReadiness || isMarked('kluctl.io/wait-readiness') || undefined;
  return {
    name: [folder ?? relative(scope.root, parent), scope.namespace ?? []].flat().join(' in '),
    sources: tree?.sources ?? [],
    defaults: { ...defaultsOf(scope, folder ?? ''), awaited },
    deletions: disabled ? [] : item.deleteObjects,
    awaited: disabled ? [] : item.waitReadinessObjects,
    barrier: !disabled && (item.barrier || isMarked('kluctl.io/barrier')),
    message: item.message,
    tags: scope.tags,
    folder,
    alwaysDeploy: scope.alwaysDeploy,
    onlyRender: scope.onlyRender,
  };
}

/** The items of the kluctl project in `load.root`. Undefined if that is a plain folder of manifests. */
export async function readDeployment(load: Load): Promise<SourceItem[] | undefined> {
  const { root, base, settings } = load;
  const templated = yamlFileIn(root, '.kluctl') !== undefined;
  const scope = { root, base, templated, variables: projectVariables(root, base, settings), folders: [], tags: [] };
  const deployment = deploymentIn(root, scope);
  if (!deployment && templated)
    throw new InputError(`${settings.manifests}: has a .kluctl.yaml, but no deployment.yaml`);
  const items = deployment && flatten(deployment, root, scope);
  return items && pMap(items, (item) => readItem(item, items, load), { concurrency });
}
