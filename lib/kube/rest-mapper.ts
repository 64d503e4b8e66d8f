import { compareText } from '../core/text.ts';
import type { KubeClient } from './client.ts';
import { hasName, type Resource } from './discovery.ts';
import type { CustomResourceDefinition } from './kinds.ts';
import * as builtIn from './kinds.ts';
import { type AnyKind, apiVersionOf, groupKind, groupOf, type KubeObject, pluralOf, versionOf } from './objects.ts';

export type CrdVersion = CustomResourceDefinition['spec']['versions'][number];

export const builtInKinds: AnyKind[] = Object.values(builtIn);

export const builtInKindNamed = (name: string): AnyKind | undefined =>
  builtInKinds.find(({ kind }) => kind.toLowerCase() === name.toLowerCase());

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
function priorityOf(version: string): number {
  const [, major, stage, minor = 0] = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(version) ?? [];
  return major ? ['alpha', 'beta', undefined].indexOf(stage) * 1e8 + Number(major) * 1e4 + Number(minor) : -1;
}

export const servedKindsOf = ({ spec: { group, names, versions } }: CustomResourceDefinition): AnyKind[] =>
  versions.filter(({ served }) => served).map(({ name }) => ({ ...names, apiVersion: apiVersionOf(group, name) }));

export const byPriority = ({ apiVersion: a }: AnyKind, { apiVersion: b }: AnyKind): number =>
  priorityOf(versionOf(b)) - priorityOf(versionOf(a)) || compareText(a, b);

export const isCrd = (object: KubeObject): object is CustomResourceDefinition =>
  groupKind(object) === groupKind(builtIn.CustomResourceDefinition);

/** Maps kinds to resources. It knows the built-in kinds and the given CRDs, and can ask a cluster about the rest. */
export class RestMapper {
  readonly #mappings = new Map<string, Pick<AnyKind, 'plural' | 'namespaced'>>();
  readonly #crds = new Map<string, CustomResourceDefinition>();

  /** `declared` are the kinds that hooks name, which may state their own plural and scope. */
  constructor(crds: CustomResourceDefinition[] = [], declared: AnyKind[] = []) {
    for (const kind of [...declared, ...builtInKinds]) {
      const { plural, namespaced } = kind;
      if (plural || namespaced !== undefined) this.#mappings.set(groupKind(kind), { plural, namespaced });
    }
    for (const crd of crds) {
      const { group, names, scope } = crd.spec;
      const key = `${names.kind}.${group}`;
      this.#mappings.set(key, { plural: names.plural, namespaced: scope === 'Namespaced' });
      this.#crds.set(key, crd);
    }
  }

  /** A mapper for the CRDs among objects that were read from files. */
  static of(sources: { object: KubeObject }[]): RestMapper {
    return new RestMapper(sources.map(({ object }) => object).filter(isCrd));
  }

  /** The kind with its plural and scope filled in, or unchanged if it is unknown. */
  complete<K extends AnyKind>(kind: K): K {
    return { ...kind, ...this.#mappings.get(groupKind(kind)) };
  }

  /** For an unknown kind, this guesses the plural and assumes that it is namespaced, as most are. */
  resource(wanted: AnyKind): Resource {
    const { apiVersion, kind } = wanted;
    const { plural, namespaced = true } = this.#mappings.get(groupKind(wanted)) ?? wanted;
    return { apiVersion, kind, plural: pluralOf({ apiVersion, kind, plural }), namespaced };
  }

  /** Like `complete`, but asks the cluster's discovery about an unknown kind. A failed read throws. */
  async discover(kind: AnyKind, client: KubeClient | undefined): Promise<AnyKind> {
    const known = this.complete(kind);
    return known.plural ? known : ((await client?.served(kind)) ?? kind);
  }

  /** The built-in kinds, and each served version of each CRD. */
  servedKinds(): AnyKind[] {
    return [...builtInKinds, ...[...this.#crds.values()].flatMap(servedKindsOf)];
  }

  /** The offline counterpart of `KubeClient.servedByName`. Undefined when only a cluster can tell. */
  findByName({ apiVersion, kind: name }: { apiVersion?: string; kind: string }): AnyKind | undefined {
    const found = [
      ...builtInKinds.map((kind) => ({ ...kind, shortNames: shortNames[kind.kind] })),
      ...[...this.#crds.values()].flatMap((crd) => servedKindsOf(crd).sort(byPriority)),
    ].find((kind) => hasName(kind, name) && groupOf(kind.apiVersion) === groupOf(apiVersion ?? kind.apiVersion));
    return found && this.resource({ apiVersion: apiVersion ?? found.apiVersion, kind: found.kind });
  }

  crd(kind: AnyKind): CustomResourceDefinition | undefined {
    return this.#crds.get(groupKind(kind));
  }

  crdVersion(kind: AnyKind): CrdVersion | undefined {
    return this.crd(kind)?.spec.versions.find(({ name }) => name === versionOf(kind.apiVersion));
  }
}
