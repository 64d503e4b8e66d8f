import * as z from 'zod';
import { namespacePattern } from '../names.ts';

const names = z.array(z.string()).min(1);

export const namespaceName = z
  .string()
  .regex(namespacePattern, 'is not a namespace name; a pattern cannot stand for several');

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
