/** Orders text by code unit, so that results are the same in every locale. */
export const compareText = (a: string, b: string): number => (a < b ? -1 : Number(a > b));

export const sortedUnique = <T extends string>(values: Iterable<T>): T[] => [...new Set(values)].sort();

/** A count with its noun: `1 hook`, `2 hooks`. */
export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;
