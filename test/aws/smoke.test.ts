import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { ClusterRole, CustomResourceDefinition, ValidatingWebhookConfiguration } from '../../lib/kube/kinds.ts';
import { exec, start } from '../support/cli.ts';
import { startAws } from './aws.ts';
import { startCloud } from './cloud.ts';
import { startEks } from './eks.ts';

// Not the region of the environment, nor Serverless's default.
const region = 'eu-west-1';
let aws;
let cloud;
let cluster;

beforeAll(async () => {
  aws = await startAws();
  [cloud, cluster] = await Promise.all([startCloud(aws, region), startEks(aws, { name: 'prod', region })]);
});
afterAll(() => Promise.all([cloud?.stop(), cluster?.stop(), aws.stop()]));

it('the smoke test deploys, rotates and removes a stack, on stand-ins for AWS', { timeout: 400_000 }, async () => {
  const args = ['scripts/smoke-aws.ts', '--region', region, '--eks', 'prod'];
  const { done } = start(process.execPath, args, { env: cloud.env });
  while (!(await Promise.race([done, sleep(1000)]))) await cloud.tick();

  const { code, stdout, stderr } = await done;
  expect(code, stdout + stderr).toBe(0);
  expect(stdout).toMatch(
    /ok {2}a shell hook[\s\S]*ok {2}the API server skips[\s\S]*ok {2}a write wakes[\s\S]*ok {2}doctor[\s\S]*ok {2}the tokens rotate with no failed review[\s\S]*ok {2}remove/,
  );
  expect(
    (await cluster.client.list(CustomResourceDefinition)).filter(({ metadata }) => /smoke/.test(metadata.name)),
  ).toEqual([]);
  expect(cloud.resources()).toEqual({});
  expect(await cluster.client.list(ValidatingWebhookConfiguration)).toEqual([]);
  expect((await cluster.client.list(ClusterRole)).filter(({ metadata }) => /smoke/.test(metadata.name))).toEqual([]);
  expect(stdout + stderr + cloud.lines.join('\n')).not.toMatch(/k8s-aws-v1|pdl_\w/);
});

it('the smoke test touches nothing unless it is told which cluster', async () => {
  aws.calls.length = 0;
  const { code, stderr } = await exec(process.execPath, ['scripts/smoke-aws.ts', '--region', region], {
    env: cloud.env,
  });
  expect([code, stderr, aws.calls]).toEqual([2, expect.stringContaining('--eks or --context'), []]);
});
