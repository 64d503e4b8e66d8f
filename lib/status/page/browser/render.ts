/** Turns a cluster's report and the reader's view into elements. Nothing here touches the page. */
import { type Health, isHealthy } from '../../../health/status.ts';
import { type ApplicationView, type ComponentView, maxStoredReasons } from '../../report.ts';
import { ageSeconds, type Cluster, whyOld } from './cluster.ts';
import { type Child, element } from './dom.ts';
import { idOf, isFiltered, matching, selectsExactly } from './view.ts';

export const pageSize = 200;

const span = (name: string, ...children: Child[]): HTMLElement => element('span', { class: name }, ...children);
const number = (count: number): string => count.toLocaleString('en');

function rowOf({ status, reason }: Health, kind: string, name: string, count: Child): Child[] {
  return [
    element('span', { class: 'status', 'data-status': status }, status),
    span('name', kind && span('kind', `${kind} `), name),
    count && span('count', count),
    // A healthy reason is worth showing only when a note follows it, after a semicolon.
    (!isHealthy(status) || reason.includes(';')) && span('reason', reason),
  ];
}

interface Tree {
  byId: Map<string, ApplicationView>;
  open: Set<string>;
}

function componentItem(tree: Tree, component: ComponentView, parent: ApplicationView, path: string[]): HTMLElement {
  const { group, kind, namespace, name, status } = component;
  const nested = group === 'app.k8s.io' && kind === 'Application' && tree.byId.get(idOf(component));
  const label = namespace === parent.namespace ? name : idOf(component);
  if (nested && !path.includes(idOf(nested))) return applicationItem(tree, nested, path, kind, label);
  const hint = `Only the worst ${maxStoredReasons} components have a stored reason. Run "podless status ${idOf(parent)}".`;
  const health = nested || { status, reason: component.reason || hint };
  const row = element('div', { class: 'row' }, ...rowOf(health, kind, label, nested && 'a cycle: see above'));
  return element('li', { 'data-key': `${group} ${kind} ${idOf(component)}` }, row);
}

/** Only open branches are built, so that a large cluster stays quick. */
function applicationItem(
  tree: Tree,
  application: ApplicationView,
  above: string[],
  kind: string,
  label: string,
): HTMLElement {
  const { components, ready, total } = application;
  const path = [...above, idOf(application)];
  const key = path.join(' ');
  const isOpen = tree.open.has(key);
  const row = rowOf(application, kind, label, `${ready}/${total} ready`);
  const unlisted = `and ${total - components.length} more, which "podless status ${idOf(application)}" lists`;
  const items = isOpen && [
    ...components.map((component) => componentItem(tree, component, application, path)),
    total > components.length && element('li', { class: 'row count' }, unlisted),
  ];
  const summary = element('summary', { class: 'row', 'data-open': key }, ...row);
  const details = element('details', { open: isOpen && '' }, summary, items && element('ul', {}, ...items));
  return element('li', { 'data-key': key }, details);
}

export function ageOf(cluster: Cluster): string {
  const seconds = ageSeconds(cluster);
  if (seconds === undefined) return cluster.report || cluster.error ? 'Not checked yet' : 'Loading…';
  const units = [
    [86_400, 'day'],
    [3600, 'hour'],
    [60, 'minute'],
  ] as const;
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [1, 'second'];
  return `Checked ${new Intl.RelativeTimeFormat('en').format(-Math.floor(seconds / size), unit)}`;
}

function headingOf(cluster: Cluster, view: URLSearchParams, found: number, isExact: boolean): HTMLElement {
  const applications = cluster.report?.applications ?? [];
  const badges = [...Map.groupBy(applications, ({ status }) => status)].map(([status, { length }]) => {
    const pressed = String(view.get('status') === status);
    const attributes = { class: 'status', 'data-key': status, 'data-status': status, 'aria-pressed': pressed };
    return element('button', attributes, `${number(length)} ${status}`);
  });
  const count = `${number(found)} of ${number(applications.length)}`;
  return element(
    'div',
    { class: 'heading' },
    element('h2', {}, cluster.name),
    ...badges,
    element('span', { class: 'found', role: 'status' }, cluster.report && isFiltered(view) && count),
    isExact && span('count', 'with exactly that namespace, name or status'),
    span(cluster.report && whyOld(cluster) ? 'age stale' : 'age', ageOf(cluster)),
  );
}

/** With a filter on, every match is a row of its own, so that none hides inside a parent that does not match. */
export function sectionOf(cluster: Cluster, view: URLSearchParams, everywhere: ApplicationView[]): HTMLElement {
  const { name, report } = cluster;
  const tree = {
    byId: new Map(report?.applications.map((each) => [idOf(each), each])),
    open: new Set(view.getAll('open')),
  };
  const found = report ? matching(view, report, everywhere) : [];
  const rows = isFiltered(view) ? found : (report?.roots ?? []).flatMap((id) => tree.byId.get(id) ?? []);
  const limit = Math.max(Number(view.get('rows')) || 0, pageSize);
  // A row that is open stays, even when new failures push it past the limit.
  const shown = rows.filter((row, index) => index < limit || tree.open.has(`${name} ${idOf(row)}`));
  const old = whyOld(cluster);
  const alerts = [old, report?.failure && `The last run failed: ${report.failure}`];
  const note = report && rows.length === 0 && (tree.byId.size > 0 ? 'Nothing matches.' : 'No Applications.');
  return element(
    'section',
    { 'aria-label': name, 'data-key': name, class: Boolean(old) && 'old' },
    headingOf(cluster, view, found.length, Boolean(report) && selectsExactly(view, everywhere)),
    element('p', { class: 'alert', role: 'alert' }, alerts.filter(Boolean).join(' ')),
    note && element('p', { class: 'note' }, note),
    element('ul', {}, ...shown.map((row) => applicationItem(tree, row, [name], '', idOf(row)))),
    rows.length > shown.length && element('button', { class: 'more' }, 'Show more'),
  );
}
