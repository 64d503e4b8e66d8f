/** ConfigMaps, Secrets, RBAC and webhook configurations. */
import { mask } from '../../core/redact.ts';
import type { Field, Value } from '../field.ts';
import {
  all,
  between,
  each,
  exactlyOne,
  forbidden,
  must,
  oneOf,
  type Rule,
  required,
  struct,
  unique,
  when,
} from '../rules.ts';
import { configKeyAdvice, isConfigKey, portNumber } from './containers.ts';
import { keys, labelSelector, pathSegment, subdomain, text } from './metadata.ts';

const configKeys = keys(isConfigKey, configKeyAdvice);

/** Each key's size in bytes. A key in the text map replaces the same one in the base64 map, as in a Secret. */
function sizesOf(base64: Value, plain: Value): Map<string, number> {
  const sizes = (map: Value, encoding: BufferEncoding): [string, number][] =>
    Object.entries<string>(map ?? {}).map(([key, value]) => [key, Buffer.from(value ?? '', encoding).length]);
  return new Map([...sizes(base64, 'base64'), ...sizes(plain, 'utf8')]);
}

function withinOneMiB(object: Field, sizes: Map<string, number>): void {
  if (sizes.values().reduce((sum, size) => sum + size, 0) > 2 ** 20)
    object.at('data').error('must be at most 1 MiB in all');
}

export const configMap = struct({ data: configKeys, binaryData: configKeys }, (object) => {
  const { data, binaryData } = object.value;
  withinOneMiB(object, sizesOf(binaryData, data));
  keys((key) => !Object.hasOwn(data ?? {}, key), 'is also in data')(object.at('binaryData'));
});

/** For each type of Secret, the keys that it needs. Any one key of an inner list will do. */
const secretKeys = new Map([
  ['kubernetes.io/tls', [['tls.crt'], ['tls.key']]],
  ['kubernetes.io/dockerconfigjson', [['.dockerconfigjson']]],
  ['kubernetes.io/dockercfg', [['.dockercfg']]],
  ['kubernetes.io/basic-auth', [['username', 'password']]],
  ['kubernetes.io/ssh-auth', [['ssh-privatekey']]],
]);

function dockerConfigIsJson(secret: Field, key: string): void {
  const [plain, encoded] = [secret.at('stringData').entry(key), secret.at('data').entry(key)];
  if (plain.value === undefined && encoded.value === undefined) return;
  try {
    const content = plain.value ?? Buffer.from(encoded.value, 'base64').toString();
    // Defaulting has encoded a masked value of stringData.
    if (content !== mask) JSON.parse(content);
  } catch {
    (plain.value === undefined ? encoded : plain).error('must be JSON');
  }
}

export const secret = struct({ data: configKeys, stringData: configKeys }, (object) => {
  const { type, data, stringData } = object.value;
  const sizes = sizesOf(data, stringData);
  withinOneMiB(object, sizes);
  if (type === 'kubernetes.io/service-account-token')
    required(object.at('metadata').at('annotations').entry('kubernetes.io/service-account.name'));
  if (type === 'kubernetes.io/dockerconfigjson') dockerConfigIsJson(object, '.dockerconfigjson');
  for (const choices of secretKeys.get(type) ?? []) {
    if (!choices.some((key) => sizes.has(key))) object.at('data').error(`needs ${choices.join(' or ')} with this type`);
  }
});

const policyRule = (withUrls: Rule): Rule =>
  struct(
    { verbs: required },
    when(({ nonResourceURLs }) => nonResourceURLs?.length, withUrls),
    when(({ nonResourceURLs }) => !nonResourceURLs?.length, struct({ apiGroups: required, resources: required })),
  );

const notWithUrls = forbidden('with nonResourceURLs');

export const role = struct({ rules: each(policyRule(struct({ nonResourceURLs: forbidden('in a Role') }))) });

export const clusterRole = struct({
  rules: each(policyRule(struct({ apiGroups: notWithUrls, resources: notWithUrls, resourceNames: notWithUrls }))),
  aggregationRule: struct({ clusterRoleSelectors: [required, each(labelSelector)] }),
});

const rbacGroup = oneOf('rbac.authorization.k8s.io');

function binding(roleKinds: string[], namespace: Rule[]): Rule {
  const subject = struct(
    { kind: [required, oneOf('ServiceAccount', 'User', 'Group')], name: required },
    when(({ kind }) => kind !== 'ServiceAccount', struct({ apiGroup: rbacGroup })),
    when(
      ({ kind }) => kind === 'ServiceAccount',
      struct({ name: subdomain, namespace, apiGroup: forbidden('for a ServiceAccount') }),
    ),
  );
  return struct({
    roleRef: [
      required,
      struct({ apiGroup: rbacGroup, kind: [required, oneOf(...roleKinds)], name: [required, pathSegment] }),
    ],
    subjects: each(subject),
  });
}

export const roleBinding = binding(['Role', 'ClusterRole'], []);
export const clusterRoleBinding = binding(['ClusterRole'], [required]);

export const clientConfig = struct(
  {
    url: text((url) => /^https:\/\//i.test(url), 'must start with https://'),
    service: struct({ name: required, namespace: required, port: portNumber }),
  },
  exactlyOne('url', 'service'),
);

const failurePolicy = oneOf('Fail', 'Ignore');

const webhookRule = struct({
  operations: [required, each(oneOf('CREATE', 'UPDATE', 'DELETE', 'CONNECT', '*'))],
  apiGroups: required,
  apiVersions: required,
  resources: required,
  scope: oneOf('Cluster', 'Namespaced', '*'),
});

const webhook = struct({
  name: [
    required,
    subdomain,
    must((name) => name.split('.').length >= 3, 'must be a domain with at least three parts'),
  ],
  clientConfig: [required, clientConfig],
  admissionReviewVersions: [
    required,
    must((list) => list.includes('v1') || list.includes('v1beta1'), 'must include v1 or v1beta1'),
  ],
  sideEffects: [required, oneOf('None', 'NoneOnDryRun')],
  failurePolicy,
  matchPolicy: oneOf('Exact', 'Equivalent'),
  reinvocationPolicy: oneOf('Never', 'IfNeeded'),
  timeoutSeconds: between(1, 30),
  namespaceSelector: labelSelector,
  objectSelector: labelSelector,
  rules: each(webhookRule),
  matchConditions: each(struct({ name: required, expression: required })),
});

export const webhookConfiguration = struct({ webhooks: all(each(webhook), unique('name')) });

export const admissionPolicySpec = struct({
  failurePolicy,
  matchConstraints: [required, struct({ resourceRules: [required, each(webhookRule)] })],
  validations: each(struct({ expression: required })),
});

export const admissionPolicyBindingSpec = struct({
  policyName: required,
  validationActions: [required, each(oneOf('Deny', 'Warn', 'Audit'))],
});
