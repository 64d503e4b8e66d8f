import { cloneJson } from '../core/json.ts';
import { compareText } from '../core/text.ts';
import type { ListFilter } from '../kube/list.ts';
import { type AnyKind, type AnyObject, describeObject, groupKind, type ObjectName } from '../kube/objects.ts';
import type { RestMapper } from '../kube/rest-mapper.ts';
import { fieldRequirements, labelMatcher, toSelector } from '../kube/selectors.ts';
import type { Reader, Write } from './environment.ts';

const keyOf = ({ namespace = '', name }: ObjectName): string => `${namespace}/${name}`;

/** Each object is indexed twice: by kind, and by kind and namespace. */
const indexKey = (kind: AnyKind, namespace = ''): string => `${groupKind(kind)} ${namespace}`;

const indexKeysOf = (object: AnyObject): string[] => [indexKey(object), indexKey(object, object.metadata.namespace)];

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
  /** A message for each object that was needed and absent, saying what was assumed instead. */
  readonly assumptions = new Set<string>();
  /** Gives the definition that reads should see in place of a stored one. */
  choose = (stored: AnyObject): AnyObject => stored;
  readonly #index = new Map<string, Map<string, AnyObject>>();
  readonly #mapper: RestMapper;
  readonly #atVersion: (object: AnyObject, apiVersion: string) => Promise<AnyObject>;

  constructor(mapper: RestMapper, atVersion: (object: AnyObject, apiVersion: string) => Promise<AnyObject>) {
    this.#mapper = mapper;
    this.#atVersion = atVersion;
  }

  put(object: AnyObject): void {
    // Nothing can refer to an object that has only a `generateName`.
    if (!object.metadata.name) return;
    for (const name of indexKeysOf(object)) {
      this.#index.set(name, (this.#index.get(name) ?? new Map()).set(keyOf(object.metadata), object));
    }
  }

  record({ verb, object }: Write): void {
    if (verb !== 'delete') this.put(object);
    else for (const name of indexKeysOf(object)) this.#index.get(name)?.delete(keyOf(object.metadata));
  }

  /** The stored object itself, for the API server's own use. Its absence is no assumption of a hook's. */
  peek(kind: AnyKind, name: ObjectName): AnyObject | undefined {
    const found = this.#index.get(indexKey(kind))?.get(keyOf(name));
    return found && this.choose(found);
  }

  peekAll(kind: AnyKind, namespace: string): AnyObject[] {
    return [...(this.#index.get(indexKey(kind, namespace))?.values() ?? [])].map(this.choose);
  }

  /** Reads leave out `creating`, because an object under admission does not exist yet. */
  reader(creating?: AnyObject): Reader {
    const isHidden = (object: AnyObject): boolean =>
      creating !== undefined &&
      indexKey(object) === indexKey(creating) &&
      keyOf(object.metadata) === keyOf(creating.metadata);
    const copyOf = (object: AnyObject, { apiVersion }: AnyKind): AnyObject | Promise<AnyObject> =>
      object.apiVersion === apiVersion ? cloneJson(object) : this.#atVersion(object, apiVersion);
    return {
      resource: async (kind) => this.#mapper.resource(kind),
      get: async (kind, target) => {
        const found = this.#find(kind, target, creating);
        return (found && !isHidden(found) ? await copyOf(found, kind) : undefined) as never;
      },
      list: async (kind, filter = {}) => {
        const found = this.#select(kind, filter).filter((object) => !isHidden(object));
        return (await Promise.all(found.map((object) => copyOf(object, kind)))) as never;
      },
      allows: (review) => this.#allows(review),
    };
  }

  /** Every API server allows `system:masters` everything. What anyone else may do depends on the cluster. */
  #allows({ spec }: AnyObject): boolean {
    if (spec?.groups?.includes('system:masters')) return true;
    const who = spec?.user ?? 'the user';
    this.assumptions.add(`${who} is not in system:masters, so a SubjectAccessReview was answered as not allowed`);
    return false;
  }

  #find(kind: AnyKind, { name, namespace }: ObjectName, reviewed?: AnyObject): AnyObject | undefined {
    const { namespaced } = this.#mapper.resource(kind);
    const metadata = namespaced ? { name, namespace } : { name };
    const found = this.peek(kind, metadata);
    if (found) return found;
    if (namespaced && !namespace) throw new Error(`${kind.kind} ${name} needs a namespace`);
    const what = describeObject({ kind: kind.kind, metadata });
    // The object's own namespace must exist, or the API server would refuse it before calling any webhook.
    const mustExist = groupKind(kind) === 'Namespace' && name === reviewed?.metadata.namespace;
    this.assumptions.add(`${what} is not in the files, so it was read as ${mustExist ? 'having no labels' : 'absent'}`);
    const labels = { 'kubernetes.io/metadata.name': name };
    return mustExist ? { apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } } : undefined;
  }

  #select(kind: AnyKind, filter: ListFilter): AnyObject[] {
    if (!this.#index.has(indexKey(kind))) {
      this.assumptions.add(`no ${kind.kind} is in the files, so the list of them was read as empty`);
    }
    const namespace = this.#mapper.resource(kind).namespaced ? filter.namespace : undefined;
    const matches = matcherOf({ ...filter, namespace });
    // In the API server's order.
    return [...(this.#index.get(indexKey(kind, namespace)) ?? [])]
      .map(([key, object]) => [key, this.choose(object)] as const)
      .filter(([, object]) => matches(object))
      .sort(([a], [b]) => compareText(a, b))
      .map(([, object]) => object);
  }
}
