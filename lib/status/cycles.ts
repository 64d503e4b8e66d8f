/** Every node that can be reached from `start` and is not in `seen`, each after those that it leads to. */
function postOrder<T>(start: T, next: (node: T) => T[], seen: Set<T>): T[] {
  if (seen.has(start)) return [];
  seen.add(start);
  const order: T[] = [];
  // An explicit stack, since recursion would overflow on deeply nested Applications.
  const stack = [{ node: start, rest: next(start).values() }];
  for (let top = stack.at(-1); top; top = stack.at(-1)) {
    const { value: node, done } = top.rest.next();
    if (done) {
      order.push(top.node);
      stack.pop();
    } else if (!seen.has(node)) {
      seen.add(node);
      stack.push({ node, rest: next(node).values() });
    }
  }
  return order;
}

/** The strongly connected components (Kosaraju's algorithm), each after all the groups that it contains. */
export function innermostFirst<T>(nodes: T[], childrenOf: (node: T) => T[]): T[][] {
  const parents = new Map<T, T[]>(nodes.map((node) => [node, []]));
  for (const node of nodes) for (const child of childrenOf(node)) parents.get(child)?.push(node);
  const [climbed, grouped] = [new Set<T>(), new Set<T>()];
  return nodes
    .flatMap((node) => postOrder(node, (child) => parents.get(child) ?? [], climbed))
    .reverse()
    .map((node) => postOrder(node, childrenOf, grouped))
    .filter((group) => group.length > 0);
}
