/** Splits and parses text as leniently as kubectl does. */
import { type Event, parseEvents, YAMLException } from 'js-yaml';

export const maxNesting = 200;

export interface Chunk {
  text: string;
  /** How many lines of the file come before it. */
  linesBefore: number;
}

// A line that starts a document: a separator, or the next of several JSON objects in a row.
const documentStart = /(?<=\n)(?:---(?=\s|$)|\{(?<=\}\r?\n\{))/g;
const directive = /^%(YAML|TAG) /m;

/** One document at a time, so that a large file never has all its parse events in memory. */
export function* chunksOf(text: string): Generator<Chunk> {
  const isJson = /^\s*\{/.test(text);
  let start = 0;
  let linesBefore = 0;
  // A directive belongs to the document after it.
  for (const { index, 0: mark } of directive.test(text) ? [] : text.matchAll(documentStart)) {
    if (mark === '{' && !isJson) continue;
    const chunk = text.slice(start, index);
    yield { text: chunk, linesBefore };
    start = index;
    linesBefore += chunk.split('\n').length - 1;
  }
  yield { text: text.slice(start), linesBefore };
}

// Each repair parses the document again.
const maxReparsedCharacters = 50_000_000;

/** kubectl lets a closing bracket or quoted text stand too far left, and a comment touch what it follows. */
function repaired(text: string, { reason, mark }: YAMLException): string | undefined {
  if (!mark) return undefined;
  const { position } = mark;
  const lineStart = text.lastIndexOf('\n', position - 1) + 1;
  if (reason === 'deficient indentation') return text.slice(0, lineStart) + ' '.repeat(64) + text.slice(lineStart);
  return /^["'\]}]#/.test(text.slice(position - 1, position + 1))
    ? `${text.slice(0, position)} ${text.slice(position)}`
    : undefined;
}

function tryParsing(text: string): Event[] | YAMLException {
  try {
    return parseEvents(text, { maxDepth: maxNesting });
  } catch (error) {
    if (error instanceof YAMLException) return error;
    throw error;
  }
}

/** The events of a document, and the text that they point into. */
export function eventsOf(written: string): { events: Event[]; text: string } {
  let text = written;
  let first: YAMLException | undefined;
  for (let reparsed = 0; ; reparsed += text.length) {
    const parsed = tryParsing(text);
    if (Array.isArray(parsed)) return { events: parsed, text };
    first ??= parsed;
    // For a bracket or quote that is never closed, the first error is the nearest to the cause.
    if (Number(parsed.mark?.position) >= text.length) throw first;
    const next = reparsed < maxReparsedCharacters && repaired(text, parsed);
    if (!next) throw parsed;
    text = next;
  }
}
