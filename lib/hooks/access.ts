import type * as z from 'zod';
import type { kindAccessSchema, ruleAccessSchema } from '../core/settings/access.ts';
import type { Resource } from '../kube/discovery.ts';
import { groupKind, groupOf } from '../kube/objects.ts';
import type { commonOptions } from './schemas/common.ts';

/** A kind, optionally narrowed. Without `subresource` it covers the object and its status. */
export type KindAccess = z.input<typeof kindAccessSchema>;

/** A raw RBAC rule. With `namespace` it holds only there. */
export type RuleAccess = z.input<typeof ruleAccessSchema>;

/**
 * An entry of a hook's `reads` or `writes`: a kind, or an RBAC rule. The function's permissions are generated from it.
 */
export type Access = KindAccess | RuleAccess;

export type DeclaredAccess = Pick<z.input<typeof commonOptions>, 'reads' | 'writes'>;

export type Verb = 'get' | 'list' | 'create' | 'update' | 'patch' | 'delete';

/** One request, as RBAC sees it. */
export interface Call {
  verb: Verb;
  resource: Resource;
  namespace?: string;
  name?: string;
  subresource?: string;
}

export const isRule = (access: Access): access is RuleAccess => 'verbs' in access;

export const listed = (values: string[], value: string): boolean => values.includes(value) || values.includes('*');

function ruleCovers(rule: RuleAccess, { verb, resource, name = '', subresource }: Call): boolean {
  const path = subresource ? `${resource.plural}/${subresource}` : resource.plural;
  return (
    listed(rule.verbs, verb) &&
    listed(rule.apiGroups, groupOf(resource.apiVersion)) &&
    (listed(rule.resources, path) || rule.resources.includes(`*/${subresource}`)) &&
    (rule.resourceNames?.includes(name) ?? true)
  );
}

function kindCovers(access: KindAccess, { resource, name, subresource }: Call): boolean {
  return (
    groupKind(access) === groupKind(resource) &&
    (access.name === undefined || access.name === name) &&
    (access.subresource ? access.subresource === subresource : !subresource || subresource === 'status')
  );
}

function allows({ reads = [], writes = [] }: DeclaredAccess, call: Call): boolean {
  const isRead = call.verb === 'get' || call.verb === 'list';
  const covers = (access: Access, kindsCount: boolean): boolean =>
    (access.namespace === undefined || (call.resource.namespaced && access.namespace === call.namespace)) &&
    (isRule(access) ? ruleCovers(access, call) : kindsCount && kindCovers(access, call));
  return reads.some((access) => covers(access, isRead)) || writes.some((access) => covers(access, true));
}

/** Refuses what the generated RBAC rules would, even where none are enforced, and says what to declare. */
export function refuseUndeclared(declared: DeclaredAccess, call: Call): void {
  if (allows(declared, call)) return;
  const { verb, resource, namespace, name, subresource } = call;
  const what = [resource.kind + (subresource ? `/${subresource}` : ''), name, namespace && `in ${namespace}`];
  const option = verb === 'get' || verb === 'list' ? 'reads' : 'writes';
  throw new Error(`may not ${verb} ${what.filter(Boolean).join(' ')}: declare it in the hook's \`${option}\``);
}
