import { distance } from 'fastest-levenshtein';
import type { CustomResourceDefinition } from '../kube/kinds.ts';
import * as builtIn from '../kube/kinds.ts';
import { type AnyKind, apiVersionOf, groupOf } from '../kube/objects.ts';

const nameOf = ({ apiVersion, kind }: AnyKind): string => `${apiVersion} ${kind}`;

const folded = (text: string): string => text.normalize('NFKC').trim().toLowerCase();

function resembles(written: AnyKind, known: AnyKind): boolean {
  const group = folded(groupOf(written.apiVersion));
  // Only Kubernetes' own groups have no dot, and anyone else's may reuse a kind's name.
  const sameGroup = !group.includes('.') || group === groupOf(known.apiVersion);
  return sameGroup && distance(folded(written.kind), folded(known.kind)) <= (known.kind.length < 10 ? 1 : 2);
}

/**
 * No hook is for a misspelt kind or a removed version, so its objects would pass unseen. Gives a function that says so
 * of a kind that is nearly a known one; any other may simply be unknown here.
 */
export function misspeltKindFinder(crds: CustomResourceDefinition[]): (written: AnyKind) => string | undefined {
  const custom = crds.flatMap(({ spec: { group, names, versions } }) =>
    versions
      .filter(({ served }) => served)
      .map(({ name }) => ({ apiVersion: apiVersionOf(group, name), kind: names.kind })),
  );
  const known: AnyKind[] = [...Object.values(builtIn), ...custom];
  const names = new Set(known.map(nameOf));
  return (written) => {
    // The one built-in kind with two stable versions.
    if (names.has(nameOf(written)) || nameOf(written) === 'autoscaling/v1 HorizontalPodAutoscaler') return undefined;
    const meant = known.find((kind) => resembles(written, kind));
    return meant && `${nameOf(written)} is not a known kind; did you mean ${nameOf(meant)}?`;
  };
}
