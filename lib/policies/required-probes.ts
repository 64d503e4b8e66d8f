import * as z from 'zod/mini';
import { deny, validate } from '../index.ts';
import { Pod } from '../kinds.ts';
import { containersIn } from './containers.ts';
import { checkOptions, listOf, oneOf, type PolicyOptions, type Validator } from './options.ts';

/** The options of `requiredProbes`. */
export interface RequiredProbesOptions extends PolicyOptions {
  /** The probes that each container must have. Default: `readinessProbe`. */
  probes?: ('readinessProbe' | 'livenessProbe' | 'startupProbe')[];
}

/**
 * Requires probes of the containers and sidecars of a Pod that keeps running. A Job's Pod needs none, and a plain init
 * container can have none.
 *
 * @example
 * export const probes = requiredProbes({ probes: ['readinessProbe', 'livenessProbe'] });
 */
export function requiredProbes(given: RequiredProbesOptions = {}): Validator {
  checkOptions('requiredProbes', given, {
    probes: z.optional(listOf(oneOf(['readinessProbe', 'livenessProbe', 'startupProbe']), 'probes')),
  });
  const { probes = ['readinessProbe'], ...options } = given;
  return validate(Pod, options, ({ object }) => {
    // No Job can have Always, and no Deployment anything else. An owner reference, by contrast, anyone can write.
    if ((object.spec?.restartPolicy ?? 'Always') !== 'Always') return [];
    const sidecars = containersIn(object, 'initContainers').filter(
      ({ container }) => container.restartPolicy === 'Always',
    );
    return [...sidecars, ...containersIn(object, 'containers')].flatMap(({ container, field }) =>
      probes.map(
        (probe) =>
          !container[probe] && deny(`container ${container.name} must have a ${probe}`, { field: `${field}.${probe}` }),
      ),
    );
  });
}
