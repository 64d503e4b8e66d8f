import * as z from 'zod';
import { kindSchema } from '../../core/settings/access.ts';
import { groupKind } from '../../kube/objects.ts';
import { code, commonOptions } from './common.ts';

export const healthSchema = z.looseObject({
  kind: kindSchema.refine(
    (kind) => groupKind(kind) !== 'Application.app.k8s.io',
    'an Application takes its status from its components; give the hook to their kinds',
  ),
  options: commonOptions,
  run: code,
});
