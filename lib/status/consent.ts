/** Which namespaces let the Applications of another namespace see their objects. */
import pMap from 'p-map';
import { messageOf } from '../core/errors.ts';
import { hasCode } from '../kube/errors.ts';
import { Namespace } from '../kube/kinds.ts';
import type { Run } from '../kube/run.ts';
import { commaList } from './application.ts';
import { concurrency, maxQueryValues } from './select.ts';

const shareAnnotation = 'podless.dev/share-status-with';

/** The Applications of `reader` want components in `owner`. */
export interface Request {
  reader: string;
  owner: string;
}

const includes = (readers: string[] | undefined, reader: string): boolean =>
  Boolean(readers?.includes(reader) || readers?.includes('*'));

async function readNamespaces({ client }: Run, names: string[]): Promise<(Namespace | undefined)[]> {
  if (names.length === 0) return [];
  const byName = { key: 'kubernetes.io/metadata.name', operator: 'In' as const, values: names };
  const labels = { matchExpressions: names.length <= maxQueryValues ? [byName] : [] };
  return client.list(Namespace, { labels, metadataOnly: true }).catch((error) => {
    // A user with a RoleBinding in a namespace may get it, but not list it.
    if (!hasCode(error, 403)) throw error;
    return pMap(names, (name) => client.get(Namespace, { name }), { concurrency });
  });
}

/**
 * Returns a function that says why a request is refused, or gives undefined if it is not. A namespace that does not
 * exist is refused in the same words as one that does. A failed read refuses all that the settings do not allow.
 */
export async function readConsent(
  run: Run,
  requests: Request[],
  onFailure: (failure: string) => void,
): Promise<(request: Request) => string | undefined> {
  const shared = new Map(Object.entries(run.settings.status.share));
  const isSettled = ({ reader, owner }: Request): boolean => reader === owner || includes(shared.get(owner), reader);
  const owners = [...new Set(requests.filter((request) => !isSettled(request)).map(({ owner }) => owner))];
  const annotated = new Map<string | undefined, string[]>();
  let failure: string | undefined;
  try {
    for (const namespace of await readNamespaces(run, owners)) {
      annotated.set(namespace?.metadata.name, commaList(namespace?.metadata.annotations?.[shareAnnotation]));
    }
  } catch (error) {
    failure = `could not read which namespaces share their status: ${messageOf(error)}`;
    onFailure(failure);
  }
  return ({ reader, owner }) => {
    if (isSettled({ reader, owner }) || includes(annotated.get(owner), reader)) return undefined;
    const remedy = `add ${reader} to that namespace's annotation ${shareAnnotation}, or to status.share.${owner} in podless.yaml`;
    return failure ?? `the namespace ${owner} does not share its status with ${reader}: ${remedy}`;
  };
}
