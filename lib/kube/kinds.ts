/** The built-in kinds. Each name is both a kind to pass to hooks and `kube`, and the type of its objects. */
import type * as k8s from '@kubernetes/client-node';
import { type Kind, type KubeObject, pluralOf, type Wire, type WireObject } from './objects.ts';

function namespaced<T extends KubeObject>(apiVersion: string, kind: string): Kind<T> {
  return { apiVersion, kind, plural: pluralOf({ apiVersion, kind }), namespaced: true };
}

function clusterScoped<T extends KubeObject>(apiVersion: string, kind: string): Kind<T> {
  return { ...namespaced<T>(apiVersion, kind), namespaced: false };
}

const admission = 'admissionregistration.k8s.io/v1';
const rbac = 'rbac.authorization.k8s.io/v1';

/** One of a Pod's containers, init containers included. */
export type Container = Wire<k8s.V1Container>;
/** The `spec` of a Pod, or of a workload's Pod template. */
export type PodSpec = Wire<k8s.V1PodSpec>;

/** ConfigMap in `v1`, namespaced. */
export const ConfigMap = namespaced<ConfigMap>('v1', 'ConfigMap');
export type ConfigMap = WireObject<k8s.V1ConfigMap>;
/** Endpoints in `v1`, namespaced. */
export const Endpoints = namespaced<Endpoints>('v1', 'Endpoints');
export type Endpoints = WireObject<k8s.V1Endpoints>;
/** Event in `v1`, namespaced. */
export const Event = namespaced<Event>('v1', 'Event');
export type Event = WireObject<k8s.CoreV1Event>;
/** LimitRange in `v1`, namespaced. */
export const LimitRange = namespaced<LimitRange>('v1', 'LimitRange');
export type LimitRange = WireObject<k8s.V1LimitRange>;
/** Namespace in `v1`, cluster-scoped. */
export const Namespace = clusterScoped<Namespace>('v1', 'Namespace');
export type Namespace = WireObject<k8s.V1Namespace>;
/** Node in `v1`, cluster-scoped. */
export const Node = clusterScoped<Node>('v1', 'Node');
export type Node = WireObject<k8s.V1Node>;
/** PersistentVolume in `v1`, cluster-scoped. */
export const PersistentVolume = clusterScoped<PersistentVolume>('v1', 'PersistentVolume');
export type PersistentVolume = WireObject<k8s.V1PersistentVolume>;
/** PersistentVolumeClaim in `v1`, namespaced. */
export const PersistentVolumeClaim = namespaced<PersistentVolumeClaim>('v1', 'PersistentVolumeClaim');
export type PersistentVolumeClaim = WireObject<k8s.V1PersistentVolumeClaim>;
/** Pod in `v1`, namespaced. */
export const Pod = namespaced<Pod>('v1', 'Pod');
export type Pod = WireObject<k8s.V1Pod>;
/** PodTemplate in `v1`, namespaced. */
export const PodTemplate = namespaced<PodTemplate>('v1', 'PodTemplate');
export type PodTemplate = WireObject<k8s.V1PodTemplate>;
/** ReplicationController in `v1`, namespaced. */
export const ReplicationController = namespaced<ReplicationController>('v1', 'ReplicationController');
export type ReplicationController = WireObject<k8s.V1ReplicationController>;
/** ResourceQuota in `v1`, namespaced. */
export const ResourceQuota = namespaced<ResourceQuota>('v1', 'ResourceQuota');
export type ResourceQuota = WireObject<k8s.V1ResourceQuota>;
/** Secret in `v1`, namespaced. */
export const Secret = namespaced<Secret>('v1', 'Secret');
export type Secret = WireObject<k8s.V1Secret>;
/** Service in `v1`, namespaced. */
export const Service = namespaced<Service>('v1', 'Service');
export type Service = WireObject<k8s.V1Service>;
/** ServiceAccount in `v1`, namespaced. */
export const ServiceAccount = namespaced<ServiceAccount>('v1', 'ServiceAccount');
export type ServiceAccount = WireObject<k8s.V1ServiceAccount>;

/** MutatingWebhookConfiguration in `admissionregistration.k8s.io/v1`, cluster-scoped. */
export const MutatingWebhookConfiguration = clusterScoped<MutatingWebhookConfiguration>(
  admission,
  'MutatingWebhookConfiguration',
);
export type MutatingWebhookConfiguration = WireObject<k8s.V1MutatingWebhookConfiguration>;
/** ValidatingAdmissionPolicy in `admissionregistration.k8s.io/v1`, cluster-scoped. */
export const ValidatingAdmissionPolicy = clusterScoped<ValidatingAdmissionPolicy>(
  admission,
  'ValidatingAdmissionPolicy',
);
export type ValidatingAdmissionPolicy = WireObject<k8s.V1ValidatingAdmissionPolicy>;
/** ValidatingAdmissionPolicyBinding in `admissionregistration.k8s.io/v1`, cluster-scoped. */
export const ValidatingAdmissionPolicyBinding = clusterScoped<ValidatingAdmissionPolicyBinding>(
  admission,
  'ValidatingAdmissionPolicyBinding',
);
export type ValidatingAdmissionPolicyBinding = WireObject<k8s.V1ValidatingAdmissionPolicyBinding>;
/** ValidatingWebhookConfiguration in `admissionregistration.k8s.io/v1`, cluster-scoped. */
export const ValidatingWebhookConfiguration = clusterScoped<ValidatingWebhookConfiguration>(
  admission,
  'ValidatingWebhookConfiguration',
);
export type ValidatingWebhookConfiguration = WireObject<k8s.V1ValidatingWebhookConfiguration>;

/** CustomResourceDefinition in `apiextensions.k8s.io/v1`, cluster-scoped. */
export const CustomResourceDefinition = clusterScoped<CustomResourceDefinition>(
  'apiextensions.k8s.io/v1',
  'CustomResourceDefinition',
);
export type CustomResourceDefinition = WireObject<k8s.V1CustomResourceDefinition>;

/** APIService in `apiregistration.k8s.io/v1`, cluster-scoped. */
export const APIService = clusterScoped<APIService>('apiregistration.k8s.io/v1', 'APIService');
export type APIService = WireObject<k8s.V1APIService>;

/** DaemonSet in `apps/v1`, namespaced. */
export const DaemonSet = namespaced<DaemonSet>('apps/v1', 'DaemonSet');
export type DaemonSet = WireObject<k8s.V1DaemonSet>;
/** Deployment in `apps/v1`, namespaced. */
export const Deployment = namespaced<Deployment>('apps/v1', 'Deployment');
export type Deployment = WireObject<k8s.V1Deployment>;
/** ReplicaSet in `apps/v1`, namespaced. */
export const ReplicaSet = namespaced<ReplicaSet>('apps/v1', 'ReplicaSet');
export type ReplicaSet = WireObject<k8s.V1ReplicaSet>;
/** StatefulSet in `apps/v1`, namespaced. */
export const StatefulSet = namespaced<StatefulSet>('apps/v1', 'StatefulSet');
export type StatefulSet = WireObject<k8s.V1StatefulSet>;

/** HorizontalPodAutoscaler in `autoscaling/v2`, namespaced. */
export const HorizontalPodAutoscaler = namespaced<HorizontalPodAutoscaler>('autoscaling/v2', 'HorizontalPodAutoscaler');
export type HorizontalPodAutoscaler = WireObject<k8s.V2HorizontalPodAutoscaler>;

/** CronJob in `batch/v1`, namespaced. */
export const CronJob = namespaced<CronJob>('batch/v1', 'CronJob');
export type CronJob = WireObject<k8s.V1CronJob>;
/** Job in `batch/v1`, namespaced. */
export const Job = namespaced<Job>('batch/v1', 'Job');
export type Job = WireObject<k8s.V1Job>;

/** CertificateSigningRequest in `certificates.k8s.io/v1`, cluster-scoped. */
export const CertificateSigningRequest = clusterScoped<CertificateSigningRequest>(
  'certificates.k8s.io/v1',
  'CertificateSigningRequest',
);
export type CertificateSigningRequest = WireObject<k8s.V1CertificateSigningRequest>;

/** Lease in `coordination.k8s.io/v1`, namespaced. */
export const Lease = namespaced<Lease>('coordination.k8s.io/v1', 'Lease');
export type Lease = WireObject<k8s.V1Lease>;

/** EndpointSlice in `discovery.k8s.io/v1`, namespaced. */
export const EndpointSlice = namespaced<EndpointSlice>('discovery.k8s.io/v1', 'EndpointSlice');
export type EndpointSlice = WireObject<k8s.V1EndpointSlice>;

/** Ingress in `networking.k8s.io/v1`, namespaced. */
export const Ingress = namespaced<Ingress>('networking.k8s.io/v1', 'Ingress');
export type Ingress = WireObject<k8s.V1Ingress>;
/** IngressClass in `networking.k8s.io/v1`, cluster-scoped. */
export const IngressClass = clusterScoped<IngressClass>('networking.k8s.io/v1', 'IngressClass');
export type IngressClass = WireObject<k8s.V1IngressClass>;
/** NetworkPolicy in `networking.k8s.io/v1`, namespaced. */
export const NetworkPolicy = namespaced<NetworkPolicy>('networking.k8s.io/v1', 'NetworkPolicy');
export type NetworkPolicy = WireObject<k8s.V1NetworkPolicy>;

/** RuntimeClass in `node.k8s.io/v1`, cluster-scoped. */
export const RuntimeClass = clusterScoped<RuntimeClass>('node.k8s.io/v1', 'RuntimeClass');
export type RuntimeClass = WireObject<k8s.V1RuntimeClass>;

/** PodDisruptionBudget in `policy/v1`, namespaced. */
export const PodDisruptionBudget = namespaced<PodDisruptionBudget>('policy/v1', 'PodDisruptionBudget');
export type PodDisruptionBudget = WireObject<k8s.V1PodDisruptionBudget>;

/** ClusterRole in `rbac.authorization.k8s.io/v1`, cluster-scoped. */
export const ClusterRole = clusterScoped<ClusterRole>(rbac, 'ClusterRole');
export type ClusterRole = WireObject<k8s.V1ClusterRole>;
/** ClusterRoleBinding in `rbac.authorization.k8s.io/v1`, cluster-scoped. */
export const ClusterRoleBinding = clusterScoped<ClusterRoleBinding>(rbac, 'ClusterRoleBinding');
export type ClusterRoleBinding = WireObject<k8s.V1ClusterRoleBinding>;
/** Role in `rbac.authorization.k8s.io/v1`, namespaced. */
export const Role = namespaced<Role>(rbac, 'Role');
export type Role = WireObject<k8s.V1Role>;
/** RoleBinding in `rbac.authorization.k8s.io/v1`, namespaced. */
export const RoleBinding = namespaced<RoleBinding>(rbac, 'RoleBinding');
export type RoleBinding = WireObject<k8s.V1RoleBinding>;

/** PriorityClass in `scheduling.k8s.io/v1`, cluster-scoped. */
export const PriorityClass = clusterScoped<PriorityClass>('scheduling.k8s.io/v1', 'PriorityClass');
export type PriorityClass = WireObject<k8s.V1PriorityClass>;

/** CSIDriver in `storage.k8s.io/v1`, cluster-scoped. */
export const CSIDriver = clusterScoped<CSIDriver>('storage.k8s.io/v1', 'CSIDriver');
export type CSIDriver = WireObject<k8s.V1CSIDriver>;
/** StorageClass in `storage.k8s.io/v1`, cluster-scoped. */
export const StorageClass = clusterScoped<StorageClass>('storage.k8s.io/v1', 'StorageClass');
export type StorageClass = WireObject<k8s.V1StorageClass>;
