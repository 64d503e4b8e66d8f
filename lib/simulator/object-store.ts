import { cloneJson } from '../core/json.ts';
import { compareText } from '../core/text.ts';
import type { ListFilter } from '../kube/list.ts';
import { type AnyKind, type AnyObject, describeObject, groupKind, type ObjectName } from '../kube/objects.ts';
import type { RestMapper } from '../kube/rest-mapper.ts';
import { fieldRequirements, labelMatcher, toSelector } from '../kube/selectors.ts';
import type { Reader, Write } from './unsent-writes.ts';

const keyOf = ({ namespace = '', name }: ObjectName): string => `${namespace}/${name}`;

/** The objects of a kind, in all namespaces or in one. */
const shelfName = (kind: AnyKind, namespace = ''): string => `${groupKind(kind)} ${namespace}`;

const shelfNamesOf = (object: AnyObject): string[] => [shelfName(object), shelfName(object, object.metadata.namespace)];

export function matcherOf({ namespace, labels = {}, fields = [] }: ListFilter): (object: AnyObject) => boolean {
  const hasLabels = labelMatcher(toSelector(labels));
  const requirements = fieldRequirements(fields);
  const textAt = (object: AnyObject, field: string): string =>
    String(field.split('.').reduce((parent, step) => parent?.[step], object) ?? '');
  return (object) =>
    (!namespace || object.metadata.namespace === namespace) &&
    hasLabels(object.metadata.labels) &&
    requirements.every(({ field, operator, value }) => (textAt(object, field) === value) === (operator !== '!='));
}

/** Objects in memory, which answer reads in place of a cluster. */
export class ObjectStore {
  /** Reads that the objects had no answer to, each with what was assumed. */
  readonly assumptions = new Set<string>();
  readonly #shelves = new Map<string, Map<string, AnyObject>>();
  readonly #mapper: RestMapper;
  readonly #atVersion: (object: AnyObject, apiVersion: string) => Promise<AnyObject>;

  constructor(mapper: RestMapper, atVersion: (object: AnyObject, apiVersion: string) => Promise<AnyObject>) {
    this.#mapper = mapper;
    this.#atVersion = atVersion;
  }

  put(object: AnyObject): void {
    // With only a `generateName`, it has no name by which anything could refer to it.
    if (!object.metadata.name) return;
    for (const name of shelfNamesOf(object)) {
      this.#shelves.set(name, (this.#shelves.get(name) ?? new Map()).set(keyOf(object.metadata), object));
    }
  }

  record({ verb, object }: Write): void {
    if (verb !== 'delete') this.put(object);
    else for (const name of shelfNamesOf(object)) this.#shelves.get(name)?.delete(keyOf(object.metadata));
  }

  /** `unborn` is left out of every answer, as an object that is being created does not exist yet. */
  reader(unborn?: AnyObject): Reader {
    const hidden = unborn && this.#shelves.get(shelfName(unborn))?.get(keyOf(unborn.metadata));
    const copyOf = (object: AnyObject, { apiVersion }: AnyKind): AnyObject | Promise<AnyObject> =>
      object.apiVersion === apiVersion ? cloneJson(object) : this.#atVersion(object, apiVersion);
    return {
      resource: async (kind) => this.#mapper.resource(kind),
      get: async (kind, target) => {
        const found = this.#find(kind, target, unborn);
        return (found && found !== hidden ? await copyOf(found, kind) : undefined) as never;
      },
      list: async (kind, filter = {}) => {
        const found = this.#select(kind, filter).filter((object) => object !== hidden);
        return (await Promise.all(found.map((object) => copyOf(object, kind)))) as never;
      },
    };
  }

  #find(kind: AnyKind, { name, namespace }: ObjectName, reviewed?: AnyObject): AnyObject | undefined {
    const { namespaced } = this.#mapper.resource(kind);
    const metadata = namespaced ? { name, namespace } : { name };
    const found = this.#shelves.get(shelfName(kind))?.get(keyOf(metadata));
    if (found) return found;
    if (namespaced && !namespace) throw new Error(`${kind.kind} ${name} needs a namespace`);
    const what = describeObject({ kind: kind.kind, metadata });
    // No webhook is called for an object whose namespace does not exist.
    const mustExist = groupKind(kind) === 'Namespace' && name === reviewed?.metadata.namespace;
    this.assumptions.add(`${what} is not in the files, so it was read as ${mustExist ? 'having no labels' : 'absent'}`);
    const labels = { 'kubernetes.io/metadata.name': name };
    return mustExist ? { apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } } : undefined;
  }

  #select(kind: AnyKind, filter: ListFilter): AnyObject[] {
    if (!this.#shelves.has(shelfName(kind))) {
      this.assumptions.add(`no ${kind.kind} is in the files, so the list of them was read as empty`);
    }
    const namespace = this.#mapper.resource(kind).namespaced ? filter.namespace : undefined;
    const matches = matcherOf({ ...filter, namespace });
    // In the API server's order.
    return [...(this.#shelves.get(shelfName(kind, namespace)) ?? [])]
      .filter(([, object]) => matches(object))
      .sort(([a], [b]) => compareText(a, b))
      .map(([, object]) => object);
  }
}
