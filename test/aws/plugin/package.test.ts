import { cpSync, existsSync, readdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { unzipSync } from 'fflate';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { binFolder } from '../../../launcher/programs.js';
import { zipFolder } from '../../../lib/aws/plugin/package.ts';
import { exec } from '../../support/cli.ts';
import { root, scratchFolder, writeFiles, writeProject } from '../../support/project.ts';
import { startAws } from '../aws.ts';
import { readServiceFile, serverless, serviceFile, teamHook, withPluginSource } from '../service.ts';

let aws;
const templates = [];
beforeAll(async () => {
  aws = await startAws();
});
afterAll(() => aws.stop());

async function packaged(directory, env = {}) {
  const folder = join(scratchFolder(), 'package');
  const { code, output } = await serverless(directory, ['package', '--package', folder], { ...aws.env, ...env });
  expect(code, output).toBe(0);
  expect(aws.calls).toEqual([]);
  const file = join(folder, 'cloudformation-template-update-stack.json');
  templates.push(file);
  const { Resources } = JSON.parse(readFileSync(file, 'utf8'));
  const all = (type) =>
    Object.values(Resources)
      .filter(({ Type }) => Type === type)
      .map(({ Properties }) => Properties);
  return { folder, output, Resources, all };
}

const matches = (text) => (pattern) => new RegExp(`^${pattern.split('*').map(RegExp.escape).join('.*')}$`).test(text);
const allows = ({ Statement }, action, resource) =>
  Statement.some(
    ({ Action, Resource }) => Action.some(matches(action)) && Resource.some(matches(`arn:aws:${resource}`)),
  );

const fleet = {
  name: 'shop',
  deploy: { tokenGeneration: 4, alarms: { emails: ['oncall@example.com'] } },
  clusters: {
    'eu-1': { eks: { name: 'prod', region: 'us-east-1' } },
    eu1: { eks: { name: 'prod', region: 'eu-west-1' } },
    far: {
      eks: { name: 'far', region: 'us-east-1', account: '210987654321', endpoint: 'https://far.example', ca: 'AAAA' },
    },
    lab: { kubeconfigPrefix: '/shop/lab' },
    other: { stage: 'other', kubeconfigPrefix: '/shop/other' },
  },
};

describe('a watch that wakes', () => {
  const hooks = {
    'podless.yaml': fleet,
    'hooks/a.ts': `import { watch } from 'podless'; import { Namespace } from 'podless/kinds';
      export const greet = watch(Namespace, { wake: true }, () => {});`,
  };

  it('gets a function that may start events, and nothing else', async () => {
    const { Resources } = await packaged(
      writeProject({
        ...hooks,
        ...serviceFile(({ provider }) => {
          provider.region = 'us-east-1';
          provider.vpc = { securityGroupIds: ['sg-0123456789abcdef0'], subnetIds: ['subnet-0123456789abcdef0'] };
          provider.iam = { role: { statements: [{ Effect: 'Allow', Action: ['s3:GetObject'], Resource: ['*'] }] } };
        }),
      }),
    );
    const role = Resources.PodlessWakeRole.Properties;
    expect(
      role.Policies[0].PolicyDocument.Statement.map(({ Action, Resource }) => [Action.at(-1), Resource[0]['Fn::Sub']]),
    ).toEqual([
      ['logs:PutLogEvents', expect.stringContaining('shop-dev-wake')],
      ['lambda:InvokeFunction', expect.stringMatching(/:function:shop-dev-events$/)],
    ]);
    const { Environment, VpcConfig } = Resources.WakeLambdaFunction.Properties;
    expect([role.ManagedPolicyArns, VpcConfig, Environment.Variables.PODLESS_EVENTS_FUNCTION]).toEqual([
      undefined,
      undefined,
      'shop-dev-events',
    ]);
    expect(Object.keys(Resources).filter((id) => id.startsWith('PodlessWakeAccess'))).toEqual([]);
  });

  it('gets a hint from a serverless.yml without that function', async () => {
    const withoutWake = serviceFile((service) => {
      service.provider.region = 'us-east-1';
      delete service.functions.wake;
    });
    expect((await packaged(writeProject({ ...hooks, ...withoutWake }))).output).toContain(
      'greet sees a write only at the next scheduled run',
    );
  });
});

describe('a fleet', () => {
  let directory;
  let result;
  const statementsOf = (name) => result.Resources[`Podless${name}Role`].Properties.Policies[0].PolicyDocument.Statement;

  beforeAll(async () => {
    const iam =
      "iam: [{ actions: ['ecr:DescribeImages'], resources: ['arn:${AWS::Partition}:ecr:*:${AWS::AccountId}:repository/${aws:username}'] }]";
    directory = writeProject({
      'podless.yaml': fleet,
      'hooks/team.ts': teamHook(iam),
      ...serviceFile((service) => {
        service.provider.vpc = { securityGroupIds: ['sg-0123456789abcdef0'], subnetIds: ['subnet-0123456789abcdef0'] };
        service.provider.iam = { role: { permissionsBoundary: 'arn:aws:iam::123456789012:policy/boundary' } };
        service.provider.region = 'us-east-1';
        service.functions.status.timeout = 300;
        service.functions.mutate.provisionedConcurrency = 1;
        service.functions.page.vpc = false;
        service.functions.page.logs = { logGroup: 'pages' };
        service.provider.httpApi = { payload: '1.0' };
      }),
    });
    result = await packaged(directory);
  });

  it('prints the size of each bundle, and leaves out a schedule that has no hooks', () => {
    expect(result.output).toMatch(/validate +\d+ KiB +\d+ KiB zipped +1 hook\n/);
    expect(result.output).toMatch(/events +left out: no hooks/);
    expect(Object.keys(result.Resources).filter((id) => /^(Podless)?Events/.test(id))).toEqual([]);
  });

  it('gives each function a role with only its own permissions', () => {
    const roles = result.all('AWS::Lambda::Function').map(({ Role }) => Role['Fn::GetAtt'][0]);
    expect(new Set(roles).size).toBe(7);
    expect(result.all('AWS::IAM::Role').map((role) => role.PermissionsBoundary)).toEqual(
      roles.map(() => expect.stringMatching(/boundary$/)),
    );
    const arn = (text) => ({ 'Fn::Sub': `arn:\${AWS::Partition}:${text}` });
    expect(statementsOf('Validate').map(({ Action, Resource }) => [Action.at(-1), ...Resource])).toEqual([
      ['logs:PutLogEvents', arn('logs:${AWS::Region}:${AWS::AccountId}:log-group:/aws/lambda/shop-dev-validate:*')],
      [
        'eks:DescribeCluster',
        arn('eks:us-east-1:${AWS::AccountId}:cluster/prod'),
        arn('eks:eu-west-1:${AWS::AccountId}:cluster/prod'),
      ],
      ['ssm:GetParameter', arn('ssm:${AWS::Region}:${AWS::AccountId}:parameter/shop/lab/validate')],
      ['ecr:DescribeImages', arn('ecr:*:${AWS::AccountId}:repository/${!aws:username}')],
    ]);
    expect(JSON.stringify(statementsOf('Mutate'))).not.toContain('ecr:');
  });

  it('lets only reconcile read the status of the stack', () => {
    const stackId = { Ref: 'AWS::StackId' };
    expect(statementsOf('Reconcile')).toContainEqual({
      Effect: 'Allow',
      Action: ['cloudformation:DescribeStacks'],
      Resource: [stackId],
    });
    expect(result.Resources.ReconcileLambdaFunction.Properties.Environment.Variables.PODLESS_STACK_ID).toEqual(stackId);
  });

  it("prints a deployer's policy that covers each resource of the template, and fits a managed policy", async () => {
    const { stdout } = await serverless(directory, ['deployer-policy'], aws.env);
    const policy = JSON.parse(stdout);
    const functionArn = (name) => `lambda:us-east-1:123456789012:function:${name}`;
    const needs = {
      'AWS::S3::Bucket': () => ['s3:CreateBucket', 's3:::shop-dev-serverlessdeploymentbucket-a1'],
      'AWS::S3::BucketPolicy': () => ['s3:PutBucketPolicy', 's3:::shop-dev-serverlessdeploymentbucket-a1'],
      'AWS::IAM::Role': (id) => ['iam:PutRolePolicy', `iam::123456789012:role/shop-dev-${id}-a1`],
      'AWS::Logs::LogGroup': (_id, { LogGroupName }) => [
        'logs:CreateLogGroup',
        `logs:us-east-1:123456789012:log-group:${LogGroupName}`,
      ],
      'AWS::Lambda::Function': (_id, { FunctionName }) => ['lambda:CreateFunction', functionArn(FunctionName)],
      'AWS::Lambda::Version': () => ['lambda:PublishVersion', functionArn('shop-dev-mutate')],
      'AWS::Lambda::Alias': () => [
        'lambda:PutProvisionedConcurrencyConfig',
        functionArn('shop-dev-mutate:provisioned'),
      ],
      'AWS::Lambda::Permission': () => ['lambda:AddPermission', functionArn('shop-dev-page')],
      'AWS::Lambda::EventInvokeConfig': () => [
        'lambda:PutFunctionEventInvokeConfig',
        functionArn('shop-dev-status:$LATEST'),
      ],
      'AWS::Events::Rule': (id) => ['events:PutTargets', `events:us-east-1:123456789012:rule/shop-dev-${id}-a1`],
      'AWS::SecretsManager::Secret': (id) => [
        'secretsmanager:GetSecretValue',
        `secretsmanager:us-east-1:123456789012:secret:${id}-a1`,
      ],
      'AWS::EKS::AccessEntry': (_id, { ClusterName }) => [
        'eks:CreateAccessEntry',
        `eks:us-east-1:123456789012:cluster/${ClusterName}`,
      ],
      'AWS::SNS::Topic': (id) => ['sns:CreateTopic', `sns:us-east-1:123456789012:shop-dev-${id}-a1`],
      'AWS::SNS::Subscription': () => ['sns:Subscribe', 'sns:us-east-1:123456789012:shop-dev-PodlessAlarmTopic-a1'],
      'AWS::CloudWatch::Alarm': (id) => [
        'cloudwatch:PutMetricAlarm',
        `cloudwatch:us-east-1:123456789012:alarm:shop-dev-${id}-a1`,
      ],
    };
    for (const [id, { Type, Properties }] of Object.entries(result.Resources)) {
      const need = Type.includes('ApiGatewayV2')
        ? ['apigateway:POST', 'apigateway:us-east-1::/apis/a1/routes']
        : needs[Type]?.(id, Properties);
      expect(need && allows(policy, ...need), `${Type} ${id}`).toBe(true);
    }
    expect(allows(policy, 'lambda:UpdateFunctionCode', functionArn('billing-prod-pay'))).toBe(false);
    expect(allows(policy, 'iam:PutRolePolicy', 'iam::123456789012:role/Admin')).toBe(false);
    expect(JSON.stringify(policy).length).toBeLessThan(6144);
    expect(aws.calls).toEqual([]);
  });

  it('lets a function write to the log group that it is given', () => {
    expect(statementsOf('Page')[0].Resource[0]['Fn::Sub']).toMatch(/:log-group:pages:\*$/);
  });

  it('asks for the event format that the functions read, and makes a version only for provisioned concurrency', () => {
    expect(result.all('AWS::ApiGatewayV2::Integration').map((one) => one.PayloadFormatVersion)).toEqual(
      Array(4).fill('2.0'),
    );
    expect(result.all('AWS::Lambda::Version').map(({ FunctionName }) => FunctionName.Ref)).toEqual([
      'MutateLambdaFunction',
    ]);
  });

  it('passes VPC settings through, with the permissions that they need', () => {
    const { ValidateLambdaFunction, PageLambdaFunction, PodlessValidateRole, PodlessPageRole } = result.Resources;
    expect(ValidateLambdaFunction.Properties.VpcConfig.SubnetIds).toHaveLength(1);
    expect(JSON.stringify(PodlessValidateRole.Properties.ManagedPolicyArns)).toContain('VPCAccess');
    expect([PageLambdaFunction.Properties.VpcConfig, PodlessPageRole.Properties.ManagedPolicyArns]).toEqual([
      undefined,
      undefined,
    ]);
  });

  it("makes access entries only for clusters in the stack's region and account", () => {
    const entries = result.all('AWS::EKS::AccessEntry');
    expect(entries.map(({ ClusterName }) => ClusterName)).toEqual(Array(7).fill('prod'));
    expect(entries).toContainEqual(
      expect.objectContaining({
        PrincipalArn: { 'Fn::GetAtt': ['PodlessStatusRole', 'Arn'] },
        KubernetesGroups: ['podless:shop:status'],
      }),
    );
  });

  it('generates the token secrets, and hands them only to the functions that check or register tokens', () => {
    expect(result.all('AWS::SecretsManager::Secret').map(Object.keys)).toEqual(
      Array(3).fill(['Description', 'GenerateSecretString']),
    );
    const secretsOf = (name) =>
      result.Resources[`${name}LambdaFunction`].Properties.Environment.Variables.PODLESS_SECRETS;
    expect(secretsOf('Validate')['Fn::Sub'].match(/TokenSecret\d/g)).toEqual([
      'TokenSecret4',
      'TokenSecret3',
      'TokenSecret5',
    ]);
    expect(secretsOf('Reconcile')).toEqual(secretsOf('Validate'));
    expect([secretsOf('Status'), secretsOf('Audit')]).toEqual([undefined, undefined]);
  });

  it('bounds scheduled work, keeps logs for a month, and updates reconcile last', () => {
    const timeouts = Object.fromEntries(
      result.all('AWS::Lambda::Function').map((one) => [one.FunctionName.slice(9), one.Timeout]),
    );
    expect(timeouts).toMatchObject({ validate: 29, reconcile: 120, status: 300 });
    expect(result.all('AWS::Lambda::EventInvokeConfig')).toEqual(
      Array(3).fill(expect.objectContaining({ MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60 })),
    );
    expect(JSON.stringify(result.Resources)).not.toContain('ReservedConcurrentExecutions');
    expect(result.all('AWS::Logs::LogGroup').map((group) => group.RetentionInDays)).toEqual(Array(7).fill(30));
    expect(result.Resources.ReconcileLambdaFunction.DependsOn).toEqual(
      expect.arrayContaining(['ValidateLambdaFunction', 'MutateProvConcLambdaAlias']),
    );
  });

  it('sends every alarm to one topic, with a stale and a canary alarm for each cluster of the stage', () => {
    const alarms = result.all('AWS::CloudWatch::Alarm');
    for (const { AlarmActions } of alarms) expect(AlarmActions).toEqual([{ Ref: 'PodlessAlarmTopic' }]);
    const watched = (name) =>
      alarms
        .filter(({ MetricName }) => MetricName === name)
        .map(({ Dimensions }) => Dimensions.map(({ Value }) => Value.Ref ?? Value).join());
    expect(watched('CanaryFailures')).toEqual(['eu-1', 'eu1', 'far', 'lab'].map((name) => `reconcile,shop,${name}`));
    expect(watched('GoodRuns')).toHaveLength(12);
    expect(watched('Throttles')).toEqual(
      ['Validate', 'Page', 'Reconcile', 'Status', 'Audit'].map((name) => `${name}LambdaFunction`),
    );
    expect(watched('5xx')).toEqual(['HttpApi']);
    expect(watched('Errors')).toEqual(watched('Throttles'));
  });

  it('zips a handler that loads, and refuses a call without its token', async () => {
    const files = unzipSync(readFileSync(join(result.folder, 'validate.zip')));
    const folder = writeFiles(scratchFolder(), files);
    const script = `const { handler } = await import('./index.mjs');
      console.error((await handler({ rawPath: '/validate/lab/wrong' }, { getRemainingTimeInMillis: () => 9000 })).statusCode);`;
    const { stderr } = await exec(process.execPath, ['--input-type=module', '-e', script], {
      cwd: folder,
      env: { PODLESS_SECRETS: 's'.repeat(48) },
    });
    expect(stderr.trim()).toBe('403');
  });

  it('loads no cluster or AWS code at the start, and no kubeconfig code for EKS', () => {
    const files = unzipSync(readFileSync(join(result.folder, 'validate.zip')));
    function loadedWith(name) {
      const text = Buffer.from(files[name]).toString();
      return text + [...text.matchAll(/(?:from|import) ?"\.\/(.+?)"/g)].map(([, other]) => loadedWith(other)).join();
    }
    const marks = ['node:https', 'AWS4-HMAC-SHA256', 'loadFromString'];
    const marksOf = (start) => {
      const text = loadedWith(Object.keys(files).find((name) => name.startsWith(start)));
      return marks.filter((mark) => text.includes(mark));
    };
    expect(['index', 'eks', 'ssm'].map(marksOf)).toEqual([[], marks.slice(0, 2), marks]);
  });

  it('gives the same bytes a second time', async () => {
    const again = await packaged(directory);
    const zips = readdirSync(again.folder).filter((name) => name.endsWith('.zip'));
    expect(zips).toHaveLength(7);
    for (const name of zips)
      expect(readFileSync(join(again.folder, name)).equals(readFileSync(join(result.folder, name))), name).toBe(true);
  });
});

it.each(readdirSync(join(root, 'examples')))("packages examples/%s with the root's serverless.yml", async (name) => {
  const service = readServiceFile(root);
  const { exports } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  expect(service.plugins).toEqual([exports['./plugin'].default]);
  const directory = writeFiles(scratchFolder(), withPluginSource(service));
  cpSync(join(root, 'examples', name), join(directory, 'examples', name), { recursive: true });
  const { output } = await packaged(directory, { PODLESS_EXAMPLE: name });
  expect(output).toMatch(existsSync(join(root, 'examples', name, 'hooks')) ? / \d+ hooks?\n/ : /no hooks\n/);
});

it('packages a new project, and warns that it serves no cluster yet', async () => {
  const directory = scratchFolder();
  cpSync(join(root, 'template'), directory, { recursive: true });
  const { output } = await packaged(writeFiles(directory, serviceFile()));
  expect(output).toContain('no cluster for the stage "dev"');
});

it('refuses a rollback, which would make none of the checks of a deploy', async () => {
  const { code, output } = await serverless(writeProject(serviceFile()), ['rollback', '--timestamp', '1'], aws.env);
  expect([code, output, aws.calls]).toEqual([1, expect.stringContaining('deploy the older commit'), []]);
});

it('every template above passes cfn-lint', { timeout: 600_000 }, async () => {
  const python = join(await binFolder({ name: 'cfn-lint', conda: ['cfn-lint'] }), 'python');
  // W3005 is about the redundant DependsOn that Serverless itself writes.
  const lint = (...files) =>
    exec(python, ['-W', 'ignore', '-c', 'from cfnlint.runner import main; main()', '-i', 'W3005', '--', ...files], {
      env: aws.env,
    });
  expect(templates.length).toBeGreaterThan(3);
  expect(await lint(...templates)).toEqual({ code: 0, stdout: '', stderr: '' });
  const broken = join(scratchFolder(), 'broken.json');
  writeFileSync(broken, readFileSync(templates[0], 'utf8').replace('"KubernetesGroups"', '"Groups"'));
  expect((await lint(broken)).stdout).toContain('E3002');
});

it('refuses more clusters than one stack can hold', async () => {
  const entries = Array.from({ length: 60 }, (_, index) => [
    `c${index}`,
    { eks: { name: `c${index}`, region: 'us-east-1' } },
  ]);
  const directory = writeProject({
    'podless.yaml': { name: 'shop', clusters: Object.fromEntries(entries) },
    ...serviceFile(),
  });
  const { code, output } = await serverless(directory, ['package'], aws.env);
  expect([code, output]).toEqual([1, expect.stringContaining('CloudFormation takes 500')]);
});

it('a zip keeps execute bits, and does not depend on when its files were written', () => {
  const folder = writeFiles(scratchFolder(), { 'bin/run': '#!/bin/sh\n', 'data.txt': 'text' });
  const zip = Buffer.from(zipFolder(folder));
  utimesSync(join(folder, 'data.txt'), 1, 1);
  expect(zip.equals(zipFolder(folder))).toBe(true);
  // In the central directory, a file's mode stands six bytes before its name.
  const modeOf = (name) => zip.readUInt16LE(zip.lastIndexOf(name) - 6).toString(8);
  expect([modeOf('bin/run'), modeOf('data.txt')]).toEqual(['100755', '100644']);
});
