/** What each function may do in a cluster: what its hooks declare, and what podless itself needs. */

import { pluginPermissions } from '../admission/plugins.ts';
import {
  type AdmissionRoute,
  configurationKinds,
  configurationName,
  registrationPermissions,
} from '../admission/registration/index.ts';
import { applyPermissions } from '../apply/permissions.ts';
import { auditPermissions, optionalAuditPermissions } from '../audit/permissions.ts';
import { type FunctionName, hasIdentity, type ScheduledFunction, stateNamespace } from '../core/names.ts';
import type { Settings } from '../core/settings/index.ts';
import { impliedAccess } from '../events/permissions.ts';
import { type Access, isRule, type KindAccess, listed, type RuleAccess } from '../hooks/access.ts';
import { type Hook, hooksOfType, hooksRunBy } from '../hooks/index.ts';
import { type AdmissionInfo, parentKindsOf } from '../hooks/match-rules.ts';
import { accessIn } from '../hooks/shell-hook.ts';
import type { KubeClient } from '../kube/client.ts';
import { digestKeySecret } from '../kube/digest-key.ts';
import { groupOf, pluralOf } from '../kube/objects.ts';
import { pauseTarget } from '../kube/pause.ts';
import { RestMapper } from '../kube/rest-mapper.ts';
import { checksTemplates, hooksOfFunction } from '../project/function-hooks.ts';
import type { Project } from '../project/load.ts';
import { applicationCrd } from '../status/application-crd.ts';
import { definedGroups, pagePermissions, statusPermissions } from '../status/permissions.ts';
import { type Grant, grantsOf } from './grants.ts';
import type { Permissions } from './objects.ts';

/** Without `client`, the resource name of a kind that is neither built in nor the project's is a guess. */
export interface PermissionsSource {
  project: Project;
  settings: Settings;
  client?: KubeClient;
}

const readVerbs = ['get', 'list', 'watch'];
const writeVerbs = [...readVerbs, 'create', 'update', 'patch', 'delete'];

async function kindRules(
  access: KindAccess,
  verbs: string[],
  { project, client }: PermissionsSource,
): Promise<RuleAccess[]> {
  const resource = pluralOf(await RestMapper.of(project.crds).discover(access, client));
  const { apiVersion, name, namespace, subresource } = access;
  const scope = { apiGroups: [groupOf(apiVersion)], resourceNames: name ? [name] : undefined, namespace };
  const only = (...possible: string[]): string[] => verbs.filter((verb) => possible.includes(verb));
  if (subresource) {
    return [{ ...scope, resources: [`${resource}/${subresource}`], verbs: only('get', 'create', 'update', 'patch') }];
  }
  return [
    { ...scope, resources: [resource], verbs },
    { ...scope, resources: [`${resource}/status`], verbs: only('get', 'update', 'patch') },
  ];
}

async function declaredRules(hooks: Hook[], source: PermissionsSource): Promise<RuleAccess[]> {
  const rulesFor = (list: Access[] | undefined, verbs: string[]): Promise<RuleAccess[]>[] =>
    (list ?? []).map(async (access) => (isRule(access) ? [access] : kindRules(access, verbs, source)));
  const declared = [
    ...hooks.map((hook) => accessIn(hook, source.settings)),
    ...hooksRunBy('events', hooks).map((hook) => impliedAccess(hook, source.settings.name)),
  ];
  const rules = declared.flatMap(({ reads, writes }) => [
    ...rulesFor(reads, readVerbs),
    ...rulesFor(writes, writeVerbs),
  ]);
  return (await Promise.all(rules)).flat();
}

/**
 * Every scheduled run reads the pause and which stack serves the cluster, and takes its Lease. RBAC cannot limit a
 * create by name.
 */
function runRules(name: ScheduledFunction, project: string): RuleAccess[] {
  const namespace = stateNamespace(project);
  const leases = { apiGroups: ['coordination.k8s.io'], resources: ['leases'], namespace };
  const namespaceVerbs = name === 'reconcile' ? ['get', 'update'] : ['get'];
  return [
    { apiGroups: [''], resources: ['namespaces'], resourceNames: [namespace], verbs: namespaceVerbs },
    { ...storeRule(project), resourceNames: [pauseTarget(project).name], verbs: ['get'] },
    { ...leases, resourceNames: [name], verbs: ['get', 'update'] },
    { ...leases, verbs: ['create'] },
  ];
}

/** A StateStore names its shards after their content, so this rule cannot list `resourceNames`. */
const storeRule = (project: string): RuleAccess => ({
  apiGroups: [''],
  resources: ['configmaps'],
  verbs: ['get', 'list', 'create', 'update', 'delete'],
  namespace: stateNamespace(project),
});

function digestKeyRule(project: string): RuleAccess {
  const { name, namespace } = digestKeySecret(project).metadata;
  return { apiGroups: [''], resources: ['secrets'], resourceNames: [name], verbs: ['get', 'update'], namespace };
}

/** A webhook gets the Pod behind an exec, for example, in order to check a hook's `labels`. */
async function parentRules(hooks: AdmissionInfo[], source: PermissionsSource): Promise<RuleAccess[]> {
  const rules = await Promise.all(hooks.flatMap(parentKindsOf).map((kind) => kindRules(kind, ['get'], source)));
  return rules.flatMap(([ofObject]) => ofObject ?? []);
}

/** What `validate` reads to confirm a finding about a workload's template. `hooks` are those of its bundle. */
function templateRules(hooks: Hook[]): RuleAccess[] {
  if (!hooksOfType(hooks, 'validate').some(checksTemplates)) return [];
  const isSelective = hooksOfType(hooks, 'mutate').some(({ options }) => options.namespaceSelector);
  return [
    ...pluginPermissions,
    ...(isSelective ? [{ apiGroups: [''], resources: ['namespaces'], verbs: ['get'] }] : []),
  ];
}

/** For a URL that lists a hook which is gone: the function checks that it is still registered. */
const ownConfigurationRule = (route: AdmissionRoute, project: string): RuleAccess => ({
  apiGroups: ['admissionregistration.k8s.io'],
  resources: [pluralOf(configurationKinds[route])],
  resourceNames: [configurationName(project)],
  verbs: ['get'],
});

async function builtInRules(
  name: FunctionName,
  functions: readonly FunctionName[],
  { project, settings, client }: PermissionsSource,
): Promise<RuleAccess[]> {
  switch (name) {
    case 'reconcile':
      return [
        ...runRules(name, settings.name),
        storeRule(settings.name),
        digestKeyRule(settings.name),
        ...registrationPermissions(settings.name, project.hooks, functions.includes('wake')),
        ...(await applyPermissions(project, applicationCrd, settings, client)),
      ];
    case 'events':
      return [...runRules(name, settings.name), storeRule(settings.name), digestKeyRule(settings.name)];
    case 'audit':
      return [...runRules(name, settings.name), storeRule(settings.name), ...auditPermissions(project.hooks, settings)];
    case 'status':
      return [
        ...runRules(name, settings.name),
        ...statusPermissions(
          settings,
          project.crds.map(({ object }) => object.spec.group),
        ),
      ];
    case 'page':
      return pagePermissions(settings);
    case 'validate':
    case 'mutate':
      return [
        ...(hooksOfType(project.hooks, name).length > 0 ? [ownConfigurationRule(name, settings.name)] : []),
        ...(await parentRules(hooksOfType(project.hooks, name), { project, settings, client })),
        ...templateRules(hooksOfFunction(name, project.hooks)),
      ];
    case 'convert':
    case 'wake':
      return [];
  }
}

const readPartOf = (grant: Grant): Grant[] =>
  readVerbs.filter((verb) => listed([grant.verb], verb)).map((verb) => ({ ...grant, verb }));

/** The permissions that the functions need. */
export async function permissionsOf(
  functions: readonly FunctionName[],
  source: PermissionsSource,
): Promise<Permissions> {
  const entries = functions.filter(hasIdentity).map(async (name) => {
    const hooks = hooksOfFunction(name, source.project.hooks);
    const [declared, own] = await Promise.all([declaredRules(hooks, source), builtInRules(name, functions, source)]);
    // An audit runs validators, but never sends their writes.
    const used = grantsOf(declared).flatMap((grant) => (name === 'audit' ? readPartOf(grant) : grant));
    return [name, used.concat(grantsOf(own))] as const;
  });
  return new Map(await Promise.all(entries));
}

/**
 * `permissionsOf`, and those that a function can do without: for `audit` its reports, and for `status` the API groups
 * that the cluster has now, in which components may be found.
 */
export async function permissionsToInstall(
  functions: readonly FunctionName[],
  source: PermissionsSource,
): Promise<Permissions> {
  const { project, settings, client } = source;
  const permissions = await permissionsOf(functions, source);
  permissions.get('audit')?.push(...grantsOf(optionalAuditPermissions(project.hooks, settings)));
  if (client) permissions.get('status')?.push(...grantsOf(statusPermissions(settings, await definedGroups(client))));
  return permissions;
}

const rbacGroup = 'rbac.authorization.k8s.io';

/** `escalate` and `bind` let a hook make itself cluster admin, so they are granted only where it spells them out. */
export function escalationWarnings(hooks: Hook[]): string[] {
  return hooks.flatMap(({ file, name, options: { writes = [] } }) => {
    const writesRbac = writes.some((access) => !isRule(access) && groupOf(access.apiVersion) === rbacGroup);
    const isSpeltOut = writes.some((access) => isRule(access) && access.apiGroups.includes(rbacGroup));
    return writesRbac && !isSpeltOut
      ? `${file}: ${name} writes RBAC objects, and can grant only permissions that its function holds; to grant others, add ` +
          `{ apiGroups: ['${rbacGroup}'], resources: ['clusterroles'], resourceNames: ['view'], verbs: ['bind'] } or the like to its writes`
      : [];
  });
}
