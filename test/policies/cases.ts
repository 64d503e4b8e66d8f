// For each validator, generators of objects that comply and of objects that do not.
import * as fc from 'fast-check';
import { minor } from './cluster.ts';

const digest = `sha256:${'0123456789abcdef'.repeat(4)}`;
const any = (...values) => fc.constantFrom(...values);
const rbac = 'rbac.authorization.k8s.io';

export const podOf = (spec, metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'p', ...metadata },
  spec,
});

const named = (prefix, items) => items.map((item, index) => ({ name: `${prefix}${index}`, image: 'app:1', ...item }));

/** Pods of `good` containers. With `odd`, one more container stands in any of the `places`. */
function pods(good, odd, places = ['containers', 'initContainers', 'sidecar']) {
  const parts = { main: fc.array(good, { minLength: 1, maxLength: 3 }), sidecars: fc.array(good, { maxLength: 2 }) };
  return fc.record({ ...parts, odd: odd ?? good, place: any(...places) }).map(({ main, sidecars, odd, place }) => {
    const at = (wanted) => (place === wanted ? [odd] : []);
    const always = [...sidecars, ...at('sidecar')].map((each) => ({ ...each, restartPolicy: 'Always' }));
    return podOf({
      containers: named('c', [...main, ...at('containers')]),
      initContainers: named('i', [...always, ...at('initContainers')]),
      volumes: at('volume').map(({ image }) => ({ name: 'v', image: { reference: image } })),
    });
  });
}

function byImage(good, bad) {
  const places = ['containers', 'initContainers', 'sidecar', ...(minor >= 33 ? ['volume'] : [])];
  const [fine, odd] = [good, bad].map((image) => fc.record({ image }));
  return { good: pods(fine, fine, places), bad: pods(fine, odd, places) };
}

const joined = (...lists) => fc.tuple(...lists.map((list) => any(...list))).map((parts) => parts.join(''));
const versions = ['', ':1.2', ':latest', `@${digest}`, `:v1@${digest}`];
const names = ['web', 'acme/web', 'localhost/web', 'registry.example:5000/a/b_c', '[fd00::1]:5000/web'];
const invalid = ['Web:1', 'web:', 'web@sha256:abc', 'ghcr.io/acme/../evil:1', 'ghcr.io/acme/wéb:1'];

const cpus = ['10m', '0.5', '1', '1.125', '1999m', '2000m'];
const memories = ['1Mi', '1.5Mi', '1G', '1073741824', '1Gi', '1048576Ki'];
const sized = (cpu, memory) => ({ resources: { requests: { cpu, memory }, limits: { cpu, memory } } });
const wellSized = fc.tuple(any(...cpus), any(...memories)).map((amounts) => sized(...amounts));
const sharing = (cpu, memory) => podOf({ ...sized(cpu, memory), containers: named('c', [{}]) });
const ofPodLevel = (...objects) => (minor >= 34 ? objects.map((each) => fc.constant(each)) : []);

const probe = { tcpSocket: { port: 80 } };
const probed = fc.record({
  readinessProbe: any(probe),
  livenessProbe: any(probe),
  startupProbe: any(probe, undefined),
});
const unprobed = any({}, { readinessProbe: probe }, { livenessProbe: probe, startupProbe: probe });
const finishing = (restartPolicy) => podOf({ restartPolicy, containers: named('c', [{}]) });

const labelled = (labels) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'c', labels } });
const goodLabels = fc.record({ 'example.com/team': any('a', 'b.c'), tier: any('web', 'db'), cost: any('1', '042') });

const service = (spec) => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { name: 's' },
  spec: { ports: [{ port: 80 }], ...spec },
});

const subjects = fc.subarray([
  { kind: 'User', name: 'dev' },
  { kind: 'Group', name: 'system:masters' },
  { kind: 'ServiceAccount', name: 'default', namespace: 'kube-system' },
]);
const bindings = (kinds, roleKind, ...roles) =>
  fc.record({
    apiVersion: any(`${rbac}/v1`),
    kind: any(...kinds),
    metadata: fc.record({ name: any('b', 'system:b') }),
    roleRef: fc.record({ apiGroup: any(rbac), kind: any(roleKind), name: any(...roles) }),
    subjects,
  });
const bothBindings = ['RoleBinding', 'ClusterRoleBinding'];

const rule = { apiGroups: ['', 'apps'], resources: ['pods', 'deployments/scale'], verbs: ['get'] };
const plainRules = fc.array(any(rule, { ...rule, resourceNames: ['*'] }), { maxLength: 3 });
const roles = (kinds, odd) =>
  fc.record({
    apiVersion: any(`${rbac}/v1`),
    kind: any(...kinds),
    metadata: fc.record({ name: any('r', 'system:controller:mine') }),
    rules: fc.tuple(plainRules, odd).map(([rules, last]) => [...rules, last]),
  });

const annotated = (value) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'c', annotations: { value } } });
const ownHook = (test) =>
  `validate(ConfigMap, options, ({ object }) => { const { value } = object.metadata.annotations ?? {}; return ${test} ? deny('no') : undefined; })`;
const small = any('0', '1', '699m', '0.7', '700m', '0.000001').map(annotated);
const large = any('1.1k', '1100', '1.5Ki', '2M', '999999Ti', '1e4', '12Pi').map(annotated);

/** `code` is the hook, in which `options` are the usual ones. */
export const cases = {
  registries: {
    code: "allowedRegistries({ ...options, registries: ['ghcr.io/acme', 'docker.io/library', 'Registry.example:5000/'] })",
    ...byImage(
      joined(
        [
          'ghcr.io/acme',
          'ghcr.io/acme/a/b',
          'GHCR.io/acme/a',
          'nginx',
          'index.docker.io/nginx',
          'library/a',
          'registry.example:5000/a',
        ],
        versions,
      ),
      fc.oneof(
        joined(
          [
            'ghcr.io.evil.example/acme/a',
            'ghcr.io/acme-evil/a',
            'ghcr.io/acmeevil',
            'ghcrxio.example/acme/a',
            'ghcr-io/acme/a',
          ],
          versions,
        ),
        joined(
          [
            'evil.example/ghcr.io/acme/a',
            'ghcr.io:444/acme/a',
            'acme/a',
            'registry.example/a',
            'registry.example:50001/a',
          ],
          versions,
        ),
        any(...invalid),
      ),
    ),
  },
  pinned: {
    code: "pinnedImages({ ...options, floatingTags: ['main'] })",
    ...byImage(
      joined(names, [':1', ':latest-1', ':Latest', `@${digest}`, `:latest@${digest}`]),
      fc.oneof(joined(names, ['', ':latest', ':main']), any(...invalid)),
    ),
  },
  digests: {
    code: 'pinnedImages({ ...options, requireDigest: true })',
    ...byImage(joined(names, [`@${digest}`, `:1@${digest}`]), joined(names, ['', ':1', ':sha256'])),
  },
  resources: {
    code: "requiredResources({ ...options, min: { cpu: '10m' }, max: { cpu: 2, memory: '1Gi', 'example.com/gpu': 2 } })",
    good: fc.oneof(
      { weight: 4, arbitrary: pods(wellSized) },
      ...ofPodLevel(
        sharing('2', '1Gi'),
        podOf({ ...sized('4', '2Gi'), containers: named('c', [sized('2', '1Gi'), sized('2', '1Gi')]) }),
      ),
    ),
    bad: fc.oneof(
      {
        weight: 6,
        arbitrary: pods(
          wellSized,
          any(
            ...[
              {},
              { resources: { requests: { cpu: '1', memory: '1Gi' } } },
              { resources: { limits: { memory: '1Gi' } } },
            ],
            ...[
              sized('9m', '1Gi'),
              sized('2001m', '1Gi'),
              sized('1e1', '1Gi'),
              sized('1', '1073741825'),
              sized('1', '1.1G'),
            ],
            ...[sized('1', '0'), sized('0', '1Gi')],
            { resources: { limits: { cpu: '1', memory: '1Gi', 'example.com/gpu': '3' } } },
          ),
        ),
      },
      ...ofPodLevel(sharing('3', '1Gi'), sharing('1', '1025Mi')),
    ),
  },
  probes: {
    code: "requiredProbes({ ...options, probes: ['readinessProbe', 'livenessProbe'] })",
    good: fc.oneof(
      pods(probed, probed, ['sidecar']),
      pods(probed, any({}), ['initContainers']),
      any('Never', 'OnFailure').map(finishing),
    ),
    bad: pods(probed, unprobed, ['containers', 'sidecar']),
  },
  labels: {
    code: "requiredLabels({ ...options, kinds: [ConfigMap], keys: ['example.com/team', 'tier', 'cost'], values: { tier: ['web', 'db'], cost: /^\\d+$/ } })",
    good: goodLabels.map(labelled),
    bad: fc
      .tuple(
        goodLabels,
        any(
          { 'example.com/team': undefined },
          { 'example.com/team': '' },
          { tier: 'webs' },
          { tier: undefined },
          { cost: '1a' },
        ),
      )
      .map(([labels, odd]) => labelled({ ...labels, ...odd })),
  },
  services: {
    code: "allowedServiceTypes({ ...options, types: ['ClusterIP', 'ExternalName'] })",
    good: any({}, { clusterIP: 'None' }, { type: 'ExternalName', externalName: 'db.example' }).map(service),
    bad: any({ type: 'NodePort' }, { type: 'LoadBalancer' }).map(service),
  },
  admins: {
    code: "noClusterAdmin({ ...options, clusterRoles: ['root'] })",
    good: fc.oneof(
      bindings(bothBindings, 'ClusterRole', 'view', 'cluster-admins'),
      bindings(['RoleBinding'], 'Role', 'cluster-admin'),
    ),
    bad: bindings(bothBindings, 'ClusterRole', 'cluster-admin', 'root'),
  },
  wildcards: {
    code: 'noWildcardRbac(options)',
    good: fc.oneof(
      roles(['Role', 'ClusterRole'], any(rule)),
      roles(['ClusterRole'], any({ nonResourceURLs: ['/healthz/*'], verbs: ['get'] })),
    ),
    bad: fc.oneof(
      roles(
        ['Role', 'ClusterRole'],
        any(
          { apiGroups: ['*'] },
          { resources: ['pods', '*'] },
          { resources: ['*/scale'] },
          { verbs: ['get', '*'] },
        ).map((odd) => ({ ...rule, ...odd })),
      ),
      roles(
        ['ClusterRole'],
        any('*', '/*', '/**').map((url) => ({ nonResourceURLs: [url], verbs: ['get'] })),
      ),
    ),
  },
  parsed: { code: ownHook('parseQuantity(value) >= 1100'), good: small, bad: large },
  rounded: {
    code: ownHook("parseQuantity(value) > parseQuantity('0.7')"),
    good: any('700m', '0.7').map(annotated),
    bad: any('701m', '0.700001').map(annotated),
  },
  compared: {
    code: ownHook("!isQuantity(value) || compareQuantities('8Pi', value) < 0"),
    good: fc.oneof(small, any('9007199254740992', '8192Ti', '0.5n').map(annotated)),
    bad: any('9007199254740993', '1E', '1e30', '1GB', '', '1e999999999').map(annotated),
  },
  hub: {
    code: ownHook("parseImage(value)?.repository !== 'library/web' || parseImage(value).tag === '2'"),
    good: joined(['web', 'docker.io/web', 'ghcr.io/library/web'], versions).map(annotated),
    bad: any('ghcr.io/web', 'acme/web', 'web:2', `web:2@${digest}`, ...invalid).map(annotated),
  },
};
