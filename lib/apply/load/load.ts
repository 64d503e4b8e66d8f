import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { InputError } from '../../core/errors.ts';
import { suggestion } from '../../core/schema-check.ts';
import type { Settings } from '../../core/settings/index.ts';
import { settingsFileName } from '../../core/settings/load.ts';
import type { SourcedCrd } from '../../kube/crd-files.ts';
import * as builtIn from '../../kube/kinds.ts';
import { placeOf } from '../../kube/object-files.ts';
import { type AnyKind, describeObject, groupOf, type KubeObject } from '../../kube/objects.ts';
import { RestMapper } from '../../kube/rest-mapper.ts';
import { isWithin, passesFilters } from '../filters.ts';
import { hasFlag } from '../metadata.ts';
import { type Item, idOf, type Manifest, objectsOf, type Plan, type Reference } from '../plan.ts';
import { readDeployment, type SourceItem } from './deployment.ts';
import { manifestOf } from './manifest.ts';
import { type Load, Reader } from './reader.ts';
import { usedFiles } from './sops.ts';
import { readTree } from './tree.ts';

export interface LoadedManifests {
  plan: Plan;
  warnings: string[];
}

/** What loading manifests needs to know of a project. */
export interface ManifestSource {
  directory: string;
  crds: SourcedCrd[];
}

async function readItems(load: Load): Promise<SourceItem[]> {
  const { manifests } = load.settings;
  const found = statSync(load.root, { throwIfNoEntry: false });
  if (!found && manifests === 'manifests') return [];
  if (!found?.isDirectory()) throw new InputError(`${settingsFileName}: manifests: ${manifests} is not a folder`);
  const items = await readDeployment(load);
  if (items) return items;
  const { sources } = await readTree(load.root, new Reader(load), { recursive: true });
  return [{ name: '.', sources, defaults: {}, deletions: [], awaited: [], tags: [] }];
}

/** A filter that matches nothing is an error, because a misspelt exclusion would apply what was meant to be excluded. */
function refuseUnmatchedFilters(items: SourceItem[], { apply }: Settings): void {
  const tags = items.flatMap((item) => item.tags);
  const folders = items.flatMap(({ folder }) => folder ?? []);
  for (const key of ['includeTags', 'excludeTags', 'includeDirs', 'excludeDirs'] as const) {
    const isTag = key.endsWith('Tags');
    const unmatched = apply[key].find((name) =>
      isTag ? !tags.includes(name) : !folders.some((each) => isWithin(each, name)),
    );
    if (unmatched === undefined) continue;
    const near = suggestion(unmatched, isTag ? tags : folders);
    throw new InputError(`apply.${key}: "${unmatched}" matches no item of deployment.yaml${near}`);
  }
}

function referenceTo({ apiVersion, kind, metadata: { name, namespace } }: KubeObject): Reference {
  return { group: groupOf(apiVersion), kind, name, namespace };
}

/** Fills in a built-in kind's group, so that the applier need not search every API group for it. */
function withGroup(reference: Reference): Reference {
  const known = Object.values<AnyKind>(builtIn).find(({ kind }) => kind === reference.kind);
  return { ...reference, group: reference.group ?? (known && groupOf(known.apiVersion)) };
}

function itemOf(written: SourceItem, { apply }: Settings, { plan, warnings }: LoadedManifests): Item {
  const { name, barrier, message, sources, defaults, alwaysDeploy, onlyRender } = written;
  const item: Item = { name, barrier, message, objects: [], deletions: [], awaited: [] };
  const isIncluded = !onlyRender && (alwaysDeploy || barrier || passesFilters(written, apply));
  if (isIncluded)
    Object.assign(item, { deletions: written.deletions.map(withGroup), awaited: written.awaited.map(withGroup) });
  for (const manifest of sources.map((source) => manifestOf(source, defaults, warnings))) {
    const { apiVersion, kind, metadata } = manifest.object;
    if (!isIncluded || hasFlag(manifest.object, 'kluctl.io/ignore') || manifest.hook?.events.length === 0) {
      plan.excluded.push({ apiVersion, kind, metadata: { name: metadata.name, namespace: metadata.namespace } });
    } else if (hasFlag(manifest.object, 'kluctl.io/delete')) item.deletions.push(referenceTo(manifest.object));
    else item.objects.push(manifest);
  }
  return item;
}

function refuseDuplicates(objects: Manifest[]): void {
  const mapper = RestMapper.of(objects);
  const places = new Map<string, string>();
  for (const { object, place } of objects) {
    const { name, namespace = 'default' } = object.metadata;
    const metadata = { name, namespace: mapper.resource(object).namespaced ? namespace : undefined };
    const id = idOf({ ...object, metadata });
    const earlier = places.get(id);
    if (earlier)
      throw new InputError(`${place}: ${describeObject({ ...object, metadata })} is already defined in ${earlier}`);
    places.set(id, place);
  }
}

/** The project's own CRDs, as the applier takes them. */
export const crdManifests = ({ crds }: ManifestSource): Manifest[] =>
  crds.map((source) => ({ object: source.object, place: placeOf(source), digest: '' }));

/** Reads and checks one cluster's manifests. Any error throws, because applying only some of them would prune the rest. */
export async function loadManifests(project: ManifestSource, settings: Settings): Promise<LoadedManifests> {
  const { directory, crds } = project;
  const root = resolve(directory, settings.manifests);
  const load: Load = { directory, base: directory, crds, settings, root, emptyFiles: new Set(), encrypted: new Map() };
  const written = await readItems(load);
  refuseUnmatchedFilters(written, settings);
  const manifests: LoadedManifests = { plan: { items: [], excluded: [] }, warnings: [] };
  const uses = new Map<string, number>();
  for (const item of written) {
    // The progress of an item's hooks is stored under its name, so names must be unique.
    const count = item.sources.length > 0 ? (uses.get(item.name) ?? 0) + 1 : 0;
    if (count > 0) uses.set(item.name, count);
    const name = count > 1 ? `${item.name} (${count})` : item.name;
    manifests.plan.items.push(itemOf({ ...item, name }, settings, manifests));
  }
  const objects = objectsOf(manifests.plan.items);
  refuseDuplicates([...crdManifests(project), ...objects]);
  const plan = {
    ...manifests.plan,
    emptyFiles: [...load.emptyFiles].sort(),
    encrypted: usedFiles([...load.encrypted.values()], objects),
  };
  return { ...manifests, plan };
}
