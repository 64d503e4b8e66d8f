import { deny, validate, warn } from 'podless';
import {
  CronJob,
  Deployment,
  HorizontalPodAutoscaler,
  Job,
  Pod,
  PodDisruptionBudget,
  StatefulSet,
} from 'podless/kinds';
import { appContainers, toBytes } from '../lib/pods.ts';

export const requestsAndLimits = validate(Pod, ({ object }) => {
  const missing: string[] = [];
  for (const c of appContainers(object)) {
    for (const resource of ['cpu', 'memory']) {
      if (!c.resources?.requests?.[resource]) missing.push(`${c.name}: requests.${resource}`);
    }
    if (c.resources?.limits?.memory == null) missing.push(`${c.name}: limits.memory`);
  }
  return missing.map((what) => deny(`${what} is required`));
});

const MAX_MEMORY = '8Gi';

export const memoryCeiling = validate(Pod, ({ object }) =>
  appContainers(object).map(({ name, resources }) => {
    const limit = resources?.limits?.memory;
    return (
      limit !== undefined && toBytes(limit) > toBytes(MAX_MEMORY) && deny(`${name} may have ${MAX_MEMORY} at most`)
    );
  }),
);

export const probes = validate(Pod, ({ object }) => {
  if (object.spec.restartPolicy !== 'Always') return;
  const without = appContainers(object).filter((c) => !(c.readinessProbe && c.livenessProbe));
  if (without.length > 0) return warn(`no probes: ${without.map((c) => c.name).join(', ')}`);
});

export const boundedEmptyDir = validate(Pod, ({ object }) => {
  const bounded = (object.spec.volumes ?? []).every((volume) => !('emptyDir' in volume) || volume.emptyDir.sizeLimit);
  if (!bounded) return deny('every emptyDir needs a sizeLimit');
});

function toleratesControlPlane({ key, operator }) {
  return key ? key.startsWith('node-role.kubernetes.io/') : operator === 'Exists';
}

export const offControlPlane = validate(Pod, ({ object, namespace }) => {
  if (namespace.startsWith('platform-')) return;
  if (object.spec.tolerations?.some(toleratesControlPlane)) return deny('Pods may not run on the control plane');
});

export const replicaRange = validate([Deployment, StatefulSet], ({ object, values }) => {
  const replicas = object.spec.replicas ?? 1;
  return [
    replicas === 1 && warn(`${object.kind} ${object.metadata.name} has a single replica`),
    replicas > values.maxReplicas && deny(`at most ${values.maxReplicas} replicas`),
  ];
});

export const spreadAcrossZones = validate(Deployment, ({ object }) => {
  const { replicas, template } = object.spec;
  if (replicas < 3) return;
  const keys = (template.spec.topologySpreadConstraints ?? []).map(({ topologyKey }) => topologyKey);
  if (keys.indexOf('topology.kubernetes.io/zone') === -1) return deny('spread the Pods across zones');
});

export const drainableBudget = validate(PodDisruptionBudget, ({ object: { spec } }) => {
  if ([0, '0%'].includes(spec.maxUnavailable) || spec.minAvailable === '100%') {
    return deny('this budget would block every node drain');
  }
});

export const autoscalerRange = validate(HorizontalPodAutoscaler, ({ object }) => {
  const { minReplicas = 1, maxReplicas } = object.spec;
  if (minReplicas < 2) return deny('minReplicas must be at least 2');
  if (maxReplicas - minReplicas < 2) return warn('the range leaves little room to scale');
});

export const jobsEnd = validate([Job, CronJob], ({ object }) => {
  if (object.metadata.ownerReferences?.length) return;
  const spec = object.kind === 'CronJob' ? object.spec.jobTemplate.spec : object.spec;
  if (typeof spec.activeDeadlineSeconds !== 'number') return deny('set activeDeadlineSeconds');
});

export const notEveryMinute = validate(CronJob, ({ object }) => {
  const [minute] = object.spec.schedule.trim().split(/\s+/);
  return minute === '*' || minute === '*/1' ? deny('a CronJob may not run every minute') : undefined;
});
