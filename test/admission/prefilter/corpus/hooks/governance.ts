import { deny, validate } from 'podless';
import {
  ClusterRole,
  ClusterRoleBinding,
  ConfigMap,
  Deployment,
  Namespace,
  PersistentVolumeClaim,
  Role,
  RoleBinding,
  Secret,
  Service,
} from 'podless/kinds';
import { Annotations, isAdmin, requireLabels } from '../lib/rules.ts';

export const standardLabels = validate(Deployment, requireLabels('app.kubernetes.io/name', 'team'));

export const notInDefault = validate([Deployment, Service], ({ namespace, request }) =>
  namespace === 'default' ? deny(`put the ${request.kind.kind} in a namespace of its own`) : undefined,
);

export const namespaceOwner = validate(Namespace, { operations: ['CREATE'] }, async ({ object }) => {
  const { name, annotations } = object.metadata;
  const owner = annotations?.[Annotations.owner]?.toLowerCase();
  return [
    name.length > 30 && deny('the name may have 30 characters at most'),
    !owner?.match(/^[a-z.-]+@example\.com$/) && deny(`${Annotations.owner} must be a company address`),
  ];
});

const IMMUTABLE = ['team', 'cost-center'];

export const immutableLabels = validate(Deployment, ({ object, oldObject, operation, userInfo }) => {
  if (operation !== 'UPDATE' || isAdmin(userInfo)) return;
  const [now, before] = [object, oldObject].map(({ metadata }) => metadata.labels ?? {});
  return IMMUTABLE.filter((key) => key in before && before[key] !== now[key]).map((key) =>
    deny(`${key} cannot change`),
  );
});

export const deletionProtection = validate(ConfigMap, { operations: ['DELETE'] }, ({ object, userInfo }) => {
  if (object.metadata.annotations?.[Annotations.protect] !== 'true') return;
  if (userInfo.username.startsWith('system:serviceaccount:kube-system:')) return;
  return deny(`${object.metadata.name} is protected`);
});

export const noWildcardRules = validate([Role, ClusterRole], ({ object }) => {
  let wildcards = 0;
  for (const { verbs, resources = [], apiGroups = [] } of object.rules ?? []) {
    if (verbs.concat(resources, apiGroups).includes('*')) wildcards++;
  }
  if (wildcards > 0) return deny(`${wildcards} rules use a wildcard`);
});

const ANYONE = new Set(['system:anonymous', 'system:unauthenticated', 'system:authenticated']);

export const safeBindings = validate(
  [RoleBinding, ClusterRoleBinding],
  ({ object: { roleRef, subjects }, userInfo }) => {
    if (roleRef.name === 'cluster-admin' && !isAdmin(userInfo))
      return deny('only platform admins may grant cluster-admin');
    return subjects?.filter((subject) => ANYONE.has(subject.name)).map(({ name }) => deny(`${name} may not be bound`));
  },
);

export const storageClasses = validate(PersistentVolumeClaim, ({ object, values }) => {
  const allowed = values.storageClasses as string[];
  const wanted = object.spec?.storageClassName;
  if (!wanted) return deny(`choose a storageClassName: ${allowed.join(', ')}`);
  if (!allowed.includes(wanted)) return deny(`${wanted} is not offered`);
});

export const noLongLivedTokens = validate(Secret, { operations: ['CREATE'] }, ({ object }) => {
  if (object.type === 'kubernetes.io/service-account-token') return deny('request a short-lived token instead');
});

export const noKeysInConfig = validate(ConfigMap, ({ object }) =>
  Object.entries(object.data ?? {})
    .filter(([, text]) => text.includes('PRIVATE KEY-----') || /AKIA[0-9A-Z]{16}/.test(text))
    .map(([key]) => deny(`${key} holds a credential; use a Secret`)),
);
