/**
 * Hook options are declared once, by the schemas in this folder. Their types are derived through type-only imports,
 * which keeps zod out of the functions' bundles.
 */
import * as z from 'zod';
import { labelKeyPattern, labelValuePattern } from '../../core/names.ts';
import { accessSchema } from '../../core/settings/access.ts';
import type { Labels } from '../../kube/selectors.ts';

export const names = z.array(z.string().min(1)).min(1);

export const code = z.custom((value) => typeof value === 'function', 'expected a function');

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

export const labels: z.ZodType<unknown, Labels> = z.union(
  [
    z.record(labelKey, labelValue),
    z.strictObject({
      matchLabels: z.record(labelKey, labelValue).optional(),
      matchExpressions: z.array(requirement).optional(),
    }),
  ],
  'expected labels such as { app: "web" }, or a selector with matchLabels and matchExpressions',
);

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
