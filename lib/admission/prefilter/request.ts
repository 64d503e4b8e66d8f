/** What a hook is given, as values of the interpreter, and for which requests it runs at all. */
import { isRecord } from '../../core/json.ts';
import type { Settings } from '../../core/settings/index.ts';
import type { AdmissionRequest, Operation } from '../../hooks/admission.ts';
import { type AdmissionInfo, type MatchRule, needsParent } from '../../hooks/match-rules.ts';
import { sendsOtherKind, subresources } from '../../hooks/subresources.ts';
import type { AnyKind, AnyObject } from '../../kube/objects.ts';
import { requirementsOf, toSelector } from '../../kube/selectors.ts';
import { podCreation, podOnlyFields, podRequestOf } from '../templates.ts';
import {
  and,
  call,
  equals,
  exists,
  FALSE,
  freshVariable,
  has,
  isNull,
  isOneOf,
  literal,
  not,
  or,
  rangeOf,
  read,
  select,
  Term,
  TRUE,
} from './cel/terms.ts';
import type { Execution } from './execution.ts';
import { listOf, single } from './lists.ts';
import { fieldOf, recordOf } from './objects.ts';
import { anything, collectionOf, type Schema, scalar, schemaOf } from './schema.ts';
import {
  booleanOf,
  choice,
  constant,
  type JsonValue,
  readOnly,
  stringOf,
  UNDEFINED,
  unknown,
  type Value,
} from './values.ts';

const [object, oldObject, request] = ['object', 'oldObject', 'request'].map((name) => new Term('input', [], name)) as [
  Term,
  Term,
  Term,
];

const pathOf = (root: Term, path: string): Term => path.split('.').reduce((parent, key) => select(parent, key), root);
const requestField = (path: string): Term => read(pathOf(request, path), '');
const operation = requestField('operation');
const subresource = requestField('subResource');

const text = scalar('string');
const texts = collectionOf('list', text);
const structOf = (fields: Record<string, Schema>): Schema => ({
  type: 'map',
  child: (key = '') => (Object.hasOwn(fields, key) ? (fields[key] as Schema) : anything),
  isPlain: () => false,
});
const userSchema = structOf({ username: text, uid: text, groups: texts, extra: collectionOf('map', texts) });

const json = (path: Term, schema: Schema): JsonValue => ({ kind: 'json', path, schema });

/** One shape of request that a hook can be sent. */
export interface Shape {
  /** When a request of the webhook has this shape and passes the hook's filters. It may be true too often. */
  applies: Term;
  /** Undefined if the function has to read the parent object first. */
  context?(run: Execution): { fields: Record<string, Value>; object: Value };
}

/** A hook gets its own copy of `values`. */
function valueOfJson(run: Execution, value: unknown): Value {
  if (typeof value === 'bigint') return unknown('an integer beyond 2^53', 'write it as text');
  if (Array.isArray(value))
    return listOf(
      run,
      value.map((item) => single(valueOfJson(run, item))),
    );
  if (!isRecord(value)) return constant(value as string);
  return recordOf(run, Object.fromEntries(Object.entries(value).map(([key, field]) => [key, valueOfJson(run, field)])));
}

const notForCel = (field: string): Value =>
  unknown(`request.${field}`, 'use the fields of the context, such as `operation` and `userInfo`');

function requestRecord(run: Execution, fields: Record<string, Value>): Value {
  // CEL's `request` lacks these or, for an equivalent version, holds others than the webhook is sent.
  const absent = [
    'uid',
    'resource',
    'requestKind',
    'requestResource',
    'requestSubResource',
    'options',
    'kind',
    'name',
    'subResource',
    'namespace',
    'dryRun',
  ];
  return recordOf(run, { ...Object.fromEntries(absent.map((field) => [field, notForCel(field)])), ...fields });
}

function hasLabels({ options }: AdmissionInfo, root: Term): Term {
  const labels = pathOf(root, 'metadata.labels');
  const tests = requirementsOf(toSelector(options.labels ?? {})).map(({ key, operator, values = [] }) => {
    const label = select(labels, key);
    const matches = operator === 'In' || operator === 'NotIn' ? isOneOf(read(label), values) : has(label);
    return operator === 'In' || operator === 'Exists' ? matches : not(matches);
  });
  return and(...tests);
}

/** A cluster-scoped object passes. A Namespace's request has its name as the namespace, or none. */
const inNamespaces = ({ options }: AdmissionInfo): Term =>
  options.namespaces ? isOneOf(requestField('namespace'), ['', ...options.namespaces]) : TRUE;

function directShape(
  hook: AdmissionInfo,
  kind: AnyKind | undefined,
  schema: Schema,
  applies: Term,
  operations: string[],
): Shape {
  const can = (name: Operation): boolean => operations.includes(name) || operations.includes('*');
  const is = (name: Operation): Term =>
    !can(name) ? FALSE : operations.length === 1 && !operations.includes('*') ? TRUE : equals(operation, literal(name));
  // Other webhooks can leave a custom object's labels malformed, so they are tested only where a schema vouches for them.
  const labelled =
    schema === anything || !hook.options.labels ? TRUE : or(hasLabels(hook, object), hasLabels(hook, oldObject));
  const root = schema === anything ? collectionOf('map', anything) : schema;
  const [now, before] = [json(object, root), json(oldObject, root)];
  function context(run: Execution): { fields: Record<string, Value>; object: Value } {
    const isNamespace = kind
      ? literal(kind.kind === 'Namespace' && kind.apiVersion === 'v1')
      : and(
          equals(requestField('resource.resource'), literal('namespaces')),
          equals(requestField('resource.group'), literal('')),
        );
    const hasOld = can('UPDATE') || can('DELETE') ? not(isNull(oldObject)) : FALSE;
    const common = {
      operation: (['CREATE', 'UPDATE', 'DELETE'] as const).reduceRight(
        (rest, name) => choice(is(name), constant(name), rest),
        constant(can('CONNECT') ? 'CONNECT' : operations.at(-1)),
      ),
      userInfo: json(select(request, 'userInfo'), userSchema),
    };
    const raw = requestRecord(run, {
      ...common,
      name: json(select(request, 'name'), text),
      namespace: json(select(request, 'namespace'), text),
      subResource: json(select(request, 'subResource'), text),
      kind: json(select(request, 'kind'), structOf({ group: text, version: text, kind: text })),
      dryRun: json(select(request, 'dryRun'), scalar('boolean')),
      object: choice(is('DELETE'), constant(null), json(new Term('input', [], 'request.object'), root)),
      oldObject: choice(hasOld, json(new Term('input', [], 'request.oldObject'), root), constant(null)),
    });
    const fields = {
      ...common,
      object: choice(is('DELETE'), before, now),
      oldObject: choice(hasOld, before, UNDEFINED),
      namespace: choice(isNamespace, constant(''), stringOf(requestField('namespace'))),
      dryRun: booleanOf(equals(read(select(request, 'dryRun')), TRUE)),
      request: raw,
    };
    return { fields, object: fields.object };
  }
  return { applies: and(applies, labelled), context };
}

const workloadKinds = ['Deployment', 'DaemonSet', 'StatefulSet', 'Job', 'CronJob'];

/** The labels that controllers add to a template's. */
const addedLabels = new Set(
  workloadKinds.flatMap((kind) => {
    const apiVersion = kind.endsWith('Job') ? 'batch/v1' : 'apps/v1';
    const workload: AnyObject = { apiVersion, kind, metadata: { name: '' }, spec: { template: {} } };
    return Object.keys(
      podRequestOf({ ...podCreation, object: workload } satisfies AdmissionRequest)?.object?.metadata.labels ?? {},
    );
  }),
);

function lacksRequests(resources: Term): Term {
  const key = freshVariable();
  return exists(
    rangeOf('keys', select(resources, 'limits'), false),
    key,
    not(has(select(select(resources, 'requests'), key))),
  );
}

/** When a field of the predicted Pod can differ from the template's. Any other of `podOnlyFields` always can. */
function differences(): Map<string, (parent: Term) => Term> {
  const when = new Map<string, (parent: Term) => Term>(podOnlyFields.map((field) => [field, () => TRUE]));
  const ifAbsent = (field: string) => (parent: Term) => isNull(select(parent, field));
  const isKind = (kind: string): Term => equals(requestField('kind.kind'), literal(kind));
  when.set('metadata.labels', ifAbsent('labels'));
  for (const label of addedLabels) when.set(`metadata.labels.${label}`, () => TRUE);
  when.set('spec.volumes', () => has(pathOf(object, 'spec.volumeClaimTemplates')));
  for (const field of ['hostname', 'subdomain']) when.set(`spec.${field}`, () => isKind('StatefulSet'));
  for (const field of ['serviceAccountName', 'serviceAccount', 'enableServiceLinks'])
    when.set(`spec.${field}`, ifAbsent(field));
  // These two are not predicted, so the hook sees the template's.
  when.delete('spec.affinity');
  for (const list of ['spec.containers', 'spec.initContainers']) {
    for (const field of ['volumeMounts', 'resources']) when.delete(`${list}.${field}`);
    when.set(`${list}.resources.requests`, lacksRequests);
    when.set(`${list}.ports.hostPort`, () => has(pathOf(template, 'spec.hostNetwork')));
  }
  return when;
}

/** A schema that also says which of its fields the prediction may change. */
function predicted(schema: Schema, at: string, when: ReturnType<typeof differences>): Schema {
  const below = [...when.keys()].filter((field) => field.startsWith(at));
  if (below.length === 0) return schema;
  return {
    type: schema.type,
    isPlain: () => false,
    child: (key) => predicted(schema.child(key), schema.type === 'list' ? at : `${at}${key}.`, when),
    differs: (parent, key) => (key === undefined ? TRUE : (when.get(at + key)?.(parent) ?? FALSE)),
  };
}

/** Stands for the workload's Pod template, until `withTemplate` binds it. */
const template = new Term('variable', [], 'template');

export function withTemplate(condition: Term): Term {
  if (condition.free.isDisjointFrom(template.free)) return condition;
  const paths = ['spec.template', 'spec.jobTemplate.spec.template'].map((path) => pathOf(object, path));
  return exists(call('present', ...paths), template, condition);
}

function templateShape(hook: AdmissionInfo, kind: AnyKind, applies: Term): Shape {
  const schema = predicted(schemaOf(kind), '', differences());
  const isAdded = requirementsOf(toSelector(hook.options.labels ?? {})).some(({ key }) => addedLabels.has(key));
  function context(run: Execution): { fields: Record<string, Value>; object: Value } {
    const source = json(template, schema);
    const namespace = stringOf(requestField('namespace'));
    const metadata = recordOf(run, { name: stringOf(read(pathOf(object, 'metadata.name'), '')), namespace });
    metadata.spreads.push({ guard: TRUE, source: fieldOf(run, source, literal('metadata')) });
    const spec = fieldOf(run, source, literal('spec'));
    const pod = recordOf(run, { apiVersion: constant('v1'), kind: constant('Pod'), metadata, spec });
    // An edit of either record is one of the Pod.
    for (const record of [metadata, pod]) record.lifetime = readOnly();
    const common = {
      operation: constant('CREATE'),
      object: pod,
      namespace,
      dryRun: constant(true),
      userInfo: unknown('the user, for a template', 'none is needed: the Pods themselves are prefiltered'),
    };
    return {
      fields: {
        ...common,
        oldObject: UNDEFINED,
        request: requestRecord(run, { ...common, object: notForCel('object'), oldObject: constant(null) }),
      },
      object: pod,
    };
  }
  return { applies: and(applies, isAdded ? TRUE : hasLabels(hook, template)), context };
}

const subresourcesOf = ({ rule }: MatchRule): string[] => rule.resources.map((path) => path.split('/')[1] ?? '');

/** The operations and subresources that some rules match, as pairs such as `UPDATE status`. */
const requestsOf = (rules: MatchRule[]): Set<string> =>
  new Set(
    rules.flatMap((match) =>
      match.rule.operations.flatMap((name) => subresourcesOf(match).map((each) => `${name} ${each}`)),
    ),
  );

/** Which of the webhook's requests some rules match. Nothing needs testing if that is all of them. */
function matchesRules(rules: MatchRule[], all: MatchRule[]): Term {
  const own = requestsOf(rules);
  if (requestsOf(all).isSubsetOf(own)) return TRUE;
  const tests = [...own].map((pair) => {
    const [name = '', below = ''] = pair.split(' ');
    return and(
      name === '*' ? TRUE : equals(operation, literal(name)),
      below === '*' ? TRUE : equals(subresource, literal(below)),
    );
  });
  // The resource `bindings` stands for `pods/binding`.
  const isLegacyBinding = own.has('CREATE binding')
    ? equals(requestField('resource.resource'), literal('bindings'))
    : FALSE;
  return or(...tests, isLegacyBinding);
}

function sentKindOf(hook: AdmissionInfo, match: MatchRule): string {
  const [name = ''] = subresourcesOf(match);
  if (match.via === 'template') return 'template';
  if (needsParent(hook, match)) return 'parent';
  return !match.kind || sendsOtherKind(name) || (name && !subresources.has(name))
    ? 'other'
    : `${match.kind.apiVersion} ${match.kind.kind}`;
}

/** The shapes of the requests that a hook's `rules` match, in a webhook that has `all` these rules. */
export function shapesOf(hook: AdmissionInfo, rules: MatchRule[], all: MatchRule[]): Shape[] {
  return [...Map.groupBy(rules, (match) => sentKindOf(hook, match))].map(([sent, own]) => {
    const { kind } = own[0] as MatchRule;
    if (sent === 'template') return templateShape(hook, kind as AnyKind, inNamespaces(hook));
    const applies = and(matchesRules(own, all), inNamespaces(hook));
    if (sent === 'parent') return { applies };
    const operations = [...new Set(own.flatMap(({ rule }) => rule.operations))];
    const isOwnKind = kind && sent !== 'other';
    return directShape(hook, isOwnKind ? kind : undefined, isOwnKind ? schemaOf(kind) : anything, applies, operations);
  });
}

export const commonFields = (run: Execution, settings: Settings): Record<string, Value> => ({
  values: valueOfJson(run, settings.values),
  cluster: recordOf(run, { name: constant(settings.cluster.name) }),
  hook: recordOf(run, { project: constant(settings.name), name: unknown("the hook's own name", 'write the name out') }),
  kube: unknown('a read or write of the cluster', 'return before it for objects that comply'),
  signal: unknown('a call to another service', 'return before it for objects that comply'),
  // A log line is something that the hook has to say.
  log: { kind: 'unknown' },
});
