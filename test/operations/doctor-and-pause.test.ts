import { createHmac } from 'node:crypto';
import { describe, expect, it, onTestFinished } from 'vitest';
import { stackAnnotation } from '../../lib/core/names.ts';
import {
  ClusterRole,
  ConfigMap,
  CustomResourceDefinition,
  Lease,
  Namespace,
  ValidatingWebhookConfiguration,
} from '../../lib/kube/kinds.ts';
import { verdictOf } from '../aws/service.ts';
import { podless } from '../support/cli.ts';
import { useCluster } from '../support/cluster.ts';
import { configMap } from '../support/objects.ts';
import { scratchFolder, writeFiles, writeProject } from '../support/project.ts';
import { startProxy } from '../support/proxy.ts';
import { commandsFor, useDeployedStack, Widget, widget } from './deployed.ts';

const cluster = useCluster();
const { cli, json } = commandsFor(cluster);
const deployed = useDeployedStack(cluster);
const { project, verdict, lab } = deployed;
const troubles = async () => (await lab('doctor')).findings.filter(({ status }) => status !== 'ok');

describe('a deployed stack', () => {
  it('is healthy to doctor, which shows no token', async () => {
    await expect.poll(verdict).toContain('needs a team');
    const { code, stdout } = await cli(project, 'doctor');
    expect(stdout.split('\n').filter((line) => /^(?!ok)\S/.test(line))).toEqual([]);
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
    await Promise.all([deployed.stack.invoke('reconcile'), deployed.stack.invoke('status')]);
    expect(await troubles()).toEqual([]);
  });

  it("moves from the first release's tokens to one for each webhook, with no failed review", async () => {
    const { client } = cluster;
    const [configuration, widgets] = [{ name: 'podless-shop' }, { name: 'widgets.example.com' }];
    const { url, secret } = deployed.stack.stack.endpoint;
    const firstForm = (route) =>
      `${url}/${route}/lab/pdl_${createHmac('sha256', secret).update(`${route}/lab`).digest('base64url').slice(0, 32)}`;
    await client.update(ValidatingWebhookConfiguration, configuration, ({ webhooks: [webhook] }) => {
      webhook.clientConfig.url = `${firstForm('validate')}/hasTeam`;
    });
    await client.update(CustomResourceDefinition, widgets, ({ spec }) => {
      spec.conversion.webhook.clientConfig.url = firstForm('convert');
    });
    async function review() {
      expect(await verdict()).toContain('needs a team');
      expect(await client.get({ ...Widget, apiVersion: 'example.com/v2' }, widget)).toBeDefined();
    }
    expect(await troubles()).toEqual([]);
    await review();
    let isReconciling = true;
    async function reviewMeanwhile() {
      while (isReconciling) await review();
    }
    const reconciled = deployed.stack.invoke('reconcile').finally(() => {
      isReconciling = false;
    });
    await Promise.all([reconciled, reviewMeanwhile()]);
    await review();

    const { webhooks } = await client.get(ValidatingWebhookConfiguration, configuration);
    const { conversion } = (await client.get(CustomResourceDefinition, widgets)).spec;
    expect(webhooks[0].clientConfig.url).not.toContain(firstForm('validate'));
    expect(conversion.webhook.clientConfig.url).toMatch(/\/pdl_[\w-]+\/widgets\.example\.com$/);
    expect(conversion.webhook.clientConfig.url).not.toContain(firstForm('convert'));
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
    await deployed.stack.invoke('reconcile');
    await expect.poll(verdict).toBe('allowed');
    expect(await troubles()).toEqual([
      expect.objectContaining({ status: 'warning', fix: 'podless resume --cluster lab' }),
    ]);
    expect((await lab('resume', '--hook', 'hasTeam')).pause.hooks).toEqual(['tidy']);
    await expect.poll(verdict).toContain('needs a team');
  });

  it('resumes a timed pause by itself, and keeps the parts that have no time', async () => {
    expect((await cli(project, 'pause', '--for', '30')).stderr).toContain('--for: "30" is not a duration');
    const { pause } = await lab('pause', '--webhooks', '--for', '30m');
    expect(Date.parse(pause.until.webhooks) - Date.now()).toBeGreaterThan(20 * 60_000);
    await deployed.stack.invoke('reconcile');
    await expect.poll(verdict).toBe('allowed');
    expect((await troubles())[0].message).toBe(`paused: the webhooks until ${pause.until.webhooks}, the hook tidy`);
    expect((await lab('pause', '--webhooks')).pause).toEqual({ ...pause, until: undefined });
    await lab('pause', '--webhooks', '--for', '1ms');
    await deployed.stack.invoke('reconcile');
    await expect.poll(verdict).toContain('needs a team');
    expect((await troubles())[0].message).toBe('paused: the hook tidy');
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
    expect(await deployed.stack.invoke('events')).toEqual({ lab: { skipped: true } });
    await deployed.stack.invoke('reconcile');
    expect((await cli(scratchFolder(), 'resume', '--name', 'shop')).stdout).toContain('nothing is paused');
    await expect.poll(verdict).toContain('needs a team');
    expect(await cli(project, 'pause', '--name', 'absent')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('is not in the cluster'),
    });
  });

  it('is warned by doctor when a converted kind nears what the watch cache can load', async () => {
    const { client } = cluster;
    const proxy = await startProxy(cluster);
    onTestFinished(proxy.stop);
    for (const name of ['two', 'three']) await client.create({ ...Widget, metadata: { ...widget, name } });
    /** The API server's own answer for three objects, with its count raised. */
    async function warningsAt(count) {
      proxy.fault = async ({ url }) => {
        if (!url.includes('/widgets?')) return undefined;
        const body = await client.api.request({ method: 'GET', path: url });
        body.metadata.remainingItemCount += count - 3;
        return { code: 200, body };
      };
      const { findings } = await commandsFor(proxy).json(project, 'doctor', '--cluster', 'lab');
      return findings.filter(({ check, status }) => check === 'conversion' && status !== 'ok');
    }
    const warning = { status: 'warning', message: expect.stringContaining('widgets.example.com has 4000 objects') };
    expect(await warningsAt(3999)).toEqual([]);
    expect(await warningsAt(4000)).toMatchObject([warning]);

    await client.update(CustomResourceDefinition, { name: 'widgets.example.com' }, ({ spec }) => {
      spec.versions.find(({ storage }) => storage).served = false;
    });
    await expect
      .poll(() => client.api.request({ method: 'GET', path: '/apis/example.com/v1/widgets' }).catch(() => 'gone'))
      .toBe('gone');
    expect(await warningsAt(4000)).toMatchObject([warning]);
  });

  it("is given Serverless commands for its stack's region by doctor", async () => {
    const { client } = cluster;
    const annotations = { [stackAnnotation]: 'shop-prod/eu-north-1/123456789012' };
    await client.patch(Namespace, { name: 'podless-shop' }, { metadata: { annotations } });
    await client.delete(ValidatingWebhookConfiguration, { name: 'podless-shop' });
    await client.delete(Lease, { name: 'status', namespace: 'podless-shop' });
    expect((await troubles()).map(({ fix }) => fix)).toEqual(
      expect.arrayContaining([
        expect.stringContaining('serverless deploy --stage STAGE --region eu-north-1;'),
        expect.stringContaining('serverless logs -f status --stage STAGE --region eu-north-1'),
      ]),
    );
  });
});
