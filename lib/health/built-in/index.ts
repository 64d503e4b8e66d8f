import { type AnyKind, type AnyObject, groupKind, groupOf } from '../../kube/objects.ts';
import { type Health, result } from '../status.ts';
import * as infrastructure from './infrastructure.ts';
import { podHealth } from './pods.ts';
import * as workloads from './workloads.ts';

type Rule = (object: AnyObject) => Health;

const rules: Record<string, Rule> = {
  Node: infrastructure.nodeHealth,
  PersistentVolume: infrastructure.volumeHealth,
  PersistentVolumeClaim: infrastructure.claimHealth,
  Pod: podHealth,
  ReplicationController: workloads.replicaSetHealth,
  Service: infrastructure.serviceHealth,
  'APIService.apiregistration.k8s.io': infrastructure.apiServiceHealth,
  'CertificateSigningRequest.certificates.k8s.io': infrastructure.signingRequestHealth,
  'CronJob.batch': workloads.cronJobHealth,
  'CustomResourceDefinition.apiextensions.k8s.io': infrastructure.crdHealth,
  'DaemonSet.apps': workloads.daemonSetHealth,
  'Deployment.apps': workloads.deploymentHealth,
  'HorizontalPodAutoscaler.autoscaling': infrastructure.autoscalerHealth,
  'Ingress.networking.k8s.io': infrastructure.addressHealth,
  'Job.batch': workloads.jobHealth,
  'PodDisruptionBudget.policy': infrastructure.disruptionBudgetHealth,
  'ReplicaSet.apps': workloads.replicaSetHealth,
  'StatefulSet.apps': workloads.statefulSetHealth,
  'VolumeAttachment.storage.k8s.io': infrastructure.attachmentHealth,
};

/** Kubernetes' own API groups. Their kinds that have no rule above report no health. */
export const builtInGroups: readonly string[] = [
  '',
  'admissionregistration.k8s.io',
  'apiextensions.k8s.io',
  'apiregistration.k8s.io',
  'apps',
  'autoscaling',
  'batch',
  'certificates.k8s.io',
  'coordination.k8s.io',
  'discovery.k8s.io',
  'events.k8s.io',
  'flowcontrol.apiserver.k8s.io',
  'networking.k8s.io',
  'node.k8s.io',
  'policy',
  'rbac.authorization.k8s.io',
  'resource.k8s.io',
  'scheduling.k8s.io',
  'storage.k8s.io',
];

export const isBuiltIn = ({ apiVersion }: AnyKind): boolean => builtInGroups.includes(groupOf(apiVersion));

/** Such a kind can be listed as metadata only. */
export const isHealthyByExistence = (kind: AnyKind): boolean =>
  isBuiltIn(kind) && !Object.hasOwn(rules, groupKind(kind));

export const builtInHealth = (object: AnyObject): Health =>
  isHealthyByExistence(object) ? result('Normal', 'exists') : (rules[groupKind(object)] as Rule)(object);
