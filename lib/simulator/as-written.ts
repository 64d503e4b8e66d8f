import { childOf } from '../admission/field-path.ts';
import { isRecord, jsonEqual } from '../core/json.ts';
import { seenSecrets } from '../core/redact.ts';

/** The item of `list` that `item` stands for: the one with its name or, where items have none, with its index. */
function counterpart(list: unknown, item: unknown, index: number): unknown {
  const name = childOf(item, 'name');
  const isSame = (other: unknown): boolean => childOf(other, 'name') === name;
  if (!Array.isArray(list)) return undefined;
  return isSame(list[index]) ? list[index] : list.find(isSame);
}

/**
 * `written`, with the edits that turned `received` into `mutated`, and so without the API server's defaults.
 * A mutator may have copied a Secret's value, so new text is masked.
 */
export function withEdits(written: unknown, received: unknown, mutated: unknown): unknown {
  if (jsonEqual(received, mutated)) return written;
  if (Array.isArray(mutated)) {
    return mutated.flatMap((item, index) => {
      const edited = withEdits(counterpart(written, item, index), counterpart(received, item, index), item);
      return edited === undefined ? [] : [edited];
    });
  }
  if (!isRecord(mutated)) return typeof mutated === 'string' ? seenSecrets.mask(mutated) : mutated;
  const keys = new Set([...Object.keys(isRecord(written) ? written : {}), ...Object.keys(mutated)]);
  const fields = [...keys].map((key) => [
    key,
    withEdits(childOf(written, key), childOf(received, key), childOf(mutated, key)),
  ]);
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
}
