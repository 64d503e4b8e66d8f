/**
 * Hook options are declared once, by the schemas in this folder. Their types are derived through type-only imports,
 * which keeps zod out of the functions' bundles.
 */
import * as z from 'zod';
import { accessSchema, labelsSchema } from '../../core/settings/access.ts';
import type { Labels } from '../../kube/selectors.ts';

export const names = z.array(z.string().min(1)).min(1);

export const code = z.custom((value) => typeof value === 'function', 'expected a function');

export const labels: z.ZodType<unknown, Labels> = labelsSchema;

export const commonOptions = z.strictObject({
  /** Default: the export's name. Set it to rename the export without changing settings or stored state. */
  name: z.string().min(1).max(200).optional(),
  /** What the hook may get and list. */
  reads: accessSchema.optional(),
  /** What the hook may create, change and delete. It may read these too. */
  writes: accessSchema.optional(),
  /** The AWS permissions that the hook needs. */
  iam: z.array(z.strictObject({ actions: names, resources: names })).optional(),
});
