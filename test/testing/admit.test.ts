import { deny, mutate, validate } from 'podless';
import { ConfigMap, Pod, Secret } from 'podless/kinds';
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
