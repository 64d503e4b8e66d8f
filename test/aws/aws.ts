import { createHash, createHmac } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { SignatureV4 } from '@smithy/signature-v4';

export const credentials = {
  accessKeyId: 'AKIDEXAMPLE',
  secretAccessKey: 'not/a+real/key',
  sessionToken: 'session/token+with=signs',
};

class Sha256 {
  constructor(secret?) {
    this.hash = secret ? createHmac('sha256', secret) : createHash('sha256');
  }
  update(data) {
    this.hash.update(data);
  }
  async digest() {
    return this.hash.digest();
  }
}

/** The AWS SDK's signer, which shares no code with ours. */
const sdkSigner = (service, region, keys) =>
  new SignatureV4({ service, region, credentials: keys, sha256: Sha256, applyChecksum: false });

export const dateOf = (stamp) => new Date(stamp.replace(/(....)(..)(..)T(..)(..)(..)Z/, '$1-$2-$3T$4:$5:$6Z'));

async function isSigned({ method, url, headers }, body, service, region) {
  const keys = { ...credentials, accessKeyId: /Credential=(\w+)/.exec(headers.authorization)[1] };
  const names = /SignedHeaders=([^,]+)/.exec(headers.authorization)[1].split(';');
  const request = { method, path: url, body, headers: Object.fromEntries(names.map((name) => [name, headers[name]])) };
  const signed = await sdkSigner(service, region, keys).sign(request, { signingDate: dateOf(headers['x-amz-date']) });
  return signed.headers.authorization === headers.authorization;
}

/** The two calls that functions make, as IAM names them. A key without a policy is an admin's. */
function isPermitted(statements, { service, region, url }, { Name }) {
  const [action, resource] =
    service === 'ssm'
      ? ['ssm:GetParameter', `parameter${Name}`]
      : ['eks:DescribeCluster', url.replace('/clusters', 'cluster')];
  const arn = `arn:aws:${service}:${region}:123456789012:${resource}`;
  return statements?.some(({ Action, Resource }) => Action.includes(action) && Resource.includes(arn)) ?? true;
}

const proxyVariables = ['proxy', 'HTTP_PROXY', 'http_proxy', 'HTTPS_PROXY', 'https_proxy'];

const refusal = (status, type) => ({ status, headers: { 'x-amzn-errortype': type }, body: { message: 'refused' } });

const xml = (value) =>
  Array.isArray(value)
    ? value.map((member) => xml({ member })).join('')
    : typeof value === 'object'
      ? Object.entries(value)
          .map(([key, field]) => `<${key}>${xml(field)}</${key}>`)
          .join('')
      : String(value).replaceAll('&', '&amp;');

export const xmlResult = (action, result) => ({
  body: xml({ [`${action}Response`]: { [`${action}Result`]: result } }),
});

export const missingStack = (name) => ({
  status: 400,
  body: xml({ ErrorResponse: { Error: { Code: 'ValidationError', Message: `Stack with id ${name} does not exist` } } }),
});

/** Stands in for SSM, EKS and Lambda on loopback, and checks each call's signature. `other` answers any other service. */
export async function startAws() {
  const services = {
    ssm({ headers, region, input }) {
      const key = `${region} ${input.Name}`;
      if (headers['x-amz-target'] === 'AmazonSSM.PutParameter') {
        aws.parameters.set(key, input);
        return { body: { Version: 1 } };
      }
      if (headers['x-amz-target'] === 'AmazonSSM.DeleteParameters') {
        return {
          body: { DeletedParameters: input.Names.filter((name) => aws.parameters.delete(`${region} ${name}`)) },
        };
      }
      const stored = input.WithDecryption && aws.parameters.get(key);
      return stored ? { body: { Parameter: stored } } : { status: 400, body: { __type: 'ParameterNotFound' } };
    },
    eks({ url, method, region, input }) {
      const [, , name, entries, principal] = url.split('/');
      const cluster = aws.clusters.get(`${region} ${name}`);
      if (!entries) return cluster ? { body: { cluster } } : refusal(404, 'ResourceNotFoundException');
      const key = `${region} ${name} ${principal ? decodeURIComponent(principal) : input.principalArn}`;
      if (method === 'POST' && !principal && aws.accessEntries.has(key)) return refusal(409, 'ResourceInUseException');
      if (method === 'POST') aws.accessEntries.set(key, input.kubernetesGroups);
      const kubernetesGroups = aws.accessEntries.get(key);
      return kubernetesGroups
        ? { body: { accessEntry: { kubernetesGroups } } }
        : refusal(404, 'ResourceNotFoundException');
    },
    sts: () => xmlResult('GetCallerIdentity', { Account: '123456789012' }),
    /** Gives one resource a page. */
    cloudformation({ input: { Action, StackName, NextToken = '' } }) {
      const stack = aws.stacks.get(StackName);
      if (!stack) return missingStack(StackName);
      if (Action === 'DescribeStacks') return xmlResult(Action, { Stacks: [{ StackStatus: stack.status }] });
      const [PhysicalResourceId, ...later] = stack.functions.slice(NextToken.length);
      const StackResourceSummaries = [{ ResourceType: 'AWS::Lambda::Function', PhysicalResourceId }];
      return xmlResult(Action, { StackResourceSummaries, ...(later.length > 0 && { NextToken: `${NextToken}&` }) });
    },
    lambda({ url }) {
      const body = aws.functions.get(url.split('/')[3]);
      return body ? { body } : refusal(404, 'ResourceNotFoundException:http://internal.example/');
    },
  };

  async function answer(request, body) {
    const [, key, region, service] = /Credential=(\w+)\/\d+\/([\w-]+)\/([\w-]+)/.exec(request.headers.authorization);
    const { method, url, headers } = request;
    const call = { method, url, headers, region, service, body };
    aws.calls.push(call);
    if (aws.faults.length > 0) return aws.faults.shift();
    const takesForm = ['sts', 'cloudformation'].includes(service);
    if (!services[service] || (takesForm && aws.hasCloud) || (service === 'lambda' && !url.endsWith('/configuration')))
      return aws.other(call);
    if (!(await isSigned(request, body, service, region))) return refusal(403, 'InvalidSignatureException');
    const input = takesForm
      ? Object.fromEntries(new URLSearchParams(String(body)))
      : JSON.parse(body.toString() || '{}');
    return isPermitted(aws.policies.get(key), call, input)
      ? services[service]({ ...call, input })
      : refusal(403, 'AccessDeniedException');
  }

  const server = createServer(async (request, response) => {
    const { status = 200, headers = {}, body = '' } = await answer(request, await buffer(request));
    response.writeHead(status, headers).end(typeof body === 'string' ? body : JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const aws = {
    /** Sends every AWS call here, with made-up keys, and never to the instance metadata service. */
    env: {
      AWS_ENDPOINT_URL: `http://127.0.0.1:${server.address().port}`,
      AWS_EC2_METADATA_DISABLED: 'true',
      AWS_ACCESS_KEY_ID: credentials.accessKeyId,
      AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
      AWS_SESSION_TOKEN: credentials.sessionToken,
      AWS_REGION: 'us-east-1',
      AWS_PROFILE: undefined,
      ...Object.fromEntries(proxyVariables.map((name) => [name, undefined])),
      AWS_CONFIG_FILE: '/nonexistent',
      AWS_SHARED_CREDENTIALS_FILE: '/nonexistent',
    },
    parameters: new Map(),
    clusters: new Map(),
    accessEntries: new Map(),
    functions: new Map(),
    /** By name or ID: `{ status, functions }`. */
    stacks: new Map(),
    /** Whether `other` stands in for all of CloudFormation and STS. */
    hasCloud: false,
    /** By access key. */
    policies: new Map(),
    calls: [],
    /** Answers for the next calls. */
    faults: [],
    other: (_call) => refusal(403, 'AccessDenied'),
    stop() {
      server.close();
      server.closeAllConnections();
    },
  };
  return aws;
}

/** The EKS token that the SDK's signer gives. */
export async function sdkToken({ name, region }, keys, signingDate) {
  const hostname = `sts.${region}.amazonaws.com${region.startsWith('cn-') ? '.cn' : ''}`;
  const request = {
    method: 'GET',
    path: '/',
    query: { Action: 'GetCallerIdentity', Version: '2011-06-15' },
    headers: { host: hostname, 'x-k8s-aws-id': name },
  };
  const { query } = await sdkSigner('sts', region, keys).presign(request, { signingDate, expiresIn: 60 });
  const text = Object.keys(query)
    .sort()
    .map((key) => `${key}=${encodeURIComponent(query[key])}`);
  return `k8s-aws-v1.${Buffer.from(`https://${hostname}/?${text.join('&')}`).toString('base64url')}`;
}
