import { MutatingWebhookConfiguration, ValidatingWebhookConfiguration } from '../../kube/kinds.ts';
import type { Kind } from '../../kube/objects.ts';

export const admissionRoutes = ['mutate', 'validate'] as const;

export type AdmissionRoute = (typeof admissionRoutes)[number];

/** A validating configuration has the same shape, less one field. */
export type Configuration = MutatingWebhookConfiguration;

export const configurationKinds: Record<AdmissionRoute, Kind<Configuration>> = {
  mutate: MutatingWebhookConfiguration,
  validate: ValidatingWebhookConfiguration,
};

export const configurationName = (project: string): string => `podless-${project}`;

/** A project's name holds no dot, so this is no other project's configuration. */
export const canaryName = (project: string): string => `${configurationName(project)}.canary`;
