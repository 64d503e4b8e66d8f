import type { Container, Pod, PodSpec } from 'podless/kinds';

export function allContainers(spec?: PodSpec): Container[] {
  if (!spec) return [];
  const { containers, initContainers = [], ephemeralContainers = [] } = spec;
  return [...initContainers, ...containers, ...ephemeralContainers];
}

export const appContainers = (pod: Pod): Container[] => pod.spec?.containers ?? [];

export function parseImage(image: string) {
  const [reference, digest] = image.split('@');
  const lastColon = reference.lastIndexOf(':');
  const hasTag = lastColon > reference.lastIndexOf('/');
  return {
    repository: hasTag ? reference.slice(0, lastColon) : reference,
    tag: hasTag ? reference.slice(lastColon + 1) : undefined,
    digest,
  };
}

const UNITS = { Ki: 1024, Mi: 1024 ** 2, Gi: 1024 ** 3, Ti: 1024 ** 4, k: 1e3, M: 1e6, G: 1e9 };

export function toBytes(quantity: string): number {
  const match = /^(\d+(?:\.\d+)?)([A-Za-z]*)$/.exec(quantity);
  if (!match) throw new Error(`cannot read the quantity ${quantity}`);
  return Number(match[1]) * (UNITS[match[2]] ?? 1);
}
