import { parseJson } from '../../core/json.ts';

/** The index of the quote that ends the string which opens at `start`. */
function stringEnd(text: string, start: number): number {
  let at = start + 1;
  while (at < text.length && text[at] !== '"') at += text[at] === '\\' ? 2 : 1;
  return at;
}

/** Where the object or array that starts at `start` ends; failing that, where the text does. */
function valueEnd(text: string, start: number): number {
  let depth = 0;
  for (let at = start; at < text.length; at++) {
    const character = text[at];
    if (character === '"') at = stringEnd(text, at);
    else if (character === '{' || character === '[') depth++;
    else if ((character === '}' || character === ']') && --depth === 0) return at + 1;
  }
  return text.length;
}

/** Reads JSON objects that follow one another, as `jq` prints them. Errors never quote the text, which may be a Secret. */
export function* jsonValues(text: string): Generator<unknown> {
  const content = /\S/g;
  for (let count = 1, next = content.exec(text); next; count++, next = content.exec(text)) {
    content.lastIndex = valueEnd(text, next.index);
    let value: unknown;
    try {
      value = parseJson(text.slice(next.index, content.lastIndex));
    } catch {
      throw new Error(`value ${count} is not valid JSON`);
    }
    yield value;
  }
}
