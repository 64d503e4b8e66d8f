import { compareText, sortedUnique } from '../core/sort.ts';
import { groupOf, type KubeObject } from '../kube/objects.ts';
import { builtInKindNamed } from '../kube/rest-mapper.ts';
import { Application, type ComponentKind, commaList, idOf } from './application.ts';

export const autoCreateLabel = 'kappnav.app.auto-create';
export const partOfLabel = 'app.kubernetes.io/part-of';
/** Holds the project's name. kAppNav's own label does not say who made an Application. */
export const creatorLabel = 'podless.dev/auto-created-by';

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
  const tuned = (key: string): string | undefined => annotations[`${autoCreateLabel}.${key}`]?.trim() || undefined;
  const common = { namespace, version: tuned('version') ?? '1.0.0', kinds: commaList(tuned('kinds') ?? defaultKinds) };
  if (labels[autoCreateLabel] === 'true') {
    const name = asName(tuned('name') ?? '') || metadata.name;
    return {
      ...common,
      name,
      label: tuned('label') ?? 'app',
      values: commaList(tuned('labels-values') ?? metadata.name),
    };
  }
  const whole = labels[partOfLabel];
  if (!whole || labels[autoCreateLabel] === 'false') return undefined;
  return { ...common, name: asName(whole), label: partOfLabel, values: [whole] };
}

/** A built-in kind by its name alone, or any as `Kind.group`. */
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

/** The Applications that the labelled workloads ask for. */
export function autoApplications(workloads: KubeObject[], project: string): Application[] {
  const requests = workloads
    .toSorted((a, b) => compareText(a.metadata.name, b.metadata.name) || compareText(a.kind, b.kind))
    .flatMap((workload) => requestOf(workload) ?? []);
  return [...Map.groupBy(requests, idOf).values()].map((shared) => applicationOf(shared, project));
}
