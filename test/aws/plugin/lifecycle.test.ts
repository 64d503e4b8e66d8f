import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { readRegistration } from '../../../lib/admission/registration/index.ts';
import { parseRoles } from '../../../lib/aws/auth/access-entries.ts';
import PodlessPlugin from '../../../lib/aws/plugin/index.ts';
import { afterDeploy, beforeDeploy, beforeRemove } from '../../../lib/aws/plugin/lifecycle.ts';
import { functionNames } from '../../../lib/core/names.ts';
import { ConfigMap, CustomResourceDefinition, Namespace } from '../../../lib/kube/kinds.ts';
import { readIdentities } from '../../../lib/rbac/live.ts';
import { commandsFor, settings, useDeployedStack, Widget, widget } from '../../operations/deployed.ts';
import { useCluster } from '../../support/cluster.ts';
import { writeFiles, writeProject } from '../../support/project.ts';
import { deployStack } from '../../support/stack.ts';
import { credentials } from '../aws.ts';
import { serverless, serviceOf, teamHook } from '../service.ts';

const cluster = useCluster();
const { cli, json } = commandsFor(cluster);
const deployed = useDeployedStack(cluster);
const { project, verdict, lab } = deployed;
const hookless = writeProject({ 'podless.yaml': settings });

describe('a deployed stack', () => {
  function isDeployed(secrets = [deployed.stack.stack.endpoint.secret]) {
    // A later release must still read what this one leaves in reconcile's environment.
    const Variables = {
      PODLESS_STACK: 'test-stack',
      PODLESS_URL: 'https://hooks.example',
      PODLESS_TOKEN_GENERATION: '1',
      PODLESS_SECRETS: secrets.join(),
      PODLESS_SERVED: 'shop/lab',
    };
    deployed.aws.functions.set('shop-dev-reconcile', { Environment: { Variables } });
  }
  const passed = { notices: [], warnings: [] };
  const deploy = (edit?) => beforeDeploy(serviceOf(project, edit));
  const withSettings = (more) => writeFiles(project, { 'podless.yaml': { ...settings, ...more } });

  it('is not deployed over while new code lacks permissions', async () => {
    isDeployed();
    writeFiles(project, { 'hooks/team.ts': teamHook("writes: [{ ...Secret, namespace: 'default', name: 'seen' }]") });
    const { code, output } = await serverless(project, ['deploy', '--region', 'us-east-1'], {
      ...deployed.aws.env,
      KUBECONFIG: cluster.kubeconfig,
    });
    expect([code, output]).toEqual([
      1,
      expect.stringContaining(
        'validate: create, delete, get, list, patch, update, watch on secrets named seen in default',
      ),
    ]);
    expect(deployed.aws.calls.filter(({ service }) => ['cloudformation', 's3'].includes(service))).toEqual([]);
    await lab('install');
    expect(await deploy()).toEqual(passed);
  });

  it('is not rotated, or dropped from the fleet, in a way that would lock it', async () => {
    onTestFinished(() => void withSettings({}));
    const { secret } = deployed.stack.stack.endpoint;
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

  it('is checked all the same when serverless.yml has renamed reconcile', async () => {
    onTestFinished(() => void withSettings({}));
    isDeployed();
    deployed.aws.stacks.set('shop-dev', { functions: ['shop-dev-gone', 'shop-dev-reconcile'] });
    withSettings({ deploy: { tokenGeneration: 3 } });
    const rename = ({ functions }) => Object.assign(functions.reconcile, { name: 'shop-dev-sync' });
    await expect(deploy(rename)).rejects.toThrow('may move it only by one');
  });

  it("is looked for with Serverless 4's own credentials, whatever the environment holds", async () => {
    const { provider, functions } = serviceOf(project);
    const keys = { ...credentials, accessKeyId: 'OFTHEPROFILE' };
    const naming = { getLambdaLogicalId: String, getStackName: () => 'shop-dev' };
    const framework = {
      serviceDir: project,
      configurationFilename: 'serverless',
      service: {
        provider,
        functions: Object.fromEntries(Object.entries(functions).map(([key, { definition }]) => [key, definition])),
      },
      classes: { Error },
      configSchemaHandler: { defineCustomProperties() {} },
      getProvider: () => ({
        getStage: () => 'dev',
        getRegion: () => 'us-east-1',
        getCredentials: async () => keys,
        naming,
      }),
    };
    const { hooks } = new PodlessPlugin(framework, { region: 'us-east-1' }, { log: console });
    deployed.aws.calls.length = 0;
    hooks.initialize();
    await hooks['before:aws:deploy:deploy:createStack']();
    expect(deployed.aws.calls.map(({ headers }) => /Credential=(\w+)/.exec(headers.authorization)[1])).toEqual([
      'OFTHEPROFILE',
    ]);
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
    await deployed.stack.invoke('events');
  });

  it('is told how to let its roles into a cluster of another region', async () => {
    const clusters = { far: { context: 'gone', eks: { name: 'far', region: 'eu-west-1' } } };
    const service = serviceOf(writeProject({ 'podless.yaml': { name: 'shop', clusters } }));
    const roleOf = (name) => `arn:aws:iam::123456789012:role/a,${name}`;
    for (const name of functionNames)
      deployed.aws.functions.set(`shop-dev-${name}`, {
        ...deployed.aws.functions.get(`shop-dev-${name}`),
        Role: roleOf(name),
      });
    const [, roles] = /podless install --roles (\S+) --cluster far/.exec((await afterDeploy(service)).notices.join());
    expect([...parseRoles(roles)]).toEqual(
      ['validate', 'mutate', 'convert', 'page', 'reconcile', 'status'].map((name) => [name, roleOf(name)]),
    );
  });

  it('is left alone by the removal of another stack, or of one that skips it', async () => {
    const { Variables } = deployed.aws.functions.get('shop-dev-reconcile').Environment;
    Variables.PODLESS_STACK = 'other-stack';
    expect((await deploy()).warnings).toEqual([expect.stringContaining('lab is served by "test-stack"')]);
    expect((await beforeRemove(serviceOf(project))).notices).toEqual(['podless: this stack does not serve lab']);
    expect(await afterDeploy(serviceOf(hookless))).toEqual(passed);
    isDeployed();
    vi.stubEnv('PODLESS_SKIP_CLUSTERS', 'edge, lab');
    expect(await beforeRemove(serviceOf(project))).toEqual(passed);
    vi.stubEnv('PODLESS_SKIP_CLUSTERS', undefined);
    expect((await readRegistration(cluster.client, 'shop')).validate).toBeDefined();
    expect((await cluster.client.get(Widget, widget)).metadata.finalizers).toHaveLength(1);
  });

  it('is uninstalled before its removal, keeps its data, and is not registered again by a reconcile that runs on', async () => {
    const { client } = cluster;
    expect((await client.get(Widget, widget)).metadata.finalizers).toHaveLength(1);
    expect((await beforeRemove(serviceOf(project))).notices).toEqual(['podless: uninstalled from lab']);
    await expect(deployed.stack.invoke('reconcile')).rejects.toThrow(/Unauthorized|forbidden/);
    await deployed.stack.stop();
    deployed.stack = undefined;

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

describe('a stack whose first deploy is not complete', () => {
  const folder = writeProject({ 'podless.yaml': { ...settings, name: 'first' }, 'hooks/team.ts': teamHook() });
  const registration = () => readRegistration(cluster.client, 'first');
  const remove = () => beforeRemove({ ...serviceOf(folder), stackName: 'first-dev' });

  it('registers nothing until it is, and is uninstalled even if its functions are gone', async () => {
    const { aws } = deployed;
    aws.functions.clear();
    await json(folder, 'install', '--cluster', 'lab');
    expect((await remove()).notices).toEqual(['podless: this stack does not serve lab']);
    expect(await readIdentities(cluster.client, 'first')).not.toEqual([]);

    const options = { name: 'first-dev/us-east-1/123456789012', env: { PODLESS_STACK_ID: 'id' } };
    const stack = await deployStack(folder, { lab: cluster }, ['validate', 'reconcile'], options);
    onTestFinished(stack.stop);
    const reconcileWhile = (status) => aws.stacks.set('id', { status }) && stack.invoke('reconcile');
    await expect(stack.invoke('reconcile')).rejects.toThrow('cloudformation:DescribeStacks');
    for (const status of ['UPDATE_IN_PROGRESS', 'UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS'])
      expect(await reconcileWhile(status)).toEqual({ lab: { skipped: true } });
    await expect(reconcileWhile('UPDATE_ROLLBACK_FAILED')).rejects.toThrow('repair it in CloudFormation');
    expect(await registration()).toEqual({});
    await reconcileWhile('UPDATE_COMPLETE');
    expect((await registration()).validate).toBeDefined();

    expect((await remove()).notices).toEqual(['podless: uninstalled from lab']);
    expect(await registration()).toEqual({});
  });
});
