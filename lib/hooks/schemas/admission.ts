import * as z from 'zod';
import { kindSchema, namespaceName } from '../../core/settings/access.ts';
import { code, commonOptions, labels, names } from './common.ts';

const operations = ['CREATE', 'UPDATE', 'DELETE', 'CONNECT'] as const;

const rule = z.strictObject({
  apiGroups: z.array(z.string()).min(1),
  apiVersions: names,
  resources: names,
  operations: z.array(z.enum([...operations, '*'])).min(1),
  scope: z.enum(['Cluster', 'Namespaced', '*']).optional(),
});

const condition = z.union([
  z.string().min(1),
  z.strictObject({ name: z.string().min(1), expression: z.string().min(1) }),
]);

const options = commonOptions.extend({
  operations: z.array(z.enum(operations)).min(1).optional(),
  subresources: z
    .array(z.string().regex(/^([a-z]*|\*)$/, 'expected a subresource such as status'))
    .min(1)
    .optional(),
  namespaces: z.array(namespaceName).min(1).optional(),
  namespaceSelector: labels.optional(),
  labels: labels.optional(),
  // The API server takes 64, and podless adds up to three.
  matchConditions: z.array(condition).max(61).optional(),
  failurePolicy: z.enum(['Fail', 'Ignore']).optional(),
  mode: z.enum(['enforce', 'warn', 'off']).optional(),
  timeoutSeconds: z.int().min(1).max(30).optional(),
  order: z.number().optional(),
});

export const mutateSchema = z.looseObject({
  // It stands in the webhook's URL.
  name: z.string().regex(/^[\w$][\w$.-]*$/, 'may hold only letters, digits and _ $ . -'),
  targets: z.array(z.union([kindSchema, rule], 'expected a kind such as { apiVersion: "v1", kind: "Pod" }')).min(1),
  options,
  run: code,
});

export const validateSchema = mutateSchema.extend({
  options: options.extend({ templates: z.enum(['warn', 'deny', 'off']).optional() }),
});
