import { createPatch, type Operation } from 'rfc6902';
import { diffAny } from 'rfc6902/diff.js';
import type { Pointer } from 'rfc6902/pointer.js';
import { isRecord, jsonEqual } from '../core/json.ts';

/** Most Kubernetes lists are keyed by name, so two items with one name are the same item, edited. */
const sameItem = (a: unknown, b: unknown): boolean =>
  isRecord(a) && isRecord(b) && typeof a.name === 'string' ? a.name === b.name : jsonEqual(a, b);

/** The library's list diff takes cubic time, and overflows the stack on long lists. This one is linear. */
function diffLists(before: unknown[], after: unknown[], pointer: Pointer): Operation[] {
  const operations: Operation[] = [];
  const path = (index: number): Pointer => pointer.add(String(index));
  let [from, to] = [0, 0];
  while (from < before.length || to < after.length) {
    const surplus = after.length - to - (before.length - from);
    const paired = from < before.length && to < after.length && (surplus === 0 || sameItem(before[from], after[to]));
    if (paired) {
      for (const operation of diff(before[from++], after[to], path(to++))) operations.push(operation);
    } else if (surplus > 0) {
      operations.push({ op: 'add', path: path(to).toString(), value: after[to++] });
    } else {
      operations.push({ op: 'remove', path: path(to).toString() });
      from++;
    }
  }
  return operations;
}

function diff(before: unknown, after: unknown, pointer: Pointer): Operation[] {
  if (jsonEqual(before, after)) return [];
  if (Array.isArray(before) && Array.isArray(after)) return diffLists(before, after, pointer);
  return diffAny(before, after, pointer, diff);
}

/** A JSON Patch that touches only what differs. */
export const patchBetween = (before: unknown, after: unknown): Operation[] => createPatch(before, after, diff);
