import { EVENT_ID, type Event, getScalarValue } from 'js-yaml';
import { eventsOf } from './documents.ts';

/** The index after the node that starts at `index`. */
function after(events: Event[], index: number): number {
  let depth = 0;
  let next = index;
  do {
    const type = events[next++]?.type;
    if (type === EVENT_ID.MAPPING || type === EVENT_ID.SEQUENCE) depth++;
    else if (type === EVENT_ID.POP) depth--;
  } while (depth > 0);
  return next;
}

/** The indexes of the nodes directly inside a collection. In a map, keys and values alternate. */
function childrenOf(events: Event[], parent: number): number[] {
  const children: number[] = [];
  const end = after(events, parent) - 1;
  for (let index = parent + 1; index < end; index = after(events, index)) children.push(index);
  return children;
}

/** The index of each key of a map. Its value comes next. Of two equal keys, the last counts. */
function keysOf(events: Event[], text: string, map: number): Map<string, number> {
  const keys = childrenOf(events, map).flatMap((index, place): [string, number][] => {
    const event = events[index];
    return place % 2 === 0 && event?.type === EVENT_ID.SCALAR ? [[getScalarValue(text, event), index]] : [];
  });
  return new Map(keys);
}

function startOf(event: Event | undefined): number {
  const { start, valueStart, anchorStart } = (event ?? {}) as Partial<Record<string, number>>;
  return start ?? valueStart ?? anchorStart ?? 0;
}

/** Finds paths in a parsed text. It indexes what it visits, as one large map may have a finding for each key. */
class Locator {
  readonly text: string;
  readonly events: Event[];
  readonly #lineStarts: number[];
  readonly #children = new Map<number, Map<string, number>>();

  constructor(written: string) {
    ({ events: this.events, text: this.text } = eventsOf(written));
    this.#lineStarts = Array.from(this.text.matchAll(/^|(?<=\n)/g), ({ index }) => index);
  }

  /** The node of a path below `root`, or of the longest prefix of the path that exists. In a map it is the key. */
  find(root: number, path: PropertyKey[]): number | undefined {
    let [node, found]: [number, number?] = [root];
    for (const key of path) {
      const child = this.#childrenOf(node).get(String(key));
      if (child === undefined) break;
      found = child;
      node = this.events[node]?.type === EVENT_ID.MAPPING ? child + 1 : child;
    }
    return found;
  }

  /** From 1. */
  lineOf(node: number): number {
    const start = startOf(this.events[node]);
    let [low, high] = [0, this.#lineStarts.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.#lineStarts[middle] as number) <= start) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  #childrenOf(node: number): Map<string, number> {
    const { events, text } = this;
    const children =
      this.#children.get(node) ??
      (events[node]?.type === EVENT_ID.MAPPING
        ? keysOf(events, text, node)
        : new Map(childrenOf(events, node).map((child, index) => [String(index), child])));
    this.#children.set(node, children);
    return children;
  }
}

/** The line of a path in a file of one YAML document. */
function lineOfPath(text: string, path: PropertyKey[]): number | undefined {
  const locator = new Locator(text);
  const root = locator.events.findIndex(({ type }) => type === EVENT_ID.MAPPING);
  const found = root < 0 ? undefined : locator.find(root, path);
  return found && locator.lineOf(found);
}

/** `file:line`, or the file alone when it holds none of the path. */
export const placeOfPath = (file: string, text: string, path: PropertyKey[]): string =>
  [file, lineOfPath(text, path) ?? []].flat().join(':');

export interface Lines {
  /** Where its content starts, from 1. */
  line: number;
  /** The same for each of its `items`, as a Kubernetes `List` has them. */
  items?: Lines[];
  /** The line of a path in it, or of the longest prefix of the path that exists. */
  lineOf(path: PropertyKey[]): number;
}

// One document may be a `List` of thousands of objects, which are asked about in turn.
let last: Locator | undefined;

/** It parses the document again when it is called, as keeping the events would take far more memory than the text. */
const locatorOf =
  (text: string, node: number, line: number): Lines['lineOf'] =>
  (path) => {
    if (last?.text !== text) last = new Locator(text);
    return line + last.lineOf(last.find(node, path) ?? node) - last.lineOf(node);
  };

/** One entry for each document, in a single pass over the text. */
export function linesOfDocuments(events: Event[], text: string, firstLine: number): Lines[] {
  let line = firstLine;
  let lineEnd = text.indexOf('\n');
  const mayHaveItems = text.includes('items');

  function linesOf(node: number): Lines {
    const start = startOf(events[node]);
    for (; lineEnd !== -1 && lineEnd < start; lineEnd = text.indexOf('\n', lineEnd + 1)) line++;
    const key = mayHaveItems && events[node]?.type === EVENT_ID.MAPPING && keysOf(events, text, node).get('items');
    const lines = { line, lineOf: locatorOf(text, node, line) };
    if (!key || events[key + 1]?.type !== EVENT_ID.SEQUENCE) return lines;
    return { ...lines, items: childrenOf(events, key + 1).map(linesOf) };
  }

  const documents: Lines[] = [];
  events.forEach(({ type }, index) => {
    if (type === EVENT_ID.DOCUMENT) documents.push(linesOf(index + 1));
  });
  return documents;
}
