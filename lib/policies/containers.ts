import type { Container, Pod } from '../kinds.ts';

/** A container, and its place in the Pod, such as `spec.initContainers[0]`. */
export interface LocatedContainer {
  container: Container;
  field: string;
}

/** The containers of one of a Pod's three lists. */
export const containersIn = (
  { spec }: Pick<Pod, 'spec'>,
  list: 'initContainers' | 'containers' | 'ephemeralContainers',
): LocatedContainer[] =>
  (spec?.[list] ?? []).map((container, index) => ({ container, field: `spec.${list}[${index}]` }));

/**
 * The same containers as `containersOf`, each with the field that a finding can point at.
 *
 * @example
 * locatedContainers(object).map(({ container, field }) => container.tty && deny('has a TTY', { field: `${field}.tty` }));
 */
export const locatedContainers = (pod: Pick<Pod, 'spec'>): LocatedContainer[] => [
  ...containersIn(pod, 'initContainers'),
  ...containersIn(pod, 'containers'),
  ...containersIn(pod, 'ephemeralContainers'),
];

/**
 * A Pod's init, ordinary and ephemeral containers. A rule that reads only `spec.containers` misses the other two.
 *
 * @example
 * containersOf(object).map(({ name, image }) => image?.endsWith(':latest') && deny(`${name} is not pinned`));
 */
export const containersOf = (pod: Pick<Pod, 'spec'>): Container[] =>
  locatedContainers(pod).map(({ container }) => container);
