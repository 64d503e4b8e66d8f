// The controllers, packaged and under their own RBAC rules, against a real API server and its controllers.
import {
  ClusterRole,
  ClusterRoleBinding,
  ConfigMap,
  Event,
  Job,
  Namespace,
  NetworkPolicy,
  RoleBinding,
  Secret,
} from 'podless/kinds';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { kubectl } from '../support/cli.ts';
import { useCluster } from '../support/cluster.ts';
import { configMap, createNamespace, pod } from '../support/objects.ts';
import { writeFiles, writeProject } from '../support/project.ts';
import { deployStack } from '../support/stack.ts';

const hooks = ({ role = 'view', subject = 'Group', labels = { old: 'yes' }, excluded = [] } = {}) => `
import { ConfigMap, Job, Namespace, NetworkPolicy, RoleBinding, Secret } from 'podless/kinds';
import { deleteAfter, namespaceObjects, syncAcrossNamespaces } from 'podless/policies';

export const isolation = namespaceObjects({
  namespaceSelector: { matchExpressions: [{ key: 'open', operator: 'DoesNotExist' }] },
  excludeNamespaces: ${JSON.stringify(excluded)},
  resync: 1,
  objects: [{ ...NetworkPolicy, metadata: { name: 'deny', labels: ${JSON.stringify(labels)} }, spec: { podSelector: {}, policyTypes: ['Ingress'] } }],
});
export const access = namespaceObjects({
  namespaces: ['old'],
  resync: 1,
  kinds: [RoleBinding],
  writes: [{ apiGroups: ['rbac.authorization.k8s.io'], resources: ['clusterroles'], resourceNames: ['view', 'edit'], verbs: ['bind'] }],
  objects: ({ metadata }) => [{ ...RoleBinding, metadata: { name: 'team' }, roleRef: { kind: 'ClusterRole', name: '${role}' }, subjects: [{ kind: '${subject}', name: metadata.name }] }],
});
export const key = syncAcrossNamespaces({ source: { ...Secret, namespace: 'platform', name: 'key' }, namespaceSelector: { key: 'yes' } });
export const scratch = deleteAfter({ kind: ConfigMap, namespaces: ['scratch'], ttlKey: 'example.com/ttl' });
export const previews = deleteAfter({ kind: Namespace, labels: { preview: 'yes' }, maxAge: 1 });
export const jobs = deleteAfter({ kind: Job, namespaceSelector: { tidy: 'yes' }, maxAge: 1 });
`;

const cluster = useCluster({ controllers: true });
const project = writeProject({ 'hooks/controllers.ts': hooks() });
let deployed;
let client;

const settle = (check) =>
  vi.waitFor(
    async () => {
      await deployed.invoke('events');
      await check();
    },
    { timeout: 60_000, interval: 100 },
  );
const label = (name, labels) => client.patch(Namespace, { name }, { metadata: { labels } });
const warnings = async (reason) => (await client.list(Event, { fields: { reason } })).map(({ message }) => message);
const as = async (user, command) => {
  const { stdout, stderr } = await kubectl(cluster, [`--as=${user}`, ...command.split(' ')]);
  return (stderr + stdout).trim();
};

beforeAll(async () => {
  client = cluster.client;
  for (const name of ['old', 'platform', 'scratch']) await createNamespace(client, name);
  await client.create(configMap('probe', 'scratch'));
  const rules = [
    { apiGroups: [''], resources: ['configmaps', 'namespaces', 'namespaces/status'], verbs: ['get', 'patch'] },
  ];
  await client.create({ ...ClusterRole, metadata: { name: 'labeller' }, rules });
  const binding = {
    roleRef: { kind: 'ClusterRole', name: 'labeller' },
    subjects: [{ kind: 'User', name: 'labeller' }],
  };
  await client.create({ ...ClusterRoleBinding, metadata: { name: 'labeller' }, ...binding });
  deployed = await deployStack(project, cluster, ['validate', 'reconcile', 'events']);
  await deployed.invoke('reconcile');
  const probe = 'label -n scratch configmap probe example.com/ttl=1d --dry-run=server';
  await vi.waitFor(async () => expect(await as('labeller', probe)).toContain('denied'), 60_000);
});
afterAll(() => deployed?.stop());

describe('namespaceObjects', () => {
  const policyIn = (namespace, name = 'deny') => client.get(NetworkPolicy, { name, namespace });
  const closed = { podSelector: {}, policyTypes: ['Ingress'] };
  const open = { ...closed, ingress: [{}] };

  test('fills old and new namespaces, but no system namespace, and then changes nothing', async () => {
    await createNamespace(client, 'new');
    await settle(async () => expect(await policyIn('new')).toBeDefined());
    const policies = await client.list(NetworkPolicy);
    expect(policies.map(({ metadata }) => metadata.namespace)).toEqual([
      'default',
      'new',
      'old',
      'platform',
      'scratch',
    ]);
    await label('new', { touched: 'yes' });
    await deployed.invoke('events');
    expect(await client.list(NetworkPolicy)).toEqual(policies);
  });

  test('removes a rule that someone added, keeps their label, and undoes a deletion', async () => {
    const metadata = { labels: { theirs: 'yes', 'podless.dev/hook': null }, ownerReferences: null };
    await client.patch(NetworkPolicy, { name: 'deny', namespace: 'new' }, { metadata, spec: open });
    await client.patch(
      NetworkPolicy,
      { name: 'deny', namespace: 'scratch' },
      { metadata: { annotations: null }, spec: open },
    );
    await client.delete(NetworkPolicy, { name: 'deny', namespace: 'old' });
    await settle(async () => {
      for (const namespace of ['new', 'old', 'scratch']) expect((await policyIn(namespace))?.spec).toEqual(closed);
    });
    expect((await policyIn('new')).metadata.labels).toEqual({
      old: 'yes',
      theirs: 'yes',
      'podless.dev/hook': 'test.isolation',
    });
  });

  test("removes its own object from a namespace that stops matching, and never touches someone else's", async () => {
    const { labels, annotations, ownerReferences } = (await policyIn('new')).metadata;
    await client.create({
      ...NetworkPolicy,
      metadata: { name: 'copy', namespace: 'new', labels, annotations, ownerReferences },
      spec: open,
    });
    await createNamespace(client, 'taken');
    const theirs = await client.create({
      ...NetworkPolicy,
      metadata: { name: 'deny', namespace: 'taken' },
      spec: open,
    });
    await settle(async () =>
      expect(await warnings('NameTaken')).toEqual([expect.stringContaining('taken/deny was not made by isolation')]),
    );
    for (const name of ['new', 'taken']) await label(name, { open: 'yes' });
    await settle(async () => expect(await policyIn('new')).toBeUndefined());
    expect([(await policyIn('new', 'copy')).spec, await policyIn('taken')]).toEqual([open, theirs]);
  });

  test('follows a deploy that changes labels, the scope and a field that cannot be updated', async () => {
    writeFiles(project, {
      'hooks/controllers.ts': hooks({ role: 'edit', labels: { new: 'yes' }, excluded: ['platform'] }),
    });
    await deployed.redeploy();
    await settle(async () => {
      expect((await policyIn('old')).metadata.labels).toEqual({ new: 'yes', 'podless.dev/hook': 'test.isolation' });
      expect(await policyIn('platform')).toBeUndefined();
      expect((await client.get(RoleBinding, { name: 'team', namespace: 'old' })).roleRef.name).toBe('edit');
    });
  });
});

describe('syncAcrossNamespaces', () => {
  const keyIn = (namespace) => ({ name: 'key', namespace });
  const secret = (namespace, stringData, more = {}) => ({ ...Secret, metadata: keyIn(namespace), stringData, ...more });
  async function valuesIn(namespace) {
    const found = await client.get(Secret, keyIn(namespace));
    return found && Object.fromEntries(Object.entries(found.data).map(([key, value]) => [key, atob(value)]));
  }
  const copied = (values, namespace = 'a') => settle(async () => expect(await valuesIn(namespace)).toEqual(values));

  test('copies to the chosen namespaces, old and new, and follows changed and removed keys', async () => {
    for (const name of ['a', 'own']) await createNamespace(client, name, { key: 'yes' });
    await client.create(secret('own', { user: 'theirs' }));
    const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': 'hunter2-one' };
    await client.create(
      secret(
        'platform',
        { user: 'hunter2-user', password: 'hunter2-one' },
        { metadata: { ...keyIn('platform'), annotations } },
      ),
    );
    await copied({ user: 'hunter2-user', password: 'hunter2-one' });
    await client.patch(Secret, keyIn('platform'), { data: { user: null, password: btoa('hunter2-two') } });
    await copied({ password: 'hunter2-two' });
    await createNamespace(client, 'b', { key: 'yes' });
    await copied({ password: 'hunter2-two' }, 'b');
    expect(JSON.stringify((await client.get(Secret, keyIn('b'))).metadata)).not.toContain('hunter2');
  });

  test('puts back a copy that was edited and made immutable, and gives nothing for a forged one', async () => {
    const { labels, annotations } = (await client.get(Secret, keyIn('a'))).metadata;
    await client.create(secret('old', { user: 'please' }, { metadata: { ...keyIn('old'), labels, annotations } }));
    await client.patch(Secret, keyIn('a'), { data: { extra: btoa('added') }, immutable: true });
    await copied({ password: 'hunter2-two' });
    expect(await valuesIn('old')).toEqual({ user: 'please' });
  });

  test('follows a source that is made again with another type', async () => {
    await client.delete(Secret, keyIn('platform'));
    await client.create(
      secret('platform', { password: 'hunter2-three' }, { type: 'kubernetes.io/basic-auth', immutable: true }),
    );
    await copied({ password: 'hunter2-three' });
    expect(await client.get(Secret, keyIn('a'))).toMatchObject({ type: 'kubernetes.io/basic-auth', immutable: true });
  });

  test('deletes a copy when its namespace leaves, and all when the source goes, but no Secret of anyone else', async () => {
    await label('b', { key: null });
    await copied(undefined, 'b');
    await client.delete(Secret, keyIn('platform'));
    await copied(undefined);
    expect([await valuesIn('own'), await valuesIn('old')]).toEqual([{ user: 'theirs' }, { user: 'please' }]);
    expect(JSON.stringify([deployed.lines, await client.list(Event)])).not.toMatch(
      new RegExp(`hunter2|${btoa('hunter')}`),
    );
  });
});

describe('deleteAfter', () => {
  const ttl = (value) => ({ 'example.com/ttl': value });
  const names = async () =>
    (await client.list(ConfigMap, { namespace: 'scratch' })).map(({ metadata }) => metadata.name);

  test('deletes when the time is up, and not for a bad value', async () => {
    await client.create(configMap('soon', 'scratch', {}, { labels: ttl('3s') }));
    await client.create(configMap('dated', 'scratch', {}, { annotations: ttl('2020-01-01T00:00:00+02:00') }));
    await client.create(configMap('later', 'scratch', {}, { labels: ttl('1d') }));
    await client.create(configMap('bad', 'scratch', {}, { labels: ttl('1') }));
    await settle(async () => expect(await names()).toEqual(['bad', 'later', 'probe']));
    expect(await warnings('InvalidTTL')).toHaveLength(1);
  });

  test('lets someone who may only label an object lengthen its life, and not shorten it', async () => {
    const set = (user, value) => as(user, `label -n scratch configmap later example.com/ttl=${value} --overwrite`);
    expect(await set('labeller', '1h')).toContain('you may not delete it');
    expect(await set('labeller', '2d')).toBe('configmap/later labeled');
    expect(await as('labeller', 'label namespace old preview=yes')).toContain('you may not delete it');
    expect(await as('labeller', 'label namespace old tidy=yes')).toContain('you may not delete them');
    const viaStatus = 'patch namespace old --subresource=status -p {"metadata":{"labels":{"preview":"yes"}}}';
    expect(await as('labeller', viaStatus)).toContain('you may not delete it');
    expect(await as('labeller', 'label namespace old other=yes')).toBe('namespace/old labeled');
  });

  test('refuses a time to live that is already over, even from someone who may delete', async () => {
    const set = (value) =>
      client.patch(ConfigMap, { name: 'later', namespace: 'scratch' }, { metadata: { labels: ttl(value) } });
    await expect(set('1ms')).rejects.toThrow('would be deleted at once');
    await set('1h');
  });

  test('deletes at a fixed age, with dependents, but never a system namespace', async () => {
    await createNamespace(client, 'tidy', { tidy: 'yes' });
    await client.create({
      ...Job,
      metadata: { name: 'job', namespace: 'tidy' },
      spec: { template: { spec: { ...pod('a').spec, restartPolicy: 'Never' } } },
    });
    await createNamespace(client, 'preview', { preview: 'yes' });
    for (const name of ['kube-node-lease', 'default']) await label(name, { preview: 'yes' });
    const phaseOf = async (name) => (await client.get(Namespace, { name }))?.status.phase;
    await settle(async () => {
      expect(await client.list(Job)).toEqual([]);
      expect(await phaseOf('preview')).not.toBe('Active');
    });
    expect(await phaseOf('kube-node-lease')).toBe('Active');
  });
});

test.each([
  ['get secret/key -n a', 'yes'],
  ['get secret/other -n a', 'no'],
  ['list secrets -n a', 'no'],
  ['create secrets -n a', 'no'],
  ['delete configmaps -n scratch', 'yes'],
  ['delete configmaps -n old', 'no'],
  ['patch jobs -n tidy', 'no'],
])('the function may %s: %s', async (call, answer) => {
  expect(await as('system:serviceaccount:podless-test:events', `auth can-i ${call}`)).toBe(answer);
});

test('an object is not deleted for a replacement that the API server would refuse', async () => {
  const target = { name: 'team', namespace: 'old' };
  const before = await client.get(RoleBinding, target);
  writeFiles(project, { 'hooks/controllers.ts': hooks({ subject: 'Team' }) });
  await deployed.redeploy();
  await vi.waitFor(() => expect(deployed.invoke('events')).rejects.toThrow('access: failing'), {
    timeout: 60_000,
    interval: 100,
  });
  expect(await client.get(RoleBinding, target)).toEqual(before);
});
