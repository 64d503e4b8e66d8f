/** Finds combinations of admission options that no request can match, so that a policy cannot silently do nothing. */
import { suggestion } from '../../core/schema-check.ts';
import { type AnyKind, groupKind } from '../../kube/objects.ts';
import { builtInKinds } from '../../kube/rest-mapper.ts';
import { equivalentOperations, sendsOtherKind, subresources } from '../subresources.ts';

interface Rule {
  resources: string[];
  operations: string[];
}

interface Options {
  operations?: string[];
  subresources?: string[];
  alsoVia?: (keyof typeof equivalentOperations)[];
  templates?: string;
  workloads?: AnyKind[];
  labels?: unknown;
  matchConditions?: unknown[];
}

const withoutStatus = [
  ...['ConfigMap', 'Secret', 'ServiceAccount', 'Endpoints', 'EndpointSlice', 'Event', 'LimitRange', 'PodTemplate'],
  ...['Role', 'RoleBinding', 'ClusterRole', 'ClusterRoleBinding', 'Lease', 'NetworkPolicy', 'IngressClass'],
  ...['RuntimeClass', 'PriorityClass', 'StorageClass', 'CSIDriver', 'ValidatingAdmissionPolicyBinding'],
];

const isBuiltIn = (kind: AnyKind): boolean => builtInKinds.some((known) => groupKind(known) === groupKind(kind));

/** Any other kind may be served by an aggregated API, which is free to define its own subresources. */
function mayHave(kind: AnyKind, name: string): boolean {
  if (name === '' || name === '*' || !isBuiltIn(kind)) return true;
  return name === 'status' ? !withoutStatus.includes(kind.kind) : !!subresources.get(name)?.of?.includes(kind.kind);
}

function* operationFaults(names: string[], operations: string[]): Generator<string> {
  for (const name of names) {
    const operation = subresources.get(name)?.operation;
    if (operation && !operations.includes(operation) && !operations.includes('*'))
      yield `a request for ${name} is always a ${operation}, which is not among the operations`;
  }
}

function* ruleFaults({ resources, operations }: Rule, { labels }: Options): Generator<string> {
  const names = resources.map((path) => path.split('/')[1] ?? '');
  yield* operationFaults(names, operations);
  const unlabelled = labels && names.find((name) => name !== '*' && sendsOtherKind(name));
  if (unlabelled)
    yield `a request for ${unlabelled} has no labels, so a raw rule with labels never matches it; use a kind and subresources`;
}

function* kindFaults(kinds: AnyKind[], { operations, subresources: names = [''] }: Options): Generator<string> {
  for (const name of names.filter((each) => !kinds.some((kind) => mayHave(kind, each)))) {
    const hint =
      name === 'log'
        ? '; reading logs is a GET'
        : suggestion(
            name,
            [...subresources.keys()].filter((known) => known !== name),
          );
    yield `the API server sends webhooks no request for ${name} of a ${kinds[0]?.kind}${hint}`;
  }
  if (!operations) return;
  yield* operationFaults(names, operations);
  const connects = (name: string): boolean =>
    name !== '' && (subresources.get(name)?.operation ?? 'CONNECT') === 'CONNECT';
  if (operations.includes('CONNECT') && !names.some(connects))
    yield "CONNECT applies only to subresources; name them, as in subresources: ['exec']";
  if (names.includes('') && operations.every((operation) => operation === 'CONNECT'))
    yield 'a request for the object itself is never a CONNECT';
}

function* alsoViaFaults(kinds: AnyKind[], options: Options): Generator<string> {
  const { alsoVia = [], operations = ['CREATE', 'UPDATE'], subresources: names = [''] } = options;
  for (const name of alsoVia) {
    const operation = equivalentOperations[name];
    if (!kinds.some((kind) => isBuiltIn(kind) && mayHave(kind, name)))
      yield `alsoVia: ${name} applies only to ${subresources.get(name)?.of?.join(', ')}`;
    if (!operations.includes(operation) || !names.includes(''))
      yield `alsoVia: ${name} stands for a ${operation} of the object, which this hook does not review`;
    if (names.includes(name) || names.includes('*')) yield `alsoVia: ${name} is among the subresources too; choose one`;
    if (options.matchConditions?.length)
      yield `alsoVia: the API server would evaluate matchConditions on the ${subresources.get(name)?.sends?.kind}; test them in the hook`;
  }
}

function* workloadFaults(kinds: AnyKind[], options: Options): Generator<string> {
  const { workloads = [], operations = ['CREATE'], subresources: names = [''] } = options;
  const seesNewPods =
    kinds.some((kind) => groupKind(kind) === 'Pod') && operations.includes('CREATE') && names.includes('');
  if (workloads.length > 0 && !seesNewPods)
    yield 'workloads applies only to a validator that reviews the creation of Pods';
  for (const workload of workloads) {
    if (kinds.some((kind) => groupKind(kind) === groupKind(workload)))
      yield `workloads: ${workload.kind} is among the hook's own kinds too; choose one`;
    else if (isBuiltIn(workload) && workload.kind !== 'PodTemplate')
      yield `workloads: ${workload.kind} is built in, and built-in workloads are checked without being listed`;
  }
}

export function neverMatches(targets: (AnyKind | Rule)[], options: Options): string[] {
  const rules = targets.filter((target) => 'resources' in target);
  const kinds = targets.filter((target): target is AnyKind => !('resources' in target));
  const ignored = kinds.length === 0 && (options.operations || options.subresources);
  return [
    ...(ignored ? ['operations and subresources apply only to kinds; a raw rule states its own'] : []),
    ...rules.flatMap((rule) => [...ruleFaults(rule, options)]),
    ...(kinds.length > 0 ? kindFaults(kinds, options) : []),
    ...alsoViaFaults(kinds, options),
    ...workloadFaults(kinds, options),
  ];
}
