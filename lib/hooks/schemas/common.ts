import * as z from 'zod';
import { labelValuePattern } from '../../core/names.ts';
import { accessSchema } from '../../core/settings/access.ts';

export const names = z.array(z.string().min(1)).min(1);

export const code = z.custom((value) => typeof value === 'function', 'expected a function');

const labelKey = z.string().regex(/^([a-z\d.-]+\/)?[A-Za-z\d]([\w.-]{0,61}[A-Za-z\d])?$/, 'is not a label key');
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

export const labels = z.union(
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
  name: z.string().min(1).max(200).optional(),
  reads: accessSchema.optional(),
  writes: accessSchema.optional(),
  iam: z.array(z.strictObject({ actions: names, resources: names })).optional(),
});
