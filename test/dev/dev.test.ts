import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { afterEach, describe, expect, test } from 'vitest';
import { readRegistration } from '../../lib/admission/registration/index.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { localConnection } from '../../lib/kube/connection.ts';
import { ClusterRole, Lease, Namespace } from '../../lib/kube/kinds.ts';
import { exec, podless, start, startPodless } from '../support/cli.ts';
import { useCluster } from '../support/cluster.ts';
import { configMap, crd, pod, uniqueName } from '../support/objects.ts';
import { writeFiles, writeProject } from '../support/project.ts';
import { deployStack } from '../support/stack.ts';

const denying = (message) => ({
  'hooks/a.ts': `import { deny, validate } from 'podless'; import { Pod } from 'podless/kinds';
    export const noPods = validate(Pod, () => deny('${message}'));`,
});

const tryPod = (client) =>
  client
    .with({ dryRun: true })
    .create(pod('p'))
    .then(
      () => 'allowed',
      ({ message }) => message,
    );

async function descendantsOf(pid) {
  const { stdout } = await exec('ps', ['-A', '-o', 'pid=,ppid=']);
  const rows = stdout.split('\n').map((row) => row.trim().split(/\s+/).map(Number));
  const below = (parent) => rows.filter(([, ppid]) => ppid === parent).flatMap(([child]) => [child, ...below(child)]);
  return below(pid);
}

// An orphan may stay a zombie, where nothing reaps it.
const isRunning = (pid) => existsSync(`/proc/${pid}`) && !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));

const started = [];
afterEach(() => Promise.all(started.splice(0).map(({ child, done }) => child.kill('SIGKILL') && done)));

async function dev(directory, ...flags) {
  const running = startPodless(['dev', '--project', directory, ...flags]);
  started.push(running);
  const printed = () => running.output.stdout + running.output.stderr;
  await expect.poll(() => running.child.exitCode !== null || /^Ready/m.test(printed())).toBe(true);
  return { ...running, printed };
}

test('dev starts a cluster, reloads, outlives a mistake, and leaves no process when killed', async () => {
  const directory = writeProject(denying('first'));
  const { child, printed } = await dev(directory);
  const client = KubeClient.connect(localConnection({ kubeconfig: join(directory, '.podless/kubeconfig') }));
  expect(await tryPod(client)).toContain('noPods: first');

  writeFiles(directory, { 'hooks/a.ts': 'export const = 1' });
  await expect.poll(printed).toContain('hooks/a.ts:1:14');
  expect(await tryPod(client)).toContain('noPods: first');

  writeFiles(directory, denying('second'));
  await expect.poll(printed).toContain('Reloaded');
  expect(await tryPod(client)).toContain('noPods: second');

  const processes = await descendantsOf(child.pid);
  expect(processes.length).toBeGreaterThan(3);
  child.kill('SIGKILL');
  await expect.poll(() => processes.filter(isRunning)).toEqual([]);
});

describe('on a cluster that it is given', () => {
  const cluster = useCluster();
  const devOn = (directory) => dev(directory, '--kubeconfig', cluster.kubeconfig);

  test('dev takes over from a killed one, and unregisters on exit', async () => {
    const name = uniqueName('shop');
    const directory = writeProject({ 'podless.yaml': { name }, ...denying('no') });
    const killed = await devOn(directory);
    killed.child.kill('SIGKILL');
    await killed.done;
    expect(await tryPod(cluster.client)).toContain('failed calling webhook');

    const { child, done } = await devOn(directory);
    expect(await tryPod(cluster.client)).toContain('noPods: no');
    const doctor = await podless(['doctor', '--project', directory, '--kubeconfig', cluster.kubeconfig]);
    expect(doctor).toMatchObject({ code: 0, stdout: expect.stringContaining('served by dev') });
    child.kill('SIGINT');
    expect(await done).toMatchObject({ code: 0, stderr: '' });
    expect(await readRegistration(cluster.client, name)).toEqual({});
    expect((await cluster.client.list(ClusterRole)).filter(({ metadata }) => metadata.name.includes(name))).toEqual([]);
  });

  test('dev sees the health of a kind that is installed after it started', async () => {
    const { child, done } = await devOn(writeProject({ 'podless.yaml': { name: uniqueName('shop') } }));
    const gadget = { apiVersion: 'later.example/v1', kind: 'Gadget' };
    const application = { apiVersion: 'app.k8s.io/v1beta1', kind: 'Application' };
    const metadata = { name: 'a', namespace: 'default', labels: { app: 'a' } };
    await cluster.client.create(crd('Gadget', { group: 'later.example' }));
    await expect.poll(() => cluster.client.served(gadget)).toBeDefined();
    await cluster.client.create({ ...gadget, metadata });
    const status = { conditions: [{ type: 'Ready', status: 'True' }] };
    await cluster.client.patch(gadget, { ...metadata, subresource: 'status' }, { status });
    const spec = {
      selector: { matchLabels: { app: 'a' } },
      componentKinds: [{ group: 'later.example', kind: 'Gadget' }],
    };
    await cluster.client.create({ ...application, metadata, spec });
    const value = async () =>
      (await cluster.client.get(application, metadata)).metadata.annotations?.['kappnav.status.value'];
    await expect.poll(value).toBe('Normal');
    child.kill('SIGINT');
    await done;
  });

  test('dev leaves it to the user to create a namespace that a hook names', async () => {
    const hook = `import { watch } from 'podless'; import { ConfigMap } from 'podless/kinds';
      export const seen = watch(ConfigMap, { namespaces: ['later'] }, ({ object, log }) => log.info('saw ' + object.metadata.name));`;
    const { child, done, printed } = await devOn(
      writeProject({ 'podless.yaml': { name: uniqueName('shop') }, 'hooks/a.ts': hook }),
    );
    await cluster.client.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'later' } });
    await cluster.client.create(configMap('first', 'later'));
    await expect.poll(printed).toContain('saw first');
    child.kill('SIGINT');
    await done;
  });

  test('with --as-deployed, a run exits when it is done, and only a write that wakes starts the next', async () => {
    const { client } = cluster;
    const name = uniqueName('shop');
    const hooks = `import { watch } from 'podless'; import { ConfigMap } from 'podless/kinds';
      const tell = ({ object, log }) => log.info('saw ' + object.metadata.name);
      export const woken = watch(ConfigMap, { namespaces: ['default'], labels: { by: 'wake' }, wake: true }, tell);
      export const late = watch(ConfigMap, { namespaces: ['default'], labels: { by: 'schedule' } }, tell);`;
    const functions = {
      reconcile: { handler: 'podless/functions/reconcile' },
      events: { handler: 'podless/functions/events', events: [{ schedule: 'rate(1 hour)' }] },
      wake: { handler: 'podless/functions/wake', events: [{ httpApi: 'POST /wake/{proxy+}' }] },
    };
    const service = { service: name, provider: { name: 'aws' }, functions };
    const directory = writeProject({ 'podless.yaml': { name }, 'hooks/a.ts': hooks, 'serverless.yml': service });
    const { child, done, printed } = await dev(directory, '--kubeconfig', cluster.kubeconfig, '--as-deployed');
    const lease = async () => (await client.get(Lease, { name: 'events', namespace: `podless-${name}` }))?.spec;
    await expect.poll(lease).toSatisfy((spec) => spec && !spec.holderIdentity);

    await client.create(configMap('unwaking', 'default', {}, { labels: { by: 'schedule' } }));
    // Plain dev would have started several more runs by now.
    await setTimeout(1000);
    expect([(await lease()).leaseTransitions, printed().includes('saw ')]).toEqual([0, false]);
    // The API server takes a moment to load the webhook.
    const write = () => client.create(configMap(uniqueName('waking'), 'default', {}, { labels: { by: 'wake' } }));
    await expect.poll(() => write().then(printed), { interval: 500 }).toMatch(/saw waking/);
    await expect.poll(printed).toContain('saw unwaking');
    await expect.poll(async () => (await lease()).holderIdentity).toBeUndefined();

    writeFiles(directory, { 'serverless.yml': { ...service, functions: { ...functions, wake: undefined } } });
    await expect.poll(printed).toMatch(/wake.*serverless\.yml|serverless\.yml.*wake/);
    child.kill('SIGINT');
    expect((await done).code).toBe(0);
  });

  test("dev refuses a deployed stack's cluster, and changes nothing in it", async () => {
    const name = uniqueName('shop');
    const directory = writeProject({ 'podless.yaml': { name }, ...denying('deployed') });
    const deployed = await deployStack(directory, cluster, ['validate', 'reconcile'], { name: 'shop-prod' });
    try {
      await deployed.invoke('reconcile');
      const state = () =>
        Promise.all([
          readRegistration(cluster.client, name),
          cluster.client.get(Namespace, { name: `podless-${name}` }),
        ]);
      const before = await state();
      const { done } = await devOn(directory);
      expect(await done).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('served in this cluster by "shop-prod"'),
      });
      expect(await state()).toEqual(before);
      await deployed.invoke('reconcile');
    } finally {
      await deployed.stop();
    }
  });
});

test('a command ends when its launcher is killed', async () => {
  const waiting = `import { untilInterrupted } from './lib/cli/signals.ts';
    const alive = setTimeout(() => {}, 100_000);
    const interrupted = untilInterrupted();
    console.log('waiting');
    await interrupted;
    clearTimeout(alive);
    console.log('cleaned up');`;
  const { child, output, done } = start(process.execPath, ['launcher/script.js', '--input-type=module', '-e', waiting]);
  await expect.poll(() => output.stdout).toContain('waiting');
  child.kill('SIGKILL');
  expect((await done).stdout).toContain('cleaned up');
});

test('the tour shows all five functions at work, and leaves no process', async () => {
  const tour = start(process.execPath, ['scripts/tour.ts']);
  started.push(tour);
  await expect.poll(() => tour.output.stdout + tour.output.stderr).toMatch(/3\. convert|error/);
  const processes = await descendantsOf(tour.child.pid);
  expect(await tour.done).toMatchObject({
    code: 0,
    stderr: '',
    stdout: expect.stringMatching(/Normal.*(Failed|Problem|Warning)/s),
  });
  await expect.poll(() => processes.filter(isRunning)).toEqual([]);
});
