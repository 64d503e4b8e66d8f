/** Builds and updates the DOM. Text from a cluster enters it as text nodes only, and the CSP forbids any other way. */

export type Child = Node | string | false | undefined;

export function element(tag: string, attributes: Record<string, string | false>, ...children: Child[]): HTMLElement {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) if (value !== false) made.setAttribute(name, value);
  made.append(...children.flatMap((child) => child || []));
  return made;
}

/** Siblings are told apart by their `data-key`, or else by their class. */
const keyOf = (node: Node): string =>
  node instanceof HTMLElement ? (node.dataset.key ?? `${node.tagName}.${node.className}`) : node.nodeName;

function updateNode(live: Node, wanted: Node): void {
  if (live.isEqualNode(wanted)) return;
  if (!(live instanceof Element && wanted instanceof Element)) {
    live.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of live.getAttributeNames()) if (!wanted.hasAttribute(name)) live.removeAttribute(name);
  for (const { name, value } of wanted.attributes)
    if (live.getAttribute(name) !== value) live.setAttribute(name, value);
  updateChildren(live, [...wanted.childNodes]);
}

/**
 * Makes the children of `parent` equal to `wanted`, and keeps the nodes that are already there. A node loses the focus
 * and the selection when it is moved, so the others are moved around the ones that hold them.
 */
export function updateChildren(parent: Element, wanted: Node[]): void {
  const unused = Map.groupBy(parent.childNodes, keyOf);
  const nodes = wanted.map((node) => {
    const live = unused.get(keyOf(node))?.shift();
    if (live) updateNode(live, node);
    return live ?? node;
  });
  for (const node of [...unused.values()].flat()) node.remove();

  const selection = getSelection();
  const isInUse = (node: Node): boolean =>
    node.contains(document.activeElement) || (!selection?.isCollapsed && Boolean(selection?.containsNode(node, true)));
  let next: Node | null = parent.firstChild;
  for (const node of nodes) {
    const isAhead = next && next.compareDocumentPosition(node) === Node.DOCUMENT_POSITION_FOLLOWING;
    if (node === next || (isAhead && isInUse(node))) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** Runs `change`, then scrolls so that most of the rows that were in view are where they were. */
export function keepingScroll(change: () => void): void {
  const topOf = (row: Element): number => row.getBoundingClientRect().top;
  const inView = [...(scrollY > 0 ? document.querySelectorAll('.row') : [])]
    .map((row) => ({ row, top: topOf(row) }))
    .filter(({ top }) => top >= 0 && top < innerHeight);
  const focused = document.activeElement as HTMLElement | null;
  change();
  // When the focused row and the selected one change places, one of them has to move.
  if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
  const shifts = inView.flatMap(({ row, top }) => (row.isConnected ? topOf(row) - top : [])).sort((a, b) => a - b);
  const median = shifts[shifts.length >> 1];
  if (median) scrollBy(0, median);
}
