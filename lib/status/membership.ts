import { messageOf } from '../core/errors.ts';
import { isRecord } from '../core/json.ts';
import { memoize } from '../core/memoize.ts';
import { labelKeyPattern, labelValuePattern } from '../core/names.ts';
import { isBuiltIn } from '../health/built-in/index.ts';
import type { HealthHook } from '../hooks/health.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Resource, ServedResource } from '../kube/discovery.ts';
import { ignoring, UnknownKindError } from '../kube/errors.ts';
import { CustomResourceDefinition } from '../kube/kinds.ts';
import { apiVersionOf, groupKind, groupOf } from '../kube/objects.ts';
import { builtInKindNamed } from '../kube/rest-mapper.ts';
import { type LabelRequirement, printSelector, requirementsOf } from '../kube/selectors.ts';
import { Application, type ComponentKind, isApplication, isNamespaceName, otherNamespacesOf } from './application.ts';

/** The kinds, namespaces and labels of an Application's components. */
export interface Membership {
  kinds: ComponentKind[];
  namespaces: string[];
  requirements: LabelRequirement[];
}

/** Applications share list requests, so one invalid label in a query would fail the list for all of them. */
function checkRequirement({ key, operator, values }: LabelRequirement): void {
  if (!labelKeyPattern.test(key ?? '')) throw new Error(`${JSON.stringify(key ?? '')} is not a label key`);
  const invalid = values?.find((value) => !labelValuePattern.test(value));
  if (invalid !== undefined) throw new Error(`${JSON.stringify(invalid)} is not a label value`);
  if (values?.length && /Exist/.test(operator)) throw new Error(`the selector operator ${operator} takes no values`);
}

function checkedRequirements({ spec }: Application): LabelRequirement[] {
  try {
    const requirements = requirementsOf(spec?.selector ?? {});
    requirements.forEach(checkRequirement);
    printSelector({ matchExpressions: requirements });
    return requirements;
  } catch (error) {
    throw new Error(`spec.selector: ${messageOf(error)}`);
  }
}

/** Throws if the spec is invalid or cannot match anything. */
export function membershipOf(application: Application): Membership {
  const { metadata, spec } = application;
  const requirements = checkedRequirements(application);
  if (requirements.length === 0) throw new Error('spec.selector is absent or empty, and so matches nothing');
  const kinds = spec?.componentKinds;
  if (!Array.isArray(kinds) || kinds.length === 0) throw new Error('spec.componentKinds names no kind');
  if (!kinds.every((entry) => isRecord(entry) && typeof entry.kind === 'string')) {
    throw new Error('spec.componentKinds has an entry with no kind');
  }
  const others = otherNamespacesOf(application);
  const invalid = others.find((name) => !isNamespaceName(name));
  if (invalid) throw new Error(`kappnav.component.namespaces: "${invalid}" is not the name of a namespace`);
  const namespaces = [...new Set([metadata.namespace as string, ...others])];
  return { kinds, namespaces, requirements };
}

/** People write the core group as "", `core` or `v1`, and often add a version to any group. */
function groupSpelledAs(written: unknown): string {
  const [group = ''] = String(written ?? '')
    .trim()
    .toLowerCase()
    .split('/');
  return /^(core|v\d\w*)$/.test(group) ? '' : group;
}

/** A built-in kind of the same name is suggested but never used: Knative's Service is not the core one. */
function unknownKind(group: string, kind: string): UnknownKindError {
  const builtIn = builtInKindNamed(kind);
  const hint = builtIn ? `; the built-in ${builtIn.kind} is in ${groupOf(builtIn.apiVersion) || 'core'}` : '';
  return new UnknownKindError(
    `spec.componentKinds: the cluster has no kind ${kind} in the group ${group || 'core'}${hint}`,
  );
}

/** Where the kinds of the retired `extensions` group live now. */
const successors = ['apps', 'networking.k8s.io'];

/** Finds the resource for an entry of `componentKinds`. All spellings of a kind give the same object. */
export function kindResolver(client: KubeClient, hooks: HealthHook[]): (entry: ComponentKind) => Promise<Resource> {
  const groups = memoize(() => client.discovery.groups(client.api));
  const resourcesOf = memoize((apiVersion: string) => client.discovery.resourcesOf(client.api, apiVersion));

  /** The health hook's version, or else the storage version, since a list in any other calls the conversion webhook. */
  async function bestVersion(resource: Resource, versions: string[]): Promise<Resource> {
    let wanted = hooks.find(({ kind }) => groupKind(kind) === groupKind(resource))?.kind.apiVersion;
    if (!wanted && versions.length > 1 && !isBuiltIn(resource)) {
      const group = groupOf(resource.apiVersion);
      const name = `${resource.plural}.${group}`;
      const crd = await client.get(CustomResourceDefinition, { name }).catch(ignoring(403));
      const stored = crd?.spec.versions.find(({ storage, served }) => storage && served);
      wanted = stored && apiVersionOf(group, stored.name);
    }
    return wanted && versions.includes(wanted) ? { ...resource, apiVersion: wanted } : resource;
  }

  const inGroup = memoize(async (group: string, kind: string): Promise<Resource | undefined> => {
    const versions = (await groups()).get(group) ?? [];
    const isWanted = (found: ServedResource): boolean =>
      found.kind.toLowerCase() === kind && found.verbs.includes('list');
    for (const apiVersion of versions) {
      const found = (await resourcesOf(apiVersion)).find(isWanted);
      if (found) return isApplication(found) ? Application : bestVersion(found, versions);
    }
    return undefined;
  });

  const resolve = memoize(async (group: string, kind: string) => {
    for (const candidate of group === 'extensions' ? [group, ...successors] : [group]) {
      const found = await inGroup(candidate, kind.toLowerCase());
      if (found) return found;
    }
    throw unknownKind(group, kind);
  });

  return ({ group, kind }) => resolve(groupSpelledAs(group), kind.trim());
}
