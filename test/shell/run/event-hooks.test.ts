import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { ConfigMap, Deployment, Lease, Namespace, Role, Secret } from '../../../lib/kube/kinds.ts';
import { useCluster } from '../../support/cluster.ts';
import { configMap, crd, createNamespace, deployment } from '../../support/objects.ts';
import { writeFiles, writeProject } from '../../support/project.ts';
import { deployStack } from '../../support/stack.ts';
import { contextRecorder, executable, isAlive, recordsOf } from '../support.ts';

const cluster = useCluster();
const { folder, record, contexts } = contextRecorder();
const kinds = [ConfigMap, Secret, Deployment].map(({ apiVersion, kind }) => ({ apiVersion, kind }));
const settings = { name: 'test', shell: { writes: kinds } };
let directory;
let deployed;

const within = (...matchNames) => ({ nameSelector: { matchNames } });
/** Each hook has a queue of its own, so that one which fails on purpose holds up no other. */
const watching = (name, binding, body = '') =>
  executable({ kubernetes: [{ name, kind: 'ConfigMap', queue: name, ...binding }] }, `${record(name)}\n${body}`);
const metric = (operation) => `echo '${JSON.stringify(operation)}' >>"$METRICS_PATH"`;
const eventsOnly = { executeHookOnSynchronization: false };
const teamA = { labelSelector: { matchLabels: { team: 'a' } } };

const hooks = {
  'start/b.sh': executable({ onStartup: 2 }, `echo '"b"' >>${folder}/order; ${record('startup')}`),
  'start/a.sh': executable({ onStartup: 2 }, `echo '"a"' >>${folder}/order`),
  'start/z.sh': executable({ onStartup: 1 }, `echo '"z"' >>${folder}/order`),
  'common/fn.sh': 'greet() { echo hello from the library; }',
  'library.sh': executable({ onStartup: 3 }, 'source "$SHELL_OPERATOR_HOOKS_DIR/common/fn.sh"; greet'),
  'zero.sh': executable({ onStartup: 3 }, metric({ name: 'seen', action: 'add', value: 0 })),
  'long.sh': executable({ onStartup: 3 }, 'line() { head -c 300000 /dev/zero | tr "\\0" x; }; line; line >&2'),
  'json.sh': executable({ onStartup: 3 }, `echo '{"level": "warn", "msg": "low disk", "free": 3}'`),
  'counter.sh': executable(
    { schedule: [{ name: 'tick', crontab: '* * * * * *', queue: 'counter' }] },
    `${record('counter')}
    ${metric({ name: 'runs', action: 'add', value: 1 })}
    ${metric({ name: 'b', set: 1, group: 'g', labels: { zone: 'x' } })}
    [[ -e ${folder}/counted ]] || ${metric({ name: 'a', set: 1, group: 'g' })}
    touch ${folder}/counted`,
  ),
  'relabel.sh': watching('relabel', { ...eventsOnly, namespace: teamA }),
  'relabel-group.sh': watching('relabel-group', { ...eventsOnly, namespace: teamA, group: 'g' }),
  'nothing.sh': watching('nothing', { kind: 'deploy', nameSelector: { matchNames: ['web'] }, watchEvent: ['Added'] }),
  'deleted.sh': watching('deleted', { ...eventsOnly, kind: 'Deployment', executeHookOnEvent: ['Deleted'] }),
  'batch.sh': watching('batch', { ...eventsOnly, namespace: within('batch') }, 'jq length "$BINDING_CONTEXT_PATH"'),
  'held.sh': watching('held', { namespace: within('held') }, `[[ ! -e ${folder}/hold ]]`),
  'lenient.sh': watching('lenient', { ...eventsOnly, namespace: within('lenient'), allowFailure: true }, 'exit 1'),
  'filter.sh': watching('filter', { namespace: within('filter'), jqFilter: '.data.n | tonumber' }),
  'limited.sh': executable(
    {
      settings: { executionMinInterval: '1h' },
      kubernetes: [{ kind: 'cm', ...eventsOnly, namespace: within('limited'), queue: 'limited', allowFailure: true }],
    },
    record('limited'),
  ),
  'slow.sh': watching(
    'slow',
    { ...eventsOnly, namespace: within('slow') },
    `[[ -e ${folder}/slow.pid ]] || { sleep 99 & echo $! >${folder}/slow.pid; wait; }`,
  ),
  'later.sh': watching('later', { apiVersion: 'later.example.com/v1', kind: 'gadgets' }),
  'twins.sh': executable(
    { kubernetes: ['one', 'two'].map((name) => ({ kind: 'cm', namespace: within(name), queue: 'twins' })) },
    record('twins'),
  ),
  'quiet-first.sh': executable(
    {
      kubernetes: [eventsOnly, {}].map((more) => ({
        kind: 'cm',
        namespace: within('one'),
        group: 'g',
        queue: 'quiet',
        ...more,
      })),
    },
    record('quiet-first'),
  ),
  'group.sh': executable(
    {
      kubernetes: ['one', 'two', 'empty'].map((name) => ({
        name,
        kind: 'ConfigMap',
        namespace: within(name),
        group: 'all',
        queue: 'group',
        jqFilter: '.metadata.name',
        keepFullObjectsInMemory: false,
      })),
    },
    record('group'),
  ),
};

/** One run of the function. Some of the hooks fail on purpose, and then so does the run. */
const run = () => deployed.invoke('events').catch(() => {});
const runUntil = (check) => vi.waitFor(() => run().then(check), { timeout: 60_000, interval: 300 });
const summary = (name) =>
  contexts(name).map(({ type, watchEvent, object }) => (watchEvent ? `${watchEvent} ${object.metadata.name}` : type));
const logOf = (hook) => recordsOf(deployed).filter((each) => each.hook?.startsWith(hook) && each.message);
const valuesOf = (name) => recordsOf(deployed).flatMap((each) => (each._aws && name in each ? each[name] : []));

beforeAll(async () => {
  const { client } = cluster;
  directory = writeProject({
    'podless.yaml': settings,
    ...Object.fromEntries(Object.entries(hooks).map(([name, text]) => [`hooks/${name}`, text])),
  });
  deployed = await deployStack(directory, cluster, ['events', 'reconcile']);
  await deployed.invoke('reconcile');
  writeFileSync(join(folder, 'hold'), '');
  await Promise.all([
    createNamespace(client, 'work'),
    client.create(configMap('first', 'one')),
    client.create(configMap('second', 'two')),
    client.create(configMap('a', 'filter', { n: '1' })),
  ]);
  await run();
});
afterAll(() => deployed?.stop());

describe('at the start', () => {
  test('onStartup hooks run once, by order and then by name', async () => {
    await run();
    expect(contexts('order')).toEqual(['z', 'a', 'b']);
    expect(contexts('startup')).toEqual([{ binding: 'onStartup' }]);
  });

  test('a hook finds its library through SHELL_OPERATOR_HOOKS_DIR', () => {
    expect(logOf('library.sh').at(-1).message).toBe('hello from the library');
  });

  test('a binding that matches nothing gets one empty Synchronization, and the log says so', () => {
    expect(contexts('nothing')).toEqual([{ binding: 'nothing', type: 'Synchronization', objects: [] }]);
    expect(logOf('nothing.sh')[0].message).toBe('running for Synchronization, with 0 objects');
  });

  test('bindings without names each get their own objects', () => {
    const seen = contexts('twins').map(({ binding, objects }) => [binding, objects.map((o) => o.object.metadata.name)]);
    expect(seen).toEqual([
      ['kubernetes', ['first']],
      ['kubernetes', ['second']],
    ]);
  });

  test('a group runs once, with a snapshot of each of its bindings', () => {
    const snapshots = { one: [{ filterResult: 'first' }], two: [{ filterResult: 'second' }], empty: [] };
    expect(contexts('group')).toEqual([{ binding: expect.any(String), type: 'Group', groupName: 'all', snapshots }]);
  });

  test("a binding that skips Synchronization does not suppress its group's", () => {
    expect(summary('quiet-first')).toEqual(['Group']);
  });

  test('events wait until a failing Synchronization succeeds', async () => {
    await cluster.client.create(configMap('early', 'held'));
    await run();
    expect(new Set(summary('held'))).toEqual(new Set(['Synchronization']));
    rmSync(join(folder, 'hold'));
    await runUntil(() => expect(contexts('held').at(-1).objects).toHaveLength(1));
    await cluster.client.create(configMap('late', 'held'));
    await runUntil(() => expect(summary('held').slice(-2)).toEqual(['Synchronization', 'Added late']));
  });
});

describe('output and metrics', () => {
  test('a very long line on both streams is cut for the log, and the hook succeeds', () => {
    const [, ...lines] = logOf('long.sh');
    expect(lines.map(({ level, message }) => [level, message.replace(/^x{16384}/, '')])).toEqual(
      Array(2).fill(['info', '… (283616 more characters)']),
    );
  });

  test('a JSON line becomes one record, with its level, its hook and its binding', () => {
    const expected = { level: 'warn', message: 'low disk', binding: 'onStartup', fields: { free: 3 } };
    expect(logOf('json.sh').at(-1)).toMatchObject(expected);
  });

  test('a counter at zero is published', () => {
    const published = recordsOf(deployed).find((each) => 'seen' in each);
    expect(published).toMatchObject({ seen: 0, hook: 'zero.sh' });
    expect(published._aws.CloudWatchMetrics[0].Metrics).toEqual([{ Name: 'seen', Unit: 'Count' }]);
  });

  test('a counter adds up over runs and processes, and a series that its group leaves out ends', async () => {
    await runUntil(() => expect(contexts('counter').length).toBeGreaterThan(0));
    await deployed.stack.process('events').kill();
    const before = contexts('counter').length;
    await runUntil(() => expect(contexts('counter').length).toBeGreaterThan(before + 1));
    const runs = contexts('counter');
    expect(runs[0]).toEqual({ binding: 'tick', type: 'Schedule' });
    await expect.poll(() => valuesOf('runs').reduce((sum, value) => sum + value)).toBe(runs.length);
    expect([valuesOf('a').length, valuesOf('b').length]).toEqual([1, runs.length]);
    const [{ Dimensions }] = recordsOf(deployed).find((each) => each._aws && 'b' in each)._aws.CloudWatchMetrics;
    expect(Dimensions[0]).toEqual(expect.arrayContaining(['hook', 'zone']));
  });
});

describe('events', () => {
  test('labelling a namespace gives Added, and removing the label Deleted; a group runs each time', async () => {
    const { client } = cluster;
    await createNamespace(client, 'plain');
    await client.create(configMap('inside', 'plain'));
    for (const team of [null, 'a', null]) {
      await client.patch(Namespace, { name: 'plain' }, { metadata: { labels: { team } } });
      await run();
    }
    expect(summary('relabel')).toEqual(['Added inside', 'Deleted inside']);
    expect(contexts('relabel-group').map(({ snapshots }) => snapshots['relabel-group'].length)).toEqual([1, 0]);
  });

  test('an object in a new matching namespace gives one Added', async () => {
    await createNamespace(cluster.client, 'fresh', { team: 'a' });
    await cluster.client.create(configMap('new', 'fresh'));
    await run();
    await run();
    expect(summary('relabel').filter((line) => line.endsWith(' new'))).toEqual(['Added new']);
  });

  test('a binding for Deleted alone gets exactly that', async () => {
    await cluster.client.create(deployment('gone', 'work'));
    await run();
    await cluster.client.delete(Deployment, { name: 'gone', namespace: 'work' });
    await run();
    await run();
    expect(summary('deleted')).toEqual(['Deleted gone']);
  });

  test('changes that come together arrive once each, one to a run', async () => {
    const names = ['a', 'b', 'c'];
    await Promise.all(names.map((name) => cluster.client.create(configMap(name, 'batch'))));
    await run();
    await Promise.all(names.map((name) => cluster.client.delete(ConfigMap, { name, namespace: 'batch' })));
    await run();
    const seen = summary('batch');
    expect([seen.slice(0, 3).sort(), seen.slice(3).sort()]).toEqual(
      ['Added', 'Deleted'].map((type) => names.map((name) => `${type} ${name}`)),
    );
    const lengths = () => logOf('batch.sh').flatMap(({ message }) => Number(message) || []);
    await expect.poll(lengths).toEqual(Array(6).fill(1));
  });

  test('allowFailure drops a failed run', async () => {
    for (const name of ['a', 'b']) {
      await cluster.client.create(configMap(name, 'lenient'));
      await run();
    }
    expect(summary('lenient')).toEqual(['Added a', 'Added b']);
  });

  test('jqFilter hides other changes, its error costs one object, and Deleted keeps the last result', async () => {
    const { client } = cluster;
    const a = { name: 'a', namespace: 'filter' };
    const steps = [
      () => client.patch(ConfigMap, a, { data: { other: 'x' } }),
      () => client.create(configMap('broken', 'filter', { n: 'x' })),
      () => client.patch(ConfigMap, a, { data: { n: '2' } }),
      () => client.delete(ConfigMap, { ...a, name: 'broken' }),
      () => client.delete(ConfigMap, a),
    ];
    for (const step of steps) await step().then(run);
    expect(summary('filter')).toEqual(['Synchronization', 'Modified a', 'Deleted broken', 'Deleted a']);
    const [first, modified, , deleted] = contexts('filter');
    expect([first.objects[0], modified, deleted].map(({ filterResult }) => filterResult)).toEqual([1, 2, 2]);
    expect(
      logOf('filter.sh')
        .map(({ message }) => message)
        .join('\n'),
    ).toMatch(/jqFilter failed on ConfigMap filter\/broken/);
  });

  test('a kind whose CRD comes later is synchronized then', async () => {
    expect(contexts('later')).toEqual([]);
    await cluster.client.create(crd('Gadget', { group: 'later.example.com' }));
    await runUntil(() => expect(summary('later')).toEqual(['Synchronization']));
  });
});

describe('when a run ends', () => {
  /** A short run in a new process, whose rate limits start full. */
  async function briefly() {
    await deployed.stack.process('events').kill();
    await deployed.invoke('events', 7000).catch(() => {});
    // On a busy machine the run may have had no time to release its Lease.
    await cluster.client.patch(
      Lease,
      { name: 'events', namespace: 'podless-test' },
      { spec: { holderIdentity: null } },
    );
  }
  const brieflyUntil = (check) => vi.waitFor(() => briefly().then(check), 90_000);

  test('a hook that is still running is killed with its children, and its event comes again', async () => {
    await cluster.client.create(configMap('a', 'slow'));
    await brieflyUntil(() => expect(contexts('slow.pid')).toHaveLength(1));
    await expect.poll(() => isAlive(contexts('slow.pid')[0])).toBe(false);
    await runUntil(() => expect(summary('slow').slice(-2)).toEqual(['Added a', 'Added a']));
  });

  test('an event that waits for the rate limit is kept, even under allowFailure', async () => {
    await Promise.all(['a', 'b'].map((name) => cluster.client.create(configMap(name, 'limited'))));
    await brieflyUntil(() => expect(summary('limited')).toHaveLength(1));
    await brieflyUntil(() => expect(new Set(summary('limited'))).toEqual(new Set(['Added a', 'Added b'])));
  });
});

test('a namespace that is gone, with its Role, has no objects; its group still runs', async () => {
  const { client } = cluster;
  await client.delete(Namespace, { name: 'empty' });
  for (const { metadata } of await client.list(Role, { namespace: 'empty' })) await client.delete(Role, metadata);
  await client.replace({ ...(await client.get(Namespace, { name: 'empty' })), spec: { finalizers: [] } }, 'finalize');
  await client.create(configMap('third', 'two'));
  const two = [{ filterResult: 'second' }, { filterResult: 'third' }];
  await runUntil(() => expect(contexts('group').at(-1).snapshots).toMatchObject({ two, empty: [] }));
});

test('while listening, namespaces come and go in the selection, and Deleted has the last state', async () => {
  const { client } = cluster;
  writeFiles(directory, { 'podless.yaml': { ...settings, events: { listen: true } } });
  await deployed.redeploy();
  void run();
  const before = contexts('relabel').length;
  const expected = [];
  async function gives(line, change) {
    await change;
    expected.push(line);
    await expect.poll(() => summary('relabel').slice(before)).toEqual(expected);
  }
  await createNamespace(client, 'live', { team: 'a' });
  await gives('Added a', client.create(configMap('a', 'live')));
  await gives('Deleted a', createNamespace(client, 'live'));
  await gives('Added a', createNamespace(client, 'live', { team: 'a' }));
  await gives('Added b', client.create(configMap('b', 'live', { last: 'state' })));
  await gives('Deleted b', client.delete(ConfigMap, { name: 'b', namespace: 'live' }));
  expect(contexts('relabel').at(-1).object.data).toEqual({ last: 'state' });
});
