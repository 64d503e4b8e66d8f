import * as z from 'zod';
import { kindSchema } from '../../core/settings/access.ts';
import { isApplication } from '../../status/application.ts';
import { code, commonOptions } from './common.ts';

export const healthSchema = z.looseObject({
  kind: kindSchema.refine(
    (kind) => !isApplication(kind),
    'an Application takes its status from its components; give the hook to their kinds',
  ),
  options: commonOptions,
  run: code,
});
