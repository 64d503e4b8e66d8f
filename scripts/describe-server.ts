// Reads the kinds that an API server can create, and their Go types, in the notation of lib/schema/built-in/types.ts.
import type { KubeClient } from '../lib/kube/client.ts';
import { apiVersionOf } from '../lib/kube/objects.ts';

export interface ServedKind {
  type: string;
  namespaced: boolean;
  deprecated: boolean;
}

export interface Described {
  /** By apiVersion and kind, as in `apps/v1 Deployment`. */
  kinds: Record<string, ServedKind>;
  types: Record<string, Record<string, string>>;
}

interface Definition {
  $ref?: string;
  type?: string;
  format?: string;
  items?: Definition;
  additionalProperties?: Definition;
  properties?: Record<string, Definition>;
  'x-kubernetes-group-version-kind'?: { group: string; version: string; kind: string }[];
}

interface ResourceList {
  resources: { name: string; kind: string; namespaced: boolean; verbs: string[] }[];
}

/** Such as `core.v1.Pod`. */
const shortName = (name: string): string => name.split('.').slice(-3).join('.');

async function isDeprecated(client: KubeClient, path: string): Promise<boolean> {
  let warned = false;
  await client.with({ onWarning: () => (warned = true) }).api.request({ path, query: { limit: 1 } });
  return warned;
}

export async function describeServer(client: KubeClient): Promise<Described> {
  const get = <T>(path: string): Promise<T> => client.api.request<T>({ path });
  const { definitions } = await get<{ definitions: Record<string, Definition> }>('/openapi/v2');
  const { groups } = await get<{ groups: { versions: { groupVersion: string }[] }[] }>('/apis');
  const { kinds, types }: Described = { kinds: {}, types: {} };

  function namedType(name: string): string {
    // A type with no fields, such as Quantity, has its own decoder. This one is only an empty struct.
    const properties = name.endsWith('.CustomResourceSubresourceStatus') ? {} : definitions[name]?.properties;
    if (!properties) return name.slice(name.lastIndexOf('.') + 1);
    if (!types[shortName(name)]) {
      const fields: Record<string, string> = {};
      types[shortName(name)] = fields;
      for (const [key, field] of Object.entries(properties)) fields[key] = typeOf(field);
    }
    return shortName(name);
  }

  function typeOf({ $ref, type, format, items, additionalProperties }: Definition): string {
    if ($ref) return namedType($ref.replace('#/definitions/', ''));
    if (items) return `[]${typeOf(items)}`;
    return additionalProperties ? `{}${typeOf(additionalProperties)}` : String(format ?? type);
  }

  const definitionNames = new Map(
    Object.entries(definitions).flatMap(([name, { 'x-kubernetes-group-version-kind': served = [] }]) =>
      served.map(({ group, version, kind }) => [`${apiVersionOf(group, version)} ${kind}`, name] as const),
    ),
  );
  for (const apiVersion of ['v1', ...groups.flatMap(({ versions }) => versions.map((each) => each.groupVersion))]) {
    const path = apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`;
    for (const { name, kind, namespaced, verbs } of (await get<ResourceList>(path)).resources) {
      if (name.includes('/') || !verbs.includes('create')) continue;
      const type = namedType(definitionNames.get(`${apiVersion} ${kind}`) as string);
      const deprecated = verbs.includes('list') && (await isDeprecated(client, `${path}/${name}`));
      kinds[`${apiVersion} ${kind}`] = { type, namespaced, deprecated };
    }
  }
  return { kinds, types };
}
