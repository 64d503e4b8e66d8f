/** Limits on what the aliases of a document expand to, checked before any of it is built. */
import { EVENT_ID, type Event, YAMLException } from 'js-yaml';
import { maxNesting } from './documents.ts';

/** How many values the aliases of one file may expand to. */
export const maxAliasedValues = 1_000_000;

const anchorOf = (event: Event, text: string): string =>
  'anchorStart' in event ? text.slice(event.anchorStart, event.anchorEnd) : '';

/** The library limits how many aliases there are, but ten nested ones can expand to a billion values. */
export function refuseAliasBombs(events: Event[], text: string, aliased: { values: number }): void {
  const sizes = new Map<string, number>();
  const open: { anchor: string; valuesBefore: number }[] = [];
  let values = 0;
  for (const event of events) {
    const anchor = anchorOf(event, text);
    if (event.type === EVENT_ID.POP) {
      const closed = open.pop() as (typeof open)[number];
      sizes.set(closed.anchor, values - closed.valuesBefore);
    } else if (event.type === EVENT_ID.ALIAS) {
      values += sizes.get(anchor) ?? 0;
      aliased.values += sizes.get(anchor) ?? 0;
      if (aliased.values > maxAliasedValues) {
        YAMLException.throwAt(text, event.anchorStart, `aliases expand to over ${maxAliasedValues} values`);
      }
    } else if (event.type === EVENT_ID.SCALAR) {
      // A long string counts as one value for every 64 characters.
      const size = 1 + ((event.valueEnd - event.valueStart) >> 6);
      values += size;
      sizes.set(anchor, size);
    } else {
      // Until it closes, an alias to it would contain itself.
      sizes.set(anchor, Number.POSITIVE_INFINITY);
      open.push({ anchor, valuesBefore: values++ });
    }
  }
}

/** The library limits nesting as written, but an alias brings along the levels of its anchor. */
export function refuseDeepAliases(events: Event[], text: string): void {
  const heights = new Map<string, number>();
  const open: { anchor: string; deepestBefore: number }[] = [];
  let deepest = 0;
  for (const event of events) {
    const anchor = anchorOf(event, text);
    if (event.type === EVENT_ID.POP) {
      const closed = open.pop() as (typeof open)[number];
      heights.set(closed.anchor, deepest - open.length);
      deepest = Math.max(deepest, closed.deepestBefore);
    } else if (event.type === EVENT_ID.ALIAS) {
      deepest = Math.max(deepest, open.length + (heights.get(anchor) ?? 0));
      if (deepest > maxNesting) YAMLException.throwAt(text, event.anchorStart, `nesting is over ${maxNesting} deep`);
    } else if (event.type === EVENT_ID.SCALAR) {
      heights.delete(anchor);
    } else {
      deepest = open.push({ anchor, deepestBefore: deepest });
    }
  }
}
