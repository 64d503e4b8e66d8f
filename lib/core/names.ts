/** The names that podless leaves in a cluster. They are stored data: changing one needs a migration. */

/** Where a project keeps its Leases, checkpoints and inventory. */
export const stateNamespace = (project: string): string => `podless-${project}`;

export const fieldManager = (project: string): string => `podless-${project}`;

/** A label that marks an object as a project's own. */
export const projectLabel = 'podless.dev/project';

/** A label on the CRDs that call a project's converter, so that they can be found once their hooks are gone. */
export const convertedByLabel = 'podless.dev/converted-by';

/** An annotation that names the deployment (service, stage, region and account, or `dev`) serving a cluster. */
export const stackAnnotation = 'podless.dev/stack';

export const webhookFunctions = ['validate', 'mutate', 'convert'] as const;
export const scheduledFunctions = ['reconcile', 'events', 'status', 'audit'] as const;
export const functionNames = [...webhookFunctions, ...scheduledFunctions, 'page', 'wake'] as const;

export type WebhookFunction = (typeof webhookFunctions)[number];
export type ScheduledFunction = (typeof scheduledFunctions)[number];
export type FunctionName = (typeof functionNames)[number];

/** `wake` only starts `events`, and cannot sign in to a cluster. */
export const hasIdentity = (name: FunctionName): boolean => name !== 'wake';

/** A function's Kubernetes identity where it signs in with a kubeconfig. */
export const serviceAccountUser = (project: string, name: FunctionName): string =>
  `system:serviceaccount:${stateNamespace(project)}:${name}`;

/** A function's Kubernetes identity where it signs in with IAM. */
export const functionGroup = (project: string, name: FunctionName): string => `podless:${project}:${name}`;

/** Permission to patch these API groups is permission to change RBAC and admission. */
export const accessControlGroups = ['admissionregistration.k8s.io', 'rbac.authorization.k8s.io'];

export const namespacePattern = /^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/;

/** A qualified name: an optional DNS prefix and a slash, then up to 63 characters. Finalizers are named so too. */
export const labelKeyPattern = /^([a-z\d]([a-z\d.-]{0,251}[a-z\d])?\/)?[A-Za-z\d]([\w.-]{0,61}[A-Za-z\d])?$/;

/** A label's value may be empty. */
export const labelValuePattern = /^([A-Za-z\d]([\w.-]{0,61}[A-Za-z\d])?)?$/;
