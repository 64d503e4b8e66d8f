// Just enough of CloudFormation, S3, Lambda, API Gateway and EventBridge to run what `serverless deploy` uploads. It
// shows that the template's parts fit each other and the code, not that AWS accepts them.
import { randomBytes } from 'node:crypto';
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { unzipSync } from 'fflate';
import { loopbackCertificate } from '../../lib/dev/local/certificate.ts';
import { FunctionProcess } from '../../lib/dev/local/function-process.ts';
import { startGateway } from '../../lib/dev/local/gateway.ts';
import { scratchFolder, writeFiles } from '../support/project.ts';
import { missingStack, xmlResult } from './aws.ts';
import { roleOf } from './eks.ts';

/** fflate gives no modes, so they are read from the entries of the zip's central directory. */
function unpack(zip) {
  const files = unzipSync(zip);
  const folder = writeFiles(scratchFolder(), files);
  let entry = zip.readUInt32LE(zip.length - 6);
  for (const name of Object.keys(files)) {
    chmodSync(join(folder, name), zip.readUInt16LE(entry + 40) & 0o777);
    entry += 46 + Buffer.byteLength(name);
  }
  return folder;
}

/** Makes `aws` answer for these services too. Schedules fire when `tick` is called. */
export async function startCloud(aws, region) {
  const objects = new Map();
  const secrets = new Map();
  const processes = new Map();
  const certificate = await loopbackCertificate();
  let stack;
  let changeSet;

  const all = (type) => Object.entries(stack?.resources ?? {}).filter(([, { Type }]) => Type === `AWS::${type}`);

  const gateway = await startGateway(certificate, (event) => {
    const key = `${event.requestContext.http.method} /${event.rawPath.split('/')[1]}/{proxy+}`;
    const [, route] = all('ApiGatewayV2::Route').find(([, { Properties }]) => Properties.RouteKey === key) ?? [];
    const integration = route && stack.resources[resolve(route.Properties.Target).replace('integrations/', '')];
    return processes.get(integration?.Properties.IntegrationUri['Fn::GetAtt'][0])?.invoke(event);
  });

  function named(name) {
    const own = { StackName: stack.name, Region: region, AccountId: '123456789012', Partition: 'aws' };
    if (!name.startsWith('AWS::') && !stack.resources[name]) throw new Error(`the template has no ${name}`);
    return own[name.replace('AWS::', '')] ?? name;
  }

  const intrinsics = {
    Ref: named,
    'Fn::Join': ([separator, parts]) => resolve(parts).join(separator),
    'Fn::GetAtt': ([id, attribute]) => (attribute === 'ApiEndpoint' ? gateway.url : roleOf(named(id))),
    'Fn::Sub': (text) =>
      text
        .replace(/\$\{(.+?)\}/g, (_, name) => named(name))
        .replace(/\{\{resolve:secretsmanager:(\w+):SecretString\}\}/g, (_, id) => secrets.get(id)),
  };

  function resolve(value) {
    if (Array.isArray(value)) return value.map(resolve);
    if (typeof value !== 'object') return value;
    const [[key, argument]] = Object.entries(value);
    if (intrinsics[key]) return intrinsics[key](argument);
    return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, resolve(field)]));
  }

  function startFunction(id, { FunctionName, Code, Role, Timeout, Environment }) {
    const Variables = resolve(Environment.Variables);
    aws.functions.set(FunctionName, { Role: resolve(Role), Environment: { Variables } });
    const own = {
      AWS_REGION: region,
      AWS_ACCESS_KEY_ID: Role['Fn::GetAtt'][0],
      PODLESS_CA_BUNDLE: btoa(certificate.cert),
    };
    const options = {
      folder: unpack(objects.get(Code.S3Key)),
      env: { PATH: process.env.PATH, ...aws.env, ...Variables, ...own },
      timeoutMs: Timeout * 1000,
      onLine: (line) => cloud.lines.push(line),
    };
    void processes.get(id)?.drain(10_000);
    processes.set(id, new FunctionProcess(options));
  }

  function update(name, { Resources: resources }, status) {
    stack = { name, resources, status };
    for (const [id] of all('SecretsManager::Secret'))
      if (!secrets.get(id)) secrets.set(id, randomBytes(24).toString('hex'));
    for (const [id, { Properties }] of all('IAM::Role'))
      aws.policies.set(id, resolve(Properties.Policies[0].PolicyDocument.Statement));
    aws.accessEntries.clear();
    for (const [, { Properties }] of all('EKS::AccessEntry')) {
      const { ClusterName, PrincipalArn, KubernetesGroups } = resolve(Properties);
      aws.accessEntries.set(`${region} ${ClusterName} ${PrincipalArn}`, KubernetesGroups);
    }
    aws.functions.clear();
    for (const [id, { Properties }] of all('Lambda::Function')) startFunction(id, Properties);
  }

  const event = (ResourceStatus) => ({
    EventId: ResourceStatus,
    StackName: stack.name,
    LogicalResourceId: stack.name,
    ResourceType: 'AWS::CloudFormation::Stack',
    ResourceStatus,
  });

  const actions = {
    GetCallerIdentity: () => ({ Account: '123456789012', Arn: roleOf('operator'), UserId: 'operator' }),
    ValidateTemplate: () => ({}),
    DeleteChangeSet: () => ({}),
    CreateChangeSet(input) {
      changeSet = input;
      return {};
    },
    DescribeChangeSet: () => ({ Status: 'CREATE_COMPLETE', StackId: changeSet.StackName, Changes: [] }),
    ExecuteChangeSet() {
      const { StackName, ChangeSetType, TemplateBody, TemplateURL } = changeSet;
      const template =
        TemplateBody ?? objects.get(TemplateURL.replace(/.*\/bucket\//, '').replace(/^https:\/\/[^/]+\//, ''));
      update(StackName, JSON.parse(template), ChangeSetType);
      return {};
    },
    DeleteStack() {
      update(stack.name, { Resources: {} }, 'DELETE');
      return {};
    },
    DescribeStacks: () =>
      stack && { Stacks: [{ StackName: stack.name, StackStatus: `${stack.status}_COMPLETE`, Outputs: [] }] },
    DescribeStackEvents: () => ({
      StackEvents: [`${stack.status}_COMPLETE`, `${stack.status}_IN_PROGRESS`].map(event),
    }),
    DescribeStackResource: () => stack && { StackResourceDetail: { PhysicalResourceId: 'bucket' } },
    ListStackResources: () => ({ StackResourceSummaries: [] }),
  };

  function query({ body }) {
    const { Action, ...input } = Object.fromEntries(new URLSearchParams(body.toString()));
    const result = actions[Action](input);
    return result ? xmlResult(Action, result) : missingStack(input.StackName);
  }

  /** Its bucket lists as empty, so that each deploy uploads everything. */
  function s3({ method, url, body }) {
    if (method === 'PUT') objects.set(decodeURIComponent(url.replace(/^\/bucket\/|\?.*/g, '')), body);
    return { headers: { 'x-amz-bucket-region': region }, body: method === 'GET' ? '<ListBucketResult/>' : '' };
  }

  function invokeLater({ url, body }) {
    const [id] = all('Lambda::Function').find(([, { Properties }]) => Properties.FunctionName === url.split('/')[3]);
    processes.get(id).invoke(JSON.parse(body)).catch(String);
    return { status: 202 };
  }

  const absent = (type) => () => ({ status: 404, headers: { 'x-amzn-errortype': type }, body: {} });
  const services = {
    cloudformation: query,
    sts: query,
    s3,
    lambda: (call) => (call.url.endsWith('/invocations') ? invokeLater(call) : absent('ResourceNotFoundException')()),
    ecr: absent('RepositoryNotFoundException'),
  };
  aws.hasCloud = true;
  aws.other = (call) => services[call.service](call);

  const cloud = {
    /** For Serverless, and for whoever calls the gateway. */
    env: {
      ...aws.env,
      TMPDIR: scratchFolder(),
      SLS_AWS_MONITORING_FREQUENCY: '10',
      NODE_EXTRA_CA_CERTS: join(writeFiles(scratchFolder(), { ca: certificate.cert }), 'ca'),
    },
    /** All that the functions printed. */
    lines: [],
    resources: () => stack?.resources ?? {},
    /** Runs each scheduled function once, in turn. A function logs its own failures. */
    async tick() {
      for (const [, { Properties }] of all('Events::Rule').filter(([, rule]) => rule.Properties.State !== 'DISABLED'))
        await processes.get(Properties.Targets[0].Arn['Fn::GetAtt'][0]).invoke().catch(String);
    },
    stop: () => Promise.all([gateway.close(), ...[...processes.values()].map((one) => one.kill())]),
  };
  return cloud;
}
