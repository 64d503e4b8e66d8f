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

/** For each namespace that exists: the readers that its annotation names, or why it could not be read. */
async function readReaders({ client }: Run, names: string[]): Promise<Map<string, string[] | string>> {
  type Entry = [string, string[] | string];
  const entryOf = ({ metadata }: Namespace): Entry => [
    metadata.name,
    commaList(metadata.annotations?.[shareAnnotation]),
  ];
  const failure = (name: string, error: unknown): Entry => [
    name,
    `could not read whether ${name} shares its status: ${messageOf(error)}`,
  ];
  const getOne = (name: string): Promise<Entry> =>
    client.get(Namespace, { name }).then(
      (found) => (found ? entryOf(found) : [name, []]),
      (error) => failure(name, error),
    );

  if (names.length === 0) return new Map();
  const byName = { key: 'kubernetes.io/metadata.name', operator: 'In' as const, values: names };
  const labels = { matchExpressions: names.length <= maxQueryValues ? [byName] : [] };
  try {
    return new Map(((await client.list(Namespace, { labels, metadataOnly: true })) as Namespace[]).map(entryOf));
  } catch (error) {
    // A user with a RoleBinding in a namespace may get it, but not list it.
    return new Map(
      hasCode(error, 403) ? await pMap(names, getOne, { concurrency }) : names.map((name) => failure(name, error)),
    );
  }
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
  const annotated = await readReaders(run, owners);
  for (const readers of annotated.values()) if (typeof readers === 'string') onFailure(readers);
  return ({ reader, owner }) => {
    if (isSettled({ reader, owner })) return undefined;
    const readers = annotated.get(owner);
    if (typeof readers === 'string') return readers;
    const remedy = `add ${reader} to that namespace's annotation ${shareAnnotation}, or to status.share.${owner} in podless.yaml`;
    return includes(readers, reader)
      ? undefined
      : `the namespace ${owner} does not share its status with ${reader}: ${remedy}`;
  };
}
