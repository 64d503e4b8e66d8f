/** An IAM role for each function, and the EKS access entries that CloudFormation can make for it. */
import type { EncryptedFile } from '../../apply/plan.ts';
import { InputError } from '../../core/errors.ts';
import { canonicalJson, isRecord, type JsonRecord } from '../../core/json.ts';
import { functionGroup, hasIdentity } from '../../core/names.ts';
import type { Settings } from '../../core/settings/index.ts';
import { stackCanManage } from '../auth/access-entries.ts';
import { kubeconfigParameter } from '../auth/function-client.ts';
import { arn, logicalId, ownAccount, ownRegion, type Resources, ref, sub } from './cloudformation.ts';
import { eventsFunctionOf, type Stack, type StackFunction } from './stack.ts';

const allow = (Action: string[], Resource: unknown[]): JsonRecord[] =>
  Resource.length > 0 ? [{ Effect: 'Allow', Action, Resource }] : [];

const policy = (Statement: unknown[]): JsonRecord => ({ Version: '2012-10-17', Statement });

/** CloudFormation's own values are filled in; IAM's policy variables are left to IAM. */
const hookResource = (text: string): unknown =>
  /\$\{AWS::/.test(text) ? sub(text.replace(/\$\{(?!AWS::)/g, (start) => `${start}!`)) : text;

function clusterStatements({ name }: StackFunction, { clusters }: Stack): JsonRecord[] {
  const described = clusters.flatMap(({ cluster: { eks } }) =>
    eks && !eks.endpoint ? arn('eks', eks.region, ownAccount, `cluster/${eks.name}`) : [],
  );
  const parameters = clusters.flatMap(({ cluster: { kubeconfigPrefix: prefix } }) =>
    prefix ? arn('ssm', ownRegion, ownAccount, `parameter${kubeconfigParameter(prefix, name)}`) : [],
  );
  return [...allow(['eks:DescribeCluster'], described), ...allow(['ssm:GetParameter'], parameters)];
}

/** Lets `reconcile` open one cluster's SOPS files. A file that it could not open is refused now, not after the deploy. */
export function decryptStatements(files: EncryptedFile[], { apply: { ageKeyParameter } }: Settings): JsonRecord[] {
  return files.flatMap(({ file, kms, age }) => {
    const keys = kms.filter(({ aws_profile }) => !aws_profile);
    const parameter = age && ageKeyParameter ? [arn('ssm', ownRegion, ownAccount, `parameter${ageKeyParameter}`)] : [];
    if (keys.length + parameter.length === 0) {
      const fix = age
        ? 'put its age key in SSM, and set apply.ageKeyParameter'
        : 'add a KMS key with no aws_profile, or an age key';
      throw new InputError(`${file}: the reconcile function could not decrypt it; ${fix}`);
    }
    const ofKeys = keys.flatMap((key) =>
      key.role ? allow(['sts:AssumeRole'], [key.role]) : allow(['kms:Decrypt'], [key.arn]),
    );
    return [...ofKeys, ...allow(['ssm:GetParameter'], parameter)];
  });
}

/** What Serverless would add to its shared role, which our functions do not use. */
function platformStatements({ definition }: StackFunction, { service: { provider } }: Stack): JsonRecord[] {
  const { logGroup: groupName = `/aws/lambda/${definition.name}` } = definition.logs ?? provider.logs?.lambda ?? {};
  const logGroup = arn('logs', ownRegion, ownAccount, `log-group:${groupName}:*`);
  const present = (value: unknown): unknown[] => (value ? [value] : []);
  const isTraced = definition.tracing ?? provider.tracing?.lambda;
  return [
    ...allow(['logs:CreateLogStream', 'logs:PutLogEvents'], [logGroup]),
    ...allow(['xray:PutTraceSegments', 'xray:PutTelemetryRecords'], present(isTraced && '*')),
    ...allow(['kms:Decrypt'], present(definition.kmsKeyArn ?? provider.kmsKeyArn)),
    ...allow(['sns:Publish'], present(definition.onError)),
  ];
}

/** What the function needs for its own work, and what the provider grants to all functions that run hooks. */
function workStatements(one: StackFunction, stack: Stack, shared: JsonRecord, decrypting: JsonRecord[]): unknown[] {
  if (one.name === 'wake')
    return allow(
      ['lambda:InvokeFunction'],
      [arn('lambda', ownRegion, ownAccount, `function:${eventsFunctionOf(stack)}`)],
    );
  return [
    ...clusterStatements(one, stack),
    ...(one.name === 'reconcile' ? decrypting : []),
    ...allow(['cloudformation:DescribeStacks'], one.name === 'reconcile' ? [ref('AWS::StackId')] : []),
    ...one.hooks
      .flatMap(({ options }) => options.iam ?? [])
      .flatMap(({ actions, resources }) => allow(actions, resources.map(hookResource))),
    ...[shared.statements ?? []].flat(),
  ];
}

function roleOf(one: StackFunction, stack: Stack, decrypting: JsonRecord[]): Resources[string] {
  const { provider } = stack.service;
  const shared = isRecord(provider.iam?.role) ? provider.iam.role : {};
  const statements = [...platformStatements(one, stack), ...workStatements(one, stack, shared, decrypting)];
  const isWake = one.name === 'wake';
  const { vpc = !isWake && provider.vpc } = one.definition;
  const managed = [
    ...(isWake ? [] : [shared.managedPolicies ?? []].flat()),
    ...(vpc ? [arn('iam', '', 'aws', 'policy/service-role/AWSLambdaVPCAccessExecutionRole')] : []),
  ];
  const unique = [...new Map(statements.map((statement) => [canonicalJson(statement), statement])).values()];
  return {
    Type: 'AWS::IAM::Role',
    Properties: {
      AssumeRolePolicyDocument: policy([
        { Effect: 'Allow', Principal: { Service: 'lambda.amazonaws.com' }, Action: 'sts:AssumeRole' },
      ]),
      Policies: [{ PolicyName: 'podless', PolicyDocument: policy(unique) }],
      ManagedPolicyArns: managed.length > 0 ? managed : undefined,
      PermissionsBoundary: shared.permissionsBoundary,
      Path: shared.path,
      Tags: shared.tags && Object.entries(shared.tags).map(([Key, Value]) => ({ Key, Value })),
    },
  };
}

/** The value of `role` for Serverless: the function's own, or else the generated role's logical ID. */
export const roleReference = ({ name, definition }: StackFunction): unknown =>
  definition.role ?? logicalId(name, 'Role');

function roleArn(one: StackFunction): unknown {
  const role = roleReference(one);
  return typeof role === 'string' && !role.startsWith('arn:') ? { 'Fn::GetAtt': [role, 'Arn'] } : role;
}

function accessEntries(one: StackFunction, { clusters, service }: Stack): [string, Resources[string]][] {
  return clusters.flatMap(({ name: project, cluster: { eks } }): [string, Resources[string]][] => {
    if (!eks || !hasIdentity(one.name) || !stackCanManage(eks, service.region)) return [];
    const Properties = {
      ClusterName: eks.name,
      PrincipalArn: roleArn(one),
      KubernetesGroups: [functionGroup(project, one.name)],
      Type: 'STANDARD',
    };
    // Named after the EKS cluster: under another ID, CloudFormation would create a duplicate before deleting this.
    return [[logicalId(one.name, 'Access', eks.name), { Type: 'AWS::EKS::AccessEntry', Properties }]];
  });
}

export function roleResources(stack: Stack, decrypting: JsonRecord[]): Resources {
  const { functions } = stack;
  if (new Set(functions.map((one) => canonicalJson(roleArn(one)))).size < functions.length) {
    throw new InputError(
      "serverless.yml: two of podless's functions have the same role, and so could not have separate permissions",
    );
  }
  return Object.fromEntries(
    functions.flatMap((one) => [
      ...(one.definition.role ? [] : [[logicalId(one.name, 'Role'), roleOf(one, stack, decrypting)]]),
      ...accessEntries(one, stack),
    ]),
  );
}
