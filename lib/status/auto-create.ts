import { jsonEqual } from '../core/json.ts';
import { compareText, sortedUnique } from '../core/text.ts';
import { hasCode, ignoring } from '../kube/errors.ts';
import { Deployment, StatefulSet } from '../kube/kinds.ts';
import { groupOf, type KubeObject } from '../kube/objects.ts';
import { builtInKindNamed } from '../kube/rest-mapper.ts';
import type { Run } from '../kube/run.ts';
import type { LabelRequirement } from '../kube/selectors.ts';
import { Application, type ComponentKind, commaList, idOf } from './application.ts';
import { writeEach } from './store.ts';

const autoCreateLabel = 'kappnav.app.auto-create';
const partOfLabel = 'app.kubernetes.io/part-of';
/** Holds the project's name. kAppNav's own label does not say who created an Application. */
export const creatorLabel = 'podless.dev/auto-created-by';

/** The Application that one workload's labels and annotations request. */
interface Request {
  namespace?: string;
  name: string;
  version: string;
  label: string;
  values: string[];
  kinds: string[];
}

const defaultKinds = 'Deployment,StatefulSet,Service,Ingress,ConfigMap';

/** A label's value may have capitals and underscores, which a name may not. */
const asName = (text: string): string =>
  text
    .slice(0, 253)
    .toLowerCase()
    .split('.')
    .map((part) => part.replace(/[^a-z\d-]/g, '-').replace(/^-+|-+$/g, ''))
    .filter(Boolean)
    .join('.');

function requestOf({ metadata }: KubeObject): Request | undefined {
  const { namespace, labels = {}, annotations = {} } = metadata;
  const option = (key: string): string | undefined => annotations[`${autoCreateLabel}.${key}`]?.trim() || undefined;
  const common = {
    namespace,
    version: option('version') ?? '1.0.0',
    kinds: commaList(option('kinds') ?? defaultKinds),
  };
  if (labels[autoCreateLabel] === 'true') {
    const name = asName(option('name') ?? '') || metadata.name;
    const values = commaList(option('labels-values') ?? metadata.name);
    return { ...common, name, label: option('label') ?? 'app', values };
  }
  const partOf = labels[partOfLabel];
  if (!partOf || labels[autoCreateLabel] === 'false') return undefined;
  return { ...common, name: asName(partOf), label: partOfLabel, values: [partOf] };
}

/** Parses `Kind.group`. A built-in kind may leave out its group. */
function componentKindOf(written: string): ComponentKind {
  const [kind = '', ...group] = written.split('.');
  const builtIn = builtInKindNamed(written);
  return builtIn ? { group: groupOf(builtIn.apiVersion), kind: builtIn.kind } : { group: group.join('.'), kind };
}

/** Workloads that ask for one name share its Application. Where they disagree, the first decides. */
function applicationOf(requests: Request[], project: string): Application {
  const { namespace, name, version, label } = requests[0] as Request;
  const values = sortedUnique(requests.flatMap((request) => (request.label === label ? request.values : [])));
  const labels = { 'kappnav.app.auto-created': 'true', [creatorLabel]: project };
  return {
    apiVersion: Application.apiVersion,
    kind: Application.kind,
    metadata: { name, namespace, labels },
    spec: {
      descriptor: { version },
      componentKinds: [...new Set(requests.flatMap(({ kinds }) => kinds))].map(componentKindOf),
      selector:
        values.length === 1
          ? { matchLabels: { [label]: values[0] as string } }
          : { matchExpressions: [{ key: label, operator: 'In', values }] },
    },
  };
}

export function desiredApplications(workloads: KubeObject[], project: string): Application[] {
  const requests = workloads
    .toSorted((a, b) => compareText(a.metadata.name, b.metadata.name) || compareText(a.kind, b.kind))
    .flatMap((workload) => requestOf(workload) ?? []);
  return [...Map.groupBy(requests, idOf).values()].map((shared) => applicationOf(shared, project));
}

/** Lists the workloads whose labels request an Application. */
export async function listLabelledWorkloads({ client, settings }: Run): Promise<KubeObject[]> {
  const requirements: LabelRequirement[] = [{ key: autoCreateLabel, operator: 'In', values: ['true'] }];
  if (settings.status.partOf) requirements.push({ key: partOfLabel, operator: 'Exists' });
  const lists = [Deployment, StatefulSet].flatMap((kind) =>
    requirements.map((requirement) =>
      client.list(kind, { labels: { matchExpressions: [requirement] }, metadataOnly: true }),
    ),
  );
  return (await Promise.all(lists)).flat() as KubeObject[];
}

const managedPart = ({ spec }: Application): unknown => [
  spec?.selector,
  spec?.componentKinds,
  spec?.descriptor?.version,
];

function specPatch({ metadata, spec }: Application, desired: Application): object[] {
  const descriptor = { ...spec?.descriptor, ...desired.spec?.descriptor };
  return [
    { op: 'replace', path: '/metadata/resourceVersion', value: metadata.resourceVersion },
    { op: 'add', path: '/spec', value: { ...spec, ...desired.spec, descriptor } },
  ];
}

/** In a namespace that is being deleted, a workload may outlast its Application. */
function ignoreTerminatingNamespace(error: unknown): undefined {
  if (!(hasCode(error, 403) && error.details.causes?.some(({ reason }) => reason === 'NamespaceTerminating')))
    throw error;
}

/** Creates, updates and deletes this project's auto-created Applications, also in `live`. Returns the failures. */
export function autoCreate(run: Run, applications: Application[], live: Map<string, Application>): Promise<string[]> {
  const { client, settings } = run;
  const isOurs = ({ metadata }: Application): boolean => metadata.labels?.[creatorLabel] === settings.name;
  const wanted = new Map(applications.map((desired) => [idOf(desired.metadata), desired]));
  const ours = [...live].flatMap(([id, application]) => (isOurs(application) ? id : []));

  // Each write has the resourceVersion as a precondition, as someone may have adopted the Application since the list.
  async function reconcile(id: string): Promise<void> {
    const [current, desired] = [live.get(id), wanted.get(id)];
    if (current?.metadata.deletionTimestamp) return;
    if (current && !desired) {
      await client.delete(Application, current.metadata).then(() => live.delete(id), ignoring(409));
      return;
    }
    if (!desired || (current && (!isOurs(current) || jsonEqual(managedPart(current), managedPart(desired))))) return;
    const write = current
      ? client.patch(Application, current.metadata, specPatch(current, desired))
      : client.create(desired).catch(ignoreTerminatingNamespace);
    const written = await write.catch(ignoring(404, 409));
    if (written) live.set(id, written);
  }

  const ids = [...new Set([...wanted.keys(), ...ours])];
  return writeEach(run, ids, (id) => `could not auto-create or remove the Application ${id}`, reconcile);
}
