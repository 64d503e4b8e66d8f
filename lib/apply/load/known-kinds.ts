import { withPlural } from '../../hooks/load/plurals.ts';
import type { SourcedCrd } from '../../kube/crd-files.ts';
import { type AnyKind, groupKind } from '../../kube/objects.ts';
import { isCrd, type Planned } from '../plan.ts';

/** Gives the plural and scope of a kind that is built in, or that one of `objects` defines. */
export function knownKinds(objects: Planned[]): (kind: AnyKind) => AnyKind | undefined {
  const crds = objects.flatMap(({ object, place }) => (isCrd(object) ? { object, file: place, line: 1 } : []));
  const kinds = new Map<string, AnyKind>();
  return ({ apiVersion, kind }) => {
    const key = groupKind({ apiVersion, kind });
    const known = kinds.get(key) ?? withPlural<AnyKind>({ apiVersion, kind }, crds as SourcedCrd[]);
    kinds.set(key, known);
    return known.plural ? known : undefined;
  };
}
