import { messageOf } from '../core/errors.ts';
import { isRecord } from '../core/json.ts';
import { labelKeyPattern, labelValuePattern } from '../core/names.ts';
import { type LabelRequirement, printSelector, requirementsOf } from '../kube/selectors.ts';
import { type Application, type ComponentKind, isNamespaceName, otherNamespacesOf } from './application.ts';
import { inScope, type StatusConfig } from './config.ts';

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
export function membershipOf(application: Application, config: StatusConfig): Membership {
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
  const namespaces = [...new Set([metadata.namespace as string, ...others])].filter((name) => inScope(config, name));
  return { kinds, namespaces, requirements };
}
