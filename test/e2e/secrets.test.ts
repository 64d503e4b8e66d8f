// Hooks that are careless with a Secret, and everything that someone who may not read it can see.
import { gunzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { digest, digestJson } from '../../lib/core/digest.ts';
import { ConfigMap, Event, Lease, Secret } from '../../lib/kube/kinds.ts';
import { isAllowed } from '../../lib/rbac/live.ts';
import { podless } from '../support/cli.ts';
import { useCluster } from '../support/cluster.ts';
import { errorReference, loggedCause } from '../support/errors.ts';
import { configMap, crd, createNamespace } from '../support/objects.ts';
import { writeProject } from '../support/project.ts';
import { deployStack } from '../support/stack.ts';

const secret = (name, password, labels = {}) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name, namespace: 'shop', labels },
  data: { password: btoa(password) },
});
const passwords = { read: 'hunter2-read', watched: 'hunter2-watched', fetched: 'hunter2-fetched' };
const Gear = (version) => ({ apiVersion: `example.com/${version}`, kind: 'Gear' });
const Application = { apiVersion: 'app.k8s.io/v1beta1', kind: 'Application' };
const manifest = secret('applied', 'hunter2-applied');

const hooks = `
  import { convert, deny, health, mutate, onStartup, schedule, validate, watch } from 'podless';
  import { ConfigMap, Secret } from 'podless/kinds';
  import { writeSync } from 'node:fs';
  const reads = [{ ...Secret, namespace: 'shop', name: 'read' }];
  const on = (hook) => ({ reads, labels: { hook } });
  const password = async (kube) => atob((await kube.get(Secret, { name: 'read', namespace: 'shop' })).data.password);
  // fetch refuses a URL that has credentials, and quotes it. The rest stands for a form that no masking could know.
  const leak = async ({ kube }) => {
    const value = await password(kube);
    await fetch('http://svc:' + value + '@127.0.0.1:1/').catch(({ message }) => {
      throw new Error(message + ' backwards: ' + [...value].reverse().join(''));
    });
  };
  export const validator = validate(ConfigMap, on('validator'), leak);
  export const lenient = validate(ConfigMap, { ...on('lenient'), failurePolicy: 'Ignore' }, leak);
  export const mutator = mutate(ConfigMap, on('mutator'), leak);
  export const denier = validate(ConfigMap, on('denier'), async ({ kube }) => deny('not ' + await password(kube)));
  export const echo = validate(ConfigMap, on('echo'), ({ object }) => deny('no ' + object.data.guess));
  export const converter = convert(${JSON.stringify(Gear('v1'))}, ${JSON.stringify(Gear('v2'))}, { reads }, {
    up: (_gear, context) => leak(context), down: (_gear, context) => leak(context) });
  export const watcher = watch(ConfigMap, on('watcher'), leak);
  export const ticker = schedule('* * * * * *', { reads }, leak);
  export const checker = health(ConfigMap, { reads }, (_object, context) => leak(context));
  export const printer = watch(Secret, { labels: { hook: 'printer' } }, ({ object, log }) => {
    const bytes = Buffer.from(object.data.password, 'base64');
    log.info('printer', { data: object.data, bytes });
    console.log('printer', object, bytes);
    console.error('printer: %s', bytes.toString());
    console.table([{ printer: bytes.toString() }]);
    process.stdout.write('stream: ' + bytes + '\\n');
    writeSync(2, 'descriptor: ' + bytes + '\\n');
  });`;

const shellHook = `#!/usr/bin/env bash
if [[ $1 == --config ]]; then
  echo '{"configVersion":"v1","kubernetes":[{"kind":"Secret","jqFilter":".data","labelSelector":{"matchLabels":{"hook":"printer"}}}]}'
else
  set -e
  echo "kubectl: $(kubectl -n shop get secret fetched -o jsonpath='{.data.password}' | base64 -d)"
  kubectl -n shop get secrets -o yaml
  kubectl -n shop create configmap made-by-kubectl
  kubectl -n shop delete configmap doomed
fi`;

const cluster = useCluster();
const project = writeProject({
  'podless.yaml': { name: 'shop', shell: { reads: [Secret], writes: [{ ...ConfigMap, namespace: 'shop' }] } },
  'hooks/hooks.ts': hooks,
  'hooks/fetch.sh': shellHook,
  'crds/gear.yaml': crd('Gear', { versions: ['v1', 'v2'] }),
  'manifests/all.yaml': [
    manifest,
    {
      ...Application,
      metadata: { name: 'shop', namespace: 'shop' },
      spec: { selector: { matchLabels: { hook: 'watcher' } }, componentKinds: [{ group: '', kind: 'ConfigMap' }] },
    },
  ],
});
const labelled = (hook, data = {}) => configMap(hook, 'shop', data, { labels: { hook } });
/** Everything that the API server told a requester, and that a function returned to Lambda. */
const told = [];
let deployed;

async function send(object) {
  const warnings = [];
  const client = cluster.client.with({ dryRun: true, onWarning: (warning) => warnings.push(warning) });
  const refusal = await client.create(object).then(
    () => undefined,
    ({ message }) => message,
  );
  told.push(refusal, ...warnings);
  return refusal ?? warnings.join();
}

async function stateDocuments() {
  const state = await cluster.client.list(ConfigMap, { namespace: 'podless-shop' });
  return state.flatMap(({ binaryData = {} }) =>
    Object.values(binaryData).map((data) => gunzipSync(Buffer.from(data, 'base64')).toString()),
  );
}

const expectCauseInLog = (text) =>
  expect.poll(() => loggedCause(text, deployed.lines), { message: text }).toContain('http://svc:***@127.0.0.1');

beforeAll(async () => {
  const { client } = cluster;
  await createNamespace(client, 'shop');
  for (const [name, password] of Object.entries(passwords))
    await client.create(secret(name, password, name === 'watched' ? { hook: 'printer' } : {}));
  for (const hook of ['watcher', 'validator', 'doomed']) await client.create(labelled(hook));
  const functions = ['validate', 'mutate', 'convert', 'reconcile', 'events', 'status', 'audit'];
  deployed = await deployStack(project, cluster, functions);
  await deployed.invoke('reconcile');
  const run = async (name) => told.push(await deployed.invoke(name).catch(String));
  await vi.waitFor(
    async () => {
      await run('events');
      expect(told.at(-1)).toContain('ticker');
    },
    { timeout: 60_000, interval: 500 },
  );
  await run('status');
  await run('audit');
  await vi.waitFor(async () => {
    for (const hook of ['validator', 'mutator']) expect(await send(labelled(hook))).toContain('denied');
  }, 60_000);
});
afterAll(() => deployed?.stop());

describe('what a hook throws is only in the log, under the id given to', () => {
  test.each(['validator', 'lenient', 'mutator'])('the requester, by %s', async (hook) => {
    const answer = await send(labelled(hook));
    expect(answer).toMatch(new RegExp(`${hook}: failed: ${errorReference.source}$`));
    await expectCauseInLog(answer);
  });

  test('the requester of a conversion', async () => {
    await expectCauseInLog(await send({ ...Gear('v2'), metadata: { name: 'big', namespace: 'shop' } }));
  });

  test('an Event', async () => {
    const [event] = await cluster.client.list(Event, { namespace: 'shop', fields: { reason: 'HookFailed' } });
    await expectCauseInLog(event.message);
  });

  test('a Lease', async () => {
    const { metadata } = await cluster.client.get(Lease, { name: 'events', namespace: 'podless-shop' });
    const failure = metadata.annotations['podless.dev/last-failure'];
    await expectCauseInLog(failure.slice(failure.indexOf('ticker: ')));
  });

  test("an Application's status", async () => {
    await expectCauseInLog(JSON.stringify(await cluster.client.get(Application, { name: 'shop', namespace: 'shop' })));
  });

  test("an audit's summary", async () => {
    await expectCauseInLog((await stateDocuments()).find((text) => errorReference.test(text)));
  });
});

test('podless audit shows the cause to the person who runs it, with the value masked', async () => {
  const { stdout } = await podless(['audit', '--project', project, '--kubeconfig', cluster.kubeconfig]);
  expect(stdout).toMatch(/validator: failed: .*http:\/\/svc:\*\*\*@/);
});

test("a denial masks what its own hook has read, and tells nothing of another's Secret", async () => {
  expect(await send(labelled('denier'))).toMatch(/denier: not \*\*\*$/);
  const guess = await cluster.client.create(labelled('echo', { guess: passwords.read })).catch(String);
  expect(guess).toContain(`echo: no ${passwords.read}`);
});

test('a shell hook that may read Secrets still writes and deletes with kubectl', async () => {
  const exists = async (name) => Boolean(await cluster.client.get(ConfigMap, { name, namespace: 'shop' }));
  expect([await exists('made-by-kubectl'), await exists('doomed')]).toEqual([true, false]);
});

test('the log has no value that a hook was given or read, however it printed it', () => {
  const log = deployed.lines.join('\n');
  for (const way of ['stream', 'descriptor']) expect(log).toContain(`${way}: ***`);
  for (const printed of ['"data":{"password":"***"},"bytes":"***"', 'printer: ***', 'kubectl: ***', 'password: ***'])
    expect(log).toContain(printed);
  for (const value of [...Object.values(passwords), 'hunter2-applied'])
    for (const form of [value, btoa(value)]) expect(log).not.toContain(form);
  expect(log).not.toContain('68 75 6e 74');
});

test('nothing that is returned or stored has any text of an exception', async () => {
  const stored = await Promise.all([Event, Lease, Application].map((kind) => cluster.client.list(kind)));
  expect(JSON.stringify([told, stored, await stateDocuments()])).not.toMatch(/hunter2|2retnuh|backwards/);
});

describe('stored digests', () => {
  test('cannot be worked out from a guess that is right', async () => {
    const state = (await stateDocuments()).join();
    const { metadata, data } = await cluster.client.get(Secret, { name: 'watched', namespace: 'shop' });
    expect(state).toMatch(/"name":"applied".*?"applied":"\w{16}"/);
    expect(state).not.toContain(digestJson(manifest));
    expect(state).toMatch(/"print":"\$\w{16}"/);
    expect(state).not.toContain(digest(`${metadata.uid}${JSON.stringify(data)}`));
  });

  test('have a key that no function can replace with a Secret of another type', async () => {
    const key = { group: '', resource: 'secrets', name: 'digest-key', namespace: 'podless-shop' };
    const may = (name, verb) => isAllowed(cluster.client, 'shop', name, { ...key, verb });
    expect(await may('reconcile', 'get')).toBe(true);
    for (const verb of ['create', 'delete', 'patch']) expect(await may('reconcile', verb)).toBe(false);
    expect(await may('status', 'get')).toBe(false);
  });

  test('are made again after the key is lost, once podless is installed again', async () => {
    await cluster.client.delete(Secret, { name: 'digest-key', namespace: 'podless-shop' });
    await expect(deployed.invoke('reconcile')).rejects.toThrow('"podless install" creates this Secret');
    const before = await cluster.client.get(Secret, manifest.metadata);
    await deployed.redeploy();
    await deployed.invoke('reconcile');
    expect(await cluster.client.get(Secret, manifest.metadata)).toEqual(before);
  });
});
