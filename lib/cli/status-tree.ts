import { paint, plain } from '../core/terminal.ts';
import { isBroken, isHealthy } from '../health/status.ts';
import { idOf } from '../status/application.ts';
import type { ApplicationView, ComponentView } from '../status/report.ts';
import { indexViews, nestedIn } from '../status/view.ts';

/** Deeper Applications are shown as trees of their own. */
const maxDepth = 20;

function painted(status: string): string {
  if (isHealthy(status)) return paint('green', status);
  return paint(isBroken(status) && status !== 'Warning' ? 'red' : 'yellow', plain(status));
}

const line = (label: string, status: string, detail: string): string =>
  `${plain(label)}  ${painted(status)}${detail && `  ${paint('dim', plain(detail))}`}`;

const summaryOf = ({ ready, total, status, reason }: ApplicationView): string =>
  `${ready}/${total} ready${isHealthy(status) && !reason.includes(';') ? '' : `: ${reason}`}`;

/** The trees below `roots`. An Application's components are listed once, however many contain it. */
export function statusTree(roots: ApplicationView[], all: ApplicationView[]): string[] {
  const byId = indexViews(all);
  const queue = [...roots];
  const shown = new Set<ApplicationView>();
  const lines: string[] = [];

  function describe(component: ComponentView, parent: ApplicationView, depth: number): [string, ApplicationView?] {
    const elsewhere = component.namespace && component.namespace !== parent.namespace;
    const label = `${component.kind} ${elsewhere ? idOf(component) : component.name}`;
    const nested = nestedIn(byId, component);
    if (!nested) return [line(label, component.status, component.reason)];
    if (shown.has(nested)) return [line(label, nested.status, `${summaryOf(nested)} (see above)`)];
    if (depth < maxDepth) return [line(label, nested.status, summaryOf(nested)), nested];
    queue.push(nested);
    return [line(label, nested.status, '(see below)')];
  }

  function branch(parent: ApplicationView, indent: string, depth: number): void {
    shown.add(parent);
    for (const [index, component] of parent.components.entries()) {
      const last = index === parent.components.length - 1;
      const [text, nested] = describe(component, parent, depth);
      lines.push(`${indent}${last ? '└─' : '├─'} ${text}`);
      if (nested) branch(nested, indent + (last ? '   ' : '│  '), depth + 1);
    }
  }

  for (const root of queue) {
    if (shown.has(root)) continue;
    lines.push(line(idOf(root), root.status, summaryOf(root)));
    branch(root, '', 1);
  }
  return lines;
}
