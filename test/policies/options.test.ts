import { basename } from 'node:path';
import { ClusterRole, Ingress, Pod, Service } from 'podless/kinds';
import * as policies from 'podless/policies';
import { admit } from 'podless/testing';
import { expect, test } from 'vitest';
import { buildFunctions } from '../../lib/build/functions.ts';
import { loadProject } from '../../lib/project/load.ts';
import { pod } from '../support/objects.ts';
import { scratchFolder, writeProject } from '../support/project.ts';

const registries = (...entries) => ['allowedRegistries', { registries: entries }, 'registries.0: expected a registry'];

test.each([
  ['podSecurity', undefined, 'expected an object of options'],
  ['podSecurity', { level: 'privileged' }, 'level: expected baseline, restricted, not privileged'],
  ['podSecurity', { level: 'baseline', version: '1.34' }, 'version: expected v1.30, '],
  ['podSecurity', { level: 'baseline', verison: 'v1.30' }, 'unknown key "verison" (did you mean "version"?)'],
  ['podSecurity', { level: 'baseline', name: 'pss' }, 'name: each control is named after the export'],
  [
    'podSecurity',
    { level: 'baseline', excludeNamespaces: ['a'] },
    'unknown key "excludeNamespaces" (to leave namespaces out, use a namespaceSelector',
  ],
  ['secureDefaults', { excludedNamespaces: ['a'] }, 'unknown key "excludedNamespaces" (to leave namespaces out'],
  [
    'namespaceObjects',
    { objects: [], kinds: [Service], excludedNamespaces: ['a'] },
    'unknown key "excludedNamespaces" (did you mean "excludeNamespaces"?)',
  ],
  ...['?*', '', 'a b'].map((value) => [
    'requiredLabels',
    { keys: ['team'], values: { team: ['a', value] } },
    `values.team: a required label cannot have the value "${value}"`,
  ]),
  ['allowedRegistries', ['ghcr.io'], 'expected an object of options'],
  ['allowedRegistries', { registries: 'ghcr.io' }, 'registries: expected a list of registries'],
  ['allowedRegistries', { registries: [] }, 'registries: expected at least one item'],
  ...['', 'acme', 'https://ghcr.io', 'ghcr.io/*', '*.gcr.io', 'ghcr.io/acme:1', 'ghcr.io/Acme', 5].map((each) =>
    registries(each),
  ),
  ['pinnedImages', { requireDigests: true }, 'unknown key "requireDigests" (did you mean "requireDigest"?)'],
  ['pinnedImages', { requireDigest: 'no' }, 'requireDigest: expected true or false'],
  ['pinnedImages', { floatingTags: [':main'] }, 'floatingTags.0: expected a tag'],
  ['pinnedImages', { subresources: ['exec'] }, 'unknown key "subresources"'],
  ['requiredLabels', { labels: ['team'] }, 'keys: expected a list of label keys'],
  ['requiredLabels', { keys: ['team=a'] }, 'keys.0: expected a label key'],
  ['requiredLabels', { keys: ['team'], values: { taem: ['a'] } }, 'values: taem is not one of the keys'],
  [
    'requiredLabels',
    { keys: ['team'], values: { team: /a/g } },
    'values.team: expected a list of values, or a regular',
  ],
  ['requiredLabels', { keys: ['team'], kinds: ['Pod'] }, 'kinds.0: expected a kind'],
  ['requiredResources', { max: { memory: '1GB' } }, 'max.memory: expected a quantity'],
  ['requiredResources', { max: { mem: '1Gi' } }, 'max.mem: expected cpu, memory'],
  ['requiredResources', { limits: { memory: '1Gi' } }, 'limits: expected a list of resources'],
  ['requiredResources', { min: { cpu: 2 }, max: { cpu: '1500m' } }, 'min.cpu: is more than max.cpu'],
  ['requiredProbes', { probes: ['liveness'] }, 'probes.0: expected readinessProbe, livenessProbe'],
  ['allowedServiceTypes', { types: ['Headless'] }, 'types.0: expected ClusterIP, '],
  ['uniqueIngressHosts', { namespace: 'a' }, 'unknown key "namespace" (did you mean "namespaces"?)'],
  ['noClusterAdmin', { clusterRoles: 'admin' }, 'clusterRoles: expected a list'],
  ['noWildcardRbac', { mdoe: 'warn' }, 'unknown key "mdoe" (did you mean "mode"?)'],
])('%s(%j) is refused', (factory, options, message) => {
  expect(() => Reflect.get(policies, factory)(options)).toThrow(`${factory}: ${message}`);
});

test('the usual options reach the hook', async () => {
  const { findings } = await admit(policies.requiredProbes({ name: 'probes', mode: 'warn' }), pod('web'));
  expect(findings).toMatchObject([{ hook: 'probes', verdict: 'warn', field: 'spec.containers[0].readinessProbe' }]);
  expect(policies.uniqueIngressHosts({ reads: [Service] }).options.reads).toEqual([Ingress, Service]);
});

test('a label may have the name of a property of every object', async () => {
  const hook = policies.requiredLabels({ kinds: [Pod], keys: ['constructor'] });
  const denials = async (labels) => (await admit(hook, pod('web', 'default', {}, { labels }))).denials;
  expect([await denials({ a: 'b' }), await denials({ constructor: 'b' })]).toEqual([
    ['needs the label constructor'],
    [],
  ]);
});

test('limits that are named replace those that max implies', async () => {
  const unlimited = pod('web', 'default', { resources: { requests: { cpu: 1, memory: '1Gi' } } });
  const denials = async (options) => (await admit(policies.requiredResources(options), unlimited)).denials;
  expect(await denials({ max: { cpu: 2 } })).toEqual([
    'container main must set resources.limits.cpu',
    'container main must set resources.limits.memory',
  ]);
  expect(await denials({ max: { cpu: '500m' }, limits: [] })).toEqual([
    'container main must set resources.requests.cpu to at most 500m, not 1',
  ]);
});

test('a bound on a GPU or on huge pages applies only to a container that asks for them', async () => {
  const hook = policies.requiredResources({ min: { 'hugepages-2Mi': '4Mi' }, max: { 'example.com/gpu': 2 } });
  const denials = async (more) =>
    (await admit(hook, pod('web', 'default', { resources: { limits: { cpu: 1, memory: '1Gi', ...more } } }))).denials;
  expect(await denials({})).toEqual([]);
  expect(await denials({ 'example.com/gpu': 3 })).toContain(
    'container main must set resources.limits.example.com/gpu to at most 2, not 3',
  );
});

test.each([
  [{ verbs: ['get', 'list'] }, { verbs: ['get'] }, true],
  [{ verbs: ['*'] }, { verbs: ['get'] }, true],
  [{}, { resources: ['*/scale'] }, true],
  [{}, { resourceNames: ['a'] }, true],
  [{ resourceNames: ['a', 'b'] }, { resourceNames: ['a'] }, true],
  [{}, { verbs: ['get', 'list'] }, false],
  [{}, { apiGroups: ['*'] }, false],
  [{ resources: ['*/scale'] }, {}, false],
  [{ resourceNames: ['a'] }, {}, false],
  [{ resourceNames: ['*'] }, { resourceNames: ['a'] }, false],
])('a wildcard rule may go from %j to %j: %s', async (before, after, allowed) => {
  const role = (rule) => ({
    ...ClusterRole,
    metadata: { name: 'r' },
    rules: [{ apiGroups: [''], resources: ['*'], verbs: ['get'], ...rule }],
  });
  const { findings } = await admit(policies.noWildcardRbac(), role(after), { oldObject: role(before) });
  expect(new Set(findings.map(({ verdict }) => verdict))).toEqual(new Set([allowed ? 'warn' : 'deny']));
});

const projectWith = (call) =>
  loadProject(
    writeProject({ 'hooks/a.ts': `import * as policies from 'podless/policies'; export const a = policies.${call};` }),
  );

test('a bad option fails the build, which names the file', async () => {
  await expect(projectWith('pinnedImages({ requireDigest: 1 })')).rejects.toThrow(
    /hooks\/a\.ts.*pinnedImages: requireDigest/s,
  );
});

test('a function holds only the policies that the project imports', async () => {
  const project = await projectWith('requiredProbes()');
  const target = { functions: ['validate'], clusters: [project.settings], platform: 'lambda' };
  const [{ sources }] = await buildFunctions(project, { ...target, outDirectory: scratchFolder() });
  const ofLibrary = sources.filter((source) => source.includes('/lib/policies/')).map((source) => basename(source));
  expect(ofLibrary.sort()).toEqual(['containers.ts', 'options.ts', 'required-probes.ts']);
  expect(sources.filter((source) => source.includes('/zod/v4/classic/'))).toEqual([]);
});
