import { conditionsSchema, defineKind } from 'podless';
import * as z from 'zod';

const quantity = z.string().regex(/^\d+(\.\d+)?(m|[KMGT]i|[kMGT])?$/);

export const Tenant = defineKind({
  apiVersion: 'example.com/v1',
  kind: 'Tenant',
  scope: 'Cluster',
  schema: z.object({
    spec: z.object({
      admins: z.array(z.string().min(1)).min(1).describe('The groups that run the namespace.'),
      cpu: quantity.default('4').describe('The most that its Pods may request between them.'),
      memory: quantity.default('8Gi').describe('The most that its Pods may request between them.'),
    }),
    status: z.object({ namespace: z.string().optional(), conditions: conditionsSchema().optional() }).optional(),
  }),
  columns: [
    { name: 'Namespace', jsonPath: '.status.namespace' },
    { name: 'Ready', jsonPath: '.status.conditions[?(@.type=="Ready")].status', type: 'string' },
    { name: 'Reason', jsonPath: '.status.conditions[?(@.type=="Ready")].reason', type: 'string' },
  ],
});
