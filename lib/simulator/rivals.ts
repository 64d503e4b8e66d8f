/** Overlays for different clusters define the same objects differently, and one cluster cannot hold them all. */
import { sep } from 'node:path';
import { jsonEqual } from '../core/json.ts';
import { placeOf, type Sourced } from '../kube/object-files.ts';
import { describeObject, groupKind } from '../kube/objects.ts';
import type { ObjectStore } from './object-store.ts';

const differ = (sources: Sourced[]): boolean => sources.some(({ object }) => !jsonEqual(object, sources[0]?.object));

/** The definitions of each object that is defined in more than one way. */
export function rivalsAmong(sources: Sourced[]): Sourced[][] {
  const named = sources.filter(({ object }) => object.metadata.name);
  const byId = Map.groupBy(named, ({ object }) =>
    [groupKind(object), object.metadata.namespace, object.metadata.name].join(' '),
  );
  return [...byId.values()].filter(differ);
}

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

/** Stores, of each object, the definition that is nearest to `file`. If that is a guess, reading it says so. */
export function storeNearest(store: ObjectStore, all: Sourced[][], file: string): void {
  const steps = file.split(sep);
  for (const rivals of all) {
    const byNearness = Map.groupBy(rivals, (rival) => nearness(steps, rival.file));
    const nearest = byNearness.get(Math.max(...byNearness.keys())) as Sourced[];
    store.put((nearest.at(-1) as Sourced).object, differ(nearest) ? describeRivals(nearest) : undefined);
  }
}
