import type { LookUp } from '../admission/plugins.ts';
import { messageOf } from '../core/errors.ts';
import { cloneJson, printJson } from '../core/json.ts';
import type { KubeClient } from '../kube/client.ts';
import { LimitRange } from '../kube/kinds.ts';
import type { AnyObject, KubeObject } from '../kube/objects.ts';
import type { Reader } from '../simulator/environment.ts';

/**
 * Caches reads, or a hook that lists its own kind would repeat the list for every object. The reader for an object
 * leaves that object out, because it is audited as if it were being created.
 */
export function readCache(client: KubeClient): (audited: AnyObject) => Reader {
  const results = new Map<string, Promise<unknown>>();

  function once<T>(request: unknown[], read: () => Promise<T>): Promise<T> {
    const key = printJson(request);
    if (!results.has(key)) results.set(key, read());
    return results.get(key) as Promise<T>;
  }

  // Results are copied, because a hook may edit what it has read.
  return ({ metadata: { uid } }) => {
    const isAudited = (object?: KubeObject): boolean => uid !== undefined && object?.metadata.uid === uid;
    return {
      cluster: client,
      resource: (kind) => client.resource(kind),
      async get(kind, target) {
        const found = await once(['get', kind.apiVersion, kind.kind, target], () => client.get(kind, target));
        return isAudited(found) ? undefined : cloneJson(found);
      },
      async list(kind, filter) {
        const found = await once(['list', kind.apiVersion, kind.kind, filter], () => client.list(kind, filter));
        return found.filter((object) => !isAudited(object)).map(cloneJson);
      },
    };
  };
}

/** Lists the LimitRanges of `scope`, or of the whole cluster, once and only if a template needs them. */
export function limitRangeCache(client: KubeClient, scope: string | undefined): LookUp {
  let byNamespace: Promise<Map<string | undefined, AnyObject[]>> | undefined;
  async function read(): Promise<Map<string | undefined, AnyObject[]>> {
    try {
      return Map.groupBy(await client.list(LimitRange, { namespace: scope }), ({ metadata }) => metadata.namespace);
    } catch (error) {
      throw new Error(`the LimitRanges, which complete a Pod template, could not be read: ${messageOf(error)}`);
    }
  }
  return async (kind, { namespace }) => {
    if (kind !== LimitRange) return [];
    byNamespace ??= read();
    return (await byNamespace).get(namespace) ?? [];
  };
}
