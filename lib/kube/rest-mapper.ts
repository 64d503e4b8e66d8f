import type { Resource } from './discovery.ts';
import type { CustomResourceDefinition } from './kinds.ts';
import * as builtIn from './kinds.ts';
import { type AnyKind, groupKind, pluralOf, versionOf } from './objects.ts';

export type CrdVersion = CustomResourceDefinition['spec']['versions'][number];

/** What discovery would say of kinds, as far as that is known without a cluster. */
export class Catalogue {
  readonly #kinds = new Map<string, AnyKind>();
  readonly #crds = new Map<string, CustomResourceDefinition>();

  /** `named` are kinds that hooks name, which may know their plural and scope. */
  constructor(crds: CustomResourceDefinition[], named: AnyKind[]) {
    for (const kind of [...named, ...Object.values<AnyKind>(builtIn)]) {
      if (kind.plural || kind.namespaced !== undefined) this.#kinds.set(groupKind(kind), kind);
    }
    for (const crd of crds) {
      const { group, names, scope } = crd.spec;
      const kind = { apiVersion: `${group}/`, ...names, namespaced: scope === 'Namespaced' };
      this.#kinds.set(groupKind(kind), kind);
      this.#crds.set(groupKind(kind), crd);
    }
  }

  /** A kind that nothing describes is taken to be namespaced, as most are. */
  resource(wanted: AnyKind): Resource {
    const known = this.#kinds.get(groupKind(wanted)) ?? wanted;
    return {
      apiVersion: wanted.apiVersion,
      kind: wanted.kind,
      plural: pluralOf(known),
      namespaced: known.namespaced ?? true,
    };
  }

  crd(kind: AnyKind): CustomResourceDefinition | undefined {
    return this.#crds.get(groupKind(kind));
  }

  version(kind: AnyKind): CrdVersion | undefined {
    return this.crd(kind)?.spec.versions.find(({ name }) => name === versionOf(kind.apiVersion));
  }
}
