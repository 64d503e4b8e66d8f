/** The IAM policy for whoever runs `podless install`, `serverless deploy` and `serverless remove`. */
import type { JsonRecord } from '../../core/json.ts';
import type { Report, Service } from './protocol.ts';
import { loadStack, type Stack } from './stack.ts';

// CloudFormation names a resource after its stack, and shortens that part to fit the resource's limit.
const keptOfStackName = 20;

const partitionOf = (region: string): string =>
  region.startsWith('cn-') ? 'aws-cn' : region.startsWith('us-gov-') ? 'aws-us-gov' : 'aws';

const allow = (service: string, actions: string, Resource: string[], Condition?: JsonRecord): JsonRecord[] =>
  Resource.length > 0
    ? [{ Effect: 'Allow', Action: actions.split(/\s+/).map((action) => `${service}:${action}`), Resource, Condition }]
    : [];

function statementsOf({ service, project, clusters, functions, leftOut }: Stack): JsonRecord[] {
  const { region, stackName, provider } = service;
  const arn = (name: string, resource: string, where = `${region}:*`): string =>
    `arn:${partitionOf(region)}:${name}:${where}:${resource}`;
  const prefix = `${stackName.slice(0, keptOfStackName)}*`;
  const definitions = [...functions, ...leftOut].map(({ definition }) => definition);
  const logGroups = definitions.flatMap(({ name, logs }) =>
    [`/aws/lambda/${name}`].concat((logs ?? provider.logs?.lambda)?.logGroup ?? []),
  );
  const roles = [arn('iam', `role/${prefix}`, ':*'), arn('iam', `role/*/${prefix}`, ':*')];
  const ownRoles = definitions.flatMap(({ role }) => (typeof role === 'string' && role.startsWith('arn:') ? role : []));
  const eks = clusters.flatMap(({ cluster }) => (cluster.eks && !cluster.eks.account ? cluster.eks : []));
  const parameters = clusters.flatMap(({ cluster }) => cluster.kubeconfigPrefix ?? []);
  const { enabled: hasAlarms, topic } = project.deploy.alarms;
  const hasVpc = definitions.some(({ vpc = provider.vpc }) => vpc);
  return [
    allow('cloudformation', 'ValidateTemplate', ['*']),
    allow('cloudformation', '*Stack *ChangeSet Describe* List* GetTemplate', [
      arn('cloudformation', `stack/${stackName}/*`),
    ]),
    // The second bucket, and the parameter that names it, are Serverless 4's.
    allow(
      's3',
      '*',
      [prefix.toLowerCase(), 'serverless-framework-deployments-*'].map((bucket) => arn('s3', bucket, ':')),
    ),
    allow('ssm', 'GetParameter PutParameter', [arn('ssm', 'parameter/serverless-framework/*')]),
    allow(
      'lambda',
      '*',
      definitions.flatMap(({ name }) => [name, `${name}:*`]).map((name) => arn('lambda', `function:${name}`)),
    ),
    allow(
      'iam',
      'CreateRole DeleteRole GetRole UpdateRole TagRole UntagRole *RolePolicy List*RolePolicies *RolePermissionsBoundary',
      roles,
    ),
    allow('iam', 'PassRole', [...roles, ...ownRoles], {
      StringEquals: { 'iam:PassedToService': 'lambda.amazonaws.com' },
    }),
    allow('logs', 'DescribeLogGroups', ['*']),
    allow(
      'logs',
      '*',
      [...new Set(logGroups)].flatMap((name) => [name, `${name}:*`]).map((name) => arn('logs', `log-group:${name}`)),
    ),
    // An API's ID is not known until it exists.
    allow(
      'apigateway',
      'GET POST PUT PATCH DELETE TagResource UntagResource',
      ['/apis', '/apis/*', '/tags/*'].map((path) => arn('apigateway', path, `${region}:`)),
    ),
    allow('events', '*Rule *Targets ListTargetsByRule TagResource UntagResource ListTagsForResource', [
      arn('events', `rule/${prefix}`),
    ]),
    allow('secretsmanager', 'GetRandomPassword', ['*']),
    allow(
      'secretsmanager',
      'CreateSecret DeleteSecret DescribeSecret GetSecretValue UpdateSecret TagResource UntagResource',
      [arn('secretsmanager', 'secret:PodlessTokenSecret*')],
    ),
    allow('ecr', 'DescribeRepositories', [arn('ecr', 'repository/serverless-*')]),
    allow(
      'cloudwatch',
      'PutMetricAlarm DeleteAlarms DescribeAlarms TagResource UntagResource ListTagsForResource',
      hasAlarms ? [arn('cloudwatch', `alarm:${prefix}`)] : [],
    ),
    allow(
      'sns',
      '*Topic *TopicAttributes Subscribe Unsubscribe *SubscriptionAttributes ListSubscriptionsByTopic TagResource UntagResource ListTagsForResource GetDataProtectionPolicy',
      hasAlarms ? [topic ?? arn('sns', prefix)] : [],
    ),
    allow('ec2', 'DescribeSecurityGroups DescribeSubnets DescribeVpcs GetSecurityGroupsForVpc', hasVpc ? ['*'] : []),
    allow(
      'eks',
      'DescribeCluster *AccessEntry ListAssociatedAccessPolicies TagResource UntagResource',
      eks.flatMap(({ name, region }) =>
        [`cluster/${name}`, `access-entry/${name}/*`].map((resource) => arn('eks', resource, `${region}:*`)),
      ),
    ),
    allow(
      'ssm',
      'PutParameter',
      parameters.map((path) => arn('ssm', `parameter${path}/*`)),
    ),
  ].flat();
}

export async function deployerPolicy(service: Service): Promise<Report> {
  const policy = { Version: '2012-10-17', Statement: statementsOf(await loadStack(service)) };
  return { notices: [JSON.stringify(policy, undefined, 2)], warnings: [] };
}
