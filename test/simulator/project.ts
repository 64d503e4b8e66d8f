/** A project that uses every way of choosing requests, for comparing `check` with a real API server. */
import { crd } from '../support/objects.ts';

const hooks = `
import { convert, deny, mutate, validate, warn } from 'podless';
import { ConfigMap, Namespace, Pod, Secret } from 'podless/kinds';

const label = (object, more) => { object.metadata.labels = { ...object.metadata.labels, ...more }; };
const containers = ({ spec }) => spec.containers;

export const team = mutate(Pod, { reads: [Namespace] }, async ({ object, namespace, kube }) => {
  const team = (await kube.get(Namespace, { name: namespace })).metadata.labels.team;
  if (team) label(object, { team });
});
export const sidecar = mutate(Pod, { labels: { team: 'pay' } }, ({ object }) => {
  object.spec.containers.push({ name: 'proxy', image: object.metadata.labels.tier ? 'proxy' : 'proxy:1' });
});
const unmarked = { matchConditions: ['!has(object.metadata.labels) || !("marked" in object.metadata.labels)'] };
export const mark = mutate(ConfigMap, unmarked, ({ object }) => label(object, { marked: 'yes' }));
export const markAgain = mutate(ConfigMap, unmarked, ({ object }) => label(object, { again: 'yes' }));
export const trial = mutate(ConfigMap, { mode: 'warn' }, ({ object }) => label(object, { trial: 'yes' }));
const step = (letter, more) => mutate(ConfigMap, { labels: { tier: 'steps' }, matchConditions: [letter + ' != ""'], ...more }, ({ object }) => {
  object.data.steps += letter[1];
});
export const [stepA, stepB, stepC] = [step('"a"'), step('"b"', { reinvocationPolicy: 'Never' }), step('"c"')];
export const stop = mutate(Secret, { labels: { tier: 'db' } }, () => deny('no database Secrets'));

export const privileged = validate(Pod, { templates: 'deny' }, ({ object }) =>
  containers(object).map((c) => c.securityContext?.privileged && deny(c.name + ' is privileged')));
export const pulled = validate(Pod, { templates: 'deny' }, ({ object }) =>
  containers(object).map((c) => c.imagePullPolicy === 'Always' && warn(c.name + ' is always pulled')));
export const limited = validate(Pod, { templates: 'deny', namespaceSelector: { team: 'pay' } }, ({ object }) =>
  containers(object)[0].resources.limits ? undefined : deny('needs limits'));
export const web = validate(Pod, { mode: 'warn', matchConditions: ['object.metadata.labels.tier == "web"'], labels: { matchExpressions: [{ key: 'tier', operator: 'Exists' }] } },
  () => deny('web is on trial'));
export const marks = validate(ConfigMap, ({ object }) => warn(Object.keys(object.metadata.labels).sort().join(' ')));
export const broken = validate(ConfigMap, { namespaces: ['pay'], labels: { tier: 'db' } }, () => { throw new Error('oops'); });
export const lenient = validate(Secret, { failurePolicy: 'Ignore', namespaces: ['plain'] }, () => { throw new Error('oops'); });
export const opaque = validate(Secret, ({ object }) => warn(object.type + ' ' + Object.keys(object.data)));

const [v1, v2] = ['v1', 'v2'].map((version) => ({ apiVersion: 'example.com/' + version, kind: 'Gadget' }));
export const toV2 = convert(v1, v2, { up: ({ spec }) => ({ spec: { count: spec.size } }), down: ({ spec }) => ({ spec: { size: spec.count } }) });
export const double = mutate(v2, { labels: { tier: 'web' } }, ({ object }) => { object.spec.count *= 2; });
export const small = validate(v1, ({ object }) => (object.spec.size > 5 ? deny('too big: ' + JSON.stringify(object.spec)) : undefined));
`;

const gadgets = crd('Gadget', { versions: ['v1', 'v2'] });
for (const [index, field] of ['size', 'count'].entries()) {
  const spec = { type: 'object', properties: { [field]: { type: 'integer', default: 3 + 4 * index } } };
  gadgets.spec.versions[index].schema.openAPIV3Schema = { type: 'object', properties: { spec } };
}

export const projectFiles = {
  'podless.yaml': {
    name: 'test',
    admission: {
      exceptions: [{ hook: 'privileged', namespace: 'cni', reason: 'it needs the host', until: '2999-01-01' }],
    },
  },
  'hooks/all.ts': hooks,
  'crds/gadgets.yaml': gadgets,
};
