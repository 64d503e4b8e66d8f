import { deny, mutate, validate, warn } from 'podless';
import {
  ConfigMap,
  Deployment,
  Ingress,
  Namespace,
  Pod,
  PodDisruptionBudget,
  PriorityClass,
  Service,
} from 'podless/kinds';

export const uniqueHosts = validate(Ingress, { reads: [Ingress] }, async ({ object, namespace, kube }) => {
  const wanted = (object.spec.rules ?? []).map(({ host }) => host);
  const others = (await kube.list(Ingress)).filter(({ metadata }) => metadata.namespace !== namespace);
  const taken = others.flatMap(({ spec }) => spec.rules ?? []).filter(({ host }) => wanted.includes(host));
  return taken.map(({ host }) => deny(`${host} belongs to another namespace`));
});

export const hasBudget = validate(Deployment, { reads: [PodDisruptionBudget] }, async ({ object, namespace, kube }) => {
  if (object.spec.replicas < 5) return;
  const budgets = await kube.list(PodDisruptionBudget, { namespace });
  if (budgets.length === 0) return warn('a Deployment of this size needs a PodDisruptionBudget');
});

export const oneLoadBalancer = validate(Service, { reads: [Service] }, async ({ object, namespace, kube }) => {
  if (object.spec.type !== 'LoadBalancer') return;
  const services = await kube.list(Service, { namespace });
  const other = services.find((s) => s.spec.type === 'LoadBalancer' && s.metadata.name !== object.metadata.name);
  return other && deny(`${other.metadata.name} is this namespace's load balancer`);
});

export const modestPriority = validate(Pod, { reads: [PriorityClass] }, async ({ object, kube }) => {
  const name = object.spec.priorityClassName;
  if (!name) return;
  const found = await kube.get(PriorityClass, { name });
  if (!found || found.value > 1000) return deny(`the priority class ${name} is reserved`);
});

export const changeFreeze = validate(Deployment, { reads: [ConfigMap] }, async ({ kube }) => {
  const freeze = await kube.get(ConfigMap, { name: 'freeze', namespace: 'platform-ops' });
  if (freeze?.data?.active === 'true') return deny(`changes are frozen: ${freeze.data.reason}`);
});

export const teamFromNamespace = mutate(Pod, { reads: [Namespace] }, async ({ object, namespace, kube }) => {
  if (object.metadata.labels?.team) return;
  const { metadata } = await kube.get(Namespace, { name: namespace });
  object.metadata.labels = { ...object.metadata.labels, team: metadata.labels?.team ?? 'unknown' };
});
