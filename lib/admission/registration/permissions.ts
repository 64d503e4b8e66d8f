import { stateNamespace } from '../../core/names.ts';
import { sortedUnique } from '../../core/text.ts';
import type { RuleAccess } from '../../hooks/access.ts';
import { crdNameOf } from '../../hooks/conversion-paths.ts';
import { type HookInfo, hooksOfType } from '../../hooks/index.ts';
import { canaryName, configurationName } from './names.ts';

/** What `reconcile` needs in order to register webhooks and converters, and to report on that. */
export function registrationPermissions(project: string, hooks: HookInfo[]): RuleAccess[] {
  const crds = { apiGroups: ['apiextensions.k8s.io'], resources: ['customresourcedefinitions'] };
  const converted = sortedUnique(hooksOfType(hooks, 'convert').map(({ from }) => crdNameOf(from)));
  return [
    {
      apiGroups: ['admissionregistration.k8s.io'],
      resources: ['mutatingwebhookconfigurations', 'validatingwebhookconfigurations'],
      resourceNames: [configurationName(project), canaryName(project)],
      verbs: ['get', 'create', 'update', 'patch', 'delete'],
    },
    { apiGroups: [''], resources: ['configmaps'], verbs: ['create'], namespace: stateNamespace(project) },
    { ...crds, verbs: ['get', 'list'] },
    ...(converted.length > 0 ? [{ ...crds, resourceNames: converted, verbs: ['patch'] }] : []),
    { apiGroups: [''], resources: ['events'], verbs: ['get', 'create', 'patch'], namespace: 'default' },
  ];
}
