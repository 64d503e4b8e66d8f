import * as z from 'zod/mini';
import { mutate } from '../index.ts';
import { Pod, type PodSpec } from '../kinds.ts';
import { isQuantity, parseQuantity, type Quantity } from '../kube/quantity.ts';
import { checkOptions, type MutatorOptions, mutatorOptionNames } from './options.ts';

/** Any other resource needs a limit that equals its request. */
const resources = ['cpu', 'memory', 'ephemeral-storage'] as const;

/** The options of `defaultRequests`: an amount for each resource that gets a default, and the options of `mutate`. */
export type DefaultRequestsOptions = MutatorOptions & Partial<Record<(typeof resources)[number], Quantity>>;

const amount = (least: number, example: string): z.ZodMiniType =>
  z.optional(
    z.custom((value) => isQuantity(value) && parseQuantity(value) >= least, `expected an amount such as ${example}`),
  );

function defaultRequest(spec: PodSpec, resource: string, request: string): void {
  // The containers' requests would have to fit within the Pod's own amount.
  if (spec.resources?.requests?.[resource] || spec.resources?.limits?.[resource]) return;
  for (const container of [...(spec.initContainers ?? []), ...(spec.containers ?? [])]) {
    const { requests, limits } = container.resources ?? {};
    // The API server makes a limit the request, so no default can end up above one.
    if (requests?.[resource] !== undefined || limits?.[resource] !== undefined) continue;
    container.resources = { ...container.resources, requests: { ...requests, [resource]: request } };
  }
}

/**
 * Gives a request to each container that has neither a request nor a limit for a resource.
 *
 * @example
 * export const requests = defaultRequests({ cpu: '100m', memory: '128Mi' });
 */
export function defaultRequests(given: DefaultRequestsOptions): ReturnType<typeof mutate> {
  checkOptions(
    'defaultRequests',
    given,
    // Less than a byte is a slip such as 128m for 128M.
    { cpu: amount(0.001, '100m'), memory: amount(1, '128Mi'), 'ephemeral-storage': amount(1, '1Gi') },
    mutatorOptionNames,
  );
  const { cpu, memory, 'ephemeral-storage': storage, ...options } = given;
  const wanted = resources.filter((resource) => given[resource] !== undefined);
  if (wanted.length === 0) throw new Error('defaultRequests: expected an amount for cpu, memory or ephemeral-storage');

  return mutate(Pod, { operations: ['CREATE'], ...options }, ({ object: { spec }, operation }) => {
    // An update can add only an ephemeral container, which may have no resources.
    if (operation !== 'CREATE' || !spec) return;
    for (const resource of wanted) defaultRequest(spec, resource, String(given[resource]));
  });
}
