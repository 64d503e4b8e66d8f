import type { JsonRecord } from '../../core/json.ts';
import { isSecret } from '../../core/redact.ts';
import type { AnyObject } from '../../kube/objects.ts';
import { openBackend } from './cluster.ts';
import { isWebhook, type Occasion } from './occasion.ts';
import type { Selection } from './script.ts';
import { type Item, itemsOf, listSelected } from './snapshots.ts';

/** Objects as one of the script's `kubernetes` bindings shows them. */
export function itemsFor(occasion: Occasion, selection: number, objects: AnyObject[]): Promise<Item[]> {
  const { script, binding, log, secrets } = occasion;
  for (const object of objects) if (isSecret(object)) secrets.push(object);
  return itemsOf(script.selections[selection] as Selection, objects, (error) => {
    // A verdict must not rest on a snapshot with a hole in it.
    if (isWebhook(binding)) throw error;
    log.error(error.message);
  });
}

async function snapshotsFor(occasion: Occasion, known: Map<number, Item[]>): Promise<Record<string, Item[]>> {
  const { script, binding, invocation } = occasion;
  const backend = await openBackend(invocation);
  const taken = await Promise.all(
    binding.snapshots.map(async (place) => {
      const selection = script.selections[place] as Selection;
      const items = known.get(place) ?? (await itemsFor(occasion, place, await listSelected(backend, selection)));
      return { name: selection.name, items };
    }),
  );
  // Bindings of one group may have the same name, or none.
  const byName = Map.groupBy(taken, ({ name }) => name);
  return Object.fromEntries([...byName].map(([name, lists]) => [name, lists.flatMap(({ items }) => items)]));
}

/** The binding context for a run. `known` holds snapshots that must agree with `particulars`. */
export async function contextFor(
  occasion: Occasion,
  particulars: JsonRecord,
  known = new Map<number, Item[]>(),
): Promise<JsonRecord> {
  const { binding } = occasion;
  const isGroup = binding.group !== undefined && !isWebhook(binding);
  return {
    binding: binding.name,
    ...(isGroup ? { type: 'Group', groupName: binding.group } : particulars),
    snapshots: binding.snapshots.length > 0 ? await snapshotsFor(occasion, known) : undefined,
  };
}
