import { validate } from 'podless';
import { ConfigMap, Deployment, Pod } from 'podless/kinds';
import { expect, test } from 'vitest';
import { checkedHook } from '../../lib/hooks/load/find.ts';
import { exemptNamespaces } from '../../lib/hooks/match-rules.ts';
import { loadProject } from '../../lib/project/load.ts';
import { crd } from '../support/objects.ts';
import { writeProject } from '../support/project.ts';
import { testSettings } from '../support/run.ts';

const rule = (resources, operations) => ({ apiGroups: ['*'], apiVersions: ['*'], resources, operations });
const build = (target, options) => () =>
  checkedHook(
    validate(target, options, () => {}),
    'rule',
    'hooks/a.ts',
  );

test.each([
  [Pod, { subresources: ['exec'], operations: ['CREATE'] }, 'a request for exec is always a CONNECT'],
  [Pod, { subresources: ['', 'eviction'], operations: ['DELETE'] }, 'a request for eviction is always a CREATE'],
  [Pod, { operations: ['CONNECT'] }, 'CONNECT applies only to subresources'],
  [Pod, { subresources: ['exce'] }, 'did you mean "exec"'],
  [Pod, { subresources: ['log'] }, 'reading logs is a GET'],
  [ConfigMap, { subresources: ['status'] }, 'no request for status of a ConfigMap'],
  [Pod, { alsoVia: ['eviction'] }, 'stands for a DELETE'],
  [Pod, { alsoVia: ['scale'] }, 'applies only to Deployment'],
  [Deployment, { alsoVia: ['scale'], matchConditions: ['true'] }, 'matchConditions on the Scale'],
  [rule(['pods/exec'], ['CREATE']), {}, 'always a CONNECT'],
  [rule(['deployments/scale'], ['*']), { labels: { a: 'b' } }, 'has no labels'],
  [rule(['pods'], ['CREATE']), { operations: ['DELETE'] }, 'a raw rule states its own'],
])('%j with %j fails the build', (target, options, message) => {
  expect(build(target, options)).toThrow(new RegExp(`hooks/a.ts: rule: .*${message}`));
});

test.each([
  [[Pod, Deployment], { subresources: ['scale', 'exec'] }],
  [Deployment, { subresources: ['', 'scale'], operations: ['CREATE', 'UPDATE', 'DELETE'] }],
  [{ apiVersion: 'subresources.kubevirt.io/v1', kind: 'VirtualMachineInstance' }, { subresources: ['console'] }],
  [rule(['*/*'], ['CREATE']), { labels: { a: 'b' } }],
])('%j with %j builds', (target, options) => {
  expect(build(target, options)()).toMatchObject({ name: 'rule' });
});

test("a subresource that the project's CRD does not turn on fails the build", async () => {
  const hook = `import { validate } from 'podless';
    export const few = validate({ apiVersion: 'example.com/v1', kind: 'Thing' }, { subresources: ['status', 'scale'] }, () => {});`;
  await expect(loadProject(writeProject({ 'hooks/a.ts': hook, 'crds/a.yaml': crd('Thing') }))).rejects.toThrow(
    'has no subresource scale',
  );
});

test('a system namespace is guarded only when that is asked for by name', () => {
  const exempt = (admission) => exemptNamespaces(testSettings({ admission }));
  expect(() => exempt({ exempt: ['monitoring'] })).toThrow(
    'admission.exempt: leaves out kube-system and kube-node-lease',
  );
  expect(exempt({ guardSystemNamespaces: ['kube-system'] })).toEqual(['kube-node-lease', 'podless-test']);
  expect(exempt({ exempt: ['monitoring'], guardSystemNamespaces: ['kube-system', 'kube-node-lease'] })).toEqual([
    'monitoring',
    'podless-test',
  ]);
});
