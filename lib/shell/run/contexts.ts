import type { JsonRecord } from '../../core/json.ts';
import { isSecret } from '../../core/redact.ts';
import type { AnyObject } from '../../kube/objects.ts';
import { openBackend } from './cluster.ts';
import { type HookRun, isWebhook } from './hook-run.ts';
import type { Selection } from './script.ts';
import { type Item, itemsOf, listSelected } from './snapshots.ts';

export type { Item };

/** Objects as one of the script's `kubernetes` bindings shows them. */
export function itemsFor(hookRun: HookRun, selection: number, objects: AnyObject[]): Promise<Item[]> {
  const { script, binding, log, secrets } = hookRun;
  for (const object of objects) if (isSecret(object)) secrets.push(object);
  return itemsOf(script.selections[selection] as Selection, objects, (error) => {
    // A verdict must not rest on a snapshot with a hole in it.
    if (isWebhook(binding)) throw error;
    log.error(error.message);
  });
}

async function snapshotsFor(hookRun: HookRun, known: Map<number, Item[]>): Promise<Record<string, Item[]>> {
  const { script, binding, invocation } = hookRun;
  const backend = await openBackend(invocation);
  const taken = await Promise.all(
    binding.snapshots.map(async (place) => {
      const selection = script.selections[place] as Selection;
      const items = known.get(place) ?? (await itemsFor(hookRun, place, await listSelected(backend, selection)));
      return { name: selection.name, items };
    }),
  );
  // Bindings of one group may have the same name, or none.
  const byName = Map.groupBy(taken, ({ name }) => name);
  return Object.fromEntries([...byName].map(([name, lists]) => [name, lists.flatMap(({ items }) => items)]));
}

/** The binding context for a run. `known` holds snapshots that must agree with `particulars`. */
export async function contextFor(
  hookRun: HookRun,
  particulars: JsonRecord,
  known = new Map<number, Item[]>(),
): Promise<JsonRecord> {
  const { binding } = hookRun;
  const isGroup = binding.group !== undefined && !isWebhook(binding);
  return {
    binding: binding.name,
    ...(isGroup ? { type: 'Group', groupName: binding.group } : particulars),
    snapshots: binding.snapshots.length > 0 ? await snapshotsFor(hookRun, known) : undefined,
  };
}
