/** Calls `compute` once for each distinct list of arguments. A rejection is remembered too. */
export function memoize<Args extends string[], T>(compute: (...args: Args) => Promise<T>): typeof compute {
  const known = new Map<string, Promise<T>>();
  return (...args) => {
    const key = JSON.stringify(args);
    if (!known.has(key)) known.set(key, compute(...args));
    return known.get(key) as Promise<T>;
  };
}
