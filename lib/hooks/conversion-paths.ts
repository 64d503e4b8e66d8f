import { type AnyKind, groupOf, pluralOf } from '../kube/objects.ts';
import type { ConvertHook } from './conversion.ts';
import type { Described } from './definition.ts';

export type ConverterInfo = Described<ConvertHook>;

export interface ConversionStep<Hook> {
  hook: Hook;
  direction: 'up' | 'down';
  /** API versions. */
  from: string;
  to: string;
}

/** The name of the CRD that defines a kind. */
export const crdNameOf = (kind: AnyKind): string => `${pluralOf(kind)}.${groupOf(kind.apiVersion)}`;

/** The converters of a kind. A shell hook names only its CRD, so its `from.kind` holds the plural. */
export function convertersOf<Hook extends ConverterInfo>(hooks: Hook[], kind: AnyKind): Hook[] {
  return hooks.filter(
    ({ from }) =>
      groupOf(from.apiVersion) === groupOf(kind.apiVersion) &&
      (from.kind === kind.kind || from.kind === pluralOf(kind)),
  );
}

export function stepsOf<Hook extends ConverterInfo>(converters: Hook[]): ConversionStep<Hook>[] {
  return converters.flatMap((hook): ConversionStep<Hook>[] => {
    const [from, to] = [hook.from.apiVersion, hook.to.apiVersion];
    const up: ConversionStep<Hook> = { hook, direction: 'up', from, to };
    return hook.reversible ? [up, { hook, direction: 'down', from: to, to: from }] : [up];
  });
}

/** The shortest chain between two API versions; among equals, the one whose hooks come first. */
export function shortestPath<Hook>(
  steps: ConversionStep<Hook>[],
  from: string,
  to: string,
): ConversionStep<Hook>[] | undefined {
  const paths = new Map<string, ConversionStep<Hook>[]>([[from, []]]);
  // A Map is iterated in insertion order, additions included, which makes it the queue of a breadth-first search.
  for (const [version, path] of paths) {
    for (const step of steps) if (step.from === version && !paths.has(step.to)) paths.set(step.to, [...path, step]);
  }
  return paths.get(to);
}
