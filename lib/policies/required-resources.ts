import * as z from 'zod/mini';
import { deny, type Finding, validate } from '../index.ts';
import { Pod } from '../kinds.ts';
import { compareQuantities, isQuantity, type Quantity } from '../kube/quantity.ts';
import { containersIn } from './containers.ts';
import { checkOptions, listOf, type PolicyOptions, type Validator } from './options.ts';

/** The options of `requiredResources`. */
export interface RequiredResourcesOptions extends PolicyOptions {
  /** The resources that each container must request. Default: `cpu`, `memory`, and `ephemeral-storage` if it has a `min`. */
  requests?: string[];
  /**
   * The resources that each container must have a limit for. Default: `memory`, and `cpu` and `ephemeral-storage` if
   * they have a `max`. A container with no limit can use more than `max`.
   */
  limits?: string[];
  /** The least that a container's request or limit may be, by resource. */
  min?: Record<string, Quantity>;
  /** The most that a container's request or limit may be, by resource. */
  max?: Record<string, Quantity>;
}

type Side = 'requests' | 'limits';

/** An amount of zero is the same as none: it reserves nothing, and limits nothing. */
const isSet = (amount: Quantity | undefined): amount is Quantity =>
  amount !== undefined && compareQuantities(amount, 0) > 0;

/** A container that does not ask for any other resource, such as a GPU, gets none of it, so it need not name it. */
const alwaysUsed = (bounds: Record<string, Quantity>): string[] =>
  ['cpu', 'memory', 'ephemeral-storage'].filter((resource) => bounds[resource] !== undefined);

function checkResourceOptions(given: RequiredResourcesOptions): void {
  const expected = 'expected cpu, memory, ephemeral-storage, hugepages-SIZE or a name such as example.com/gpu';
  const name = z
    .string(expected)
    .check(z.regex(/^(cpu|memory|ephemeral-storage|hugepages-\w+|[\w.-]+\/[\w.-]+)$/, expected));
  const names = z.optional(listOf(name, 'resources', 0));
  const amount = z.custom(
    (value) => isQuantity(value) && isSet(value),
    'expected a quantity above 0, such as 500m or 2Gi',
  );
  const amounts = z.optional(
    z.record(name, amount, {
      error: ({ code }) => (code === 'invalid_key' ? expected : 'expected an object, by resource'),
    }),
  );
  checkOptions('requiredResources', given, { requests: names, limits: names, min: amounts, max: amounts });
  for (const [resource, least] of Object.entries(given.min ?? {})) {
    if (compareQuantities(least, given.max?.[resource] ?? least) > 0)
      throw new Error(`requiredResources: min.${resource}: is more than max.${resource}`);
  }
}

/**
 * Requires requests and limits, within bounds, of each container, init container and sidecar. A Pod's own
 * `spec.resources` stands in for a container that has none, and an in-place resize is held to the same rules.
 *
 * @example
 * export const resources = requiredResources({ max: { cpu: 4, memory: '8Gi' } });
 */
export function requiredResources(given: RequiredResourcesOptions = {}): Validator {
  checkResourceOptions(given);
  const {
    min = {},
    max = {},
    requests = ['cpu', 'memory', ...alwaysUsed(min)],
    limits = ['memory', ...alwaysUsed(max)],
    ...options
  } = given;
  const required = { requests, limits };
  const resources = [...new Set([...requests, ...limits, ...Object.keys(min), ...Object.keys(max)])];

  function outOfBounds(owner: string, at: string, side: Side, resource: string, amount: Quantity): Finding[] {
    const [least, most, path] = [min[resource], max[resource], `resources.${side}.${resource}`];
    const field = `${at}.resources.${side}[${resource}]`;
    if (least !== undefined && compareQuantities(amount, least) < 0)
      return [deny(`${owner} must set ${path} to at least ${least}, not ${amount}`, { field })];
    if (most !== undefined && compareQuantities(amount, most) > 0)
      return [deny(`${owner} must set ${path} to at most ${most}, not ${amount}`, { field })];
    return [];
  }

  function review(pod: Pod, side: Side, resource: string): Finding[] {
    // An ephemeral container cannot have resources.
    const containers = [...containersIn(pod, 'initContainers'), ...containersIn(pod, 'containers')];
    // A Pod's request defaults to its limit.
    const shared = pod.spec?.resources?.[side]?.[resource] ?? pod.spec?.resources?.limits?.[resource];
    const ofContainers = containers.flatMap(({ container: { name, resources }, field }) => {
      const own = resources?.[side]?.[resource];
      if (isSet(own)) return outOfBounds(`container ${name}`, field, side, resource, own);
      return required[side].includes(resource) && !isSet(shared)
        ? [
            deny(`container ${name} must set resources.${side}.${resource}`, {
              field: `${field}.resources.${side}[${resource}]`,
            }),
          ]
        : [];
    });
    // The Pod's amount may well be the sum of its containers', so it is bounded only where one of them depends on it.
    const standsIn =
      isSet(shared) && containers.some(({ container }) => !isSet(container.resources?.[side]?.[resource]));
    return [...ofContainers, ...(standsIn ? outOfBounds('the Pod', 'spec', side, resource, shared) : [])];
  }

  return validate(Pod, options, ({ object }) =>
    resources.flatMap((resource) => [...review(object, 'requests', resource), ...review(object, 'limits', resource)]),
  );
}
