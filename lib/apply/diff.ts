import { structuredPatch } from 'diff';
import { isSecret, mask, withoutSecretValues } from '../core/redact.ts';
import { printYaml } from '../core/yaml/index.ts';
import type { AnyObject } from '../kube/objects.ts';
import { type Change, contentOf } from './changes.ts';
import { digestAnnotation } from './metadata.ts';

// The time to diff is quadratic in the changed lines. Past this many, the whole object is shown as replaced.
const maxChangedLines = 4000;

/** Shows which keys differ from the other side's, and no value. Annotations may quote the values too. */
function masked(secret: AnyObject, other: AnyObject | undefined, side: string): AnyObject {
  const mapped = (map: object | undefined, shown: (key: string, value: string) => string) =>
    map && Object.fromEntries(Object.entries(map).map(([key, value]) => [key, shown(key, value)]));
  const data = mapped(secret.data, (key, value) =>
    (other?.data?.[key] ?? value) === value ? mask : `${mask} (${side})`,
  );
  const annotations = mapped(secret.metadata.annotations, (_key, text) =>
    withoutSecretValues(withoutSecretValues(text, secret), other),
  );
  return { ...secret, data, metadata: { ...secret.metadata, annotations } };
}

function textOf(object: AnyObject | undefined, other: AnyObject | undefined, side: string): string {
  if (!object) return '';
  const { status: _status, ...content } = contentOf(object);
  delete content.metadata.annotations?.[digestAnnotation];
  return printYaml(isSecret(content) ? masked(content, other, side) : content, { sortKeys: true });
}

function whole(sign: string, text: string): string[] {
  return text
    .split('\n')
    .slice(0, -1)
    .map((line) => sign + line);
}

/** The lines of a unified diff of a dry run's change. */
export function diffOf({ before, after }: Change): string[] {
  const [old, next] = [textOf(before, after, 'before'), textOf(after, before, 'after')];
  const patch =
    old && next && structuredPatch('', '', old, next, '', '', { context: 3, maxEditLength: maxChangedLines });
  if (!patch) return [...whole('-', old), ...whole('+', next)];
  return patch.hunks.flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
    `@@ -${oldStart},${oldLines} +${newStart},${newLines} @@`,
    ...lines,
  ]);
}
