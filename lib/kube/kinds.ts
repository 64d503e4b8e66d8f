/** The built-in kinds. Each name is both a kind to pass to hooks and `kube`, and the type of its objects. */
import type * as k8s from '@kubernetes/client-node';
import type { Kind, KubeObject, Wire, WireObject } from './objects.ts';

const namespaced = <T extends KubeObject>(apiVersion: string, kind: string, plural: string): Kind<T> => ({
  apiVersion,
  kind,
  plural,
  namespaced: true,
});

const clusterScoped = <T extends KubeObject>(apiVersion: string, kind: string, plural: string): Kind<T> => ({
  ...namespaced<T>(apiVersion, kind, plural),
  namespaced: false,
});

/** One of a Pod's containers, init containers included. */
export type Container = Wire<k8s.V1Container>;
/** The `spec` of a Pod, or of a workload's Pod template. */
export type PodSpec = Wire<k8s.V1PodSpec>;

/** ConfigMap in `v1`, namespaced. */
export const ConfigMap: Kind<ConfigMap> = namespaced('v1', 'ConfigMap', 'configmaps');
export type ConfigMap = WireObject<k8s.V1ConfigMap>;
/** Endpoints in `v1`, namespaced. */
export const Endpoints: Kind<Endpoints> = namespaced('v1', 'Endpoints', 'endpoints');
export type Endpoints = WireObject<k8s.V1Endpoints>;
/** Event in `v1`, namespaced. */
export const Event: Kind<Event> = namespaced('v1', 'Event', 'events');
export type Event = WireObject<k8s.CoreV1Event>;
/** LimitRange in `v1`, namespaced. */
export const LimitRange: Kind<LimitRange> = namespaced('v1', 'LimitRange', 'limitranges');
export type LimitRange = WireObject<k8s.V1LimitRange>;
/** Namespace in `v1`, cluster-scoped. */
export const Namespace: Kind<Namespace> = clusterScoped('v1', 'Namespace', 'namespaces');
export type Namespace = WireObject<k8s.V1Namespace>;
/** Node in `v1`, cluster-scoped. */
export const Node: Kind<Node> = clusterScoped('v1', 'Node', 'nodes');
export type Node = WireObject<k8s.V1Node>;
/** PersistentVolume in `v1`, cluster-scoped. */
export const PersistentVolume: Kind<PersistentVolume> = clusterScoped('v1', 'PersistentVolume', 'persistentvolumes');
export type PersistentVolume = WireObject<k8s.V1PersistentVolume>;
/** PersistentVolumeClaim in `v1`, namespaced. */
export const PersistentVolumeClaim: Kind<PersistentVolumeClaim> = namespaced(
  'v1',
  'PersistentVolumeClaim',
  'persistentvolumeclaims',
);
export type PersistentVolumeClaim = WireObject<k8s.V1PersistentVolumeClaim>;
/** Pod in `v1`, namespaced. */
export const Pod: Kind<Pod> = namespaced('v1', 'Pod', 'pods');
export type Pod = WireObject<k8s.V1Pod>;
/** PodTemplate in `v1`, namespaced. */
export const PodTemplate: Kind<PodTemplate> = namespaced('v1', 'PodTemplate', 'podtemplates');
export type PodTemplate = WireObject<k8s.V1PodTemplate>;
/** ReplicationController in `v1`, namespaced. */
export const ReplicationController: Kind<ReplicationController> = namespaced(
  'v1',
  'ReplicationController',
  'replicationcontrollers',
);
export type ReplicationController = WireObject<k8s.V1ReplicationController>;
/** ResourceQuota in `v1`, namespaced. */
export const ResourceQuota: Kind<ResourceQuota> = namespaced('v1', 'ResourceQuota', 'resourcequotas');
export type ResourceQuota = WireObject<k8s.V1ResourceQuota>;
/** Secret in `v1`, namespaced. */
export const Secret: Kind<Secret> = namespaced('v1', 'Secret', 'secrets');
export type Secret = WireObject<k8s.V1Secret>;
/** Service in `v1`, namespaced. */
export const Service: Kind<Service> = namespaced('v1', 'Service', 'services');
export type Service = WireObject<k8s.V1Service>;
/** ServiceAccount in `v1`, namespaced. */
export const ServiceAccount: Kind<ServiceAccount> = namespaced('v1', 'ServiceAccount', 'serviceaccounts');
export type ServiceAccount = WireObject<k8s.V1ServiceAccount>;

/** MutatingWebhookConfiguration in `admissionregistration.k8s.io/v1`, cluster-scoped. */
export const MutatingWebhookConfiguration: Kind<MutatingWebhookConfiguration> = clusterScoped(
  'admissionregistration.k8s.io/v1',
  'MutatingWebhookConfiguration',
  'mutatingwebhookconfigurations',
);
export type MutatingWebhookConfiguration = WireObject<k8s.V1MutatingWebhookConfiguration>;
/** ValidatingAdmissionPolicy in `admissionregistration.k8s.io/v1`, cluster-scoped. */
export const ValidatingAdmissionPolicy: Kind<ValidatingAdmissionPolicy> = clusterScoped(
  'admissionregistration.k8s.io/v1',
  'ValidatingAdmissionPolicy',
  'validatingadmissionpolicies',
);
export type ValidatingAdmissionPolicy = WireObject<k8s.V1ValidatingAdmissionPolicy>;
/** ValidatingAdmissionPolicyBinding in `admissionregistration.k8s.io/v1`, cluster-scoped. */
export const ValidatingAdmissionPolicyBinding: Kind<ValidatingAdmissionPolicyBinding> = clusterScoped(
  'admissionregistration.k8s.io/v1',
  'ValidatingAdmissionPolicyBinding',
  'validatingadmissionpolicybindings',
);
export type ValidatingAdmissionPolicyBinding = WireObject<k8s.V1ValidatingAdmissionPolicyBinding>;
/** ValidatingWebhookConfiguration in `admissionregistration.k8s.io/v1`, cluster-scoped. */
export const ValidatingWebhookConfiguration: Kind<ValidatingWebhookConfiguration> = clusterScoped(
  'admissionregistration.k8s.io/v1',
  'ValidatingWebhookConfiguration',
  'validatingwebhookconfigurations',
);
export type ValidatingWebhookConfiguration = WireObject<k8s.V1ValidatingWebhookConfiguration>;

/** CustomResourceDefinition in `apiextensions.k8s.io/v1`, cluster-scoped. */
export const CustomResourceDefinition: Kind<CustomResourceDefinition> = clusterScoped(
  'apiextensions.k8s.io/v1',
  'CustomResourceDefinition',
  'customresourcedefinitions',
);
export type CustomResourceDefinition = WireObject<k8s.V1CustomResourceDefinition>;

/** APIService in `apiregistration.k8s.io/v1`, cluster-scoped. */
export const APIService: Kind<APIService> = clusterScoped('apiregistration.k8s.io/v1', 'APIService', 'apiservices');
export type APIService = WireObject<k8s.V1APIService>;

/** DaemonSet in `apps/v1`, namespaced. */
export const DaemonSet: Kind<DaemonSet> = namespaced('apps/v1', 'DaemonSet', 'daemonsets');
export type DaemonSet = WireObject<k8s.V1DaemonSet>;
/** Deployment in `apps/v1`, namespaced. */
export const Deployment: Kind<Deployment> = namespaced('apps/v1', 'Deployment', 'deployments');
export type Deployment = WireObject<k8s.V1Deployment>;
/** ReplicaSet in `apps/v1`, namespaced. */
export const ReplicaSet: Kind<ReplicaSet> = namespaced('apps/v1', 'ReplicaSet', 'replicasets');
export type ReplicaSet = WireObject<k8s.V1ReplicaSet>;
/** StatefulSet in `apps/v1`, namespaced. */
export const StatefulSet: Kind<StatefulSet> = namespaced('apps/v1', 'StatefulSet', 'statefulsets');
export type StatefulSet = WireObject<k8s.V1StatefulSet>;

/** HorizontalPodAutoscaler in `autoscaling/v2`, namespaced. */
export const HorizontalPodAutoscaler: Kind<HorizontalPodAutoscaler> = namespaced(
  'autoscaling/v2',
  'HorizontalPodAutoscaler',
  'horizontalpodautoscalers',
);
export type HorizontalPodAutoscaler = WireObject<k8s.V2HorizontalPodAutoscaler>;

/** CronJob in `batch/v1`, namespaced. */
export const CronJob: Kind<CronJob> = namespaced('batch/v1', 'CronJob', 'cronjobs');
export type CronJob = WireObject<k8s.V1CronJob>;
/** Job in `batch/v1`, namespaced. */
export const Job: Kind<Job> = namespaced('batch/v1', 'Job', 'jobs');
export type Job = WireObject<k8s.V1Job>;

/** CertificateSigningRequest in `certificates.k8s.io/v1`, cluster-scoped. */
export const CertificateSigningRequest: Kind<CertificateSigningRequest> = clusterScoped(
  'certificates.k8s.io/v1',
  'CertificateSigningRequest',
  'certificatesigningrequests',
);
export type CertificateSigningRequest = WireObject<k8s.V1CertificateSigningRequest>;

/** Lease in `coordination.k8s.io/v1`, namespaced. */
export const Lease: Kind<Lease> = namespaced('coordination.k8s.io/v1', 'Lease', 'leases');
export type Lease = WireObject<k8s.V1Lease>;

/** EndpointSlice in `discovery.k8s.io/v1`, namespaced. */
export const EndpointSlice: Kind<EndpointSlice> = namespaced('discovery.k8s.io/v1', 'EndpointSlice', 'endpointslices');
export type EndpointSlice = WireObject<k8s.V1EndpointSlice>;

/** Ingress in `networking.k8s.io/v1`, namespaced. */
export const Ingress: Kind<Ingress> = namespaced('networking.k8s.io/v1', 'Ingress', 'ingresses');
export type Ingress = WireObject<k8s.V1Ingress>;
/** IngressClass in `networking.k8s.io/v1`, cluster-scoped. */
export const IngressClass: Kind<IngressClass> = clusterScoped('networking.k8s.io/v1', 'IngressClass', 'ingressclasses');
export type IngressClass = WireObject<k8s.V1IngressClass>;
/** NetworkPolicy in `networking.k8s.io/v1`, namespaced. */
export const NetworkPolicy: Kind<NetworkPolicy> = namespaced(
  'networking.k8s.io/v1',
  'NetworkPolicy',
  'networkpolicies',
);
export type NetworkPolicy = WireObject<k8s.V1NetworkPolicy>;

/** RuntimeClass in `node.k8s.io/v1`, cluster-scoped. */
export const RuntimeClass: Kind<RuntimeClass> = clusterScoped('node.k8s.io/v1', 'RuntimeClass', 'runtimeclasses');
export type RuntimeClass = WireObject<k8s.V1RuntimeClass>;

/** PodDisruptionBudget in `policy/v1`, namespaced. */
export const PodDisruptionBudget: Kind<PodDisruptionBudget> = namespaced(
  'policy/v1',
  'PodDisruptionBudget',
  'poddisruptionbudgets',
);
export type PodDisruptionBudget = WireObject<k8s.V1PodDisruptionBudget>;

/** ClusterRole in `rbac.authorization.k8s.io/v1`, cluster-scoped. */
export const ClusterRole: Kind<ClusterRole> = clusterScoped(
  'rbac.authorization.k8s.io/v1',
  'ClusterRole',
  'clusterroles',
);
export type ClusterRole = WireObject<k8s.V1ClusterRole>;
/** ClusterRoleBinding in `rbac.authorization.k8s.io/v1`, cluster-scoped. */
export const ClusterRoleBinding: Kind<ClusterRoleBinding> = clusterScoped(
  'rbac.authorization.k8s.io/v1',
  'ClusterRoleBinding',
  'clusterrolebindings',
);
export type ClusterRoleBinding = WireObject<k8s.V1ClusterRoleBinding>;
/** Role in `rbac.authorization.k8s.io/v1`, namespaced. */
export const Role: Kind<Role> = namespaced('rbac.authorization.k8s.io/v1', 'Role', 'roles');
export type Role = WireObject<k8s.V1Role>;
/** RoleBinding in `rbac.authorization.k8s.io/v1`, namespaced. */
export const RoleBinding: Kind<RoleBinding> = namespaced('rbac.authorization.k8s.io/v1', 'RoleBinding', 'rolebindings');
export type RoleBinding = WireObject<k8s.V1RoleBinding>;

/** PriorityClass in `scheduling.k8s.io/v1`, cluster-scoped. */
export const PriorityClass: Kind<PriorityClass> = clusterScoped(
  'scheduling.k8s.io/v1',
  'PriorityClass',
  'priorityclasses',
);
export type PriorityClass = WireObject<k8s.V1PriorityClass>;

/** CSIDriver in `storage.k8s.io/v1`, cluster-scoped. */
export const CSIDriver: Kind<CSIDriver> = clusterScoped('storage.k8s.io/v1', 'CSIDriver', 'csidrivers');
export type CSIDriver = WireObject<k8s.V1CSIDriver>;
/** StorageClass in `storage.k8s.io/v1`, cluster-scoped. */
export const StorageClass: Kind<StorageClass> = clusterScoped('storage.k8s.io/v1', 'StorageClass', 'storageclasses');
export type StorageClass = WireObject<k8s.V1StorageClass>;
