import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { ConfigMap, Deployment, Namespace, Pod, Secret } from '../../lib/kube/kinds.ts';
import { useCluster } from '../support/cluster.ts';
import { loggedCause } from '../support/errors.ts';
import { configMap, crd, createNamespace, deployment, pod } from '../support/objects.ts';
import { writeProject } from '../support/project.ts';
import { deployStack } from '../support/stack.ts';

const hooks = `
import { deny, mutate, validate, warn } from 'podless';
import { ConfigMap, Namespace, Pod, Secret, ServiceAccount } from 'podless/kinds';

const Thing = { apiVersion: 'example.com/v1', kind: 'Thing' };
const only = (namespace, more = {}) => ({ namespaces: [namespace], ...more });
const all = (pod) => [...pod.spec.containers, ...(pod.spec.ephemeralContainers ?? [])];

export const noPrivileged = validate(Pod, ({ object }) =>
  all(object).filter((c) => c.securityContext?.privileged).map((c) => deny(c.name + ' is privileged')));
export const noLatest = validate(Pod, only('pods'), ({ object }) =>
  all(object).map((c) => c.image.endsWith(':latest') && deny(c.image + ' is not pinned')));
export const hint = validate(Pod, only('pods'), ({ object }) => (object.metadata.labels?.hint ? warn('a\\nhint') : undefined));
export const noAdmin = validate(Pod, only('pods'), ({ object }) => (object.metadata.labels?.admin ? deny('no admin label') : undefined));

export const teamLabel = mutate(Pod, only('strict', { operations: ['CREATE'], reads: [Namespace] }), async ({ object, namespace, kube }) => {
  const team = (await kube.get(Namespace, { name: namespace }))?.metadata.labels?.team;
  if (object.metadata.labels?.app !== 'teamless') object.metadata.labels = { ...object.metadata.labels, team };
});
export const needsTeam = validate(Pod, only('strict', { templates: 'deny' }), ({ object }) =>
  object.metadata.labels?.team ? undefined : deny('needs a team'));
export const podsOnly = validate(Pod, only('lax', { templates: 'off' }), () => deny('no Pods here'));

const step = (letter) => ({ object }) => { object.data = { ...object.data, steps: (object.data?.steps ?? '') + letter }; };
const once = (more) => only('order', { reinvocationPolicy: 'Never', ...more });
export const z = mutate(ConfigMap, once(), step('1'));
export const y = mutate(ConfigMap, once({ matchConditions: ['object.metadata.name != "skip"'] }), step('2'));
export const x = mutate(ConfigMap, once(), step('3'));
export const first = mutate(ConfigMap, once({ order: -1 }), step('0'));

export const idle = mutate(Secret, () => {});
export const leaks = validate(Secret, only('leak'), ({ object, log }) => {
  log.info('saw', { object });
  JSON.parse(atob(object.data.password));
});
export const annotate = mutate(Thing, ({ object }) => {
  object.metadata.annotations = { ...object.metadata.annotations, 'example.com/a': 'set' };
  if (object.spec.list?.[0] !== 0) object.spec.list?.unshift(0);
});

const failing = (label, more) => only('faults', { labels: { fault: label }, timeoutSeconds: 2, ...more });
export const throws = validate(ConfigMap, failing('throws'), () => { throw new Error('lookup failed'); });
export const hangs = validate(ConfigMap, failing('hangs'), () => new Promise(() => {}));
export const spins = validate(ConfigMap, failing('spins'), () => { for (;;); });
export const undeclared = validate(ConfigMap, failing('undeclared'), async ({ kube }) => { await kube.list(Secret); });
export const lenient = validate(ConfigMap, failing('lenient', { failurePolicy: 'Ignore' }), () => { throw new Error('oops'); });

export const owned = validate(ConfigMap, { namespaceSelector: { governed: 'yes' } }, ({ object }) =>
  object.metadata.labels?.owner ? undefined : deny('needs an owner'));
export const stamp = mutate(ConfigMap, { namespaceSelector: { governed: 'yes' } }, ({ object }) => {
  object.metadata.annotations = { ...object.metadata.annotations, stamped: 'yes' };
});
export const trial = validate(ConfigMap, only('modes'), () => deny('on trial'));
export const disabled = validate(ConfigMap, only('modes'), () => deny('switched off'));
export const strictly = validate(ConfigMap, { namespaces: ['excepted', 'expired'] }, () => deny('never'));

export const guard = validate(ConfigMap, only('guarded', { operations: ['DELETE'] }), ({ object }) =>
  object.data?.keep ? deny(object.metadata.name + ' is in use') : undefined);
export const onDelete = mutate(ConfigMap, only('guarded', { operations: ['DELETE'] }), step('x'));

export const records = validate(ServiceAccount, only('effects', { writes: [{ ...ConfigMap, namespace: 'effects' }] }), async ({ object, kube }) => {
  await kube.apply({ ...ConfigMap, metadata: { name: object.metadata.name, namespace: 'effects' } });
});
export const fewReplicas = validate({ apiVersion: 'apps/v1', kind: 'Deployment' }, { subresources: ['scale'] }, ({ object }) =>
  object.spec.replicas > 5 ? deny('too many') : undefined);
`;

const settings = {
  name: 'test',
  admission: {
    modes: { trial: 'warn', disabled: 'off' },
    exceptions: [
      { hook: 'strictly', namespace: 'excepted', reason: 'migrating', until: '2999-01-01' },
      { hook: 'strictly', namespace: 'expired', reason: 'migrating', until: '2020-01-01' },
    ],
  },
};

const cluster = useCluster();
const privileged = { securityContext: { privileged: true } };
let deployed;
let client;
let warnings = [];

beforeAll(async () => {
  client = cluster.client.with({ onWarning: (warning) => warnings.push(warning) });
  const namespaces = 'pods lax order leak faults modes excepted expired guarded effects old'.split(' ');
  await Promise.all(namespaces.map((name) => createNamespace(client, name)));
  await createNamespace(client, 'strict', { team: 'checkout' });
  const directory = writeProject({ 'podless.yaml': settings, 'hooks/all.ts': hooks, 'crds/thing.yaml': crd('Thing') });
  deployed = await deployStack(directory, cluster, ['validate', 'mutate', 'reconcile']);
  await deployed.invoke('reconcile');
  await vi.waitFor(
    async () =>
      expect(await refusal(client.with({ dryRun: true }).create(pod('p', 'strict', privileged)))).toMatch(
        /^[^;]*privileged$/,
      ),
    60_000,
  );
});
afterAll(() => deployed?.stop());

const refusal = (request) =>
  request.then(
    () => 'allowed',
    ({ message }) => message,
  );

async function warningsOf(request) {
  warnings = [];
  await request();
  return warnings;
}

describe('validators', () => {
  test('all denials and warnings come back together, each naming its hook', async () => {
    const bad = pod('bad', 'pods', { ...privileged, image: 'app:latest' }, { labels: { hint: 'yes' } });
    const seen = await warningsOf(async () => {
      expect(await refusal(client.create(bad))).toBe(
        'admission webhook "pods.test.podless.dev" denied the request: noPrivileged: main is privileged; noLatest: app:latest is not pinned',
      );
    });
    expect(seen).toEqual(['hint: a hint']);
  });

  test('exempt namespaces are never reviewed', async () => {
    for (const namespace of ['kube-system', 'kube-node-lease', 'podless-test']) {
      expect(await refusal(client.create(pod('p', namespace, privileged)))).toBe('allowed');
    }
  });

  test('an ephemeral container is seen', async () => {
    await client.create(pod('debugged', 'pods'));
    const spec = { ephemeralContainers: [{ name: 'debug', image: 'busybox:1', ...privileged }] };
    const target = { name: 'debugged', namespace: 'pods', subresource: 'ephemeralcontainers' };
    expect(await refusal(client.patch(Pod, target, { spec }))).toContain('noPrivileged: debug is privileged');
  });

  test('a label set through /status is validated, and a plain status write calls no webhook', async () => {
    await client.create(pod('running', 'pods'));
    const target = { name: 'running', namespace: 'pods', subresource: 'status' };
    expect(await refusal(client.patch(Pod, target, { metadata: { labels: { admin: 'yes' } } }))).toContain(
      'no admin label',
    );
    await deployed.stack.process('validate').kill();
    await client.patch(Pod, target, { status: { message: 'fine' } });
    expect(deployed.stack.process('validate').pid).toBeUndefined();
  });

  test('a subresource of another kind can be asked for', async () => {
    await client.create(deployment('scaled'));
    const target = { name: 'scaled', namespace: 'default', subresource: 'scale' };
    expect(await refusal(client.patch(Deployment, target, { spec: { replicas: 9 } }))).toContain(
      'fewReplicas: too many',
    );
  });

  test('DELETE reaches only the hooks that ask, with the old object, also in a collection', async () => {
    await client.create(configMap('used', 'guarded', { keep: 'yes' }));
    await client.create(configMap('free', 'guarded'));
    expect(await client.delete(ConfigMap, { name: 'free', namespace: 'guarded' })).toBe(true);
    const collection = client.api.request({ method: 'DELETE', path: '/api/v1/namespaces/guarded/configmaps' });
    expect(await refusal(collection)).toContain('guard: used is in use');
  });

  test('a dry run writes nothing', async () => {
    const account = (name) => ({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name, namespace: 'effects' } });
    await client.with({ dryRun: true }).create(account('tried'));
    await client.create(account('made'));
    expect((await client.list(ConfigMap, { namespace: 'effects' })).map(({ metadata }) => metadata.name)).toEqual([
      'made',
    ]);
  });
});

describe('an object older than the rule that it breaks', () => {
  const target = (name) => ({ name, namespace: 'old' });
  const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'owner', uid: 'some-uid' }];

  beforeAll(async () => {
    for (const name of ['held', 'edited', 'deleted']) {
      await client.create(
        configMap(name, 'old', {}, { finalizers: ['example.com/a', 'example.com/b'], ownerReferences }),
      );
    }
    await client.patch(Namespace, { name: 'old' }, { metadata: { labels: { governed: 'yes' } } });
    await vi.waitFor(
      async () =>
        expect(await refusal(client.with({ dryRun: true }).create(configMap('new', 'old')))).toContain(
          'needs an owner',
        ),
      60_000,
    );
  });

  test('can be deleted, and lose its finalizers and owners', async () => {
    await client.delete(ConfigMap, target('held'));
    await client.patch(ConfigMap, target('held'), { metadata: { ownerReferences: null } });
    await client.patch(ConfigMap, target('held'), { metadata: { finalizers: ['example.com/b'] } });
    await client.patch(ConfigMap, target('held'), { metadata: { finalizers: null } });
    expect(await client.get(ConfigMap, target('held'))).toBeUndefined();
  });

  test.each([
    { metadata: { finalizers: null }, data: { a: 'b' } },
    { metadata: { finalizers: null, labels: { a: 'b' } } },
    { metadata: { finalizers: ['example.com/other'] } },
  ])('cannot be edited in the same update: %j', async (patch) => {
    expect(await refusal(client.patch(ConfigMap, target('edited'), patch))).toContain('needs an owner');
  });
});

describe('workload templates', () => {
  test('warn when the template is new or changed, and not when only the replicas are', async () => {
    const expected = ['noPrivileged: the Pods of this Deployment will be denied: main is privileged'];
    const patch = (spec) => () => client.patch(Deployment, { name: 'risky', namespace: 'pods' }, { spec });
    expect(await warningsOf(() => client.create(deployment('risky', 'pods', privileged)))).toEqual(expected);
    expect(await warningsOf(patch({ replicas: 2 }))).toEqual([]);
    expect(await warningsOf(patch({ template: { metadata: { annotations: { a: 'b' } } } }))).toEqual(expected);
  });

  test("include a CronJob's job template", async () => {
    const template = { spec: { ...pod('p', 'pods', privileged).spec, restartPolicy: 'Never' } };
    const spec = { schedule: '@daily', jobTemplate: { spec: { template } } };
    const cronJob = { apiVersion: 'batch/v1', kind: 'CronJob', metadata: { name: 'c', namespace: 'pods' }, spec };
    expect(await warningsOf(() => client.create(cronJob))).toEqual([
      expect.stringContaining('this CronJob will be denied'),
    ]);
  });

  test('are validated after the Pod mutators, and can be denied', async () => {
    expect(await warningsOf(() => client.create(deployment('mutated', 'strict')))).toEqual([]);
    expect(await refusal(client.create(deployment('teamless', 'strict')))).toContain(
      'needsTeam: the Pods of this Deployment',
    );
  });

  test('are skipped with templates: off', async () => {
    expect(await warningsOf(() => client.create(deployment('quiet', 'lax')))).toEqual([]);
  });
});

describe('mutators', () => {
  test('read the cluster, and cope with a Pod that has no name yet', async () => {
    const created = await client.create(pod(undefined, 'strict', {}, { generateName: 'job-' }));
    expect(created.metadata.labels).toEqual({ team: 'checkout' });
  });

  test('run in order, also across webhooks', async () => {
    expect((await client.create(configMap('all', 'order'))).data.steps).toBe('0123');
    expect((await client.create(configMap('skip', 'order'))).data.steps).toBe('013');
  });

  test('leave binary data byte for byte', async () => {
    await client.create({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 'b', namespace: 'default' },
      data: { k: '//4AgA==' },
    });
    expect((await client.get(Secret, { name: 'b', namespace: 'default' })).data).toEqual({ k: '//4AgA==' });
  });

  test.each([undefined, { other: 'kept' }])(
    'keep unknown fields and int64 values, with annotations %j',
    async (annotations) => {
      const spec = { future: 1, big: 9007199254740993n, list: [9223372036854775807n] };
      const metadata = { generateName: 't-', namespace: 'default', annotations };
      const created = await client.create({ apiVersion: 'example.com/v1', kind: 'Thing', metadata, spec });
      expect(created.spec).toEqual({ ...spec, list: [0, 9223372036854775807n] });
      expect(created.metadata.annotations).toEqual({ ...annotations, 'example.com/a': 'set' });
    },
  );
});

describe('a hook that fails', () => {
  const faulty = (fault) => client.create(configMap(fault, 'faults', {}, { labels: { fault } }));

  test.each(['hangs', 'spins'])('%s: denies, by name', async (fault) => {
    expect(await refusal(faulty(fault))).toContain(`denied the request: ${fault}: failed: no answer after`);
  });

  test.each([
    ['throws', 'lookup failed'],
    ['undeclared', "may not list Secret: declare it in the hook's `reads`"],
  ])('%s: denies, by name, and logs the cause', async (fault, cause) => {
    const message = await refusal(faulty(fault));
    expect(message).toContain(`denied the request: ${fault}: failed: see error`);
    await expect.poll(() => loggedCause(message, deployed.lines)).toContain(cause);
  });

  test('only warns under failurePolicy Ignore', async () => {
    const seen = await warningsOf(() => faulty('lenient'));
    expect(seen).toEqual([expect.stringMatching(/^lenient: failed: see error/)]);
    await expect.poll(() => loggedCause(seen[0], deployed.lines)).toBe('failed: oops');
  });

  test("shows neither a Secret's value nor a token, to the user or in the log", async () => {
    const secret = {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 's', namespace: 'leak' },
      stringData: { password: 'hunter2x' },
    };
    const message = await refusal(client.create(secret));
    expect(message).toContain('leaks: failed');
    await expect
      .poll(() => deployed.lines.join('\n'))
      .toMatch(/"hook":"leaks".*is not valid JSON|is not valid JSON.*"hook":"leaks"/);
    expect(message + deployed.lines.join('\n')).not.toMatch(new RegExp(`hunter2x|${btoa('hunter2x')}|pdl_`));
  });
});

describe('settings', () => {
  test('warn mode warns, and off does nothing', async () => {
    expect(await warningsOf(() => client.create(configMap('c', 'modes')))).toEqual(['trial: on trial']);
  });

  test('an exception holds until its date', async () => {
    expect(await warningsOf(() => client.create(configMap('c', 'excepted')))).toEqual([
      'strictly: never (excepted until 2999-01-01: migrating)',
    ]);
    expect(await refusal(client.create(configMap('c', 'expired')))).toContain('strictly: never');
  });
});

test('an update of a 1 MB object is reviewed', async () => {
  await client.create(configMap('large', 'order', { text: 'é'.repeat(500_000) }));
  const updated = await client.patch(ConfigMap, { name: 'large', namespace: 'order' }, { data: { more: 'x' } });
  expect(updated.data.steps).toBe('01230123');
});
