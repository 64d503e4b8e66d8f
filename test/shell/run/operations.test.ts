import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Deadline } from '../../../lib/core/deadline.ts';
import { ConfigMap, Deployment, Secret } from '../../../lib/kube/kinds.ts';
import { performOperations } from '../../../lib/shell/run/operations.ts';
import { useCluster } from '../../support/cluster.ts';
import { configMap, createNamespace, deployment } from '../../support/objects.ts';
import { writeProject } from '../../support/project.ts';
import { deployStack } from '../../support/stack.ts';
import { executable, recordsOf } from '../support.ts';

const cluster = useCluster();
const writes = [ConfigMap, Secret, Deployment].map(({ apiVersion, kind }) => ({ apiVersion, kind }));
let deployed;

const within = (...matchNames) => ({ nameSelector: { matchNames } });
const orders = { name: 'operate', kind: 'ConfigMap', namespace: within('orders'), queue: 'operate' };

const files = {
  'podless.yaml': { name: 'test', shell: { writes } },
  'hooks/write-back.sh': executable(
    {
      kubernetes: [
        { name: 'keys', kind: 'Secret', namespace: within('keys'), includeSnapshotsFrom: ['keys'], queue: 'keys' },
      ],
    },
    `jq '.[0].snapshots.keys[].object | .data.state = ("new" | @base64) | {operation: "CreateOrUpdate", object: .}' \\
      "$BINDING_CONTEXT_PATH" >"$KUBERNETES_PATCH_PATH"`,
  ),
  'hooks/operate.sh': executable(
    {
      kubernetes: [
        { ...orders, executeHookOnSynchronization: false, executeHookOnEvent: ['Added'], allowFailure: true },
      ],
    },
    `jq -r '.[0].object.data.operations' "$BINDING_CONTEXT_PATH" >"$KUBERNETES_PATCH_PATH"
    exit "$(jq -r '.[0].object.data.status' "$BINDING_CONTEXT_PATH")"`,
  ),
};

const run = () => deployed.invoke('events');
const logOf = (hook) => recordsOf(deployed).filter((each) => each.hook?.startsWith(hook) && each.message);

beforeAll(async () => {
  const { client } = cluster;
  deployed = await deployStack(writeProject(files), cluster, ['events', 'reconcile']);
  await deployed.invoke('reconcile');
  await createNamespace(client, 'work');
  await client.create({ ...configMap('key', 'keys', { state: btoa('old'), kept: btoa('kept') }), kind: 'Secret' });
  await run();
});
afterAll(() => deployed?.stop());

describe('object operations', () => {
  let count = 0;
  /** Has a hook write `operations` and exit with `status`. Gives the errors that were logged. */
  async function operate(operations, status = 0) {
    const text =
      typeof operations === 'string' ? operations : operations.map((each) => JSON.stringify(each, null, 1)).join('');
    const before = logOf('operate.sh').length;
    await cluster.client.create(configMap(`order-${++count}`, 'orders', { operations: text, status: String(status) }));
    await run();
    const logged = logOf('operate.sh').slice(before);
    return logged.flatMap(({ level, message }) => (level === 'info' ? [] : message)).join('\n');
  }
  const target = (name, more = {}) => ({ kind: 'configmap', name, namespace: 'work', ...more });
  const read = (name, kind = ConfigMap) => cluster.client.get(kind, { name, namespace: 'work' });

  test('an edited object from a snapshot is written back, resourceVersion and all', async () => {
    const { data } = await cluster.client.get(Secret, { name: 'key', namespace: 'keys' });
    expect(data).toEqual({ state: btoa('new'), kept: btoa('kept') });
    expect(logOf('write-back.sh').filter(({ level }) => level !== 'info')).toEqual([]);
  });

  test('create, in JSON', async () => {
    const errors = await operate([
      { operation: 'Create', object: configMap('made', 'work', { a: '1' }) },
      { operation: 'CreateIfNotExists', object: configMap('made', 'work', { b: '2' }) },
      { operation: 'CreateOrUpdate', object: JSON.stringify(configMap('replaced', 'work', { a: '1' })) },
      { operation: 'CreateOrUpdate', object: configMap('replaced', 'work', { b: '2' }), unknown: true },
    ]);
    expect([errors, (await read('made')).data, (await read('replaced')).data]).toEqual(['', { a: '1' }, { b: '2' }]);
  });

  test('patch, in YAML', async () => {
    await cluster.client.create(configMap('patched', 'work', { a: '1', b: '2' }));
    const where = 'kind: cm, name: patched, namespace: work';
    const errors = await operate(
      [
        `{operation: MergePatch, ${where}, mergePatch: "data: {c: '3'}"}`,
        `{operation: JSONPatch, ${where}, jsonPatch: [{op: remove, path: /data/a}]}`,
        `{operation: JQPatch, ${where}, jqFilter: '.data.b += .data.c'}`,
        '{operation: JQPatch, kind: cm, name: absent, namespace: work, jqFilter: ., ignoreMissingObject: yes}',
      ].join('\n---\n'),
    );
    expect([errors, (await read('patched')).data]).toEqual(['', { b: '23', c: '3' }]);
  });

  test('delete, by each policy', async () => {
    const names = ['background', 'orphan', 'foreground'];
    await Promise.all(names.map((name) => cluster.client.create(configMap(name, 'work'))));
    const operating = operate([
      { operation: 'Delete', ...target('absent') },
      { operation: 'DeleteInBackground', ...target('background') },
      { operation: 'DeleteNonCascading', ...target('orphan') },
      { operation: 'Delete', ...target('foreground') },
      { operation: 'Create', object: configMap('foreground', 'work', { again: 'yes' }) },
    ]);
    // There is no garbage collector here, so the test removes the finalizer.
    await expect.poll(async () => (await read('foreground')).metadata.finalizers).toEqual(['foregroundDeletion']);
    await cluster.client.patch(
      ConfigMap,
      { name: 'foreground', namespace: 'work' },
      { metadata: { finalizers: null } },
    );
    expect(await operating).toBe('');
    const [background, orphan, foreground] = await Promise.all(names.map((name) => read(name)));
    expect([background, orphan.metadata.finalizers, foreground.data]).toEqual([
      undefined,
      ['orphan'],
      { again: 'yes' },
    ]);
  });

  test('Delete fails when the object outlasts the time to wait for it', async () => {
    await cluster.client.create(configMap('held', 'work', {}, { finalizers: ['example.com/hold'] }));
    const client = cluster.client.with({ deadline: new Deadline(5000) });
    await expect(performOperations(client, [{ operation: 'Delete', ...target('held') }])).rejects.toThrow(
      /^Delete configmap work\/held: .*(still there|out of time)/,
    );
    expect((await read('held')).metadata.finalizers).toContain('example.com/hold');
  });

  test('go on past those that fail, which are all reported', async () => {
    const errors = await operate([
      { operation: 'MergePatch', ...target('absent'), mergePatch: {} },
      { operation: 'Delete', ...target('x', { kind: 'Service' }) },
      { operation: 'Create', object: configMap('after', 'work') },
      { operation: 'Create', object: configMap('after', 'work') },
    ]);
    expect(errors).toMatch(/MergePatch .*not found.*Delete Service .*services.*shell.writes.*Create .*already exists/);
    expect(await read('after')).toBeDefined();
  });

  test('are all cancelled by one that is invalid', async () => {
    const errors = await operate([
      { operation: 'Create', object: configMap('never', 'work') },
      { operation: 'Delete' },
    ]);
    expect([errors, await read('never')]).toEqual([expect.stringMatching(/operation 2: kind: is required/), undefined]);
  });

  test('of a failed hook are skipped, but for status patches marked ignoreHookError', async () => {
    await cluster.client.create(deployment('app', 'work'));
    const patch = (mergePatch, more) => ({
      operation: 'MergePatch',
      ...target('app', { kind: 'deploy' }),
      mergePatch,
      ...more,
    });
    const errors = await operate(
      [
        patch({ status: { replicas: 4 } }, { subresource: '/status', ignoreHookError: true }),
        patch({ status: { replicas: 5 } }, { subresource: 'status' }),
        patch({ spec: { replicas: 6 } }, { ignoreHookError: true }),
      ],
      1,
    );
    const { spec, status } = await read('app', Deployment);
    expect([errors, spec.replicas, status.replicas]).toEqual([expect.stringMatching(/exited with status 1/), 1, 4]);
  });
});
