import { mutate, warn } from 'podless';
import { Deployment, Ingress, Job, Pod } from 'podless/kinds';
import { allContainers } from '../lib/pods.ts';

const onCreate = { operations: ['CREATE'] };

export const secureDefaults = mutate(Pod, onCreate, ({ object }) => {
  for (const container of allContainers(object.spec)) {
    container.securityContext ??= {};
    container.securityContext.allowPrivilegeEscalation ??= false;
  }
});

const DEFAULT_REQUESTS = { cpu: '100m', memory: '128Mi' };

export const defaultRequests = mutate(Pod, onCreate, ({ object }) => {
  object.spec.containers.forEach((container) => {
    container.resources = {
      ...container.resources,
      requests: { ...DEFAULT_REQUESTS, ...container.resources?.requests },
    };
  });
});

export const useMirror = mutate(Pod, onCreate, ({ object, values }) => {
  for (const container of allContainers(object.spec)) {
    container.image = container.image.replace(/^docker\.io/, values.mirror);
  }
});

export const injectProxy = mutate(Pod, onCreate, ({ object, log }) => {
  if (object.metadata.annotations?.['example.com/proxy'] !== 'enabled') return;
  if (object.spec.containers.some(({ name }) => name === 'proxy')) return;
  object.spec.containers.push({ name: 'proxy', image: 'registry.example/proxy:2.1' });
  log.info('added the proxy');
});

function ensureEnv(container, name: string, value: string) {
  if (!container.env) container.env = [];
  if (!container.env.find((variable) => variable.name === name)) container.env.push({ name, value });
}

export const timeZone = mutate(Pod, onCreate, ({ object }) => {
  for (const container of object.spec.containers) ensureEnv(container, 'TZ', 'UTC');
});

export const expireJobs = mutate(Job, onCreate, ({ object: { spec } }) => {
  if (spec.ttlSecondsAfterFinished === undefined) spec.ttlSecondsAfterFinished = 24 * 60 * 60;
});

export const shortHistory = mutate(Deployment, ({ object }) => {
  object.spec.revisionHistoryLimit = Math.min(object.spec.revisionHistoryLimit, 5);
});

export const ingressClass = mutate(Ingress, ({ object }) => {
  const legacy = object.metadata.annotations?.['kubernetes.io/ingress.class'];
  object.spec.ingressClassName ||= legacy ?? 'nginx';
  if (legacy) {
    delete object.metadata.annotations['kubernetes.io/ingress.class'];
    return warn('the class annotation was moved to spec.ingressClassName');
  }
});
