import { deny, validate } from 'podless';
import { ClusterRole, Pod } from 'podless/kinds';
import { admit } from 'podless/testing';
import { expect, test } from 'vitest';
import { loadProject } from '../../lib/project/load.ts';
import { pod } from '../support/objects.ts';
import { writeProject } from '../support/project.ts';

const approved = { hook: 'rule', reason: 'agreed', until: '2999-01-01' };
const operations = ['CREATE', 'UPDATE', 'DELETE'];
const rule = validate([Pod, ClusterRole], { operations }, () => deny('no'));

async function covers(exception, object, options = {}, hook = rule) {
  const settings = { admission: { exceptions: [{ ...approved, ...exception }] } };
  return (await admit({ rule: hook }, object, { settings, ...options })).allowed;
}

const ownedPod = (apiVersion, kind, owner, labels = {}, name = `${owner}-abcde`) =>
  pod(name, 'base', {}, { labels, ownerReferences: [{ apiVersion, kind, name: owner, uid: 'u', controller: true }] });
const agent = { namespace: 'base', name: 'agent' };
const minutes = Math.floor(Date.now() / 60_000);

test.each([
  ['apps/v1', 'ReplicaSet', 'agent-5d8f', { 'pod-template-hash': '5d8f' }, true],
  ['apps/v1', 'ReplicaSet', 'agent-v2-5d8f', { 'pod-template-hash': '5d8f' }, false],
  ['apps/v1', 'ReplicaSet', 'agent-5d8f', {}, false],
  ['batch/v1', 'Job', `agent-${minutes}`, {}, true],
  ['batch/v1', 'Job', 'agent-20270104', {}, false],
  ['batch/v1', 'Job', 'agent-2', {}, false],
  ['example.com/v1', 'DaemonSet', 'agent', {}, false],
])(
  'for the name agent, a Pod of the %s %s %s with %j is covered: %s',
  async (apiVersion, kind, owner, labels, covered) => {
    expect(await covers(agent, ownedPod(apiVersion, kind, owner, labels))).toBe(covered);
  },
);

test('an existing Pod does not come under an exception by naming another owner', async () => {
  const claiming = (name) => ownedPod('apps/v1', 'DaemonSet', 'agent', {}, name);
  expect(await covers(agent, claiming('database'), { operation: 'DELETE' })).toBe(false);
  expect(await covers(agent, claiming('agent-db'), { oldObject: pod('agent-db', 'base') })).toBe(false);
});

test("an eviction is covered by its Pod's labels and owner, and not by its own", async () => {
  const hook = validate(Pod, { operations: ['DELETE'], alsoVia: ['eviction'] }, () => deny('no'));
  const labels = { role: 'builder' };
  const evict = (exception, object, body = {}) => covers(exception, object, { subresource: 'eviction', body }, hook);
  expect(await evict(agent, ownedPod('apps/v1', 'DaemonSet', 'agent'))).toBe(true);
  expect(await evict({ namespace: 'base', labels }, pod('a', 'base', {}, { labels }))).toBe(true);
  expect(await evict({ namespace: 'base', labels }, pod('a', 'base'), { metadata: { labels } })).toBe(false);
});

test('an exec whose Pod was not read is not covered for lacking a label', async () => {
  const hook = validate(Pod, { subresources: ['', 'exec'] }, () => deny('no'));
  const exception = { namespace: 'base', labels: { matchExpressions: [{ key: 'tier', operator: 'DoesNotExist' }] } };
  const payments = pod('a', 'base', {}, { labels: { tier: 'payments' } });
  expect(await covers(exception, pod('a', 'base'), {}, hook)).toBe(true);
  expect(await covers(exception, payments, { subresource: 'exec' }, hook)).toBe(false);
});

test('without a namespace, only cluster-scoped objects are covered', async () => {
  const labels = { role: 'builder' };
  expect(await covers({ labels }, { ...ClusterRole, metadata: { name: 'a', labels } })).toBe(true);
  expect(await covers({ labels }, pod('a', 'base', {}, { labels }))).toBe(false);
});

test.each([
  ['Pod', { namespace: 'a', name: 'p*' }, 'name: is not the name of one object'],
  ['Pod', { namespace: 'a', labels: { matchLabels: {} } }, 'labels: selects everything'],
  ['Pod', {}, 'namespace: is required'],
  ['Pod', { name: 'a' }, 'rule sees only namespaced objects'],
  ['Node', { namespace: 'a' }, 'rule sees only cluster-scoped objects'],
  ["Pod, { subresources: ['exec'] }", { namespace: 'a', labels: { a: 'b' } }, 'never sees the labels'],
])('for validate(%s), %j fails the build', async (target, exception, message) => {
  const project = writeProject({
    'podless.yaml': { name: 'test', admission: { exceptions: [{ ...approved, ...exception }] } },
    'hooks/a.ts': `import { validate } from 'podless'; import { Node, Pod } from 'podless/kinds';
      export const rule = validate(${target}, () => {});`,
  });
  await expect(loadProject(project)).rejects.toThrow(message);
});
