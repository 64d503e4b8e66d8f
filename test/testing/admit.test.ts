import { deny, mutate, validate } from 'podless';
import { ConfigMap, Deployment, Pod, Secret } from 'podless/kinds';
import { admit } from 'podless/testing';
import { describe, expect, test } from 'vitest';
import { noPrivileged } from '../../examples/platform/hooks/no-privileged.ts';
import { teamLabel } from '../../examples/platform/hooks/team-label.ts';
import { configMap, deployment, pod } from '../support/objects.ts';

const shop = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop', labels: { team: 'checkout' } } };
const privileged = { securityContext: { privileged: true } };

describe('admit', () => {
  test('mutates a copy, then validates it', async () => {
    const given = pod('web', 'shop', privileged);
    const result = await admit({ noPrivileged, teamLabel }, given, { objects: [shop] });
    expect(result).toMatchObject({
      allowed: false,
      denials: ['main is privileged'],
      findings: [{ hook: 'noPrivileged' }],
    });
    expect(result.object.metadata.labels).toEqual({ team: 'checkout' });
    expect(given).toEqual(pod('web', 'shop', privileged));
  });

  test('denies a workload for its Pods, and follows the settings', async () => {
    const workload = deployment('web', 'shop', privileged);
    expect((await admit(noPrivileged, workload)).allowed).toBe(false);
    const settings = { admission: { modes: { noPrivileged: 'warn' } } };
    expect(await admit({ noPrivileged }, workload, { settings })).toMatchObject({
      allowed: true,
      warnings: [expect.any(String)],
    });
  });

  test('shows a template with its author only to a hook that may deny the workload', async () => {
    const who = ({ userInfo }) => deny(userInfo.username);
    const hooks = [validate(Pod, who), validate(Pod, { templates: 'deny' }, who)];
    const { denials } = await admit(hooks, deployment('web'), { userInfo: { username: 'ci' } });
    expect(denials.map((text) => text.split(' ').at(-1))).toEqual([
      'system:serviceaccount:kube-system:replicaset-controller',
      'ci',
    ]);
  });

  test('gives updates and deletions their objects and user', async () => {
    const tell = validate(
      ConfigMap,
      { operations: ['UPDATE', 'DELETE'] },
      ({ operation, object, oldObject, userInfo }) =>
        deny(`${userInfo.username} ${operation} ${oldObject.data.v} ${object.data.v}`),
    );
    const [oldObject, object] = ['1', '2'].map((v) => configMap('a', 'shop', { v }));
    expect((await admit(tell, object, { oldObject, userInfo: { username: 'ci' } })).denials).toEqual(['ci UPDATE 1 2']);
    expect((await admit(tell, object, { operation: 'DELETE' })).denials).toEqual(['podless:test DELETE 2 2']);
    expect((await admit(tell, object)).allowed).toBe(true);
  });

  test('fails an undeclared read, a misspelt option, and no hook at all', async () => {
    const sneaky = validate(Pod, async ({ kube }) => void (await kube.list(Secret)));
    expect((await admit(sneaky, pod('web'))).denials).toEqual([expect.stringContaining('may not list Secret')]);
    await expect(
      admit(
        mutate(Pod, { operation: [] }, () => {}),
        pod('web'),
      ),
    ).rejects.toThrow('did you mean "operations"');
    await expect(admit({ missing: undefined }, pod('web'))).rejects.toThrow(
      'expected a hook made by validate or mutate',
    );
  });
});

describe('admit never allows by accident', () => {
  const [v1, v2] = ['v1', 'v2'].map((version) => ({ apiVersion: `example.com/${version}`, kind: 'Widget' }));
  const widget = { ...v1, metadata: { name: 'w' } };

  test.each([validate, mutate])('a conversion that only a cluster can make denies, even in warn mode', async (make) => {
    const { denials } = await admit(
      make(v2, { mode: 'warn' }, () => {}),
      widget,
    );
    expect(denials).toEqual([expect.stringContaining('only a cluster can convert Widget')]);
  });

  test.each([validate, mutate])(
    'a match condition that cannot be evaluated follows the failure policy',
    async (make) => {
      const under = (failurePolicy) =>
        admit(
          make(v1, { failurePolicy, matchConditions: ['object.spec.size > 1'] }, () => {}),
          widget,
        );
      expect(await under('Fail')).toMatchObject({ allowed: false, findings: [{ failed: true }] });
      expect(await under('Ignore')).toMatchObject({ allowed: true, findings: [{ verdict: 'warn' }] });
    },
  );

  test('an UPDATE without its old object is an error', async () => {
    await expect(admit(noPrivileged, pod('web'), { operation: 'UPDATE' })).rejects.toThrow('takes oldObject');
  });
});

describe('a namespaceSelector', () => {
  const inProd = { namespaceSelector: { env: 'prod' } };
  const guard = validate(Pod, inProd, () => deny('no'));
  const namespace = (labels) => ({ ...shop, metadata: { name: 'shop', labels } });
  const label = ({ object }) => void Object.assign(object.metadata, { labels: { safe: 'yes' } });
  const needsLabel = ({ object }) => [!object.metadata.labels?.safe && deny('unsafe')];

  test.each([pod, deployment])(
    'is assumed to match if the Namespace is not given, and the result says so',
    async (make) => {
      expect(await admit({ guard }, make('web', 'shop'))).toMatchObject({
        allowed: false,
        assumptions: ['Namespace shop was not given, so it was assumed to match the namespaceSelector of guard'],
      });
      const given = await admit({ guard }, make('web', 'shop'), { objects: [namespace({ env: 'dev' })] });
      expect(given).toMatchObject({ allowed: true, assumptions: [] });
    },
  );

  test('needs no assumption where the name decides', async () => {
    const byName = validate(Pod, { namespaceSelector: { 'kubernetes.io/metadata.name': 'shop' } }, () => deny('no'));
    expect(await admit(byName, pod('web', 'shop'))).toMatchObject({ allowed: false, assumptions: [] });
    expect(await admit(byName, pod('web', 'other'))).toMatchObject({ allowed: true, assumptions: [] });
  });

  test.each([pod, deployment])('of a mutator lets nothing pass that fails without it', async (make) => {
    const repair = mutate(Pod, inProd, label);
    const everywhere = await admit({ repair, check: validate(Pod, needsLabel) }, make('web', 'shop'));
    expect(everywhere.allowed).toBe(false);
    expect(everywhere.assumptions).toContainEqual(expect.stringContaining('repair may not run there'));
    expect((await admit({ repair, check: validate(Pod, inProd, needsLabel) }, make('web', 'shop'))).allowed).toBe(true);
  });
});

describe('a mutator', () => {
  const inject = ({ object, log }) => {
    log.info('ran');
    object.spec.containers.push({ name: 'proxy', image: 'proxy:1' });
  };

  test.each([pod, deployment])('that changes its own result is reported', async (make) => {
    const { warnings } = await admit(mutate(Pod, inject), make('web'));
    expect(warnings).toEqual(['is not idempotent: run again on its own result, it changes /spec/containers/2']);
  });

  test("that would deny a workload's Pods denies the workload, and says what it assumed", async () => {
    const refuse = mutate(Pod, { namespaceSelector: { env: 'prod' } }, () =>
      deny('no', { field: 'spec.containers[0]' }),
    );
    expect(await admit({ refuse }, deployment('web'))).toMatchObject({
      allowed: false,
      findings: [
        { message: 'the Pods of this Deployment will be denied: no', field: 'spec.template.spec.containers[0]' },
      ],
      assumptions: [expect.stringContaining('assumed to match the namespaceSelector of refuse')],
    });
    const dev = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'default', labels: { env: 'dev' } } };
    expect((await admit({ refuse }, deployment('web'), { objects: [dev] })).allowed).toBe(true);
  });

  test("sees a workload's Pod as its controller's", async () => {
    const noBarePods = mutate(Pod, ({ userInfo }) => [!userInfo.username.endsWith('-controller') && deny('bare')]);
    const results = await Promise.all([deployment, pod].map((make) => admit(noBarePods, make('web'))));
    expect(results.map(({ allowed }) => allowed)).toEqual([true, false]);
  });

  test('leaves no trace of the extra runs, and is not reported if it is never reinvoked', async () => {
    const { object, logs } = await admit(mutate(Pod, inject), pod('web'));
    expect([object.spec.containers.length, logs.length]).toEqual([2, 1]);
    expect((await admit(mutate(Pod, { reinvocationPolicy: 'Never' }, inject), pod('web'))).warnings).toEqual([]);
  });

  test("is not blamed for the API server's defaults, or for a later mutator's container", async () => {
    const pin = mutate(Pod, ({ object }) => {
      for (const container of object.spec.containers) container.imagePullPolicy = 'Never';
    });
    const proxy = mutate(Pod, { matchConditions: ['true'] }, ({ object: { spec } }) => {
      if (spec.containers.length === 1) spec.containers.push({ name: 'proxy', image: 'proxy:1' });
      spec.volumes = [];
    });
    const { object, warnings } = await admit({ pin, proxy }, pod('web'));
    expect([warnings, object.spec.containers.map((each) => each.imagePullPolicy)]).toEqual([[], ['Never', 'Never']]);
  });
});

describe('a subresource', () => {
  const guarded = { labels: { tier: 'db' } };

  test("is sent its own kind, and selected by its parent's labels", async () => {
    const exec = validate(Pod, { subresources: ['exec'], ...guarded }, ({ object, operation, request }) =>
      deny(`${operation} ${object.kind} ${request.name} ${object.command}`),
    );
    const options = { subresource: 'exec', body: { command: ['sh'] } };
    expect((await admit(exec, pod('db', 'shop', {}, guarded), options)).denials).toEqual([
      'CONNECT PodExecOptions db sh',
    ]);
    expect((await admit(exec, pod('web', 'shop'), options)).allowed).toBe(true);
  });

  test('scale has the old number of replicas', async () => {
    const scale = validate(Deployment, { subresources: ['scale'] }, ({ object, oldObject }) =>
      deny(`${oldObject.spec.replicas} to ${object.spec.replicas}`),
    );
    const { denials } = await admit(scale, deployment('web'), {
      subresource: 'scale',
      body: { spec: { replicas: 50 } },
    });
    expect(denials).toEqual(['1 to 50']);
  });

  test.each([
    [{ subresource: 'exce' }, 'Pod has no subresource "exce"'],
    [{ subresource: 'scale' }, 'Pod has no subresource "scale"'],
    [{ subresource: 'exec', operation: 'CREATE' }, 'the operation of exec is CONNECT'],
    [{ subresource: 'status' }, 'takes oldObject'],
    [{ body: {} }, 'body is for a subresource'],
  ])('%j is an error', async (options, message) => {
    await expect(admit(noPrivileged, pod('web'), options)).rejects.toThrow(message);
  });
});
