/** The objects that registration writes: their kinds, their names, and the RBAC rules that writing them takes. */

import { stateNamespace } from '../../core/names.ts';
import { sortedUnique } from '../../core/text.ts';
import type { RuleAccess } from '../../hooks/access.ts';
import { crdNameOf } from '../../hooks/conversion-paths.ts';
import { type HookInfo, hooksOfType } from '../../hooks/index.ts';
import { type AdmissionInfo, reinvocationPolicyOf } from '../../hooks/match-rules.ts';
import { MutatingWebhookConfiguration, ValidatingWebhookConfiguration } from '../../kube/kinds.ts';
import type { Kind } from '../../kube/objects.ts';

export const admissionRoutes = ['mutate', 'validate'] as const;

export type AdmissionRoute = (typeof admissionRoutes)[number];

/** Either kind of configuration. The validating kind differs only in having no `reinvocationPolicy`. */
export type Configuration = MutatingWebhookConfiguration;

export const configurationKinds: Record<AdmissionRoute, Kind<Configuration>> = {
  mutate: MutatingWebhookConfiguration,
  validate: ValidatingWebhookConfiguration,
};

export const configurationName = (project: string): string => `podless-${project}`;

/** A project's name cannot contain a dot, so this cannot collide with another project's configuration. */
export const canaryName = (project: string): string => `${configurationName(project)}.canary`;

export const wakeName = (project: string): string => `${configurationName(project)}.wake`;

const mayBeReinvokedAndSkipped = (hook: AdmissionInfo): boolean =>
  reinvocationPolicyOf(hook) === 'IfNeeded' && hook.options.prefilter !== false;

const otherMutators: RuleAccess = {
  apiGroups: ['admissionregistration.k8s.io'],
  resources: ['mutatingwebhookconfigurations'],
  verbs: ['list'],
};

/** What `reconcile` needs in order to register webhooks and converters, and to report on that. */
export function registrationPermissions(project: string, hooks: HookInfo[], hasWake: boolean): RuleAccess[] {
  const crds = { apiGroups: ['apiextensions.k8s.io'], resources: ['customresourcedefinitions'] };
  const converted = sortedUnique(hooksOfType(hooks, 'convert').map(({ from }) => crdNameOf(from)));
  return [
    {
      apiGroups: ['admissionregistration.k8s.io'],
      resources: ['mutatingwebhookconfigurations', 'validatingwebhookconfigurations'],
      resourceNames: [configurationName(project), canaryName(project), ...(hasWake ? [wakeName(project)] : [])],
      verbs: ['get', 'create', 'update', 'patch', 'delete'],
    },
    // A reinvocable mutator keeps its prefilter only while no other mutating webhook sees the same requests.
    ...(hooksOfType(hooks, 'mutate').some(mayBeReinvokedAndSkipped) ? [otherMutators] : []),
    { apiGroups: [''], resources: ['configmaps'], verbs: ['create'], namespace: stateNamespace(project) },
    { ...crds, verbs: ['get', 'list'] },
    ...(converted.length > 0 ? [{ ...crds, resourceNames: converted, verbs: ['patch'] }] : []),
    { apiGroups: [''], resources: ['events'], verbs: ['get', 'create', 'patch'], namespace: 'default' },
  ];
}
