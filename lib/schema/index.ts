/** What the API server checks of a new object, with no cluster. */
import { cloneJson } from '../core/json.ts';
import { suggestion } from '../core/schema-check.ts';
import type { CustomResourceDefinition } from '../kube/kinds.ts';
import { type AnyKind, type AnyObject, apiVersionOf, groupKind, versionOf } from '../kube/objects.ts';
import { type CrdVersion, isCrd, servedKindsOf } from '../kube/rest-mapper.ts';
import {
  builtInKind,
  isBuiltInGroup,
  minorOf,
  nameOf,
  nearestKind,
  reportDeprecated,
  reportUnserved,
  servedKinds,
} from './built-in/kinds.ts';
import { generatedName } from './built-in/metadata.ts';
import { decodeAs } from './built-in/types.ts';
import { validateBuiltIn } from './built-in/validate.ts';
import { pruneAndDefault, rootSchemaOf, type Schema, visitUnknown } from './custom/structural.ts';
import { Field, type SchemaFinding } from './field.ts';

export { knownVersion, kubernetesVersions } from './built-in/kinds.ts';
export { describeFinding, isError, type SchemaFinding } from './field.ts';

export interface SchemaOptions {
  /** Such as `1.31`. Default: the newest. */
  kubernetesVersion?: string;
  /** Of two for one kind, the later counts. */
  crds?: CustomResourceDefinition[];
}

interface CustomKind {
  version: CrdVersion;
  schema: Schema;
  namespaced: boolean;
}

/** The patterns and CEL of CRDs need libraries that take a while to load. */
const loadCustom = (): Promise<typeof import('./custom/validate.ts')> => import('./custom/validate.ts');

function decodeCustom(object: Field, schema: Schema, strict: boolean): void {
  visitUnknown(object, schema, {
    unknown(field, _parent, { properties }) {
      if (strict) field.add('error', `unknown field${suggestion(field.key, Object.keys(properties ?? {}))}`);
    },
    resource(field) {
      for (const name of ['apiVersion', 'kind']) decodeAs('string', field.at(name), strict);
      decodeAs('meta.v1.ObjectMeta', field.at('metadata'), strict);
    },
  });
}

/** The schemas of one version of Kubernetes, and of some CRDs. Objects are never changed. */
export class Schemas {
  readonly #minor: number;
  readonly #crds = new Map<string, CustomResourceDefinition>();
  /** For each kind that is not built in, its schema, or what is said of all its objects. */
  readonly #resolved = new Map<string, CustomKind | SchemaFinding[]>();

  constructor({ kubernetesVersion, crds = [] }: SchemaOptions = {}) {
    this.#minor = minorOf(kubernetesVersion);
    for (const crd of crds) this.#crds.set(`${crd.spec?.names?.kind}.${crd.spec?.group}`, crd);
  }

  /** What the API server finds before the mutators: a kind that it does not serve, unknown fields and wrong types. */
  decode(written: AnyObject): SchemaFinding[] {
    const object = this.#fieldOf(written);
    const builtIn = builtInKind(written, this.#minor);
    if (builtIn) {
      reportDeprecated(object, builtIn);
      decodeAs(builtIn.type, object, true);
      return object.report.findings;
    }
    const custom = this.#customKind(written);
    if (Array.isArray(custom)) return [...custom];
    const { deprecated, deprecationWarning } = custom.version;
    if (deprecated) object.at('apiVersion').add('warning', deprecationWarning || `${nameOf(written)} is deprecated`);
    decodeCustom(object, custom.schema, true);
    return object.report.findings;
  }

  /** What it finds after them. A field that a mutator made up is dropped, not refused. */
  async validate(mutated: AnyObject): Promise<SchemaFinding[]> {
    const builtIn = builtInKind(mutated, this.#minor);
    if (!builtIn) return this.#validateCustom(mutated);
    const object = this.#fieldOf(mutated);
    const { findings } = object.report;
    decodeAs(builtIn.type, object, false);
    if (findings.length > 0) return findings;
    validateBuiltIn(object, builtIn.namespaced);
    if (isCrd(mutated)) (await loadCustom()).validateCrd(object);
    return findings;
  }

  async #validateCustom(mutated: AnyObject): Promise<SchemaFinding[]> {
    const custom = this.#customKind(mutated);
    if (Array.isArray(custom)) return [];
    const created = cloneJson(mutated);
    const object = this.#fieldOf(created);
    const { findings } = object.report;
    decodeCustom(object, custom.schema, false);
    if (findings.length > 0) return findings;
    pruneAndDefault(created, custom.schema);
    if (custom.version.subresources?.status) delete created.status;
    created.metadata.name ||= generatedName(created.metadata.generateName);
    return (await loadCustom()).validateCustom(created, custom.schema, custom.namespaced);
  }

  #fieldOf(object: object): Field {
    return new Field(object, { findings: [], minor: this.#minor });
  }

  #customKind({ apiVersion, kind }: AnyKind): CustomKind | SchemaFinding[] {
    const name = nameOf({ apiVersion, kind });
    if (!this.#resolved.has(name)) {
      const object = this.#fieldOf({ apiVersion, kind });
      this.#resolved.set(name, this.#resolve(object) ?? object.report.findings);
    }
    return this.#resolved.get(name) as CustomKind | SchemaFinding[];
  }

  /** Reports why, if there is no schema. */
  #resolve(object: Field): CustomKind | undefined {
    const crd = this.#crds.get(groupKind(object.value));
    if (!crd) return void (isBuiltInGroup(object.value) ? reportUnserved(object) : this.#reportUnknown(object));
    const name = nameOf(object.value);
    const unusable = (): undefined => void object.add('doubt', `${name} was not checked, as its CRD is not valid`);
    if (this.#hasWrongTypes(crd)) return unusable();
    const { group, versions, scope } = crd.spec;
    const served = (versions ?? []).filter((version) => version?.served);
    const version = served.find((each) => each.name === versionOf(object.value.apiVersion));
    if (!version) {
      const others = served.map((each) => apiVersionOf(group, each.name)).join(' or ');
      return void object.at('apiVersion').error(`its CRD does not serve ${name}${others && `; use ${others}`}`);
    }
    const schema = rootSchemaOf(version);
    return schema ? { version, schema, namespaced: scope === 'Namespaced' } : unusable();
  }

  #hasWrongTypes(crd: CustomResourceDefinition): boolean {
    const decode = (field: Field): void => decodeAs('apiextensions.v1.CustomResourceDefinition', field, false);
    return this.#fieldOf(crd).trial(decode).length > 0;
  }

  #reportUnknown(object: Field): void {
    const defined = [...this.#crds.values()].filter(({ spec }) => Array.isArray(spec?.versions)).flatMap(servedKindsOf);
    const meant = nearestKind(object.value, [...servedKinds(this.#minor), ...defined]);
    const advice = meant ? `; did you mean ${nameOf(meant)}?` : ', as its CRD was not given';
    object.add('doubt', `${nameOf(object.value)} was not checked against a schema${advice}`);
  }
}
