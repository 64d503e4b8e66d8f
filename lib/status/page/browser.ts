// The status page's script. Text from a cluster enters the page as text nodes only, and the CSP forbids any other way.
import { type Health, isHealthy } from '../../health/status.ts';
import type { ApplicationView, ClusterReport, ComponentView } from '../report.ts';

type Item = ApplicationView | ComponentView;
type Child = Node | string | false | undefined;

const refreshMs = 15_000;
const staleSeconds = 300;
const pageSize = 200;
const filter = document.querySelector('#filter') as HTMLInputElement;
const unhealthyOnly = document.querySelector('#unhealthy') as HTMLInputElement;

const idOf = ({ namespace, name }: Item): string => (namespace ? `${namespace}/${name}` : name);
const textOf = (item: Item): string =>
  ['kind' in item ? item.kind : '', idOf(item), item.status, item.reason].join(' ');

function element<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, className = '', ...children: Child[]) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.flatMap((child) => child || []));
  return made;
}

function badge(status: string, text = status): HTMLElement {
  const made = element('span', 'status', text);
  made.dataset.status = status;
  return made;
}

function row(
  tag: 'div' | 'summary',
  { status, reason }: Health,
  kind: string,
  name: string,
  count?: Child,
): HTMLElement {
  const label = element('span', 'name', kind && element('span', 'kind', `${kind} `), name);
  // A healthy reason is worth showing only when a note follows it, after a semicolon.
  const why = reason && (!isHealthy(status) || reason.includes(';')) && element('span', 'reason', reason);
  return element(tag, 'row', badge(status), label, count && element('span', 'count', count), why);
}

function setText(line: HTMLElement, text: string): void {
  if (line.textContent !== text) line.textContent = text;
  line.hidden = !text;
}

function ago(seconds: number): string {
  const units = [
    [86_400, 'day'],
    [3600, 'hour'],
    [60, 'minute'],
  ] as const;
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [1, 'second'];
  return new Intl.RelativeTimeFormat('en').format(-Math.floor(seconds / size), unit);
}

/** Adds a cluster's section to the page, and keeps it up to date. */
function showCluster(name: string): void {
  const [counts, age] = [element('span'), element('span', 'age', 'Loading…')];
  const [alert, note, list] = [element('p', 'alert'), element('p', 'note'), element('ul')];
  const more = element('button', '', 'Show more');
  const heading = element('div', 'heading', element('h2', '', name), counts, age);
  const section = element('section', '', heading, alert, note, list, more);
  section.ariaLabel = name;
  alert.role = 'alert';
  alert.hidden = note.hidden = more.hidden = true;
  document.querySelector('main')?.append(section);

  const opened = new Set<string>();
  let report: ClusterReport | undefined;
  let byId = new Map<string, ApplicationView>();
  let receivedAt = 0;
  let fetching = false;
  let limit = pageSize;

  function componentItem(component: ComponentView, parent: ApplicationView, path: string[]): HTMLElement {
    const nested = component.group === 'app.k8s.io' && component.kind === 'Application' && byId.get(idOf(component));
    const label = component.namespace === parent.namespace ? component.name : idOf(component);
    if (nested && !path.includes(idOf(nested))) return applicationItem(nested, path, component.kind, label);
    return element('li', '', row('div', component, component.kind, label, nested && 'a cycle: see above'));
  }

  // Branches are built when first opened, so that a large cluster stays quick.
  function applicationItem(application: ApplicationView, above: string[], kind: string, label: string): HTMLElement {
    const path = [...above, idOf(application)];
    const key = path.join(' ');
    const summary = row('summary', application, kind, label, `${application.ready}/${application.total} ready`);
    const details = element('details', '', summary);
    summary.dataset.key = key;
    function fill(): void {
      const items = application.components.map((component) => componentItem(component, application, path));
      const unlisted = application.total - items.length;
      details.append(element('ul', '', ...items, unlisted > 0 && element('li', 'row count', `and ${unlisted} more`)));
    }
    details.open = opened.has(key);
    if (details.open) fill();
    details.addEventListener('toggle', () => {
      opened[details.open ? 'add' : 'delete'](key);
      if (details.open && details.children.length === 1) fill();
    });
    return element('li', '', details);
  }

  function draw(): void {
    if (!report) return;
    const { applications, roots } = report;
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    function matches(application: ApplicationView): boolean {
      const text = [application, ...application.components].map(textOf).join(' ').toLowerCase();
      return words.every((word) => text.includes(word));
    }
    const candidates = words.length > 0 ? applications.filter(matches) : roots.flatMap((id) => byId.get(id) ?? []);
    const found = candidates.filter(({ status }) => !unhealthyOnly.checked || !isHealthy(status));
    const focused = list.contains(document.activeElement) && (document.activeElement as HTMLElement).dataset.key;
    list.replaceChildren(...found.slice(0, limit).map((root) => applicationItem(root, [], '', idOf(root))));
    if (focused) [...list.querySelectorAll('summary')].find(({ dataset }) => dataset.key === focused)?.focus();
    more.hidden = found.length <= limit;
    setText(note, found.length > 0 ? '' : applications.length > 0 ? 'Nothing matches.' : 'No Applications.');
    const byStatus = [...Map.groupBy(applications, ({ status }) => status)];
    counts.replaceChildren(...byStatus.flatMap(([status, { length }]) => [badge(status, `${length} ${status}`), ' ']));
  }

  function showAge(): void {
    if (!report) return;
    const seconds = (report.ageSeconds ?? Number.NaN) + (Date.now() - receivedAt) / 1000;
    age.textContent = seconds >= 0 ? `Checked ${ago(seconds)}` : 'Not checked yet';
    age.classList.toggle('stale', !(seconds < staleSeconds));
  }

  function show(next: ClusterReport): void {
    const changed = JSON.stringify(next.applications) !== JSON.stringify(report?.applications);
    [report, receivedAt] = [next, Date.now()];
    byId = new Map(next.applications.map((application) => [idOf(application), application]));
    setText(alert, next.failure ? `The last run failed: ${next.failure}` : '');
    if (changed) draw();
    showAge();
  }

  async function refresh(): Promise<void> {
    if (fetching || (document.hidden && report)) return;
    fetching = true;
    try {
      const url = location.pathname.replace(/\/?$/, '/clusters/') + name;
      const response = await fetch(url, { signal: AbortSignal.timeout(35_000) });
      const answer = await response.json();
      if (!response.ok) throw new Error(answer.message);
      show(answer);
    } catch (error) {
      setText(alert, `Could not be read: ${(error as Error).message}`);
      if (!report) age.textContent = '';
    }
    fetching = false;
  }

  more.addEventListener('click', () => {
    limit += pageSize;
    draw();
    list.children[limit - pageSize]?.querySelector('summary')?.focus();
  });
  for (const control of [filter, unhealthyOnly]) control.addEventListener('input', draw);
  document.addEventListener('visibilitychange', refresh);
  setInterval(refresh, refreshMs);
  setInterval(showAge, 1000);
  void refresh();
}

document.addEventListener('keydown', (event) => {
  if (event.key !== '/' || event.target === filter || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  filter.focus();
});
for (const name of document.body.dataset.clusters?.split(' ') ?? []) showCluster(name);
