import { cloneJson, printJson } from '../core/json.ts';
import type { KubeClient } from '../kube/client.ts';
import type { AnyObject, KubeObject } from '../kube/objects.ts';
import type { Reader } from '../simulator/unsent-writes.ts';

/**
 * Makes each distinct read once, or a hook that lists its kind would do so again for every object of that kind.
 * The reader for an object leaves that object out, as it is judged as if it were being created.
 */
export function sharedReads(client: KubeClient): (audited: AnyObject) => Reader {
  const answers = new Map<string, Promise<unknown>>();

  function once<T>(question: unknown[], read: () => Promise<T>): Promise<T> {
    const key = printJson(question);
    if (!answers.has(key)) answers.set(key, read());
    return answers.get(key) as Promise<T>;
  }

  // Answers are copies, as a hook may edit what it has read.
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
