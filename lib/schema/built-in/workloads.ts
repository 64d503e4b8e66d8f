import { labelMatcher, requirementsOf } from '../../kube/selectors.ts';
import type { Field, Value } from '../field.ts';
import {
  all,
  atLeast,
  atMostOne,
  each,
  forbidden,
  isUnset,
  maxLength,
  must,
  notNegative,
  oneOf,
  type Rule,
  required,
  since,
  struct,
  when,
} from '../rules.ts';
import { named, positiveAmount } from './containers.ts';
import { dnsLabel, keys, labelSelector, text } from './metadata.ts';
import { podSpec, podTemplate, templateMetadata } from './pods.ts';
import { claimSpec } from './volumes.ts';

const withoutNulls = (labels: Value): Record<string, string> =>
  Object.fromEntries(Object.entries<string>(labels ?? {}).map(([key, value]) => [key, value ?? '']));

function selectsTemplate(spec: Field, selector = spec.value.selector): void {
  if (!selector || !spec.value.template || spec.at('selector').trial(labelSelector).length > 0) return;
  const labels = spec.at('template').at('metadata').at('labels');
  const matches = labelMatcher({ ...selector, matchLabels: withoutNulls(selector.matchLabels) });
  if (!matches(withoutNulls(labels.value))) labels.error('must match the selector');
}

const selector = [
  required,
  labelSelector,
  must(
    ({ matchLabels, matchExpressions }) => matchExpressions?.length || requirementsOf({ matchLabels }).length,
    'may not be empty',
  ),
];

const runsForever = struct({
  spec: struct({ restartPolicy: oneOf('Always'), activeDeadlineSeconds: forbidden('in this kind of workload') }),
});

const replicated = {
  replicas: notNegative,
  minReadySeconds: notNegative,
  template: [required, podTemplate, runsForever],
};

const countOrPercent = must(
  (value) => (typeof value === 'string' ? /^\d+%$/.test(value) : value >= 0),
  'must be a count, or a percentage such as 25%',
);

const upToAll = all(
  countOrPercent,
  must((value) => !(typeof value === 'string' && Number.parseInt(value, 10) > 100), 'must be at most 100%'),
);

const isZero = (value: Value): boolean => /^0+%?$/.test(String(value));

const rollingUpdate = struct(
  { maxSurge: countOrPercent, maxUnavailable: upToAll },
  must(
    ({ maxSurge, maxUnavailable }) => !isZero(maxSurge) || !isZero(maxUnavailable),
    'maxSurge and maxUnavailable may not both be 0',
  ),
);

const onlyWhenRolling = when(
  ({ type }) => type && type !== 'RollingUpdate',
  struct({ rollingUpdate: forbidden('unless the type is RollingUpdate') }),
);

export const replicationControllerSpec = struct(replicated, (spec) =>
  selectsTemplate(spec, { matchLabels: spec.value.selector }),
);

export const replicaSetSpec = struct({ ...replicated, selector }, selectsTemplate);

export const deploymentSpec = struct(
  {
    ...replicated,
    selector,
    revisionHistoryLimit: notNegative,
    strategy: struct({ type: oneOf('RollingUpdate', 'Recreate'), rollingUpdate }, onlyWhenRolling),
  },
  selectsTemplate,
  must(
    ({ progressDeadlineSeconds, minReadySeconds }) => (progressDeadlineSeconds ?? 600) > (minReadySeconds ?? 0),
    'progressDeadlineSeconds must be more than minReadySeconds',
  ),
);

const surgesOrStops = must(
  ({ maxSurge, maxUnavailable }) => isZero(maxSurge ?? 0) || isZero(maxUnavailable ?? 1),
  'maxUnavailable must be set to 0 when maxSurge is not 0',
);

export const daemonSetSpec = struct(
  {
    ...replicated,
    selector,
    revisionHistoryLimit: notNegative,
    updateStrategy: struct(
      { type: oneOf('RollingUpdate', 'OnDelete') },
      when(({ type }) => type !== 'OnDelete', struct({ rollingUpdate: [rollingUpdate, surgesOrStops] })),
    ),
  },
  selectsTemplate,
);

/** The controller sets each Pod's hostname and subdomain, and gives it a volume for each claim. */
function podSpecWithClaims(spec: Field): void {
  const pod = spec.at('template').at('spec');
  const claims = new Set(spec.value.volumeClaimTemplates?.map((claim: Value) => claim?.metadata?.name));
  const own = (pod.value?.volumes ?? []).map((volume: Value) =>
    claims.delete(volume?.name) ? { name: volume?.name } : volume,
  );
  const volumes = [...own, ...[...claims].map((name) => ({ name }))];
  podSpec(pod.with({ ...pod.value, hostname: '', subdomain: '', volumes }));
}

const retention = oneOf('Retain', 'Delete');

export const statefulSetSpec = struct(
  {
    ...replicated,
    selector,
    template: [required, templateMetadata, runsForever],
    serviceName: since(33, dnsLabel),
    podManagementPolicy: oneOf('OrderedReady', 'Parallel'),
    updateStrategy: struct(
      { type: oneOf('RollingUpdate', 'OnDelete'), rollingUpdate: struct({ partition: notNegative }) },
      onlyWhenRolling,
    ),
    persistentVolumeClaimRetentionPolicy: struct({ whenDeleted: retention, whenScaled: retention }),
    volumeClaimTemplates: since(34, each(struct({ spec: [required, claimSpec] }))),
  },
  selectsTemplate,
  // Older API servers accept any Pod spec here, and the controller then fails to create the Pods.
  since(34, podSpecWithClaims),
);

const jobSpec = struct(
  {
    parallelism: notNegative,
    completions: notNegative,
    backoffLimit: notNegative,
    activeDeadlineSeconds: notNegative,
    ttlSecondsAfterFinished: notNegative,
    completionMode: oneOf('NonIndexed', 'Indexed'),
    template: [
      required,
      podTemplate,
      struct({ spec: struct({ restartPolicy: [required, oneOf('OnFailure', 'Never')] }) }),
    ],
  },
  when(
    ({ completionMode, parallelism }) => completionMode === 'Indexed' && !isUnset(parallelism),
    struct({ completions: required }),
  ),
  when(({ manualSelector }) => manualSelector, struct({ selector: [required, labelSelector] }), selectsTemplate),
);

const generated = 'is set by the API server; leave it out, or set manualSelector';

/** A Job that was copied from a cluster still has the selector and labels of its old uid. */
const generatedSelector = struct({
  // The name becomes the value of a label.
  metadata: struct({ name: maxLength(63) }),
  spec: struct({
    selector: struct({ matchLabels: keys((key) => key.endsWith('job-name'), generated) }),
    template: struct({
      metadata: struct({ labels: keys((key) => !/^(batch\.kubernetes\.io\/)?controller-uid$/.test(key), generated) }),
    }),
  }),
});

export const job = all(
  struct({ spec: [required, jobSpec] }),
  when(({ spec }) => !spec?.manualSelector, generatedSelector),
);

const cronRanges = [
  [0, 59],
  [0, 23],
  [1, 31],
  [1, 12],
  [0, 6],
] as const;

/** Only what is sure to fail: croner, which runs podless's own schedules, has another dialect than Kubernetes. */
function mayBeSchedule(schedule: string): boolean {
  if (schedule.startsWith('@'))
    return /^@(yearly|annually|monthly|weekly|daily|midnight|hourly|every .+)$/.test(schedule);
  const fields = schedule.trim().split(/\s+/);
  const inRange = ([least, most]: readonly [number, number], index: number): boolean =>
    (fields[index]?.match(/(?<![/\d])\d+/g) ?? []).every((number) => Number(number) >= least && Number(number) <= most);
  const withoutNames = schedule.replace(
    /jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|sun|mon|tue|wed|thu|fri|sat/gi,
    '',
  );
  return fields.length === 5 && !/[a-z#]/i.test(withoutNames) && cronRanges.every(inRange);
}

export const cronJobSpec = struct({
  schedule: [
    required,
    text(mayBeSchedule, 'must be five cron fields or a name such as @daily, with any zone in timeZone'),
  ],
  concurrencyPolicy: oneOf('Allow', 'Forbid', 'Replace'),
  startingDeadlineSeconds: notNegative,
  successfulJobsHistoryLimit: notNegative,
  failedJobsHistoryLimit: notNegative,
  jobTemplate: [required, struct({ spec: [required, jobSpec, struct({ selector: forbidden('in a CronJob') })] })],
});

export const disruptionBudgetSpec = struct(
  {
    minAvailable: upToAll,
    maxUnavailable: upToAll,
    selector: labelSelector,
    unhealthyPodEvictionPolicy: oneOf('IfHealthyBudget', 'AlwaysAllow'),
  },
  atMostOne('minAvailable', 'maxUnavailable'),
);

const metricSources = {
  Resource: 'resource',
  ContainerResource: 'containerResource',
  Pods: 'pods',
  Object: 'object',
  External: 'external',
};

const metricTarget = struct(
  {
    type: [required, oneOf('Utilization', 'Value', 'AverageValue')],
    averageUtilization: atLeast(1),
    averageValue: positiveAmount,
    value: positiveAmount,
  },
  must(
    ({ averageUtilization, averageValue, value }) => (averageUtilization ?? averageValue ?? value ?? null) !== null,
    'needs a value',
  ),
);

const ofResource = struct({ name: required, target: [required, metricTarget] });
const ofMetric = struct({ metric: [required, named], target: [required, metricTarget] });

const metric: Rule = struct(
  { type: [required, oneOf(...Object.keys(metricSources))] },
  ...Object.entries(metricSources).map(([name, source]) =>
    when(
      ({ type }) => type === name,
      struct({ [source]: [required, name.endsWith('Resource') ? ofResource : ofMetric] }),
    ),
  ),
);

const inApiGroup = must(
  ({ apiVersion, kind }) => kind === 'ReplicationController' || apiVersion?.includes('/'),
  'needs an apiVersion with a group, such as apps/v1',
);

export const autoscalerSpec = struct(
  {
    scaleTargetRef: [required, struct({ kind: required, name: required }), since(34, inApiGroup)],
    maxReplicas: [required, atLeast(1)],
    minReplicas: notNegative,
    targetCPUUtilizationPercentage: atLeast(1),
    metrics: each(metric),
  },
  must(({ minReplicas, maxReplicas }) => !(minReplicas > maxReplicas), 'minReplicas must be at most maxReplicas'),
);
