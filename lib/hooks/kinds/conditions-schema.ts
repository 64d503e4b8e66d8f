import * as z from 'zod';

/**
 * The schema of `status.conditions`, as Kubernetes' own `metav1.Condition` has it.
 *
 * @example
 * const status = z.object({ conditions: conditionsSchema().optional() }).optional();
 */
export const conditionsSchema = () =>
  z
    .array(
      z.object({
        type: z.string().max(316),
        status: z.enum(['True', 'False', 'Unknown']),
        reason: z.string().min(1).max(1024),
        message: z.string().max(32_768),
        lastTransitionTime: z.iso.datetime({ offset: true }),
        observedGeneration: z.int().min(0).optional(),
      }),
    )
    .meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['type'] });
