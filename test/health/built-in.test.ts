import { describe, expect, test } from 'vitest';
import { healthOf } from '../../lib/health/index.ts';
import { condition, crashingPod, rolledOut } from '../status/objects.ts';
import { dataFolder } from '../support/project.ts';
import { agrees, labelledCases } from './agreement.ts';

const maker =
  (apiVersion, kind) =>
  (status = undefined, spec = {}, metadata = {}) => ({
    apiVersion,
    kind,
    metadata: { name: 'a', generation: 2, ...metadata },
    spec,
    status,
  });
const workload =
  (kind) =>
  (status, spec = {}) =>
    maker('apps/v1', kind)({ observedGeneration: 2, ...status }, { replicas: 3, ...spec });

const [deployment, statefulSet, daemonSet, replicaSet] = ['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet'].map(
  workload,
);
const [pod, service, claim, volume, node] = ['Pod', 'Service', 'PersistentVolumeClaim', 'PersistentVolume', 'Node'].map(
  (kind) => maker('v1', kind),
);
const [job, cronJob] = ['Job', 'CronJob'].map((kind) => maker('batch/v1', kind));
const autoscaler = maker('autoscaling/v2', 'HorizontalPodAutoscaler');
const budget = maker('policy/v1', 'PodDisruptionBudget');
const ingress = maker('networking.k8s.io/v1', 'Ingress');
const attachment = maker('storage.k8s.io/v1', 'VolumeAttachment');
const signingRequest = maker('certificates.k8s.io/v1', 'CertificateSigningRequest');

const having = (...conditions) => ({ conditions });
const finished = having(condition('Progressing', 'True', 'NewReplicaSetAvailable'), condition('Available', 'False'));
const revisions = { currentRevision: 'a', updateRevision: 'b' };
const onDelete = { updateStrategy: { type: 'OnDelete' } };
const waiting = (reason) => [{ name: 'main', state: { waiting: { reason } } }];
const [early, late] = ['2027-01-01T00:00:00Z', '2027-01-02T00:00:00Z'];
const noMetric = [condition('AbleToScale', 'True'), condition('ScalingActive', 'False', 'FailedGetObjectMetric')];

test.each([
  ['a Deployment that is rolled out', deployment(rolledOut(3)), 'Normal', '3/3 available'],
  [
    'a Deployment that no controller has seen',
    deployment({ observedGeneration: undefined }),
    'Pending',
    'not reported',
  ],
  [
    'a Deployment whose status is of an older spec',
    deployment({ ...rolledOut(3), observedGeneration: 1 }),
    'In Progress',
    'latest change',
  ],
  ['a Deployment with old Pods left', deployment({ ...rolledOut(3), replicas: 4 }), 'In Progress', '1 old Pods'],
  [
    'a Deployment that lost some Pods after its rollout',
    deployment({ ...rolledOut(1), ...finished }),
    'Warning',
    '1/3',
  ],
  ['a Deployment that lost all Pods after its rollout', deployment({ ...rolledOut(0), ...finished }), 'Problem', '0/3'],
  [
    'a Deployment past its deadline',
    deployment(having(condition('Progressing', 'False', 'ProgressDeadlineExceeded'))),
    'Failed',
    'deadline',
  ],
  [
    'a Deployment over its quota',
    deployment(having(condition('ReplicaFailure', 'True', 'FailedCreate', { message: 'exceeded quota' }))),
    'Problem',
    'quota',
  ],
  ['a Deployment scaled to zero', deployment({}, { replicas: 0 }), 'Normal', 'zero'],
  ['a paused Deployment', deployment(rolledOut(3), { paused: true }), 'Suspended', 'paused'],
  ['a StatefulSet with no ready Pod', statefulSet(rolledOut(0)), 'In Progress', '0/3 ready'],
  [
    'a StatefulSet in a rolling update',
    statefulSet({ ...rolledOut(3), ...revisions, updatedReplicas: 1 }),
    'In Progress',
    '1/3 updated',
  ],
  [
    'a StatefulSet updated down to its partition',
    statefulSet(
      { ...rolledOut(3), ...revisions, updatedReplicas: 1 },
      { updateStrategy: { rollingUpdate: { partition: 2 } } },
    ),
    'Normal',
    '3/3',
  ],
  [
    'an OnDelete StatefulSet with a new template',
    statefulSet({ ...rolledOut(3), ...revisions, updatedReplicas: 0 }, onDelete),
    'Normal',
    '3/3',
  ],
  [
    'an OnDelete StatefulSet that is not ready',
    statefulSet({ ...rolledOut(2), ...revisions }, onDelete),
    'In Progress',
    '2/3',
  ],
  [
    'a DaemonSet on every node',
    daemonSet({ desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 2 }),
    'Normal',
    '2/2',
  ],
  [
    'an OnDelete DaemonSet that is not ready',
    daemonSet({ desiredNumberScheduled: 2, numberAvailable: 1 }, onDelete),
    'In Progress',
    '1/2 available',
  ],
  ['a ReplicaSet that is short of Pods', replicaSet(rolledOut(2)), 'In Progress', '2/3'],
  [
    'a crash-looping Pod',
    crashingPod('a', 'n', {}),
    'Problem',
    'container main: CrashLoopBackOff: exit code 137 (OOMKilled)',
  ],
  [
    'a Pod that cannot pull its init image',
    pod({ phase: 'Pending', initContainerStatuses: waiting('ImagePullBackOff') }),
    'Problem',
    'ImagePullBackOff',
  ],
  [
    'a Pod that is starting',
    pod({ phase: 'Pending', containerStatuses: waiting('ContainerCreating') }),
    'Pending',
    'ContainerCreating',
  ],
  [
    'an unschedulable Pod',
    pod({ phase: 'Pending', ...having(condition('PodScheduled', 'False', 'Unschedulable')) }),
    'Pending',
    'Unschedulable',
  ],
  ['a Pod that runs but is not ready', pod({ phase: 'Running' }), 'In Progress', 'not ready'],
  ['an evicted Pod', pod({ phase: 'Failed', reason: 'Evicted' }), 'Failed', 'Evicted'],
  ['a Pod that has finished', pod({ phase: 'Succeeded' }), 'Completed', 'completion'],
  [
    'a Job that is still retrying',
    job({ startTime: early, failed: 2, active: 1 }),
    'In Progress',
    '0/1 done, 1 running, 2 failed',
  ],
  ['a failed Job', job(having(condition('Failed', 'True', 'BackoffLimitExceeded'))), 'Failed', 'BackoffLimitExceeded'],
  ['a complete Job', job(having(condition('Complete', 'True'))), 'Completed', 'completion'],
  [
    'a resumed Job',
    job({ startTime: early, ...having(condition('Suspended', 'False')) }, { suspend: false }),
    'In Progress',
    '0/1',
  ],
  [
    'a CronJob whose last run failed',
    cronJob({ lastScheduleTime: late, lastSuccessfulTime: early }),
    'Warning',
    'last run',
  ],
  [
    'a CronJob whose last run succeeded',
    cronJob({ lastScheduleTime: early, lastSuccessfulTime: late }),
    'Normal',
    'schedule',
  ],
  ['an autoscaler that cannot read its metric', autoscaler(having(...noMetric)), 'Warning', 'FailedGetObjectMetric'],
  [
    'the same with its conditions reversed',
    autoscaler(having(...noMetric.toReversed())),
    'Warning',
    'FailedGetObjectMetric',
  ],
  [
    'a budget with no slack',
    budget({
      observedGeneration: 2,
      currentHealthy: 3,
      desiredHealthy: 3,
      ...having(condition('DisruptionAllowed', 'False', 'InsufficientPods')),
    }),
    'Normal',
    '3 healthy',
  ],
  [
    'a budget that matches no Pod',
    budget({ observedGeneration: 2, currentHealthy: 0, desiredHealthy: 1 }),
    'Warning',
    '0 healthy Pods, 1 needed',
  ],
  ['an Ingress with no address', ingress({ loadBalancer: {} }), 'In Progress', 'annotate it podless.dev/health=Normal'],
  [
    'the same, annotated',
    ingress({ loadBalancer: {} }, {}, { annotations: { 'podless.dev/health': 'Normal' } }),
    'Normal',
    'annotation',
  ],
  ['a load balancer with no address', service({}, { type: 'LoadBalancer' }), 'In Progress', 'address'],
  ['any other Service', service(), 'Normal', 'exists'],
  ['a lost claim', claim({ phase: 'Lost' }), 'Failed', 'lost'],
  ['a released volume', volume({ phase: 'Released' }), 'Warning', 'reclaimed'],
  [
    'a volume that cannot be attached',
    attachment({ attached: false, attachError: { message: 'busy' } }),
    'Problem',
    'busy',
  ],
  [
    'a node under pressure',
    node(having(condition('Ready', 'True'), condition('DiskPressure', 'True'))),
    'Warning',
    'DiskPressure',
  ],
  ['a silent node', node(having(condition('Ready', 'Unknown'))), 'Problem', 'Ready is Unknown'],
  ['a signing request that nobody has approved', signingRequest({}), 'Pending', 'approval'],
  ['a ConfigMap', maker('v1', 'ConfigMap')(), 'Normal', 'exists'],
  ['a Role', maker('rbac.authorization.k8s.io/v1', 'Role')(), 'Normal', 'exists'],
  [
    'an object that is being deleted',
    service({}, {}, { deletionTimestamp: early, finalizers: ['a.example/b'] }),
    'In Progress',
    'waiting for a.example/b',
  ],
  ['a Service of another group', maker('serving.knative.dev/v1', 'Service')(), 'Pending', 'not reported'],
])('%s', (_title, object, status, reason) => {
  expect(healthOf(object)).toEqual({ status, reason: expect.stringContaining(reason) });
});

test.each([
  ['PostgresCluster', 'Normal', 'Problem'],
  ['Job', 'In Progress', 'In Progress'],
  ['TaskRun', 'In Progress', 'In Progress'],
  [undefined, 'In Progress', 'In Progress'],
])(
  'a Pod that is never restarted, and whose controller is a %s, is %s when Ready and %s when it crashes',
  (kind, ...expected) => {
    const crashing = crashingPod('p', 'n', { ownerReferences: [{ kind: kind ?? 'Other', controller: Boolean(kind) }] });
    const healthWith = (status) => healthOf({ ...crashing, spec: { restartPolicy: 'Never' }, status }).status;
    expect([{ phase: 'Running', conditions: [condition('Ready', 'True')] }, crashing.status].map(healthWith)).toEqual(
      expected,
    );
  },
);

test('a reason is one short line, without the token of a webhook', () => {
  const message = `failed calling webhook:\n\tPost "https://a.example/validate/prod/pdl_${'k'.repeat(32)}" ${'trace '.repeat(9999)}`;
  const { reason } = healthOf(deployment(having(condition('ReplicaFailure', 'True', 'FailedCreate', { message }))));
  expect(reason).toMatch(
    /^FailedCreate: failed calling webhook: Post "https:\/\/a.example\/validate\/prod\/\*\*\*" trace.*…$/,
  );
  expect(reason).toHaveLength(300);
});

describe.skipIf(!dataFolder)("Argo CD's labelled objects", () => {
  test('agree, but for the three that docs/status.md explains', () => {
    const differing = labelledCases('built-in').filter((labelled) => !agrees(labelled));
    expect(
      differing.map(({ kind, source, object }) => [kind, source.split('/').at(-1), healthOf(object).status]),
    ).toEqual([
      ['HorizontalPodAutoscaler', 'hpa-v1-healthy.yaml', 'Warning'],
      ['CronJob', 'never-succeeded.yaml', 'Warning'],
      ['CronJob', 'suspended.yaml', 'Suspended'],
    ]);
  });
});
