import type { JsonRecord } from '../../core/json.ts';
import { webhookFunctions } from '../../core/names.ts';
import { staleAfterMinutes } from '../../operations/check-runs.ts';
import { metricNamespace } from '../lambda/logging.ts';
import { logicalId, type Resources, ref } from './cloudformation.ts';
import { isScheduled, type Stack, type StackFunction } from './stack.ts';

type Alarm = [id: string, description: string, properties: JsonRecord];

const metric = (Namespace: string, MetricName: string, dimensions: JsonRecord): JsonRecord => ({
  Namespace,
  MetricName,
  Dimensions: Object.entries(dimensions).map(([Name, Value]) => ({ Name, Value })),
  Statistic: 'Sum',
  Period: 60,
});

/** Fires when the count is above zero in that many of the last five minutes. */
const inMinutes = (DatapointsToAlarm: number): JsonRecord => ({
  ComparisonOperator: 'GreaterThanThreshold',
  Threshold: 0,
  EvaluationPeriods: 5,
  DatapointsToAlarm,
  TreatMissingData: 'notBreaching',
});

// An alarm can evaluate a day with periods under an hour, and a week with longer ones.
const longestWindowMinutes = 7 * 24 * 60;

/** Fires when nothing was counted for that long. */
function noneFor(minutes: number): JsonRecord {
  const periodMinutes = minutes <= 60 ? 5 : 60;
  return {
    ComparisonOperator: 'LessThanThreshold',
    Threshold: 1,
    Period: periodMinutes * 60,
    EvaluationPeriods: Math.ceil(minutes / periodMinutes),
    TreatMissingData: 'breaching',
  };
}

function lambdaAlarms({ name, logicalId: id }: StackFunction): Alarm[] {
  const of = (count: string): JsonRecord => metric('AWS/Lambda', count, { FunctionName: ref(id) });
  // A scheduled run that failed once is simply run again.
  const errors = inMinutes(isScheduled(name) ? 3 : 1);
  const throttled = `${name} is throttled: raise Lambda's concurrency`;
  return [
    [logicalId(name, 'Errors'), `${name} fails`, { ...of('Errors'), ...errors }],
    [logicalId(name, 'Throttles'), throttled, { ...of('Throttles'), ...inMinutes(1) }],
  ];
}

function clusterAlarms(project: string, cluster: string, functions: StackFunction[]): Alarm[] {
  const own = (count: string, name: string): JsonRecord =>
    metric(metricNamespace, count, { function: name, project, cluster });
  return functions.flatMap(({ name, definition }): Alarm[] => {
    const minutes = staleAfterMinutes(definition.events);
    if (!isScheduled(name) || !minutes || minutes > longestWindowMinutes) return [];
    const description = `${name} has had no good run on ${cluster} for ${minutes} minutes`;
    const goodRuns = { ...own('GoodRuns', name), ...noneFor(minutes) };
    const stale: Alarm = [logicalId(name, 'Stale', cluster), description, goodRuns];
    if (name !== 'reconcile') return [stale];
    const canary = { ...own('CanaryFailures', name), ...inMinutes(2) };
    return [stale, [logicalId('Canary', cluster), `a webhook of ${cluster} does not answer a dry-run review`, canary]];
  });
}

/**
 * A hook that throws still yields a review response, so Lambda counts no error. One query covers all of a cluster's
 * hooks.
 */
function hookAlarm(project: string, cluster: string): Alarm {
  const Expression = `SELECT SUM(HookFailures) FROM "${metricNamespace}" WHERE "project" = '${project}' AND "cluster" = '${cluster}'`;
  const Metrics = [{ Id: 'failures', Expression, Period: 60, ReturnData: true }];
  return [logicalId('HookFailures', cluster), `hooks throw or time out on ${cluster}`, { Metrics, ...inMinutes(2) }];
}

/** Lambda counts no error for a call that never reaches it, or for one that podless answers with a 500. */
function gatewayAlarms({ functions, service }: Stack): Alarm[] {
  // On an API that is shared with other services, the errors may be theirs.
  if (service.provider.httpApi?.id || functions.every(({ name }) => isScheduled(name))) return [];
  const errors = metric('AWS/ApiGateway', '5xx', { ApiId: ref('HttpApi') });
  return [[logicalId('GatewayErrors'), 'calls to the HTTP API fail', { ...errors, ...inMinutes(2) }]];
}

function alarmsOf(stack: Stack): Alarm[] {
  const { functions, clusters, project } = stack;
  const isCalled = ({ name, hooks }: StackFunction): boolean =>
    hooks.length > 0 || !webhookFunctions.some((webhook) => webhook === name);
  return [
    ...gatewayAlarms(stack),
    ...functions.filter(isCalled).flatMap(lambdaAlarms),
    ...clusters.flatMap(({ name, cluster }) => [
      ...clusterAlarms(name, cluster.name, functions),
      ...(project.hooks.length > 0 ? [hookAlarm(name, cluster.name)] : []),
    ]),
  ];
}

export function alarmResources(stack: Stack): { resources: Resources; outputs: JsonRecord } {
  const { enabled, topic: given, emails } = stack.project.deploy.alarms;
  if (!enabled) return { resources: {}, outputs: {} };
  const topicId = logicalId('AlarmTopic');
  const topic = given ?? ref(topicId);
  const resources: Resources = given ? {} : { [topicId]: { Type: 'AWS::SNS::Topic', Properties: {} } };
  for (const Endpoint of emails) {
    const Properties = { TopicArn: topic, Protocol: 'email', Endpoint };
    resources[logicalId('AlarmEmail', Endpoint)] = { Type: 'AWS::SNS::Subscription', Properties };
  }
  for (const [id, description, properties] of alarmsOf(stack)) {
    const AlarmDescription = `${stack.project.settings.name}: ${description}. "podless doctor" says more.`;
    const Properties = { AlarmDescription, AlarmActions: [topic], ...properties };
    resources[`${id}Alarm`] = { Type: 'AWS::CloudWatch::Alarm', Properties };
  }
  return { resources, outputs: { [topicId]: { Description: 'Where alarms are sent', Value: topic } } };
}
