import { distance } from 'fastest-levenshtein';
import { type AnyKind, groupOf } from '../kube/objects.ts';
import type { RestMapper } from '../kube/rest-mapper.ts';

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
export function misspeltKindFinder(mapper: RestMapper): (written: AnyKind) => string | undefined {
  const known = mapper.servedKinds();
  const names = new Set(known.map(nameOf));
  return (written) => {
    // The one built-in kind with two stable versions.
    if (names.has(nameOf(written)) || nameOf(written) === 'autoscaling/v1 HorizontalPodAutoscaler') return undefined;
    const meant = known.find((kind) => resembles(written, kind));
    return meant && `${nameOf(written)} is not a known kind; did you mean ${nameOf(meant)}?`;
  };
}
