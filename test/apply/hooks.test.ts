import { describe, expect, it } from 'vitest';
import { health } from '../../lib/hooks/health.ts';
import { ConfigMap } from '../../lib/kube/kinds.ts';
import { configMap, crd, deployment } from '../support/objects.ts';
import { endJob, instance, job, newProject, rollOut, useProxiedCluster, writtenNames } from './support.ts';

const both = useProxiedCluster();
const { cluster } = both;

/** A run that is out of time as soon as it starts to wait for the object. */
async function applyUntilWaiting(project, manifests, name, options = {}) {
  const stop = new AbortController();
  let reads = 0;
  both.proxy.fault = ({ method, url }) => {
    if (method === 'GET' && url.endsWith(`/${name}`) && ++reads === 4) stop.abort();
  };
  return project.apply(manifests, { stop: stop.signal, ...options }).finally(() => {
    both.proxy.fault = () => undefined;
  });
}

describe('hooks', () => {
  const hook = (name, ns, annotations) => configMap(name, ns, {}, { annotations });

  it('runs them by phase and weight, once for each content, initial or upgrade', async () => {
    const { ns, apply } = await newProject(both);
    const hooks = [
      hook('post', ns, { 'kluctl.io/hook': 'post-deploy' }),
      hook('heavy', ns, { 'kluctl.io/hook': 'pre-deploy', 'kluctl.io/hook-weight': '10' }),
      hook('light', ns, { 'helm.sh/hook': 'pre-install,pre-upgrade', 'helm.sh/hook-weight': '-2' }),
      hook('initial', ns, { 'helm.sh/hook': 'post-install', 'helm.sh/hook-delete-policy': 'hook-succeeded' }),
      hook('upgrade', ns, { 'kluctl.io/hook': 'pre-deploy-upgrade', 'kluctl.io/hook-weight': '9' }),
      hook('never', ns, { 'helm.sh/hook': 'pre-delete' }),
    ];
    const { lines } = await apply([...hooks, configMap('app', ns)]);
    expect(writtenNames(both.proxy)).toEqual(['light', 'heavy', 'app', 'post', 'initial', 'initial']);
    expect(lines).toContain('deleted ConfigMap initial');
    await apply();
    expect(both.proxy.writes()).toEqual([]);
    await cluster.client.delete(ConfigMap, { name: 'app', namespace: ns });
    expect((await apply()).lines).toEqual(['created ConfigMap app']);
    await apply([...hooks, configMap('app', ns, { a: '1' })]);
    expect(writtenNames(both.proxy)).toEqual(['light', 'light', 'upgrade', 'heavy', 'heavy', 'app', 'post', 'post']);
    expect((await apply([configMap('app', ns, { a: '1' })])).lines).toHaveLength(4);
  });

  it('takes objects that were there before for an upgrade', async () => {
    const { ns, apply } = await newProject(both);
    await cluster.client.create(configMap('app', ns));
    await apply([
      configMap('app', ns),
      ...['initial', 'upgrade'].map((when) => hook(when, ns, { 'kluctl.io/hook': `pre-deploy-${when}` })),
    ]);
    expect(writtenNames(both.proxy)).toEqual(['upgrade', 'app']);
  });

  it('still runs the initial hook after a first rollout that failed halfway', async () => {
    const { ns, apply } = await newProject(both);
    const rest = [configMap('app', ns), hook('seed', ns, { 'kluctl.io/hook': 'post-deploy-initial' })];
    expect((await apply([...rest, configMap('Bad', ns)])).lines).toEqual([
      'failed ConfigMap Bad',
      'created ConfigMap app',
    ]);
    expect((await apply(rest)).lines).toEqual(['created ConfigMap seed']);
  });

  it('waits for a Job across runs, and does not start it twice', async () => {
    const project = await newProject(both);
    const migrate = job('migrate', project.ns, { 'kluctl.io/hook': 'pre-deploy' });
    const first = await applyUntilWaiting(project, [migrate, configMap('app', project.ns)], 'migrate');
    expect([first.lines, first.failures]).toEqual([['waiting ConfigMap app', 'waiting Job migrate'], []]);
    await applyUntilWaiting(project, undefined, 'migrate');
    expect(both.proxy.writes()).toEqual([]);
    await endJob(cluster, migrate, 'Complete');
    expect((await project.apply()).lines).toEqual(['created ConfigMap app']);
  });

  it('does not start a hook again that a killed run had just made', async () => {
    const { ns, apply } = await newProject(both);
    both.proxy.fault = ({ method }) => (method === 'PUT' ? { code: 400 } : undefined);
    await apply([hook('once', ns, { 'kluctl.io/hook': 'pre-deploy' }), configMap('app', ns)]);
    expect(writtenNames(both.proxy)).toEqual(['once']);
    both.proxy.reset();
    await apply();
    expect(writtenNames(both.proxy)).toEqual(['app']);
  });

  it('holds its item after a failure, until a person or a change runs it again', async () => {
    const project = await newProject(both);
    const annotations = { 'kluctl.io/hook': 'pre-deploy', 'kluctl.io/hook-delete-policy': 'hook-failed' };
    const migrate = job('migrate', project.ns, annotations);
    await applyUntilWaiting(project, [migrate, configMap('app', project.ns)], 'migrate');
    await endJob(cluster, migrate, 'Failed');
    expect((await project.apply()).lines).toEqual([
      'waiting ConfigMap app',
      'failed Job migrate',
      'deleted Job migrate',
    ]);
    expect((await project.apply()).failures).toEqual([expect.stringContaining('pre-deploy hook: Tested')]);
    expect(both.proxy.writes()).toEqual([]);
    await applyUntilWaiting(project, undefined, 'migrate', { input: { retry: true } });
    await endJob(cluster, migrate, 'Complete');
    expect((await project.apply()).lines).toEqual(['created ConfigMap app']);
  });

  it('gives up at hook-timeout, and does not wait with hook-wait off', async () => {
    const { ns, apply } = await newProject(both);
    const slow = (more) => [job('slow', ns, { 'kluctl.io/hook': 'pre-deploy', ...more }), configMap('app', ns)];
    expect((await apply(slow({ 'kluctl.io/hook-timeout': '200ms' }))).failures).toEqual([
      expect.stringContaining('not ready after 0.2 s'),
    ]);
    expect((await apply(slow({ 'kluctl.io/hook-wait': 'false' }))).lines).toContain('created ConfigMap app');
  });

  it('starts no hook when a failed read hides whether this is an install or an upgrade', async () => {
    const { ns, apply } = await newProject(both);
    await cluster.client.create(configMap('app', ns));
    both.proxy.fault = ({ url }) => (url.includes('labelSelector') ? { code: 400 } : undefined);
    const seed = job('seed', ns, { 'kluctl.io/hook': 'pre-deploy-initial' });
    expect((await apply([seed, configMap('app', ns)])).lines).toEqual(['failed ConfigMap app', 'waiting Job seed']);
    expect(writtenNames(both.proxy)).toEqual([]);
  });

  it("deletes no other project's object to make way for a hook, and runs no hook in a dry run", async () => {
    const [first, second] = [await newProject(both), await newProject(both)];
    await first.apply([configMap('theirs', first.ns)]);
    const annotations = { 'kluctl.io/hook': 'pre-deploy' };
    expect((await second.apply([hook('theirs', first.ns, annotations)])).failures).toEqual([
      expect.stringContaining('belongs to the project'),
    ]);
    expect(writtenNames(both.proxy)).toEqual([]);
    const { lines } = await second.apply([job('migrate', second.ns, annotations)], { dryRun: true, prune: false });
    expect([lines, both.proxy.writes()]).toEqual([['created Job migrate'], []]);
  });

  it('fails a hook that is deleted before it is seen to end', async () => {
    const project = await newProject(both);
    const migrate = job('migrate', project.ns, { 'kluctl.io/hook': 'pre-deploy' });
    await applyUntilWaiting(project, [migrate, configMap('app', project.ns)], 'migrate');
    await cluster.client.delete(migrate, migrate.metadata);
    expect((await project.apply()).lines).toEqual(['waiting ConfigMap app', 'failed Job migrate']);
  });

  it('applies a kind that its hook has installed', async () => {
    const { ns, apply } = await newProject(both);
    const things = crd('Thing', { group: `${ns}.example.com` });
    both.proxy.fault = async ({ method, url }) => {
      if (method !== 'PATCH' || !url.includes('/installer')) return;
      await cluster.client.apply(things);
      await expect.poll(() => cluster.client.served(instance(things))).toBeDefined();
    };
    const { lines } = await apply([
      hook('installer', ns, { 'kluctl.io/hook': 'pre-deploy' }),
      instance(things, 'one', ns),
    ]);
    expect(lines).toEqual(['created ConfigMap installer', 'created Thing one']);
  });
});

it('ends in the same state, with each hook run once, wherever a run is killed', async () => {
  let isKilled = true;
  for (let allowed = 1; isKilled; allowed++) {
    const { ns, apply } = await newProject(both);
    const hook = (name, event, policy) =>
      configMap(name, ns, {}, { annotations: { 'kluctl.io/hook': event, 'kluctl.io/hook-delete-policy': policy } });
    const hooks = [
      hook('pre', 'pre-deploy-upgrade', 'hook-succeeded'),
      hook('post', 'post-deploy-upgrade', 'before-hook-creation'),
    ];
    await apply([configMap('old', ns), configMap('app', ns)]);
    const started = [];
    const killed = new AbortController();
    let writesLeft = allowed;
    both.proxy.fault = ({ method, url }) => {
      if (writesLeft === 0) {
        killed.abort();
        return { code: 400 };
      }
      if (method !== 'GET') writesLeft--;
      if (method === 'PATCH') started.push(/\/(pre|post)\?/.exec(url)?.[1] ?? []);
      return undefined;
    };
    await apply([...hooks, configMap('new', ns), configMap('app', ns, { a: '1' })], { stop: killed.signal });
    isKilled = killed.signal.aborted;
    writesLeft = Number.POSITIVE_INFINITY;
    expect((await apply()).failures).toEqual([]);
    const left = await cluster.client.list(ConfigMap, { namespace: ns });
    expect([left.map(({ metadata }) => metadata.name), started.flat()], `after ${allowed} writes`).toEqual([
      ['app', 'new', 'post'],
      ['pre', 'post'],
    ]);
    both.proxy.reset();
  }
});

describe('waits', () => {
  const staged = (ns, first) => ({
    'deployment.yaml': {
      deployments: [{ path: 'first', ...first }, { barrier: true, message: 'the database' }, { path: 'second' }],
    },
    'first/web.yaml': deployment('web', ns),
    'second/map.yaml': configMap('after', ns),
  });

  it('passes a barrier once the writes before it are done', async () => {
    const { ns, apply } = await newProject(both);
    await apply(staged(ns));
    expect(writtenNames(both.proxy)).toEqual(['web', 'after']);
  });

  it('holds a barrier until an awaited object is ready, in a later run, and only that once', async () => {
    const project = await newProject(both);
    const { ns, apply } = project;
    const { notable } = await applyUntilWaiting(project, staged(ns, { waitReadiness: true }), 'web');
    expect(notable).toMatchObject([
      { name: 'after', action: 'waiting', message: 'behind a barrier: the database' },
      { name: 'web', action: 'created' },
      { name: 'web', action: 'waiting' },
    ]);
    await rollOut(cluster, deployment('web', ns));
    both.proxy.inject(({ url }) => url.endsWith('/web'), { code: 400 });
    expect((await apply()).lines).toEqual(['created ConfigMap after']);
    await rollOut(cluster, deployment('web', ns), 0);
    expect((await apply()).lines).toEqual([]);
  });

  it('counts the time limit from the first run, and goes on if the object recovers', async () => {
    const { ns, apply } = await newProject(both, { waitSeconds: 0.3 });
    const waitReadinessObjects = [{ kind: 'Deployment', name: 'web', namespace: ns }];
    expect((await apply(staged(ns, { waitReadinessObjects }))).failures).toEqual([
      expect.stringContaining('not ready after 0.3 s'),
    ]);
    expect((await apply()).lines).toEqual(['waiting ConfigMap after', 'failed Deployment web']);
    expect(both.proxy.requests.filter(({ url }) => url.endsWith('/web'))).toHaveLength(1);
    await rollOut(cluster, deployment('web', ns));
    expect((await apply()).lines).toEqual(['created ConfigMap after']);
  });

  it("asks the project's health hooks, unless an annotation dictates the answer", async () => {
    const { ns, apply } = await newProject(both);
    const judge = {
      ...health(ConfigMap, ({ data }) => ({ status: data.status, reason: 'it says so' })),
      name: 'judge',
    };
    const awaited = (name, status, more) =>
      configMap(name, ns, { status }, { annotations: { 'kluctl.io/wait-readiness': 'true', ...more } });
    const maps = [
      awaited('bad', 'Failed'),
      awaited('good', 'Normal'),
      awaited('dictated', 'Failed', { 'kluctl.io/is-ready': 'true' }),
    ];
    expect((await apply(maps, { input: { healthHooks: [judge] } })).failures).toEqual([
      `ConfigMap ${ns}/bad: it says so`,
    ]);
  });
});
