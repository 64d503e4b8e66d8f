/** The API server's own validation of built-in kinds, as far as it is the same in every cluster. */
import { groupKind } from '../../kube/objects.ts';
import type { Field } from '../field.ts';
import { all, each, maxLength, must, oneOf, type Rule, required, struct } from '../rules.ts';
import * as config from './config.ts';
import { amounts } from './containers.ts';
import { dns1035Label, dnsLabel, keys, objectMetadata, pathSegment, qualifiedName, subdomain } from './metadata.ts';
import { ingressSpec, networkPolicySpec, serviceSpec } from './networking.ts';
import { ownPodSpec, podTemplate } from './pods.ts';
import { claimSpec, persistentVolumeSpec, storageClass } from './volumes.ts';
import * as workloads from './workloads.ts';

const spec = (rule: Rule): Rule => struct({ spec: [required, rule] });
const optionalSpec = (rule: Rule): Rule => struct({ spec: rule });

const quotaResources = [
  ...['cpu', 'memory', 'ephemeral-storage'].flatMap((name) => [name, `requests.${name}`, `limits.${name}`]),
  ...['requests.storage', 'pods', 'services', 'services.nodeports', 'services.loadbalancers', 'secrets', 'configmaps'],
  ...['persistentvolumeclaims', 'replicationcontrollers', 'resourcequotas'],
];

const isQuotaResource = (name: string): boolean =>
  quotaResources.includes(name) || /^(requests\.)?hugepages-|\//.test(name);

const quotaNames = keys(
  isQuotaResource,
  `must have a "/", as count/jobs.batch has, or be one of ${quotaResources.join(', ')}`,
);

const limited = keys(
  (name) => name === 'storage' || isQuotaResource(name),
  'must be a resource such as cpu, memory or storage',
);

const limit = struct({
  type: [required, qualifiedName],
  ...Object.fromEntries(
    ['min', 'max', 'default', 'defaultRequest', 'maxLimitRequestRatio'].map((name) => [name, limited]),
  ),
});

const rules: Record<string, Rule | undefined> = {
  Pod: spec(ownPodSpec),
  PodTemplate: struct({ template: [required, podTemplate] }),
  ReplicationController: spec(workloads.replicationControllerSpec),
  Service: spec(serviceSpec),
  ConfigMap: config.configMap,
  Secret: config.secret,
  PersistentVolume: spec(persistentVolumeSpec),
  PersistentVolumeClaim: spec(claimSpec),
  ResourceQuota: optionalSpec(struct({ hard: [quotaNames, amounts] })),
  LimitRange: optionalSpec(struct({ limits: each(limit) })),
  'Deployment.apps': spec(workloads.deploymentSpec),
  'ReplicaSet.apps': spec(workloads.replicaSetSpec),
  'DaemonSet.apps': spec(workloads.daemonSetSpec),
  'StatefulSet.apps': spec(workloads.statefulSetSpec),
  'Job.batch': workloads.job,
  'CronJob.batch': all(spec(workloads.cronJobSpec), struct({ metadata: struct({ name: maxLength(52) }) })),
  'HorizontalPodAutoscaler.autoscaling': spec(workloads.autoscalerSpec),
  'PodDisruptionBudget.policy': optionalSpec(workloads.disruptionBudgetSpec),
  'Ingress.networking.k8s.io': spec(ingressSpec),
  'IngressClass.networking.k8s.io': spec(
    struct({
      controller: [
        required,
        must((name) => name.includes('/'), 'must be a domain and a path, such as example.com/nginx'),
      ],
    }),
  ),
  'NetworkPolicy.networking.k8s.io': optionalSpec(networkPolicySpec),
  'EndpointSlice.discovery.k8s.io': struct({ addressType: [required, oneOf('IPv4', 'IPv6', 'FQDN')] }),
  'RuntimeClass.node.k8s.io': struct({ handler: [required, dnsLabel] }),
  'PriorityClass.scheduling.k8s.io': struct({ preemptionPolicy: oneOf('PreemptLowerPriority', 'Never') }),
  'StorageClass.storage.k8s.io': storageClass,
  'Role.rbac.authorization.k8s.io': config.role,
  'ClusterRole.rbac.authorization.k8s.io': config.clusterRole,
  'RoleBinding.rbac.authorization.k8s.io': config.roleBinding,
  'ClusterRoleBinding.rbac.authorization.k8s.io': config.clusterRoleBinding,
  'MutatingWebhookConfiguration.admissionregistration.k8s.io': config.webhookConfiguration,
  'ValidatingWebhookConfiguration.admissionregistration.k8s.io': config.webhookConfiguration,
  'ValidatingAdmissionPolicy.admissionregistration.k8s.io': spec(config.admissionPolicySpec),
  'ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io': spec(config.admissionPolicyBindingSpec),
};

/** The kinds whose names are not DNS subdomains. */
const nameRules: [Rule, string[]][] = [
  [dnsLabel, ['Namespace', 'StatefulSet']],
  [dns1035Label, ['Service']],
  [pathSegment, ['Role', 'ClusterRole', 'RoleBinding', 'ClusterRoleBinding', 'PodDisruptionBudget', 'Event']],
  [pathSegment, ['APIService', 'CertificateSigningRequest', 'CSIDriver', 'IPAddress']],
];

function ruleOf(object: Field, namespaced: boolean): Rule {
  const { kind } = object.value;
  // These are questions to the API server, which stores nothing and ignores their metadata.
  if (kind.endsWith('Review') || kind === 'Binding') return all();
  const name = nameRules.find(([, kinds]) => kinds.includes(kind))?.[0] ?? subdomain;
  return all(struct({ metadata: objectMetadata(name, namespaced) }), rules[groupKind(object.value)] ?? all());
}

const prepared = new Map<string, Rule>();

export function validateBuiltIn(object: Field, namespaced: boolean): void {
  const key = groupKind(object.value);
  const rule = prepared.get(key) ?? ruleOf(object, namespaced);
  prepared.set(key, rule);
  rule(object);
}
