import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { readRegistration } from '../../lib/admission/registration/index.ts';
import { parseRoles } from '../../lib/aws/auth/access-entries.ts';
import { afterDeploy, beforeDeploy, beforeRemove } from '../../lib/aws/plugin/lifecycle.ts';
import { functionNames } from '../../lib/core/names.ts';
import { parseYaml } from '../../lib/core/yaml/index.ts';
import {
  ClusterRole,
  ClusterRoleBinding,
  ConfigMap,
  CustomResourceDefinition,
  Lease,
  Namespace,
  ValidatingWebhookConfiguration,
} from '../../lib/kube/kinds.ts';
import { isAllowed, readIdentities } from '../../lib/rbac/live.ts';
import { startAws } from '../aws/aws.ts';
import { serverless, serviceFile, serviceOf, teamHook, verdictOf } from '../aws/service.ts';
import { podless } from '../support/cli.ts';
import { useCluster } from '../support/cluster.ts';
import { configMap, crd } from '../support/objects.ts';
import { scratchFolder, writeFiles, writeProject } from '../support/project.ts';
import { deployStack } from '../support/stack.ts';

const cluster = useCluster();

const cli = (project, ...args) => podless([...args, '--project', project, '--kubeconfig', cluster.kubeconfig]);

async function json(project, ...args) {
  const { stdout, stderr } = await cli(project, ...args, '--json');
  expect(stdout, stderr).not.toBe('');
  return JSON.parse(stdout);
}

/** `may('shop', 'validate', 'get secrets', { namespace })` */
function may(project, name, request, scope = {}) {
  const [verb, resource, group = ''] = request.split(' ');
  return isAllowed(cluster.client, project, name, { verb, resource, group, ...scope });
}

describe('install', () => {
  const hooks = (reads) => `
    import { mutate, schedule, validate } from 'podless';
    import { ConfigMap, Deployment, Namespace, Pod, RoleBinding, Secret } from 'podless/kinds';
    export const a = validate(ConfigMap, { reads: [${reads}] }, () => {});
    export const b = schedule('* * * * *', { writes: [Deployment, RoleBinding, { ...Pod, subresource: 'eviction' }] }, () => {});`;
  const key = { name: 'key', namespace: 'not-yet' };
  const project = writeProject({
    'podless.yaml': { name: 'rights' },
    'hooks/all.ts': hooks("Namespace, { ...Secret, namespace: 'not-yet', name: 'key' }"),
  });

  it('gives each function what its own hooks declare, and no more', async () => {
    const { code, stderr } = await cli(project, 'install');
    expect(code, stderr).toBe(0);
    expect(stderr).toContain('b writes RBAC objects');
    const cases = [
      [true, 'validate', 'list namespaces'],
      [true, 'validate', 'get secrets', key],
      [false, 'validate', 'get secrets', { ...key, name: 'other' }],
      [false, 'validate', 'get secrets', { ...key, namespace: 'default' }],
      [false, 'validate', 'patch namespaces'],
      [false, 'validate', 'get deployments apps'],
      [false, 'mutate', 'list namespaces'],
      [true, 'events', 'patch deployments/status apps'],
      [false, 'events', 'patch deployments/scale apps'],
      [true, 'events', 'create pods/eviction'],
      [false, 'events', 'delete pods'],
      [false, 'events', 'bind clusterroles rbac.authorization.k8s.io'],
      [false, 'events', 'update leases coordination.k8s.io', { name: 'reconcile', namespace: 'podless-rights' }],
      [false, 'reconcile', 'patch validatingwebhookconfigurations admissionregistration.k8s.io', { name: 'other' }],
      [false, 'reconcile', 'list secrets'],
      [false, 'status', 'list secrets'],
      [false, 'page', 'list pods'],
    ];
    for (const [allowed, ...request] of cases) expect(await may('rights', ...request), request.join()).toBe(allowed);
  });

  it('changes nothing a second time, and restores what was deleted', async () => {
    expect((await json(project, 'install')).changes).toEqual([]);
    await cluster.client.delete(ClusterRoleBinding, { name: 'podless:rights:validate' });
    expect((await json(project, 'install')).changes).toEqual(['created ClusterRoleBinding podless:rights:validate']);
  });

  it('prints the same objects with no cluster', async () => {
    const { stdout } = await podless(['install', '--print', '--project', project]);
    const printed = parseYaml(stdout, 'stdout').map(({ value }) => value);
    const live = await readIdentities(cluster.client, 'rights');
    expect(printed).toHaveLength(live.length + 1);
    for (const object of printed.slice(1))
      expect(live).toContainEqual(
        expect.objectContaining({ ...object, metadata: expect.objectContaining(object.metadata) }),
      );
  });

  it('finds and removes an identity in its first stored form', async () => {
    const labels = { 'podless.dev/rights-of': 'rights', 'podless.dev/function': 'mutate' };
    await cluster.client.create({
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'Role',
      metadata: { name: 'podless:rights:mutate', namespace: 'default', labels },
      rules: [{ apiGroups: [''], resources: ['secrets'], verbs: ['get'] }],
    });
    expect((await json(project, 'install')).changes).toEqual(['deleted Role default/podless:rights:mutate']);
  });

  it('keeps the rights of deployed code until it is told to prune', async () => {
    const claimed = { metadata: { annotations: { 'podless.dev/stack': 'prod' } } };
    await cluster.client.patch(Namespace, { name: 'podless-rights' }, claimed);
    writeFiles(project, { 'hooks/all.ts': hooks('Pod') });
    expect((await json(project, 'install')).surplus).toContain(
      'validate: get, list, watch on secrets named key in not-yet',
    );
    expect([await may('rights', 'validate', 'get secrets', key), await may('rights', 'validate', 'get pods')]).toEqual([
      true,
      true,
    ]);
    await json(project, 'install', '--prune');
    await expect.poll(() => may('rights', 'validate', 'get secrets', key)).toBe(false);
    await cluster.client.patch(
      Namespace,
      { name: 'podless-rights' },
      { metadata: { labels: { 'podless.dev/project': null } } },
    );
  });
});

describe('a deployed stack', () => {
  const Widget = { apiVersion: 'example.com/v1', kind: 'Widget' };
  const settings = { name: 'shop', clusters: { lab: { kubeconfigPrefix: '/shop/lab' } } };
  const hookless = writeProject({ 'podless.yaml': settings });
  const project = writeProject({
    'podless.yaml': settings,
    'crds/widget.yaml': crd('Widget', { versions: ['v1', 'v2'] }),
    'manifests/kept.yaml': configMap('kept'),
    'hooks/team.ts': teamHook(),
    'hooks/widget.ts': `
      import { convert, watch } from 'podless';
      const Widget = ${JSON.stringify(Widget)};
      export const toV2 = convert(Widget, { ...Widget, apiVersion: 'example.com/v2' }, { up: (w) => w, down: (w) => w });
      export const tidy = watch(Widget, { finalizer: true }, () => {});`,
    ...serviceFile(),
  });
  const widget = { name: 'one', namespace: 'default' };
  const verdict = () => verdictOf(cluster.client);
  const lab = (...args) => json(project, ...args, '--cluster', 'lab');
  const troubles = async () => (await lab('doctor')).findings.filter(({ status }) => status !== 'ok');
  let stack;
  let aws;

  beforeAll(async () => {
    aws = await startAws();
    for (const [name, value] of Object.entries({ ...aws.env, KUBECONFIG: cluster.kubeconfig })) vi.stubEnv(name, value);
    await lab('install');
    stack = await deployStack(project, { lab: cluster }, [...functionNames]);
    await stack.invoke('reconcile');
    await cluster.client.create({ ...Widget, metadata: widget });
    for (const name of ['reconcile', 'events', 'status', 'audit']) await stack.invoke(name);
  });
  afterAll(() => Promise.all([stack?.stop(), aws.stop(), vi.unstubAllEnvs()]));

  it('is healthy to doctor, which shows no token', async () => {
    await expect.poll(verdict).toContain('needs a team');
    const { code, stdout } = await cli(project, 'doctor');
    expect(stdout.split('\n').filter((line) => line && !line.startsWith('ok'))).toEqual([]);
    expect(stdout).toMatch(
      /served by test-stack[\s\S]*validate is registered[\s\S]*convert is registered[\s\S]*audit: its last good run/,
    );
    expect(stdout).not.toContain('pdl_');
    expect(code).toBe(0);
  });

  it('has each fault found by doctor, with its fix', async () => {
    const { client } = cluster;
    await client.delete(ClusterRole, { name: 'podless:shop:validate' });
    await client.delete(ValidatingWebhookConfiguration, { name: 'podless-shop' });
    const annotations = { 'podless.dev/last-success': new Date(Date.now() - 3_600_000).toISOString() };
    await client.patch(Lease, { name: 'status', namespace: 'podless-shop' }, { metadata: { annotations } });
    expect(await troubles()).toEqual([
      {
        check: 'rights',
        status: 'problem',
        message: expect.stringContaining('validate: get, list, watch on namespaces'),
        fix: 'podless install --cluster lab',
      },
      expect.objectContaining({ check: 'webhooks', message: 'the validate webhooks are not registered' }),
      expect.objectContaining({ check: 'runs', message: expect.stringMatching(/status has stopped.* 6\d min/) }),
    ]);
    await lab('install');
    await Promise.all([stack.invoke('reconcile'), stack.invoke('status')]);
    expect(await troubles()).toEqual([]);
  });

  it('is never taken for another cluster', async () => {
    expect((await cli(project, 'install')).stderr).toContain('is the cluster "lab": pass --cluster lab');
    const other = writeProject({ 'podless.yaml': { name: 'shop', clusters: { prod: { kubeconfigPrefix: '/p' } } } });
    expect(await cli(other, 'uninstall', '--cluster', 'prod')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('is the cluster "lab", not "prod"'),
    });
    writeFiles(other, { 'podless.yaml': { name: 'new', clusters: { prod: { kubeconfigPrefix: '/p' } } } });
    const ambient = await podless(['install', '--cluster', 'prod', '--project', other], {
      env: { KUBECONFIG: cluster.kubeconfig },
    });
    expect(ambient).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('is the current context, and may not be "prod"'),
    });
    expect(await cluster.client.get(Namespace, { name: 'podless-new' })).toBeUndefined();
  });

  it('pauses one hook through a reconcile, and refuses a misspelt one', async () => {
    expect(await cli(project, 'pause', '--hook', 'hasTaem')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('did you mean "hasTeam"'),
    });
    expect((await lab('pause', '--hook', 'hasTeam', '--hook', 'tidy')).pause.hooks).toEqual(['hasTeam', 'tidy']);
    expect((await cluster.client.get(ConfigMap, { name: 'pause', namespace: 'podless-shop' })).data).toEqual({
      format: '1',
      all: 'false',
      webhooks: 'false',
      apply: 'false',
      hooks: 'hasTeam\ntidy',
    });
    await stack.invoke('reconcile');
    await expect.poll(verdict).toBe('allowed');
    expect(await troubles()).toEqual([
      expect.objectContaining({ status: 'warning', fix: 'podless resume --cluster lab' }),
    ]);
    expect((await lab('resume', '--hook', 'hasTeam')).pause.hooks).toEqual(['tidy']);
    await expect.poll(verdict).toContain('needs a team');
  });

  it('pauses with no project at hand, though its dead webhook blocks every write', async () => {
    await cluster.client.update(ValidatingWebhookConfiguration, { name: 'podless-shop' }, ({ webhooks: [webhook] }) => {
      webhook.clientConfig.url = webhook.clientConfig.url.replace(/pdl_[\w-]+/, `pdl_${'x'.repeat(32)}`);
      Object.assign(webhook, { namespaceSelector: {}, objectSelector: {}, matchConditions: [] });
    });
    await expect
      .poll(() => verdictOf(cluster.client, configMap('x', 'podless-shop')))
      .toContain('failed calling webhook');
    expect(await troubles()).toContainEqual(
      expect.objectContaining({ check: 'webhooks', fix: expect.stringContaining('pause --webhooks') }),
    );
    expect((await json(scratchFolder(), 'pause')).pause).toMatchObject({ all: true, hooks: ['tidy'] });
    await expect.poll(verdict).toBe('allowed');
    expect(await stack.invoke('events')).toEqual({ lab: { skipped: true } });
    await stack.invoke('reconcile');
    expect((await cli(scratchFolder(), 'resume', '--name', 'shop')).stdout).toContain('nothing is paused');
    await expect.poll(verdict).toContain('needs a team');
    expect(await cli(project, 'pause', '--name', 'absent')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('is not in the cluster'),
    });
  });

  function isDeployed(secrets = [stack.stack.endpoint.secret]) {
    // A later release must still read what this one leaves in reconcile's environment.
    const Variables = {
      PODLESS_STACK: 'test-stack',
      PODLESS_URL: 'https://hooks.example',
      PODLESS_TOKEN_GENERATION: '1',
      PODLESS_SECRETS: secrets.join(),
      PODLESS_SERVED: 'shop/lab',
    };
    aws.functions.set('shop-dev-reconcile', { Environment: { Variables } });
  }
  const passed = { notices: [], warnings: [] };
  const deploy = (edit?) => beforeDeploy(serviceOf(project, edit));
  const withSettings = (more) => writeFiles(project, { 'podless.yaml': { ...settings, ...more } });

  it('is not deployed over while new code lacks rights', async () => {
    isDeployed();
    writeFiles(project, { 'hooks/team.ts': teamHook("writes: [{ ...Secret, namespace: 'default', name: 'seen' }]") });
    const { code, output } = await serverless(project, ['deploy'], { ...aws.env, KUBECONFIG: cluster.kubeconfig });
    expect([code, output]).toEqual([
      1,
      expect.stringContaining(
        'validate: create, delete, get, list, patch, update, watch on secrets named seen in default',
      ),
    ]);
    expect(aws.calls.filter(({ service }) => ['cloudformation', 's3'].includes(service))).toEqual([]);
    await lab('install');
    expect(await deploy()).toEqual(passed);
  });

  it('is not rotated, or dropped from the fleet, in a way that would lock it', async () => {
    onTestFinished(() => void withSettings({}));
    const { secret } = stack.stack.endpoint;
    withSettings({ deploy: { tokenGeneration: 2 } });
    isDeployed(['current', secret, 'next']);
    await expect(deploy()).rejects.toThrow('has not taken up the last token rotation');
    isDeployed([secret, 'old', 'next']);
    expect(await deploy()).toEqual(passed);
    withSettings({ deploy: { tokenGeneration: 3 } });
    await expect(deploy()).rejects.toThrow('may move it only by one');
    withSettings({ clusters: {} });
    await expect(deploy()).rejects.toThrow('PODLESS_SKIP_CLUSTERS=lab');
  });

  it('holds back a deploy by being out of reach only if tokens would change', async () => {
    onTestFinished(() => void withSettings({}));
    const clusters = { lab: { ...settings.clusters.lab, context: 'gone' } };
    withSettings({ clusters });
    expect((await deploy()).warnings).toEqual([expect.stringContaining('lab could not be checked')]);
    await expect(beforeRemove(serviceOf(project))).rejects.toThrow('the stack stays');
    withSettings({ clusters, deploy: { tokenGeneration: 2 } });
    await expect(deploy()).rejects.toThrow('To rotate tokens regardless');
  });

  const storedAs = (storedVersions) =>
    cluster.client.patch(
      CustomResourceDefinition,
      { name: 'widgets.example.com', subresource: 'status' },
      { status: { storedVersions } },
    );

  it('keeps its converter while stored objects need it', async () => {
    await storedAs(['v2', 'v1']);
    expect(await cli(project, 'uninstall')).toMatchObject({ code: 1, stderr: expect.stringContaining('stored as v2') });
    await expect(beforeRemove(serviceOf(project))).rejects.toThrow('stored as v2');
    expect(await deploy()).toEqual(passed);
    await expect(beforeDeploy(serviceOf(hookless))).rejects.toThrow('stored as v2');
    expect(await verdict()).toContain('needs a team');
    await storedAs(['v1']);
  });

  it('keeps a function that it still calls', async () => {
    const without = serviceOf(hookless, ({ functions }) => delete functions.validate);
    await expect(beforeDeploy(without)).rejects.toThrow('it still calls validate');
  });

  it('loses the finalizers of a hook that goes with its function', async () => {
    const finalizers = async () => (await cluster.client.get(Widget, widget)).metadata.finalizers;
    await afterDeploy(serviceOf(project));
    expect(await finalizers()).toHaveLength(1);
    expect(await afterDeploy(serviceOf(hookless))).toEqual(passed);
    expect(await finalizers()).toBeUndefined();
    await stack.invoke('events');
  });

  it('is told how to let its roles into a cluster of another region', async () => {
    const clusters = { far: { context: 'gone', eks: { name: 'far', region: 'eu-west-1' } } };
    const service = serviceOf(writeProject({ 'podless.yaml': { name: 'shop', clusters } }));
    const roleOf = (name) => `arn:aws:iam::123456789012:role/a,${name}`;
    for (const name of functionNames)
      aws.functions.set(`shop-dev-${name}`, { ...aws.functions.get(`shop-dev-${name}`), Role: roleOf(name) });
    const [, roles] = /podless install --roles (\S+) --cluster far/.exec((await afterDeploy(service)).notices.join());
    expect([...parseRoles(roles)]).toEqual(
      ['validate', 'mutate', 'convert', 'page', 'reconcile', 'status'].map((name) => [name, roleOf(name)]),
    );
  });

  it('is unhooked before its removal, keeps its data, and is not hooked again by a reconcile that runs on', async () => {
    const { client } = cluster;
    expect((await client.get(Widget, widget)).metadata.finalizers).toHaveLength(1);
    expect((await beforeRemove(serviceOf(project))).notices).toEqual(['podless: unhooked lab']);
    await expect(stack.invoke('reconcile')).rejects.toThrow(/Unauthorized|forbidden/);
    await stack.stop();
    stack = undefined;

    expect(await readRegistration(client, 'shop')).toEqual({});
    expect(await readIdentities(client, 'shop')).toEqual([]);
    expect((await client.get(CustomResourceDefinition, { name: 'widgets.example.com' })).spec.conversion).toEqual({
      strategy: 'None',
    });
    expect((await client.get(Widget, widget)).metadata.finalizers).toBeUndefined();
    expect(await client.get(ConfigMap, { name: 'kept', namespace: 'default' })).toBeDefined();
    expect((await client.get(Namespace, { name: 'podless-shop' })).metadata.annotations).toBeUndefined();
    expect((await json(project, 'uninstall')).changes).toEqual([]);
  });
});
