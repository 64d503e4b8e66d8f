export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
}

export interface ManagedFieldsEntry {
  manager?: string;
  operation?: string;
  apiVersion?: string;
  subresource?: string;
  time?: string;
  fieldsType?: string;
  fieldsV1?: Record<string, unknown>;
}

export interface ObjectMeta {
  name: string;
  generateName?: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
  managedFields?: ManagedFieldsEntry[];
}

/** What every Kubernetes object has. */
export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
}

/** An object of a kind that has no TypeScript type, so any field may be read. */
export interface AnyObject extends KubeObject {
  // biome-ignore lint/suspicious/noExplicitAny: hooks on untyped kinds must be able to write `object.spec.size`
  [field: string]: any;
}

/** An entry of an object's `status.conditions`. */
export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  observedGeneration?: number;
  lastTransitionTime?: string;
}

declare const objectType: unique symbol;

/**
 * Names a kind. `T` is the type of its objects, which flows to hooks and to `kube`.
 *
 * @example
 * const Certificate: Kind = { apiVersion: 'cert-manager.io/v1', kind: 'Certificate' };
 */
export interface Kind<T extends KubeObject = AnyObject> {
  apiVersion: string;
  kind: string;
  /** With `namespaced`, this saves a discovery request. */
  plural?: string;
  namespaced?: boolean;
  readonly [objectType]?: T;
}

export type AnyKind = Kind<KubeObject>;

/** The type of a kind's objects: `ObjectOf<typeof Pod>` is `Pod`. */
export type ObjectOf<K> = K extends { readonly [objectType]?: infer T }
  ? T extends KubeObject
    ? T
    : AnyObject
  : AnyObject;

type WireKey<Key> = Key extends `_${infer Reserved}`
  ? Reserved
  : Key extends `x_kubernetes_${infer Extension}`
    ? `x-kubernetes-${Hyphenated<Extension>}`
    : Key;

type Hyphenated<Text> = Text extends `${infer Head}_${infer Tail}` ? `${Head}-${Hyphenated<Tail>}` : Text & string;

/** A client-node model as it is on the wire: times are strings, and `_from` is `from`. */
export type Wire<Model> = Model extends Date
  ? string
  : Model extends (infer Item)[]
    ? Wire<Item>[]
    : Model extends object
      ? { [Key in keyof Model as WireKey<Key>]: Wire<Model[Key]> }
      : Model;

export type WireObject<Model> = Omit<Wire<Model>, 'apiVersion' | 'kind' | 'metadata'> & {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
};

export interface ObjectName {
  name: string;
  namespace?: string;
}

export const groupOf = (apiVersion: string): string => apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));

export const versionOf = (apiVersion: string): string => apiVersion.slice(apiVersion.indexOf('/') + 1);

export const apiVersionOf = (group: string, version: string): string => (group ? `${group}/${version}` : version);

/** A kind without its version, such as `Deployment.apps` or `Pod`. */
export function groupKind({ apiVersion, kind }: AnyKind): string {
  const group = groupOf(apiVersion);
  return group ? `${kind}.${group}` : kind;
}

/** How messages name an object, such as `Deployment shop/web`. */
export function describeObject({ kind, metadata }: { kind: string; metadata: ObjectName }): string {
  return `${kind} ${metadata.namespace ? `${metadata.namespace}/` : ''}${metadata.name}`;
}

/** A kind's resource name where no cluster can be asked; Kubernetes' own tools guess the same way. */
export function pluralOf({ kind, plural }: AnyKind): string {
  if (plural) return plural;
  const singular = kind.toLowerCase();
  if (singular === 'endpoints') return singular;
  if (/(s|x|z|ch|sh)$/.test(singular)) return `${singular}es`;
  return /[^aeiou]y$/.test(singular) ? `${singular.slice(0, -1)}ies` : `${singular}s`;
}

export const lastAppliedAnnotation = 'kubectl.kubernetes.io/last-applied-configuration';
