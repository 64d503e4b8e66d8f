import type { Api } from './api.ts';
import { ignoring, UnknownKindError } from './errors.ts';
import { type AnyKind, apiVersionOf } from './objects.ts';

/** A kind with its REST mapping: the plural and scope from which its URLs are built. */
export interface Resource {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
}

export interface ServedResource extends Resource {
  verbs: string[];
  shortNames: string[];
  subresources: string[];
}

interface ResourceList {
  resources: { name: string; kind: string; namespaced: boolean; verbs?: string[]; shortNames?: string[] }[];
}

interface GroupList {
  groups: { name: string; versions: { version: string }[] }[];
}

const groupPath = (apiVersion: string): string => (apiVersion.includes('/') ? '/apis/' : '/api/') + apiVersion;

const apiVersionPattern = /^([a-z\d][a-z\d.-]*\/)?[a-z\d][a-z\d-]*$/;

/** Escapes a name for a URL. Dots alone would climb out of the path, and an empty name would mean the collection. */
function segment(name: unknown): string {
  if (typeof name !== 'string' || /^\.{0,2}$|[/%]/.test(name)) throw new Error(`${JSON.stringify(name)} is not a name`);
  return encodeURIComponent(name);
}

export function collectionPath({ apiVersion, plural, namespaced }: Resource, namespace?: string): string {
  return `${groupPath(apiVersion)}${namespaced && namespace ? `/namespaces/${segment(namespace)}` : ''}/${plural}`;
}

export function objectPath(resource: Resource, name: string, namespace?: string, subresource?: string): string {
  if (resource.namespaced && !namespace) throw new Error(`${resource.kind} ${name} needs a namespace`);
  return `${collectionPath(resource, namespace)}/${segment(name)}${subresource ? `/${segment(subresource)}` : ''}`;
}

/** Whether `name` is the kind, its plural or one of its short names, ignoring case. */
export const hasName = (
  { kind, plural = kind, shortNames = [] }: AnyKind & { shortNames?: string[] },
  name: string,
): boolean => [kind, plural, ...shortNames].some((known) => known.toLowerCase() === name.toLowerCase());

const cacheLifeMs = 60_000;

/** Which kinds a cluster serves, asked one API group at a time. Only what was found is cached. */
export class Discovery {
  readonly #known = new Map<string, { at: number; resources: ServedResource[] }>();
  readonly #byName = new Map<string, { at: number; resource: ServedResource }>();
  readonly #pending = new WeakMap<object, Map<string, Promise<ServedResource[]>>>();

  /** Undefined when the cluster does not serve the kind. A failed read throws. */
  async find(api: Api, { apiVersion, kind }: AnyKind): Promise<ServedResource | undefined> {
    const isWanted = (resource: Resource): boolean => resource.kind === kind;
    const known = this.#known.get(apiVersion);
    const cached = known && Date.now() - known.at < cacheLifeMs ? known.resources.find(isWanted) : undefined;
    return cached ?? (await this.resourcesOf(api, apiVersion)).find(isWanted);
  }

  /** See `KubeClient.servedByName`. */
  async findByName(api: Api, { apiVersion, kind: name }: AnyKind): Promise<ServedResource | undefined> {
    const key = `${apiVersion} ${name}`;
    const known = this.#byName.get(key);
    if (known && Date.now() - known.at < cacheLifeMs) return known.resource;
    const versions = apiVersion ? [apiVersion] : [...(await this.groups(api)).values()].flat();
    const answers = await Promise.allSettled(versions.map((version) => this.resourcesOf(api, version)));
    const served = answers.flatMap((answer) => (answer.status === 'fulfilled' ? answer.value : []));
    const resource = served.find((candidate) => hasName(candidate, name));
    // One broken aggregated API must not hide the other groups, but it may be the one that has the kind.
    const failed = answers.find((answer) => answer.status === 'rejected');
    if (!resource && failed) throw failed.reason;
    if (resource) this.#byName.set(key, { at: Date.now(), resource });
    return resource;
  }

  async resolve(api: Api, kind: AnyKind): Promise<Resource> {
    const { plural, namespaced } = kind;
    if (plural && namespaced !== undefined) return { apiVersion: kind.apiVersion, kind: kind.kind, plural, namespaced };
    const found = await this.find(api, kind);
    if (!found) throw new UnknownKindError(`the cluster does not serve ${kind.kind} in ${kind.apiVersion}`);
    return found;
  }

  /** Always asks the server. Concurrent callers under one deadline share a request. */
  resourcesOf(api: Api, apiVersion: string): Promise<ServedResource[]> {
    const sharing = api.scope.deadline ?? this;
    const pending = this.#pending.get(sharing) ?? new Map<string, Promise<ServedResource[]>>();
    this.#pending.set(sharing, pending);
    const request = pending.get(apiVersion) ?? this.#ask(api, apiVersion).finally(() => pending.delete(apiVersion));
    pending.set(apiVersion, request);
    return request;
  }

  /** The API versions of every group, the preferred one first. The core group is ''. */
  async groups(api: Api): Promise<Map<string, string[]>> {
    const { groups } = await api.request<GroupList>({ path: '/apis' });
    const named = groups.map(({ name, versions }) => [
      name,
      versions.map(({ version }) => apiVersionOf(name, version)),
    ]);
    return new Map([['', ['v1']], ...named] as [string, string[]][]);
  }

  async #ask(api: Api, apiVersion: string): Promise<ServedResource[]> {
    if (!apiVersionPattern.test(apiVersion)) throw new UnknownKindError(`"${apiVersion}" is not an apiVersion`);
    const listed = (await api.request<ResourceList>({ path: groupPath(apiVersion) }).catch(ignoring(404)))?.resources;
    const resources = (listed ?? [])
      .filter(({ name }) => !name.includes('/'))
      .map(({ name, kind, namespaced, verbs = [], shortNames = [] }) => {
        const below = (listed ?? []).filter((other) => other.name.startsWith(`${name}/`));
        const subresources = below.map((other) => other.name.slice(name.length + 1));
        return { apiVersion, kind, plural: name, namespaced, verbs, shortNames, subresources };
      });
    this.#known.set(apiVersion, { at: Date.now(), resources });
    return resources;
  }
}
