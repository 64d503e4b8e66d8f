import { describe, expect, test } from 'vitest';
import { cloneJson } from '../../lib/core/json.ts';
import { describeFinding, Schemas } from '../../lib/schema/index.ts';

async function findingsOf(object, options = {}) {
  const schemas = new Schemas(options);
  const before = cloneJson(object);
  const decoded = schemas.decode(object);
  const findings = decoded.length > 0 ? decoded : await schemas.validate(object);
  expect(object).toEqual(before);
  return findings.map((finding) => `${finding.severity} ${describeFinding(finding)}`);
}

const metadata = { name: 'a' };
const pod = (container = {}, spec = {}) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata,
  spec: { containers: [{ name: 'a', image: 'a', ...container }], ...spec },
});

describe('built-in kinds', () => {
  test('names the field, and what was meant', async () => {
    expect(await findingsOf(pod({ securitycontext: {}, ports: [{ containerPort: '80' }], args: [true] }))).toEqual([
      'error spec.containers[0].securitycontext: unknown field (did you mean "securityContext"?)',
      'error spec.containers[0].ports[0].containerPort: expected an integer, not a string',
      'error spec.containers[0].args[0]: expected a string, not a boolean; quote it',
    ]);
    expect(new Schemas().decode({ ...pod(), metadata: { name: 'a', labels: { 'a.b/c': 1 } } })).toMatchObject([
      { field: 'metadata.labels[a.b/c]', path: ['metadata', 'labels', 'a.b/c'] },
    ]);
  });

  test('knows the version that has a field', async () => {
    const object = pod({}, { resources: {} });
    expect(await findingsOf(object)).toEqual([]);
    expect(await findingsOf(object, { kubernetesVersion: 'v1.31.4' })).toEqual([
      'error spec.resources: unknown field in Kubernetes 1.31; it is in 1.32, 1.33, 1.34',
    ]);
    expect(() => new Schemas({ kubernetesVersion: '1.3' })).toThrow('choose one of 1.30, 1.31');
  });

  test.each([
    ['policy/v1beta1 PodDisruptionBudget', '1.34', /^error .* removed in Kubernetes 1.25; use policy\/v1 /],
    ['extensions/v1beta1 Ingress', '1.30', /^error .* removed in Kubernetes 1.22; use networking.k8s.io\/v1 Ingress/],
    ['autoscaling/v2beta2 HorizontalPodAutoscaler', '1.34', /^error .* 1.26; use autoscaling\/v2 /],
    ['flowcontrol.apiserver.k8s.io/v1beta3 FlowSchema', '1.32', /^error .* removed in Kubernetes 1.32; use .*v1 /],
    ['flowcontrol.apiserver.k8s.io/v1beta3 FlowSchema', '1.31', /^warning .* is deprecated; use .*v1 FlowSchema/],
    ['v1 Endpoints', '1.33', /^warning .* use discovery.k8s.io\/v1 EndpointSlice/],
    ['networking.k8s.io/v1 ServiceCIDR', '1.30', /^error .* not served by Kubernetes 1.30, only from 1.33 on/],
    ['resource.k8s.io/v1beta2 DeviceClass', '1.34', /^doubt .* off by default .*; use resource.k8s.io\/v1 /],
    ['apps/v1 Deploymnet', '1.34', /^error kind: .* did you mean apps\/v1 Deployment\?/],
    ['v1 Deployment', '1.34', /^error apiVersion: .* did you mean apps\/v1 Deployment\?/],
    ['rbac.authorisation.k8s.io/v1 Role', '1.34', /^doubt .* did you mean rbac.authorization.k8s.io\/v1 Role\?/],
    ['serving.knative.dev/v1 Service', '1.34', /^doubt .* as its CRD was not given$/],
  ])('%s in %s', async (name, kubernetesVersion, expected) => {
    const [apiVersion, kind] = name.split(' ');
    expect(await findingsOf({ apiVersion, kind, metadata }, { kubernetesVersion })).toEqual([
      expect.stringMatching(expected),
    ]);
  });

  test('lets a mutator add a required field, or one that is dropped, but not a wrong type', async () => {
    const schemas = new Schemas();
    expect(schemas.decode(pod({ image: undefined }))).toEqual([]);
    expect(await schemas.validate(pod({ image: undefined }))).toMatchObject([{ field: 'spec.containers[0].image' }]);
    expect(await schemas.validate(pod({ madeUp: 1 }))).toEqual([]);
    expect(await schemas.validate(pod({ image: 1 }))).toMatchObject([{ field: 'spec.containers[0].image' }]);
  });

  test("quotes no Secret's value, and passes a masked one", async () => {
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata };
    const encodedMask = { type: 'kubernetes.io/dockerconfigjson', data: { '.dockerconfigjson': btoa('***') } };
    expect(await findingsOf({ ...secret, ...encodedMask })).toEqual([]);
    expect(await findingsOf({ ...secret, data: { a: 'hunter2', b: '***' }, stringData: { c: 12345 } })).toEqual([
      'error data[a]: expected base64',
      'error stringData[c]: expected a string, not an integer; quote it',
    ]);
  });
});

describe('custom kinds', () => {
  const crdOf = (spec, more = {}) => ({
    spec: {
      group: 'example.com',
      names: { kind: 'Site', plural: 'sites' },
      versions: [
        { name: 'v1', served: true, schema: { openAPIV3Schema: { type: 'object', properties: { spec } } }, ...more },
        { name: 'v0', served: false },
      ],
    },
  });
  const site = (spec, apiVersion = 'example.com/v1') => ({ apiVersion, kind: 'Site', metadata, spec });
  const withRule = (rule, schema = { type: 'string' }) => ({
    crds: [crdOf({ ...schema, 'x-kubernetes-validations': [{ rule }] })],
  });

  test('reports versions that are not served, or deprecated', async () => {
    const crds = [crdOf({ type: 'string' }, { deprecated: true })];
    expect(await findingsOf(site('a', 'example.com/v0'), { crds })).toEqual([
      'error apiVersion: its CRD does not serve example.com/v0 Site; use example.com/v1',
    ]);
    expect(await findingsOf(site('a'), { crds })).toEqual(['warning apiVersion: example.com/v1 Site is deprecated']);
  });

  test('doubts an object whose CRD is malformed', async () => {
    expect(await findingsOf(site({}), { crds: [crdOf({ type: 'object', required: 'a' })] })).toEqual([
      'doubt example.com/v1 Site was not checked, as its CRD is not valid',
    ]);
  });

  test('refuses by a rule only where it is sure', async () => {
    expect(await findingsOf(site('b'), withRule("self.matches('(?i)^A')"))).toEqual([
      "error spec: must satisfy self.matches('(?i)^A')",
    ]);
    expect(await findingsOf(site('***'), withRule("self == 'a'"))).toEqual([]);
    expect(await findingsOf(site('b'), withRule('isURL(self)'))).toEqual([
      'doubt spec: only an API server can evaluate the rule isURL(self)',
    ]);
    const list = { type: 'array', items: { type: 'object', properties: { a: { type: 'string' } } } };
    const hasFirst = withRule('has(self[0].a) && (has( self[0] . a ))', list);
    expect(await findingsOf(site([{ a: 'b' }]), hasFirst)).toEqual([]);
    expect(await findingsOf(site([{}]), hasFirst)).toEqual([expect.stringMatching(/^error/)]);
    for (const rule of ["self.lowerAscii() == 'é'", "self.lowerAscii() != 'é'"]) {
      expect(await findingsOf(site('É'), withRule(rule))).toEqual([expect.stringMatching(/^doubt/)]);
    }
    const set = { type: 'array', items: { type: 'string' }, 'x-kubernetes-list-type': 'set' };
    expect(await findingsOf(site(['b', 'a']), withRule("self != ['a', 'b']", set))).toEqual([
      expect.stringMatching(/^doubt/),
    ]);
    expect(await findingsOf(site(['b', 'a']), withRule("self == ['a', 'b']", set))).toEqual([
      expect.stringMatching(/^doubt/),
    ]);
  });
});
