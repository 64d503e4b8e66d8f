import * as fc from 'fast-check';
import { deny, validate } from 'podless';
import { Deployment, Pod } from 'podless/kinds';
import { admit } from 'podless/testing';
import { describe, expect, test, vi } from 'vitest';
import { validatingWebhook } from '../../lib/admission/webhooks.ts';
import { ProjectPrefilters } from '../../lib/build/prefilters.ts';
import { Deadline } from '../../lib/core/deadline.ts';
import { Logger } from '../../lib/core/log.ts';
import { checkedHook } from '../../lib/hooks/load/find.ts';
import { loadProject } from '../../lib/project/load.ts';
import { deployment, pod } from '../support/objects.ts';
import { writeProject } from '../support/project.ts';
import { admissionReview } from '../support/review.ts';
import { testSettings } from '../support/run.ts';

const limitRange = {
  apiVersion: 'v1',
  kind: 'LimitRange',
  metadata: { name: 'defaults', namespace: 'shop' },
  spec: { limits: [{ type: 'Container', default: { memory: '1Gi' } }] },
};

describe("the webhook's reads for a template", () => {
  async function review(run, workload, list, options = {}) {
    const rule = checkedHook(validate(Pod, { templates: 'deny', ...options }, run), 'rule', 'hooks/a.ts');
    const [records, metrics] = [[], []];
    const log = new Logger({ record: (record) => records.push(record), metrics: (all) => metrics.push(...all) });
    const backend = vi.fn(() => ({ list, get: async () => undefined }));
    const environment = { settings: testSettings(), log, backend };
    const call = { body: admissionReview(workload), rest: 'rule', environment, deadline: new Deadline(6000) };
    const { response } = await validatingWebhook([rule])(call);
    return { ...response, backend, records, counted: metrics.map(({ name }) => name) };
  }
  const needsLimits = ({ object }) => (object.spec.containers[0].resources.limits ? undefined : deny('no limits'));
  const web = deployment('web', 'shop');

  test('are not made for a good one', async () => {
    const good = deployment('web', 'shop', { resources: { limits: { cpu: '1' } } });
    const { allowed, backend, counted } = await review(needsLimits, good);
    expect([allowed, backend.mock.calls, counted]).toEqual([true, [], ['HookDuration']]);
  });

  test.each([
    ['denies', needsLimits],
    ['throws', ({ object }) => void object.spec.containers[0].resources.limits.memory],
  ])('clear a template at which the hook %s without them, and leave no trace in the log', async (_, run) => {
    const list = async ({ kind }) => (kind === 'LimitRange' ? [limitRange] : []);
    expect(await review(run, web, list)).toMatchObject({ allowed: true, records: [], counted: ['HookDuration'] });
  });

  test('confirm a denial, which is logged once, as that of the workload', async () => {
    expect(await review(needsLimits, web, async () => [])).toMatchObject({
      status: { message: 'rule: the Pods of this Deployment will be denied: no limits' },
      records: [{ hook: 'rule', verdict: 'deny', kind: 'Deployment', user: 'dev', dryRun: false }],
      counted: ['HookDuration', 'Denials'],
    });
  });

  test('do not lose a denial to a hook that fails only with them, and whose failures are ignored', async () => {
    const run = (context) => needsLimits(context) ?? Promise.reject(new Error('flaky'));
    const { allowed, counted } = await review(run, web, async () => [limitRange], { failurePolicy: 'Ignore' });
    expect([allowed, counted]).toEqual([false, ['HookDuration', 'Denials']]);
  });

  test('are not made after a hook has taken the time', async () => {
    const { status, backend } = await review(() => new Promise(() => {}), web);
    expect([status.message, backend.mock.calls]).toEqual([expect.stringMatching(/no answer after [\d.]+ s$/), []]);
  });

  test('are few, however many templates a workload has', async () => {
    const kind = { apiVersion: 'example.com/v1', kind: 'Cluster' };
    const templates = Array.from({ length: 50 }, (_, index) => ({
      spec: { ...pod().spec, serviceAccountName: `a${index}` },
    }));
    const options = { workloads: [{ ...kind, template: 'spec[*]' }] };
    const { allowed, backend } = await review(
      needsLimits,
      { ...web, ...kind, spec: templates },
      async () => [],
      options,
    );
    expect([allowed, backend.mock.calls.length]).toEqual([false, 20]);
  });

  test.each([
    ['fail', () => Promise.reject(new Error('refused by 10.0.0.1'))],
    ['hang', () => new Promise(() => {})],
  ])('leave the denial standing if they %s', async (_, list) => {
    expect((await review(needsLimits, web, list)).status.message).toBe(
      'rule: the Pods of this Deployment may be denied: no limits (could not read what they get from: LimitRange, PriorityClass)',
    );
  });
});

test("the prefilter does not take a template's labels for those of its Pods", async () => {
  const code = `import { deny, validate } from 'podless'; import { Pod } from 'podless/kinds';
    export const rule = validate(Pod, ({ object }) => (object.metadata.labels?.['pod-template-hash'] ? deny('no') : undefined));`;
  const project = await loadProject(writeProject({ 'hooks/a.ts': code }));
  const webhooks = (await ProjectPrefilters.load(project)).webhooks(project.settings);
  const testsLabel = ({ group, condition = '' }) => [group.server.target, condition.includes('pod-template-hash')];
  expect(webhooks.map(testsLabel)).toEqual([
    ['v1 Pod', true],
    ['templates', false],
  ]);
});

describe('a custom workload', () => {
  const Cluster = { apiVersion: 'example.com/v1', kind: 'Cluster' };
  const workloads = [Cluster, { ...Cluster, template: 'spec.workers[*].template' }];
  const rule = validate(Pod, { workloads }, ({ object }) =>
    object.spec.containers[0].image === 'bad' ? deny('no', { field: 'spec.containers[0].image' }) : undefined,
  );
  const [good, bad] = ['good', 'bad'].map((image) => ({ template: { spec: pod('', '', { image }).spec } }));
  const clusterOf = (spec) => ({ ...Cluster, metadata: { name: 'a', namespace: 'shop' }, spec });
  const fieldsOf = async (spec, options) =>
    (await admit(rule, clusterOf(spec), options)).findings.map(({ field }) => field);

  test.each([
    [{ ...bad, workers: [good, bad] }, ['spec.template', 'spec.workers[1].template']],
    [{ ...good, workers: { 'gpu.large': bad } }, ['spec.workers[gpu.large].template']],
    [{ template: { spec: { containers: null } }, workers: 'none' }, []],
  ])('has each of its templates checked: %j', async (spec, templates) => {
    expect(await fieldsOf(spec)).toEqual(templates.map((field) => `${field}.spec.containers[0].image`));
  });

  test('is not checked for a template that an update leaves alone', async () => {
    const oldObject = clusterOf({ ...bad, workers: [good] });
    expect(await fieldsOf({ ...bad, workers: [bad] }, { oldObject })).toEqual([
      'spec.workers[0].template.spec.containers[0].image',
    ]);
  });

  test('is not taken for the built-in kind whose name it has', async () => {
    const kind = { apiVersion: 'example.com/v1', kind: 'Job' };
    const see = vi.fn();
    await admit(validate(Pod, { workloads: [kind] }, see), { ...clusterOf(good), ...kind });
    expect(see.mock.calls[0][0].object.metadata.ownerReferences).toMatchObject([kind]);
  });

  test('reaches the hook whatever types its fields have', () => {
    const anyOf = (...keys) => fc.dictionary(fc.constantFrom(...keys), fc.jsonValue({ maxDepth: 1 }));
    const container = anyOf('resources', 'ports', 'env', 'image', 'lifecycle', 'livenessProbe');
    const spec = anyOf(
      'volumes',
      'tolerations',
      'imagePullSecrets',
      'serviceAccountName',
      'runtimeClassName',
      'hostNetwork',
    );
    const always = validate(Pod, { workloads }, () => deny('no'));
    return fc.assert(
      fc.asyncProperty(container, spec, anyOf('labels', 'name'), async (main, rest, metadata) => {
        const template = { metadata, spec: { ...rest, containers: [main] } };
        const { denials } = await admit(always, clusterOf({ template }), { objects: [limitRange] });
        expect(denials).toEqual(['the Pods of this Cluster will be denied: no']);
      }),
      { seed: 1, numRuns: 100 },
    );
  });

  test.each([
    [Cluster, 'a', true],
    [Cluster, 'a-2', false],
    [{ ...Cluster, apiVersion: 'other.example/v1' }, 'a', false],
  ])('has an exception that covers a Pod of %j named %s: %s', async (kind, name, covered) => {
    const owned = pod(
      `${name}-0`,
      'shop',
      { image: 'bad' },
      { ownerReferences: [{ ...kind, name, uid: 'u', controller: true }] },
    );
    const exceptions = [{ hook: 'rule', namespace: 'shop', name: 'a', reason: 'agreed', until: '2999-01-01' }];
    expect((await admit({ rule }, owned, { settings: { admission: { exceptions } } })).allowed).toBe(covered);
  });

  test.each([
    [Deployment, { workloads }, 'reviews the creation of Pods'],
    [Pod, { workloads, operations: ['DELETE'] }, 'reviews the creation of Pods'],
    [[Pod, Cluster], { workloads }, 'choose one'],
    [Pod, { workloads: [Deployment] }, 'is built in'],
    [Pod, { workloads: [{ ...Cluster, template: "spec.'" }] }, 'expected a path'],
  ])('that could never be checked fails the build: %j %j', (kinds, options, fault) => {
    expect(() =>
      checkedHook(
        validate(kinds, options, () => {}),
        'rule',
        'hooks/a.ts',
      ),
    ).toThrow(fault);
  });
});
