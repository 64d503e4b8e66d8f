/** The manifests as the build hands them over: read, checked, and with their annotations parsed. */
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { digest, digestJson } from '../core/digest.ts';
import { parseJson } from '../core/json.ts';
import type { Settings } from '../core/settings/index.ts';
import type { CustomResourceDefinition } from '../kube/kinds.ts';
import { type AnyObject, groupKind, type KubeObject } from '../kube/objects.ts';

/** The keys and indexes that lead to a field. */
export type Path = (string | number)[];

/** Decides the conflicts that it matches. With neither `paths` nor a pattern it matches all. */
export interface ConflictRule {
  action: 'ignore' | 'force-apply';
  /** These fields, and all below them. */
  paths?: Path[];
  fieldPattern?: string;
  managerPattern?: string;
}

export type Phase = 'pre' | 'post';
/** When a hook runs: before or after its item, on the first install or on an upgrade. */
export type HookEvent = `${Phase}-${'initial' | 'upgrade'}`;
export type DeletePolicy = 'before-hook-creation' | 'hook-succeeded' | 'hook-failed';

export interface DeployHook {
  events: HookEvent[];
  weight: number;
  deletePolicies: DeletePolicy[];
  timeoutMs?: number;
}

/** Like a `Path`, but an entry of a list may go by its name. */
export type FieldPath = (string | number | { name: string })[];

export interface GeneratedField {
  path: FieldPath;
  certificate?: boolean;
  /** For text that is only partly generated: a regular expression of the rest. */
  pattern?: string;
}

/** The fields for which a Helm chart makes a new value in every render. */
export interface Generated {
  release: string;
  fields: GeneratedField[];
}

/** JSONPaths, and regular expressions over the paths of fields. */
export interface IgnoredFields {
  paths: string[];
  patterns: string[];
}

/** A file of Secrets as SOPS wrote it, and the keys that open it. */
export interface EncryptedFile {
  file: string;
  text: string;
  kms: { arn: string; role?: string; aws_profile?: string }[];
  age: boolean;
}

export interface Manifest {
  object: AnyObject;
  /** File and line. */
  place: string;
  /** A digest of the object and its rules. */
  digest: string;
  /** The first that matches decides. */
  rules?: ConflictRule[];
  hook?: DeployHook;
  /** The item waits until the object is ready. */
  awaited?: boolean;
  generated?: Generated;
  /** Why its encrypted or generated values could not be filled in. It must not be written then. */
  unresolved?: string;
  ignoredInDiff?: IgnoredFields;
}

/** An object that is not among the manifests. A group or kind that is omitted matches any. */
export interface Reference {
  group?: string;
  kind?: string;
  namespace?: string;
  name: string;
}

/** An entry of deployment.yaml, or else all the manifests. Its hooks run when anything in it changes. */
export interface Item {
  name: string;
  objects: Manifest[];
  deletions: Reference[];
  awaited: Reference[];
  /** Later items wait for this one, and for all before it. */
  barrier?: boolean;
  message?: string;
}

export interface Plan {
  items: Item[];
  /** Objects that a filter or an annotation excludes. They are neither applied nor pruned. */
  excluded: KubeObject[];
  /** Until these are decrypted, the values of their Secrets in `items` are ciphertext. */
  encrypted?: EncryptedFile[];
  /** The manifest files that hold no object. */
  emptyFiles?: string[];
}

export const objectsOf = (items: Item[]): Manifest[] => items.flatMap(({ objects }) => objects);

export const contentDigest = ({ objects }: Item): string =>
  digest(
    objects
      .map((manifest) => manifest.digest)
      .sort()
      .join(),
  );

/** Names an object whatever its version. A cluster-scoped one must come without a namespace. */
export const idOf = (object: KubeObject): string =>
  `${groupKind(object)}/${object.metadata.namespace ?? ''}/${object.metadata.name}`;

/** An object's id if its kind is namespaced, and its id if the kind is cluster-scoped. */
export const possibleIds = ({ apiVersion, kind, metadata: { name, namespace } }: KubeObject): string[] =>
  [namespace || 'default', undefined].map((each) => idOf({ apiVersion, kind, metadata: { name, namespace: each } }));

export const isCrd = (object: KubeObject): boolean =>
  groupKind(object) === 'CustomResourceDefinition.apiextensions.k8s.io';

/** The kind that a CRD defines, in the form of `groupKind`. */
export const definedKind = ({ spec }: CustomResourceDefinition): string => `${spec.names.kind}.${spec.group}`;

export const isNamespace = (object: KubeObject): boolean => groupKind(object) === 'Namespace';

/** Clusters that read the same manifests in the same way share a file. */
export function sharedPlanFile({ manifests, apply, values }: Settings): string {
  const filters = [apply.includeTags, apply.excludeTags, apply.includeDirs, apply.excludeDirs];
  return `manifests-${digestJson([manifests, filters, apply.target ?? null, apply.helm, values], 8)}.json`;
}

/** A plan with generated passwords belongs to one cluster. */
export const ownPlanFile = ({ cluster }: Settings): string => `manifests-for-${cluster.name}.json`;

export function readPlan(directory: string, settings: Settings): Plan {
  const own = join(directory, ownPlanFile(settings));
  return parseJson(readFileSync(existsSync(own) ? own : join(directory, sharedPlanFile(settings)), 'utf8'));
}
