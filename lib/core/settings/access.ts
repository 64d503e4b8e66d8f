import * as z from 'zod';
import { labelKeyPattern, labelValuePattern, namespacePattern } from '../names.ts';

const names = z.array(z.string()).min(1);

export const namespaceName = z
  .string()
  .regex(namespacePattern, 'is not a namespace name; a pattern cannot stand for several');

const labelKey = z.string().regex(labelKeyPattern, 'is not a label key');
const labelValue = z.string().regex(labelValuePattern, 'is not a label value');

const requirement = z
  .strictObject({
    key: labelKey,
    operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
    values: z.array(labelValue).optional(),
  })
  .refine(
    ({ operator, values = [] }) => operator.endsWith('In') === values.length > 0,
    'In and NotIn need values, and the other operators take none',
  );

export const labelsSchema = z.union(
  [
    z.record(labelKey, labelValue),
    z.strictObject({
      matchLabels: z.record(labelKey, labelValue).optional(),
      matchExpressions: z.array(requirement).optional(),
    }),
  ],
  'expected labels such as { app: "web" }, or a selector with matchLabels and matchExpressions',
);

/** Loose, since a typed kind carries more than its name. */
export const kindSchema = z.looseObject({
  apiVersion: z.string().regex(/^([a-z\d.-]+\/)?v\w+$/, 'expected a version such as v1 or apps/v1'),
  kind: z.string().regex(/^[A-Za-z][A-Za-z\d]*$/, 'expected a kind such as Deployment'),
});

export const kindAccessSchema = z.strictObject({
  ...kindSchema.shape,
  plural: z.string().optional(),
  namespaced: z.boolean().optional(),
  namespace: z.string().min(1).optional(),
  name: z.string().min(1).optional(),
  subresource: z.string().min(1).optional(),
});

export const ruleAccessSchema = z.strictObject({
  apiGroups: names,
  resources: names,
  verbs: names,
  resourceNames: names.optional(),
  namespace: z.string().min(1).optional(),
});

export const accessSchema = z.array(
  z.union(
    [kindAccessSchema, ruleAccessSchema],
    'expected { apiVersion, kind, namespace?, name?, subresource? } or an RBAC rule { apiGroups, resources, verbs }',
  ),
);
