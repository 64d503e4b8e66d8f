/** Orders text by code unit, so that results are the same in every locale. */
export const compareText = (a: string, b: string): number => (a < b ? -1 : Number(a > b));

export const sortedUnique = <T extends string>(values: Iterable<T>): T[] => [...new Set(values)].sort();

/** A count with its noun: `1 hook`, `2 hooks`. */
export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

const renderedSuffix = ' (rendered)';

/** What messages call the text that a template, a kustomization or a chart gives. Its lines are not the file's. */
export const renderedName = (file: string): string => file + renderedSuffix;

/** The file that a text was rendered from. Undefined if `name` is that of a file itself. */
export const renderedFrom = (name: string): string | undefined =>
  name.endsWith(renderedSuffix) ? name.slice(0, -renderedSuffix.length) : undefined;
