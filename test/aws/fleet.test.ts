import { afterAll, beforeAll, expect, it } from 'vitest';
import { startCluster } from '../../lib/dev/local/cluster.ts';
import { LocalStack } from '../../lib/dev/local/stack.ts';
import { ConfigMap, Lease, ValidatingWebhookConfiguration } from '../../lib/kube/kinds.ts';
import { loadProject } from '../../lib/project/load.ts';
import { podless } from '../support/cli.ts';
import { configMap } from '../support/objects.ts';
import { writeProject } from '../support/project.ts';
import { startProxy } from '../support/proxy.ts';
import { startAws } from './aws.ts';
import { roleOf, startEks } from './eks.ts';
import { checkedMap, teamHook, verdictOf } from './service.ts';

const functions = ['validate', 'reconcile'];
const eks = { near: { name: 'near', region: 'us-east-1' }, far: { name: 'far', region: 'eu-west-1' } };
const clusters = {};
const lines = [];
let aws;
let stack;
let proxy;
let project;

async function install(name, ...args) {
  const { code, stdout, stderr } = await podless(['install', '--cluster', name, '--project', project, ...args], {
    env: aws.env,
  });
  expect(code, stderr).toBe(0);
  return stdout;
}

const roles = ['--roles', functions.map((name) => `${name}=${roleOf(name)}`).join()];

beforeAll(async () => {
  aws = await startAws();
  const starts = {
    near: startEks(aws, eks.near),
    far: startEks(aws, eks.far),
    lab: startCluster({ controllers: true }),
  };
  for (const [name, start] of Object.entries(starts)) clusters[name] = await start;
  proxy = await startProxy(clusters.lab);
  project = writeProject({
    'podless.yaml': {
      name: 'shop',
      values: { message: 'the usual answer' },
      clusters: {
        near: { eks: eks.near },
        far: {
          eks: { ...eks.far, account: '210987654321', ...clusters.far.address },
          values: { message: 'from afar' },
        },
        lab: { kubeconfigPrefix: '/shop/lab', manifests: 'lab', admission: { modes: { hasTeam: 'warn' } } },
      },
    },
    'hooks/team.ts': teamHook(),
    'manifests/all.yaml': configMap('usual'),
    'lab/all.yaml': configMap('lab-only'),
  });
});

afterAll(async () => {
  await Promise.all([stack?.stop(), proxy?.stop(), aws.stop()]);
  await Promise.all(Object.values(clusters).map((cluster) => cluster.stop()));
});

it('install reaches EKS with no kubeconfig, makes access entries once, and stores other credentials in SSM', async () => {
  await install('near', ...roles);
  expect(await install('far', ...roles)).toContain(`created the access entry of ${roleOf('validate')}`);
  expect(await install('far', ...roles)).toContain('nothing had to change');
  expect(aws.accessEntries.get(`eu-west-1 far ${roleOf('validate')}`)).toEqual(['podless:shop:validate']);

  const printed = await install('lab', '--kubeconfig', proxy.kubeconfig, '--region', 'us-east-1');
  const { Type, Value } = aws.parameters.get('us-east-1 /shop/lab/validate');
  expect(Type).toBe('SecureString');
  expect(Value).not.toContain(clusters.lab.token);
  expect(printed).not.toContain(JSON.parse(Value).users[0].user.token);
});

it('one stack serves three clusters by IAM and SSM, each with its own overrides', async () => {
  const loaded = await loadProject(project);
  stack = await LocalStack.start({ name: 'fleet', onLine: (_name, line) => lines.push(line) });
  await stack.deploy({
    project: loaded,
    functions,
    clusters: loaded.clusters.map((settings) => ({ settings, kubeconfig: clusters[settings.cluster.name].kubeconfig })),
    // With no kubeconfigs handed to them, the functions sign in as they would on Lambda.
    env: (name) => ({ ...aws.env, AWS_ACCESS_KEY_ID: name, PODLESS_KUBECONFIGS: '{}' }),
  });
  await stack.process('reconcile').invoke();

  await expect.poll(() => verdictOf(clusters.near.client)).toContain('the usual answer');
  await expect.poll(() => verdictOf(clusters.far.client)).toContain('from afar');
  const warnings = [];
  const lab = clusters.lab.client.with({ onWarning: (warning) => warnings.push(warning) });
  await expect.poll(async () => `${await verdictOf(lab)} ${warnings}`).toMatch(/^allowed .*the usual answer/);
  const applied = Object.values(clusters).map(async ({ client }) =>
    (await client.list(ConfigMap, { namespace: 'default' })).map(({ metadata }) => metadata.name),
  );
  expect(await Promise.all(applied)).toEqual([['usual'], ['usual'], ['lab-only']]);
  expect(lines.join('\n')).not.toMatch(/k8s-aws-v1|eyJ|pdl_\w/);
});

it('publishes the metrics that the alarms watch, under the same dimensions', () => {
  const published = lines.filter((line) => line.includes('"_aws"')).map((line) => JSON.parse(line));
  for (const name of ['GoodRuns', 'CanaryFailures']) {
    const record = published.find((one) => name in one && one.cluster === 'far');
    expect(record).toMatchObject({ function: 'reconcile', project: 'shop' });
    expect(record._aws.CloudWatchMetrics[0]).toMatchObject({
      Namespace: 'podless',
      Dimensions: [['function', 'project', 'cluster']],
    });
  }
});

it('counts hook failures under dimensions that the query of their alarm filters by', async () => {
  expect(await verdictOf(clusters.far.client, { ...checkedMap(), data: { fail: 'yes' } })).toContain('hasTeam: failed');
  const counted = () => lines.find((line) => line.includes('"HookFailures"'));
  await expect.poll(counted).toContain('"cluster":"far"');
  const record = JSON.parse(counted());
  expect(record._aws.CloudWatchMetrics[0].Dimensions).toEqual([expect.arrayContaining(['project', 'cluster', 'hook'])]);
});

it('a cluster that does not answer holds back no other', async () => {
  const others = [clusters.near.client, clusters.far.client];
  const registration = { name: 'podless-shop' };
  const lastSuccess = async (client) =>
    (await client.get(Lease, { name: 'reconcile', namespace: 'podless-shop' })).metadata.annotations[
      'podless.dev/last-success'
    ];
  const before = await Promise.all(others.map(lastSuccess));
  for (const client of others) await client.delete(ValidatingWebhookConfiguration, registration);
  const { promise: silence, resolve: endSilence } = Promise.withResolvers();
  proxy.fault = () => silence;
  const run = stack
    .process('reconcile')
    .invoke()
    .catch((error) => error.message);

  for (const [index, client] of others.entries()) {
    await expect.poll(() => lastSuccess(client)).not.toBe(before[index]);
    expect(await client.get(ValidatingWebhookConfiguration, registration)).toBeDefined();
  }
  expect(await Promise.race([run, 'still waiting'])).toBe('still waiting');
  endSilence({ code: 403 });
  expect(await run).toMatch(/^lab: [^\n]+$/);
});
