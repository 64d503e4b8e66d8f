/** Which kinds each version of Kubernetes serves, and why it does not serve the others. */
import { distance } from 'fastest-levenshtein';
import { InputError } from '../../core/errors.ts';
import { type AnyKind, groupOf } from '../../kube/objects.ts';
import { byPriority } from '../../kube/rest-mapper.ts';
import type { Field } from '../field.ts';
import data from './kubernetes.json' with { type: 'json' };

export interface BuiltInKind {
  type: string;
  namespaced: boolean;
  /** The versions of Kubernetes that serve it by default, and those that do only when it is switched on. */
  served: string[];
  off?: string[];
  /** The first of `served` that warns of it. */
  deprecated?: string;
}

const kinds: Record<string, BuiltInKind> = data.kinds;

/** Oldest first. */
export const kubernetesVersions: string[] = data.versions;

const minorIn = (version: string): number => Number(/^v?1\.(\d+)(?:\.\d+(?:[-+].*)?)?$/.exec(version)?.[1]);

/** The version, if there are schemas for it. */
export const knownVersion = (version: string): string | undefined =>
  kubernetesVersions.includes(`1.${minorIn(version)}`) ? version : undefined;

/** Takes `1.31` or `v1.31.4`, and returns 31. */
export function minorOf(version = kubernetesVersions.at(-1) as string): number {
  if (knownVersion(version)) return minorIn(version);
  throw new InputError(
    `there are no schemas for Kubernetes ${version}; choose one of ${kubernetesVersions.join(', ')}`,
  );
}

/** The releases that removed API versions, before the oldest one that the data describes. */
const removals: Record<string, string[]> = {
  '1.16': [
    ...['apps/v1beta1', 'apps/v1beta2'],
    ...['DaemonSet', 'Deployment', 'NetworkPolicy', 'PodSecurityPolicy', 'ReplicaSet'].map(
      (kind) => `extensions/v1beta1 ${kind}`,
    ),
  ],
  '1.22': [
    'extensions/v1beta1 Ingress',
    ...['Ingress', 'IngressClass'].map((kind) => `networking.k8s.io/v1beta1 ${kind}`),
    ...['Mutating', 'Validating'].map((type) => `admissionregistration.k8s.io/v1beta1 ${type}WebhookConfiguration`),
    ...['CSIDriver', 'CSINode', 'StorageClass', 'VolumeAttachment'].map((kind) => `storage.k8s.io/v1beta1 ${kind}`),
    ...['apiextensions', 'apiregistration', 'authorization', 'rbac.authorization'].map(
      (group) => `${group}.k8s.io/v1beta1`,
    ),
    'authentication.k8s.io/v1beta1 TokenReview',
    'certificates.k8s.io/v1beta1 CertificateSigningRequest',
    'coordination.k8s.io/v1beta1 Lease',
    'scheduling.k8s.io/v1beta1 PriorityClass',
  ],
  '1.25': [
    ...['autoscaling/v2beta1', 'batch/v1beta1', 'policy/v1beta1'],
    ...['discovery', 'events', 'node'].map((group) => `${group}.k8s.io/v1beta1`),
  ],
  '1.26': ['autoscaling/v2beta2', 'flowcontrol.apiserver.k8s.io/v1beta1'],
  '1.27': ['storage.k8s.io/v1beta1 CSIStorageCapacity'],
  '1.29': ['flowcontrol.apiserver.k8s.io/v1beta2'],
};

export const nameOf = ({ apiVersion, kind }: AnyKind): string => `${apiVersion} ${kind}`;

export function builtInKind(kind: AnyKind, minor: number): BuiltInKind | undefined {
  const found = kinds[nameOf(kind)];
  return found?.served.includes(`1.${minor}`) ? found : undefined;
}

const everyKind = (): AnyKind[] =>
  Object.keys(kinds).map((name) => {
    const [apiVersion = '', kind = ''] = name.split(' ');
    return { apiVersion, kind };
  });

/** The preferred versions come first. */
export const servedKinds = (minor: number): AnyKind[] =>
  everyKind()
    .filter((kind) => builtInKind(kind, minor))
    .sort(byPriority);

const folded = (text: string): string => text.normalize('NFKC').trim().toLowerCase();

/** The known kind that was most likely meant. A third party's group is free to reuse a built-in kind's name. */
export function nearestKind(written: AnyKind, known: AnyKind[]): AnyKind | undefined {
  const group = folded(groupOf(written.apiVersion));
  const scored = known.flatMap((kind) => {
    const inKind = distance(folded(written.kind), folded(kind.kind));
    const inGroup = distance(group, groupOf(kind.apiVersion));
    const isNear = inKind <= (kind.kind.length < 10 ? 1 : 2) && (!group.includes('.') || inGroup <= 2);
    return isNear ? { kind, score: inKind * 2 + Math.min(inGroup, 1) } : [];
  });
  return scored.sort((a, b) => a.score - b.score)[0]?.kind;
}

/** A CRD's group needs a dot, so one without can only be Kubernetes' own. */
export function isBuiltInGroup({ apiVersion }: AnyKind): boolean {
  const group = groupOf(apiVersion);
  return !group.includes('.') || Object.keys(kinds).some((name) => name.startsWith(`${group}/`));
}

function removalOf(written: AnyKind, minor: number): string | undefined {
  const name = nameOf(written);
  const { served = [], off = [] } = kinds[name] ?? {};
  const last = [...served, ...off].sort().at(-1);
  if (last) return minorOf(last) < minor ? `1.${minorOf(last) + 1}` : undefined;
  return Object.entries(removals).find(([, gone]) => gone.includes(name) || gone.includes(written.apiVersion))?.[0];
}

/** Reports an object in a built-in group whose kind is not served. */
export function reportUnserved(object: Field): void {
  const written: AnyKind = object.value;
  const { minor } = object.report;
  const name = nameOf(written);
  const meant = nearestKind(written, servedKinds(minor));
  const instead = meant ? `; use ${nameOf(meant)}` : '';
  const removal = removalOf(written, minor);
  const known = kinds[name];
  const field = object.at(known || removal || meant?.kind === written.kind ? 'apiVersion' : 'kind');
  if (known?.off?.includes(`1.${minor}`)) {
    field.add('doubt', `${name} is off by default in Kubernetes 1.${minor}, and was not checked${instead}`);
  } else if (removal) {
    const successor = written.kind === 'PodSecurityPolicy' ? '; use the Pod Security Standards' : instead;
    field.error(`${name} was removed in Kubernetes ${removal}${successor}`);
  } else if (known) {
    const from = known.served[0] ? `, only from ${known.served[0]} on` : '';
    field.error(`${name} is not served by Kubernetes 1.${minor}${from}${instead}`);
  } else {
    field.error(`${name} is not a kind of Kubernetes 1.${minor}${meant ? `; did you mean ${nameOf(meant)}?` : ''}`);
  }
}

export function reportDeprecated(object: Field, { deprecated }: BuiltInKind): void {
  const { minor } = object.report;
  if (!deprecated || minorOf(deprecated) > minor) return;
  const name = nameOf(object.value);
  const kind = object.value.kind === 'Endpoints' ? 'EndpointSlice' : object.value.kind;
  const successor = servedKinds(minor).find((each) => each.kind === kind && nameOf(each) !== name);
  object.at('apiVersion').add('warning', `${name} is deprecated${successor ? `; use ${nameOf(successor)}` : ''}`);
}
