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
import { readDeployment, type WrittenItem } from './deployment.ts';
import { readDeploymentFile } from './deployment-file.ts';
import { manifestOf } from './manifest.ts';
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

async function writtenItems(directory: string, { manifests }: Settings): Promise<WrittenItem[]> {
  const folder = resolve(directory, manifests);
  const found = statSync(folder, { throwIfNoEntry: false });
  if (!found && manifests === 'manifests') return [];
  if (!found?.isDirectory()) throw new InputError(`${settingsFileName}: manifests: ${manifests} is not a folder`);
  const deployment = readDeploymentFile(folder, directory);
  if (deployment) return readDeployment(deployment, folder, directory);
  return [{ name: '.', sources: await readTree(folder, directory), common: {}, deletions: [], awaited: [], tags: [] }];
}

/** A misspelt exclusion would apply what was meant to stay out. */
function refuseIdleFilters(items: WrittenItem[], { apply }: Settings): void {
  const tags = items.flatMap((item) => item.tags);
  const folders = items.flatMap(({ folder }) => folder ?? []);
  for (const key of ['includeTags', 'excludeTags', 'includeDirs', 'excludeDirs'] as const) {
    const isTag = key.endsWith('Tags');
    const idle = apply[key].find((name) =>
      isTag ? !tags.includes(name) : !folders.some((each) => isWithin(each, name)),
    );
    if (idle === undefined) continue;
    const near = suggestion(idle, isTag ? tags : folders);
    throw new InputError(`apply.${key}: "${idle}" matches no item of deployment.yaml${near}`);
  }
}

function referenceTo({ apiVersion, kind, metadata: { name, namespace } }: KubeObject): Reference {
  return { group: groupOf(apiVersion), kind, name, namespace };
}

/** Saves asking every API group for a built-in kind. */
function withGroup(reference: Reference): Reference {
  const known = Object.values<AnyKind>(builtIn).find(({ kind }) => kind === reference.kind);
  return { ...reference, group: reference.group ?? (known && groupOf(known.apiVersion)) };
}

function itemOf(written: WrittenItem, { apply }: Settings, { plan, warnings }: LoadedManifests): Item {
  const { name, barrier, message, sources, common, alwaysDeploy, onlyRender } = written;
  const item: Item = { name, barrier, message, objects: [], deletions: [], awaited: [] };
  const isChosen = !onlyRender && (alwaysDeploy || barrier || passesFilters(written, apply));
  if (isChosen)
    Object.assign(item, { deletions: written.deletions.map(withGroup), awaited: written.awaited.map(withGroup) });
  for (const manifest of sources.map((source) => manifestOf(source, common, warnings))) {
    const { apiVersion, kind, metadata } = manifest.object;
    if (!isChosen || hasFlag(manifest.object, 'kluctl.io/ignore') || manifest.hook?.events.length === 0) {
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

/** Reads and checks one cluster's manifests. Any fault throws, so that a part never passes for the whole. */
export async function loadManifests(project: ManifestSource, settings: Settings): Promise<LoadedManifests> {
  const written = await writtenItems(project.directory, settings);
  refuseIdleFilters(written, settings);
  const manifests: LoadedManifests = { plan: { items: [], excluded: [] }, warnings: [] };
  const uses = new Map<string, number>();
  for (const item of written) {
    // An item's name keeps the progress of its hooks apart from the others'.
    const count = item.sources.length > 0 ? (uses.get(item.name) ?? 0) + 1 : 0;
    if (count > 0) uses.set(item.name, count);
    const name = count > 1 ? `${item.name} (${count})` : item.name;
    manifests.plan.items.push(itemOf({ ...item, name }, settings, manifests));
  }
  refuseDuplicates([...crdManifests(project), ...objectsOf(manifests.plan.items)]);
  return manifests;
}
