import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod/mini';
import { validate } from '../index.ts';
import { Service } from '../kinds.ts';
import { checkOptions, listOf, oneOf, type PolicyOptions, type Validator } from './options.ts';
import { denyUnlessKept } from './updates.ts';

/** The options of `allowedServiceTypes`. */
export interface AllowedServiceTypesOptions extends PolicyOptions {
  /** Default: `ClusterIP`, which includes headless Services. */
  types?: ('ClusterIP' | 'NodePort' | 'LoadBalancer' | 'ExternalName')[];
}

/** The fields that say how a Service is exposed. Its selector, for one, may go on changing. */
const exposure = ['type', 'ports', 'externalName', 'loadBalancerSourceRanges'] as const;

/**
 * Allows only some types of Service.
 *
 * @example
 * export const serviceTypes = allowedServiceTypes({ types: ['ClusterIP', 'ExternalName'] });
 */
export function allowedServiceTypes(given: AllowedServiceTypesOptions = {}): Validator {
  checkOptions('allowedServiceTypes', given, {
    types: z.optional(listOf(oneOf(['ClusterIP', 'NodePort', 'LoadBalancer', 'ExternalName']), 'Service types')),
  });
  const { types = ['ClusterIP'], ...options } = given;
  return validate(Service, options, ({ object: { metadata, spec }, oldObject, operation, namespace }) => {
    const type = spec?.type ?? 'ClusterIP';
    const isApiServer = type === 'ClusterIP' && namespace === 'default' && metadata.name === 'kubernetes';
    if (isApiServer || types.some((allowed) => allowed === type)) return undefined;
    const isKept =
      operation === 'UPDATE' && exposure.every((field) => isDeepStrictEqual(spec?.[field], oldObject?.spec?.[field]));
    return denyUnlessKept(isKept, `a Service must be of type ${types.join(' or ')}, not ${type}`, 'spec.type');
  });
}
