/** Asks the API server and the offline schemas about the same objects. */
import pMap from 'p-map';
import { Deadline } from '../../lib/core/deadline.ts';
import { poll } from '../../lib/core/poll.ts';
import { collectionPath } from '../../lib/kube/discovery.ts';
import { KubeError } from '../../lib/kube/errors.ts';
import { describeFinding, isError } from '../../lib/schema/index.ts';
import { seededRandom } from '../faults/inject.ts';

/** How many generated objects each test tries. */
export const cases = Number(process.env.PODLESS_SCHEMA_CASES ?? 500);

/** Numbers from 0 to 1, the same on each run. */
export const random = seededRandom(cases).bind(undefined, 'schema');

export function sample(items, count = cases) {
  return items.filter(() => random() < count / items.length);
}

export async function versionOf({ client }) {
  return `1.${Number.parseInt((await client.api.request({ path: '/version' })).minor, 10)}`;
}

/** The request of `kubectl create --dry-run=server --validate=strict`. Resolves to the refusal, if there is one. */
export async function refusalOf({ client }, object) {
  const resource = await client.served(object);
  if (!resource) return { code: 404, message: 'not served' };
  const { resourceVersion: _version, namespace: _namespace, ...metadata } = object.metadata;
  const query = { dryRun: 'All', fieldValidation: 'Strict' };
  const path = collectionPath(resource, 'default');
  try {
    await client.api.request({ method: 'POST', path, query, body: { ...object, metadata }, repeatable: false });
  } catch (error) {
    if (!(error instanceof KubeError)) throw error;
    if (error.reason !== 'AlreadyExists') return error;
  }
}

export async function install(cluster, crds) {
  for (const crd of crds) await cluster.client.apply(crd);
  for (const { spec } of crds) {
    const apiVersion = `${spec.group}/${spec.versions.find(({ served }) => served).name}`;
    await poll(new Deadline(60_000), () => cluster.client.served({ apiVersion, kind: spec.names.kind }));
  }
}

export async function findingsOf(schemas, object) {
  const decoded = schemas.decode(object);
  return decoded.some(isError) ? decoded : [...decoded, ...(await schemas.validate(object))];
}

function outcomeOf(refusal, findings) {
  if (findings.some(isError)) return refusal ? 'both refuse' : 'refused wrongly';
  if (!refusal) return 'both accept';
  if (findings.some(({ severity }) => severity === 'doubt')) return 'doubted';
  if (refusal.code === 403 || refusal.message.includes('failed to allocate')) return 'refused by this cluster';
  return refusal.code === 400 ? 'missed in decoding' : 'missed in validation';
}

/** A line for each change, by outcome. Prints the counts in a larger run. */
export async function compare(cluster, schemas, changes) {
  const results = await pMap(
    changes,
    async ({ name, sort, make }) => {
      const object = make();
      const [refusal, findings] = await Promise.all([refusalOf(cluster, object), findingsOf(schemas, object)]);
      const why = refusal?.message.slice(0, 300) ?? findings.map(describeFinding).join('; ');
      return { sort, outcome: outcomeOf(refusal, findings), line: `${name} (${why})` };
    },
    { concurrency: 4 },
  );
  if (process.env.PODLESS_SCHEMA_CASES) {
    const counts = Map.groupBy(results, ({ sort, outcome }) => `${sort}: ${outcome}`);
    console.log(
      [...counts]
        .map(([name, { length }]) => `${name} ${length}`)
        .sort()
        .join('\n'),
    );
    const differing = results.filter(({ outcome }) => !outcome.startsWith('both'));
    console.log(differing.map(({ outcome, line }) => `${outcome}: ${line}`).join('\n'));
  }
  return (...outcomes) => results.filter(({ outcome }) => outcomes.includes(outcome)).map(({ line }) => line);
}

export const unchanged = (object) => ({
  sort: 'unchanged',
  name: `${object.kind} ${object.metadata.name}`,
  make: () => object,
});
