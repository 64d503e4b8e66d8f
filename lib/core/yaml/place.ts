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

/** The index of a key of a map. Its value comes next. */
function keyOf(events: Event[], text: string, map: number, key: PropertyKey): number | undefined {
  return childrenOf(events, map).findLast((index, place) => {
    const event = events[index];
    return place % 2 === 0 && event?.type === EVENT_ID.SCALAR && getScalarValue(text, event) === key;
  });
}

function startOf(event: Event | undefined): number {
  const { start, valueStart, anchorStart } = (event ?? {}) as Partial<Record<string, number>>;
  return start ?? valueStart ?? anchorStart ?? 0;
}

/** Where a path below a node starts in the text, or the longest prefix of the path that exists. */
function offsetOfPath(events: Event[], text: string, root: number, path: PropertyKey[]): number | undefined {
  let node = root;
  let found: Event | undefined;
  for (const key of path) {
    const isMap = events[node]?.type === EVENT_ID.MAPPING;
    const child = isMap ? keyOf(events, text, node, String(key)) : childrenOf(events, node)[Number(key)];
    if (child === undefined) break;
    found = events[child];
    node = isMap ? child + 1 : child;
  }
  return found && startOf(found);
}

/** The line of a path in a file of one YAML document. */
function lineOfPath(written: string, path: PropertyKey[]): number | undefined {
  const { events, text } = eventsOf(written);
  const root = events.findIndex(({ type }) => type === EVENT_ID.MAPPING);
  const offset = root < 0 ? undefined : offsetOfPath(events, text, root, path);
  return offset === undefined ? undefined : text.slice(0, offset).split('\n').length;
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
let lastParsed: ReturnType<typeof eventsOf> | undefined;

/** It parses the document again when it is called, as keeping the events would take far more memory than the text. */
const locatorOf =
  (text: string, node: number, line: number): Lines['lineOf'] =>
  (path) => {
    if (lastParsed?.text !== text) lastParsed = eventsOf(text);
    const { events } = lastParsed;
    const start = startOf(events[node]);
    return line + text.slice(start, offsetOfPath(events, text, node, path) ?? start).split('\n').length - 1;
  };

/** One entry for each document, in a single pass over the text. */
export function linesOfDocuments(events: Event[], text: string, firstLine: number): Lines[] {
  let line = firstLine;
  let lineEnd = text.indexOf('\n');
  const mayHaveItems = text.includes('items');

  function linesOf(node: number): Lines {
    const start = startOf(events[node]);
    for (; lineEnd !== -1 && lineEnd < start; lineEnd = text.indexOf('\n', lineEnd + 1)) line++;
    const key = mayHaveItems && events[node]?.type === EVENT_ID.MAPPING && keyOf(events, text, node, 'items');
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
