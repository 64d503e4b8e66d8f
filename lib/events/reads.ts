/** Finds and lists kinds, allowing for a CRD or a namespace that does not exist. */
import type { KubeClient } from '../kube/client.ts';
import type { Resource } from '../kube/discovery.ts';
import type { ListOptions, Page } from '../kube/list.ts';
import { type AnyKind, type AnyObject, groupOf } from '../kube/objects.ts';
import { unlessNamespaceIsGone } from '../kube/watch-scope.ts';

/** Returns undefined when the cluster does not serve the kind. */
export function findResource(client: KubeClient, kind: AnyKind, loose = false): Promise<Resource | undefined> {
  if (loose) return client.servedByName(kind);
  return kind.plural && kind.namespaced !== undefined ? client.resource(kind) : client.served(kind);
}

/** The versions in which the cluster serves a kind, bypassing the cache. If there are none, its objects are gone. */
export async function servedVersions({ api, discovery }: KubeClient, { apiVersion, kind }: AnyKind): Promise<string[]> {
  const versions = [...new Set([apiVersion, ...((await discovery.groups(api)).get(groupOf(apiVersion)) ?? [])])];
  const served = await Promise.all(versions.map((version) => discovery.resourcesOf(api, version)));
  return served.flat().flatMap((resource) => (resource.kind === kind ? resource.apiVersion : []));
}

/** A namespace that is gone gives one empty page, which has no resourceVersion. */
export async function* pagesOf(
  client: KubeClient,
  resource: Resource,
  options: ListOptions,
): AsyncGenerator<Page<AnyObject>> {
  try {
    yield* client.pages(resource, options);
  } catch (error) {
    await unlessNamespaceIsGone(client, options.namespace, error);
    yield { items: [], resourceVersion: '', bytes: 0, itemsThatFit: 1 };
  }
}

export async function onePage(client: KubeClient, resource: Resource, options: ListOptions): Promise<Page<AnyObject>> {
  const { value } = await pagesOf(client, resource, options).next();
  return value;
}
