/** The status page's script: it keeps the page equal to the clusters' reports and the view in the URL. */
import { type Cluster, refresh, unreachable, whyOld } from './cluster.ts';
import { element, keepingScroll, updateChildren } from './dom.ts';
import { ageOf, pageSize, sectionOf } from './render.ts';
import { currentView } from './view.ts';

const refreshMs = 15_000;
const hiddenRefreshMs = 60_000;

const title = document.title;
const main = document.querySelector('main') as HTMLElement;
const control = (id: string) => document.getElementById(id) as HTMLInputElement;
const clusters = (document.body.dataset.clusters ?? '').split(' ').map((name): Cluster => ({ name, receivedAt: 0 }));
let view = currentView();

/** A value that the URL names stays on offer when no row has it, or the filter would be on and invisible. */
function showOptions(name: string, all: string, values: string[]): void {
  const chosen = view.get(name) ?? '';
  const options = [...new Set(['', ...values, chosen])].map((value) =>
    element('option', { value, 'data-key': value }, value || all),
  );
  updateChildren(control(name), options);
  if (control(name).value !== chosen) control(name).value = chosen;
}

function draw(): void {
  const everywhere = clusters.flatMap(({ report }) => report?.applications ?? []);
  const shown = clusters.filter(({ name }) => [null, name].includes(view.get('cluster')));
  showOptions(
    'cluster',
    'All clusters',
    clusters.map(({ name }) => name),
  );
  showOptions('namespace', 'All namespaces', everywhere.map(({ namespace }) => namespace).sort());
  showOptions(
    'status',
    'All statuses',
    everywhere.map(({ status }) => status),
  );
  if (control('text').value !== (view.get('text') ?? '')) control('text').value = view.get('text') ?? '';
  control('unhealthy').checked = Boolean(view.get('unhealthy'));
  const sections = shown.map((cluster) => sectionOf(cluster, view, everywhere));
  updateChildren(main, sections.length > 0 ? sections : [element('p', {}, 'This stage has no such cluster.')]);
  document.title = shown.some(whyOld) ? `Out of date: ${title}` : title;
}

let saving: number | undefined;

function change(edit: () => void): void {
  edit();
  draw();
  // Browsers refuse to change the URL as often as a held key repeats.
  clearTimeout(saving);
  const save = (): void => history.replaceState(null, '', view.size > 0 ? `#${view}` : location.pathname);
  try {
    save();
  } catch {
    saving = setTimeout(save, 10_000);
  }
}

const setFilter = (name: string, value: string): void =>
  change(() => (value ? view.set(name, value) : view.delete(name)));

function showMore(list: Element): void {
  const { length } = list.children;
  change(() => view.set('rows', String(length + pageSize)));
  list.children[length]?.querySelector('summary')?.focus();
}

main.addEventListener('click', (event) => {
  const target = (event.target as Element).closest<HTMLElement>('summary, button');
  const { open, status } = target?.dataset ?? {};
  // The view decides which rows are open, and not the browser.
  if (target) event.preventDefault();
  if (open) change(() => (view.has('open', open) ? view.delete('open', open) : view.append('open', open)));
  else if (status) setFilter('status', view.get('status') === status ? '' : status);
  else if (target) showMore(target.previousElementSibling as Element);
});

document.querySelector('header')?.addEventListener('input', ({ target }) => {
  const { id, type, checked, value } = target as HTMLInputElement;
  setFilter(id, type === 'checkbox' && !checked ? '' : value);
});

document.addEventListener('keydown', (event) => {
  if (event.key !== '/' || event.target === control('text') || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  control('text').focus();
});

addEventListener('hashchange', () => {
  view = currentView();
  draw();
});

let refreshedAt = 0;

function refreshAll(): void {
  if (document.hidden && Date.now() - refreshedAt < hiddenRefreshMs) return;
  refreshedAt = Date.now();
  for (const cluster of clusters) void refresh(cluster).then(() => keepingScroll(draw));
}

/** Moves the ages on, and draws again if a cluster has become old, or current, since it was drawn. */
function tick(): void {
  for (const cluster of clusters) {
    const section = main.querySelector(`section[data-key="${cluster.name}"]`);
    const age = section?.querySelector('.age');
    if (age) updateChildren(age, [new Text(ageOf(cluster))]);
    if (section && section.classList.contains('old') !== Boolean(whyOld(cluster))) keepingScroll(draw);
  }
}

addEventListener('offline', () => {
  for (const cluster of clusters) cluster.error = unreachable;
  keepingScroll(draw);
});
addEventListener('online', refreshAll);
document.addEventListener('visibilitychange', refreshAll);
setInterval(refreshAll, refreshMs);
setInterval(tick, 1000);
draw();
refreshAll();
