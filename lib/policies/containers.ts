import type { Container, Pod } from '../kinds.ts';

/**
 * A Pod's init, ordinary and ephemeral containers. A rule that reads only `spec.containers` misses the other two.
 *
 * @example
 * containersOf(object).map(({ name, image }) => image?.endsWith(':latest') && deny(`${name} is not pinned`));
 */
export const containersOf = ({ spec }: Pick<Pod, 'spec'>): Container[] => [
  ...(spec?.initContainers ?? []),
  ...(spec?.containers ?? []),
  ...(spec?.ephemeralContainers ?? []),
];
