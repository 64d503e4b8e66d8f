import { constructFromEvents, dump, EVENT_ID, YAMLException } from 'js-yaml';
import { InputError, messageOf } from '../errors.ts';
import { cloneJson } from '../json.ts';
import { maxAliasedValues, refuseAliasBombs, refuseDeepAliases } from './aliases.ts';
import { type Chunk, chunksOf, eventsOf, maxNesting } from './documents.ts';
import { type Lines, linesOfDocuments } from './place.ts';
import { kubectlSchema, standardMergeSchema } from './schema.ts';

export interface YamlDocument extends Lines {
  value: unknown;
}

export interface YamlOptions {
  /** Refuse a key that stands twice in a map. kubectl lets the last one win, even a `<<`. */
  uniqueKeys?: boolean;
}

function documentsIn(chunk: Chunk, uniqueKeys: boolean, aliased: { values: number }): YamlDocument[] {
  const { events, text } = eventsOf(chunk.text);
  const hasAliases = events.some((event) => event.type === EVENT_ID.ALIAS);
  if (hasAliases) {
    refuseAliasBombs(events, text, aliased);
    refuseDeepAliases(events, text);
  }
  const lines = linesOfDocuments(events, text, chunk.linesBefore + 1);
  const schema = uniqueKeys ? standardMergeSchema : kubectlSchema;
  const options = { source: text, schema, json: !uniqueKeys, maxTotalMergeKeys: maxAliasedValues };
  return constructFromEvents(events, options).flatMap((value, index) => {
    if (value === null || value === undefined) return [];
    // An alias shares its anchor's value, and an edit of one must not show in the other.
    const own = hasAliases ? cloneJson(value) : value;
    return { value: typeof own === 'symbol' ? own.description : own, ...(lines[index] as Lines) };
  });
}

/** Names what pasting often leaves behind, such as a no-break space, which the parser's message does not. */
function hintFor({ text, linesBefore }: Chunk): string {
  const found = /(?:^ *|:)\u00a0|^```|^ *\/\//m.exec(text);
  if (!found) return '';
  const line = linesBefore + text.slice(0, found.index).split('\n').length;
  const what = found[0].endsWith('\u00a0') ? 'a no-break space' : `${found[0].trim()}, which is not YAML or JSON`;
  return ` (line ${line} has ${what})`;
}

/** Reads YAML or JSON as kubectl does, skipping empty documents. `file` names the text in errors. */
export function parseYaml(text: string, file: string, { uniqueKeys = false }: YamlOptions = {}): YamlDocument[] {
  const aliased = { values: 0 };
  return [...chunksOf(text)].flatMap((chunk) => {
    try {
      return documentsIn(chunk, uniqueKeys, aliased);
    } catch (error) {
      // The library's own message quotes the lines around the fault, which may hold a Secret's value.
      const { mark, reason } = error instanceof YAMLException ? error : { mark: undefined, reason: messageOf(error) };
      const place = mark ? `${chunk.linesBefore + mark.line + 1}:${mark.column + 1}` : chunk.linesBefore + 1;
      throw new InputError(`${file}:${place}: ${reason}${hintFor(chunk)}`);
    }
  });
}

export const printYaml = (value: unknown, { sortKeys = false } = {}): string =>
  dump(value, {
    schema: kubectlSchema,
    sortKeys,
    noRefs: true,
    lineWidth: -1,
    skipInvalid: true,
    maxDepth: maxNesting,
  });
