/** Field paths as Kubernetes writes them, such as `spec.containers[0].image` or `metadata.labels[example.com/team]`. */

const step = /\[([^\]]*)\]|[^.[]+/g;

/** The keys and list indexes of a path, in order. */
export const parseField = (field: string): string[] =>
  Array.from(field.matchAll(step), ([whole, bracketed]) => bracketed ?? whole);

export const childOf = (parent: unknown, key: string): unknown =>
  typeof parent === 'object' && parent !== null && Object.hasOwn(parent, key) ? Reflect.get(parent, key) : undefined;

/**
 * The path in `written` of a field of `seen`, which is the same object after defaults and mutators. Those may have
 * inserted list items, so an item is found by its name. For one that was not written, the path ends at its list.
 */
export function fieldAsWritten(field: string, seen: unknown, written: unknown): string {
  let [path, end] = ['', 0];
  for (const { 0: whole, 1: bracketed, index } of field.matchAll(step)) {
    const key = bracketed ?? whole;
    const name = Array.isArray(seen) && childOf(childOf(seen, key), 'name');
    const items: unknown[] = Array.isArray(written) ? written : [];
    const hasMoved = name && childOf(childOf(items, key), 'name') !== name;
    const writtenKey = hasMoved ? String(items.findIndex((item) => childOf(item, 'name') === name)) : key;
    if (writtenKey === '-1') return path;
    path += hasMoved ? `[${writtenKey}]` : field.slice(end, index + whole.length);
    end = index + whole.length;
    [seen, written] = [childOf(seen, key), childOf(written, writtenKey)];
  }
  return path;
}
