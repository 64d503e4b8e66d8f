import * as z from 'zod';
import { kindSchema } from '../../core/settings/access.ts';
import { groupKind } from '../../kube/objects.ts';
import { code, commonOptions } from './common.ts';

export const convertSchema = z
  .looseObject({ from: kindSchema, to: kindSchema, options: commonOptions, up: code, down: code.optional() })
  .refine(({ from, to }) => groupKind(from) === groupKind(to), 'must convert within one API group and kind')
  .refine(({ from, to }) => from.apiVersion !== to.apiVersion, 'must convert between two different versions');
