import { conditionsSchema, defineKind } from 'podless';
import * as z from 'zod';

const name = z.string().regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/);

export const Tenant = defineKind({
  apiVersion: 'example.com/v1',
  kind: 'Tenant',
  scope: 'Cluster',
  schema: z.object({
    spec: z.object({
      admins: z.array(z.string().min(1)).min(1).describe('The groups that run the namespace.'),
      plan: name.default('small').describe('The ConfigMap in the namespace plans that holds its quota.'),
    }),
    status: z.object({ namespace: z.string().optional(), conditions: conditionsSchema().optional() }).optional(),
  }),
  columns: [
    { name: 'Plan', jsonPath: '.spec.plan' },
    { name: 'Namespace', jsonPath: '.status.namespace' },
    { name: 'Ready', jsonPath: '.status.conditions[?(@.type=="Ready")].status', type: 'string' },
    { name: 'Reason', jsonPath: '.status.conditions[?(@.type=="Ready")].reason', type: 'string' },
  ],
});
