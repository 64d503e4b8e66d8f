import * as fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { eksConnection, eksToken } from '../../../lib/aws/auth/eks.ts';
import { callAws } from '../../../lib/aws/auth/request.ts';
import { ssmConnection } from '../../../lib/aws/auth/ssm.ts';
import { freePort } from '../../../lib/dev/local/cluster.ts';
import { tokenKubeconfig } from '../../../lib/kube/token-kubeconfig.ts';
import { podless } from '../../support/cli.ts';
import { writeProject } from '../../support/project.ts';
import { credentials, sdkToken, startAws } from '../aws.ts';

it("an EKS token equals the AWS SDK's for the same key and time", async () => {
  const base64 = fc.base64String({ minLength: 8, maxLength: 400 });
  const cluster = fc.record({
    name: fc.stringMatching(/^[A-Za-z\d][\w-]{0,30}$/),
    region: fc.constantFrom('us-east-1', 'eu-west-1', 'us-gov-west-1', 'cn-north-1'),
  });
  const keys = fc.record(
    { accessKeyId: fc.stringMatching(/^A[A-Z\d]{19}$/), secretAccessKey: base64, sessionToken: base64 },
    { requiredKeys: ['accessKeyId', 'secretAccessKey'] },
  );
  const time = fc.date({ min: new Date('2020-01-01'), max: new Date('2090-01-01'), noInvalidDate: true });
  await fc.assert(
    fc.asyncProperty(cluster, keys, time, async (eks, given, at) => {
      expect(eksToken(eks, given, at)).toBe(await sdkToken(eks, { ...given }, at));
    }),
  );
});

it('an EKS token is kept for five minutes, or until it is refused', async () => {
  const cluster = { name: 'far', region: 'eu-west-1', endpoint: 'https://127.0.0.1:1', ca: 'AAAA' };
  const connection = await eksConnection(cluster, async () => credentials);
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  async function tokenAfter(minutes, refused = false) {
    vi.setSystemTime(Date.now() + minutes * 60_000);
    return (await connection.requestOptions(refused)).headers.authorization;
  }
  const tokens = [await tokenAfter(0), await tokenAfter(4), await tokenAfter(2), await tokenAfter(1, true)];
  expect(tokens.map((token) => tokens.indexOf(token))).toEqual([0, 0, 2, 3]);
});

describe('calls to AWS', () => {
  let aws;
  const caller = { region: 'eu-west-1', credentials: async () => credentials };
  const store = (Value) => aws.parameters.set('eu-west-1 /shop/lab/validate', { Value });

  beforeAll(async () => {
    aws = await startAws();
    vi.stubEnv('AWS_ENDPOINT_URL', aws.env.AWS_ENDPOINT_URL);
  });
  afterAll(() => {
    aws.stop();
    vi.unstubAllEnvs();
  });

  it('are retried when throttled or failing', async () => {
    aws.clusters.set('eu-west-1 prod', { endpoint: 'https://127.0.0.1:1', certificateAuthority: { data: 'AAAA' } });
    aws.faults.push({ status: 429 }, { status: 503 }, { status: 400, body: { __type: 'ThrottlingException' } });
    const connection = await eksConnection({ name: 'prod', region: 'eu-west-1' }, caller.credentials);
    expect(connection.server.origin).toBe('https://127.0.0.1:1');
  });

  it('say how to use a profile that needs an MFA code', async () => {
    const config = `[profile base]\naws_access_key_id = a\naws_secret_access_key = b
[profile admin]\nsource_profile = base\nrole_arn = arn:aws:iam::123456789012:role/a\nmfa_serial = arn:aws:iam::123456789012:mfa/a\n`;
    const clusters = { prod: { eks: { name: 'prod', region: 'eu-west-1' } } };
    const cwd = writeProject({ 'podless.yaml': { name: 'shop', clusters }, config });
    const env = { ...aws.env, AWS_ACCESS_KEY_ID: undefined, AWS_PROFILE: 'admin', AWS_CONFIG_FILE: `${cwd}/config` };
    const { stderr } = await podless(['install', '--cluster', 'prod'], { cwd, env });
    expect(stderr).toMatch(/^error: the AWS profile needs an MFA code.*export-credentials/);
  });

  it('name the action and the refusal', async () => {
    const wrongKey = { ...caller, credentials: async () => ({ ...credentials, secretAccessKey: 'other' }) };
    await expect(
      callAws(wrongKey, { service: 'eks', action: 'DescribeCluster', path: '/clusters/prod' }),
    ).rejects.toThrow('eks:DescribeCluster in eu-west-1 failed: InvalidSignatureException');
  });

  it('are not needed for a cluster whose endpoint is given', async () => {
    aws.calls.length = 0;
    await eksConnection(
      { name: 'far', region: 'eu-west-1', endpoint: 'https://127.0.0.1:1', ca: 'AAAA' },
      caller.credentials,
    );
    expect(aws.calls).toEqual([]);
  });

  it('give up on an endpoint that does not listen, and say so', async () => {
    vi.stubEnv('AWS_ENDPOINT_URL', `http://127.0.0.1:${await freePort()}`);
    const failure = await callAws(caller, { service: 'eks', action: 'DescribeCluster', path: '/clusters/prod' }).catch(
      String,
    );
    vi.stubEnv('AWS_ENDPOINT_URL', aws.env.AWS_ENDPOINT_URL);
    expect(failure).toMatch(/eks:DescribeCluster in eu-west-1 got no answer: .*ECONNREFUSED/);
  });

  it('say how to store a kubeconfig that is missing, and never quote one that is damaged', async () => {
    await expect(ssmConnection(caller, '/shop/lab/validate')).rejects.toThrow(/does not exist: run "podless install/);
    store('users: [ {token: hunter2hunter2');
    const { message } = await ssmConnection(caller, '/shop/lab/validate').catch((error) => error);
    expect(message).toContain('the SSM parameter /shop/lab/validate: is not a kubeconfig');
    expect(message).not.toContain('hunter2');
  });

  it('read a kubeconfig again only after its token was refused', async () => {
    store(tokenKubeconfig({ server: 'https://127.0.0.1:1' }, 'old'));
    const connection = await ssmConnection(caller, '/shop/lab/validate');
    store(tokenKubeconfig({ server: 'https://127.0.0.1:2' }, 'new'));
    expect((await connection.requestOptions()).headers.Authorization).toBe('Bearer old');
    expect((await connection.requestOptions(true)).headers.Authorization).toBe('Bearer new');
    expect(connection.server.port).toBe('2');
  });
});
