/** Overlays for different clusters define the same objects differently, and one cluster cannot hold them all. */
import { sep } from 'node:path';
import { idOf } from '../apply/plan.ts';
import { jsonEqual } from '../core/json.ts';
import { placeOf, type Sourced } from '../kube/object-files.ts';
import { type AnyObject, describeObject } from '../kube/objects.ts';

const differ = (sources: Sourced[]): boolean => sources.some(({ object }) => !jsonEqual(object, sources[0]?.object));

const byId = (sources: Sourced[]): Map<string, Sourced[]> =>
  Map.groupBy(
    sources.filter(({ object }) => object.metadata.name),
    ({ object }) => idOf(object),
  );

/** The definitions of each object that is defined in more than one way. What is checked replaces its `context`. */
export const rivalsAmong = (checked: Sourced[], context: Sourced[]): Map<string, Sourced[]> =>
  new Map([...new Map([...byId(context), ...byId(checked)])].filter(([, sources]) => differ(sources)));

export function describeRivals(rivals: Sourced[]): string {
  const used = rivals.at(-1) as Sourced;
  const other = rivals.find(({ object }) => !jsonEqual(object, used.object)) as Sourced;
  return `${describeObject(used.object)} differs between ${placeOf(other)} and ${placeOf(used)}, and was read from the latter`;
}

/** How many steps two paths share. */
function nearness(steps: string[], file: string): number {
  const parting = file.split(sep).findIndex((step, index) => step !== steps[index]);
  return parting < 0 ? steps.length : parting;
}

/** Gives, for any object, its definition that is nearest to `file`. A tie is added to `assumptions`. */
export function nearestTo(
  file: string,
  all: Map<string, Sourced[]>,
  assumptions: Set<string>,
): (object: AnyObject) => AnyObject {
  const steps = file.split(sep);
  return (object) => {
    const rivals = all.get(idOf(object));
    if (!rivals) return object;
    const byNearness = Map.groupBy(rivals, (rival) => nearness(steps, rival.file));
    const nearest = byNearness.get(Math.max(...byNearness.keys())) as Sourced[];
    if (differ(nearest)) assumptions.add(describeRivals(nearest));
    return (nearest.at(-1) as Sourced).object;
  };
}
