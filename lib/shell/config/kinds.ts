import { compareText } from '../../core/text.ts';
import type { SourcedCrd } from '../../kube/crd-files.ts';
import * as builtIn from '../../kube/kinds.ts';
import { answersTo, type KindNames } from '../../kube/loose-kind.ts';
import { type AnyKind, groupOf } from '../../kube/objects.ts';

const shortNames: Record<string, string[]> = {
  CertificateSigningRequest: ['csr'],
  ConfigMap: ['cm'],
  CronJob: ['cj'],
  CustomResourceDefinition: ['crd', 'crds'],
  DaemonSet: ['ds'],
  Deployment: ['deploy'],
  Endpoints: ['ep'],
  Event: ['ev'],
  HorizontalPodAutoscaler: ['hpa'],
  Ingress: ['ing'],
  LimitRange: ['limits'],
  Namespace: ['ns'],
  NetworkPolicy: ['netpol'],
  Node: ['no'],
  PersistentVolume: ['pv'],
  PersistentVolumeClaim: ['pvc'],
  Pod: ['po'],
  PodDisruptionBudget: ['pdb'],
  PriorityClass: ['pc'],
  ReplicaSet: ['rs'],
  ReplicationController: ['rc'],
  ResourceQuota: ['quota'],
  Service: ['svc'],
  ServiceAccount: ['sa'],
  StatefulSet: ['sts'],
  StorageClass: ['sc'],
};

/** Kubernetes prefers stable to beta to alpha, then the highest number, and other names last. */
function rankOf(version: string): number {
  const [, major, stage, minor = 0] = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(version) ?? [];
  return major ? ['alpha', 'beta', undefined].indexOf(stage) * 1e8 + Number(major) * 1e4 + Number(minor) : -1;
}

function kindOfCrd({ object: { spec } }: SourcedCrd): AnyKind & KindNames {
  const served = spec.versions.filter((version) => version.served).map(({ name }) => name);
  const [preferred] = served.sort((a, b) => rankOf(b) - rankOf(a) || compareText(a, b));
  return { ...spec.names, apiVersion: `${spec.group}/${preferred}`, namespaced: spec.scope === 'Namespaced' };
}

/** The built-in or project kind that a binding means. Undefined when only a cluster can tell. */
export function knownKind(spelled: { apiVersion?: string; kind: string }, crds: SourcedCrd[]): AnyKind | undefined {
  const known = [
    ...Object.values<AnyKind>(builtIn).map((kind) => ({ ...kind, shortNames: shortNames[kind.kind] })),
    ...crds.map(kindOfCrd),
  ].find(
    (candidate) =>
      answersTo(candidate, spelled.kind) &&
      groupOf(candidate.apiVersion) === groupOf(spelled.apiVersion ?? candidate.apiVersion),
  );
  if (!known) return undefined;
  const { apiVersion, kind, plural, namespaced } = known;
  return { apiVersion: spelled.apiVersion ?? apiVersion, kind, plural, namespaced };
}
