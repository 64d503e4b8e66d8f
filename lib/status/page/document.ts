import { hash } from 'node:crypto';
import type { Settings } from '../../core/settings/index.ts';
import { invalidLink } from '../report.ts';

/** The bundle of `browser/`, in the package of the `page` function. */
export const scriptFile = 'browser.js';

const style = `
:root {
  color-scheme: light dark;
  --page: light-dark(#f6f7f9, #12151a);
  --card: light-dark(#fff, #1b2028);
  --line: light-dark(#dfe3e8, #323a46);
  --text: light-dark(#1a2029, #e6eaf0);
  --soft: light-dark(#57616f, #a0abba);
  --bad: light-dark(#b3261e, #ff9189);
  --warn: light-dark(#8a5300, #f2bb5c);
  --busy: light-dark(#1659b7, #8dbbff);
  --good: light-dark(#14692f, #72d68f);
}
*, ::before { box-sizing: border-box }
[hidden] { display: none !important }
body {
  max-width: 62rem; margin: 0 auto; padding: 1rem; overflow-wrap: anywhere; overflow-anchor: none;
  background: var(--page); color: var(--text); font: 15px/1.45 system-ui, sans-serif;
}
header, .heading { display: flex; flex-wrap: wrap; align-items: baseline; gap: .4rem .75rem }
h1 { flex-basis: 100%; margin: 0; font-size: 1.3rem }
h1 span { color: var(--soft); font-weight: 400 }
h2 { margin: 0; font-size: 1.05rem }
input, select, button { font: inherit; color: inherit }
input[type=search], select, .more { padding: .4rem .7rem; border: 1px solid var(--line); border-radius: 6px; background: var(--card) }
select { max-width: min(11rem, 100%) }
input[type=search] { flex: 1 1 9rem; min-width: 0; font-size: 16px }
button { cursor: pointer }
.more { margin: .5rem .75rem }
:focus-visible { outline: 2px solid var(--busy); outline-offset: -2px }
section { margin-top: 1rem; border: 1px solid var(--line); border-radius: 8px; background: var(--card) }
.heading { padding: .7rem .75rem }
.age { margin-left: auto }
.age, .reason, .kind, .count, .found, .note { color: var(--soft) }
.stale { color: var(--warn); font-weight: 600 }
.note { margin: 0; padding: 0 .75rem .7rem }
.alert { position: sticky; top: 0; z-index: 1; max-height: 30vh; margin: 0; overflow: auto; font-weight: 600 }
.alert:not(:empty) { padding: .6rem .75rem; color: var(--card); background: var(--warn) }
.row > *, .status { overflow: clip }
summary { scroll-margin-top: 5rem }
ul { margin: 0; padding: 0; list-style: none }
section > ul > li { border-top: 1px solid var(--line) }
details > ul { margin: 0 0 .3rem min(1.15rem, 3%); border-left: 1px solid var(--line) }
.row { position: relative; display: flex; flex-wrap: wrap; align-items: baseline; gap: 0 .6rem; padding: .4rem .75rem .4rem 1.9rem }
summary { cursor: pointer }
summary::-webkit-details-marker { display: none }
summary:hover { background: var(--page) }
summary::before {
  content: ''; position: absolute; left: .75rem; top: .85rem; width: .48rem; height: .48rem;
  border: solid var(--soft); border-width: 0 2px 2px 0; rotate: -45deg;
}
[open] > summary::before { rotate: 45deg }
summary .name { font-weight: 600 }
.reason { flex-basis: 100%; font-size: .9rem }
.status {
  display: inline-block; padding: 0 .55rem; border: 0; border-radius: 1rem; font-size: .82rem; font-weight: 600; text-align: center;
  color: var(--soft); background: color-mix(in srgb, currentColor 11%, transparent);
}
.status[data-status=Failed], .status[data-status=Problem] { color: var(--bad) }
.status[data-status=Warning] { color: var(--warn) }
.status[data-status=Pending], .status[data-status='In Progress'] { color: var(--busy) }
.status[data-status=Normal], .status[data-status=Completed] { color: var(--good) }
.status[aria-pressed=true] { box-shadow: 0 0 0 2px currentColor }
.old .status[data-status] { color: var(--soft); background: none; outline: 1px dashed; outline-offset: -1px }
.old .status[data-status]:focus-visible { outline: 2px solid var(--busy) }
@media (min-width: 40rem) { .row .status { min-width: 6.4rem } .reason { padding-left: 7rem } }
@media (max-width: 40rem) { .row { padding-block: .6rem } summary::before { top: 1.05rem } }
`;

const sourceOf = (text: string): string => `'sha256-${hash('sha256', text, 'base64')}'`;

/** Only our own script and style run, nothing is fetched from elsewhere, and no string can become markup. */
export const contentSecurityPolicy = (script: string): string =>
  [
    "default-src 'none'",
    `script-src ${sourceOf(script)}`,
    `style-src ${sourceOf(style)}`,
    "connect-src 'self'",
    'img-src data:',
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join('; ');

const documentOf = (title: string, body: string): string => `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<link rel="icon" href="data:,">
<style>${style}</style>
</head>
${body}
</html>
`;

export const invalidLinkDocument = (): string => documentOf('Invalid link', `<body><main>${invalidLink}</main></body>`);

/** Needs no escaping: it holds only the project's and the clusters' names, which are letters, digits and hyphens. */
export function pageDocument(project: string, clusters: Settings[], script: string): string {
  const body = `<body data-clusters="${clusters.map(({ cluster }) => cluster.name).join(' ')}">
<header>
<h1>${project} <span>status</span></h1>
<select id="cluster" aria-label="Cluster"${clusters.length === 1 ? ' hidden' : ''}></select>
<select id="namespace" aria-label="Namespace"></select>
<select id="status" aria-label="Status"></select>
<input id="text" type="search" placeholder="Filter" aria-label="Filter by name, kind or reason" aria-keyshortcuts="/" autocomplete="off">
<label><input id="unhealthy" type="checkbox" value="true"> Unhealthy only</label>
</header>
<main><noscript>This page needs JavaScript. In a terminal, run "podless status".</noscript></main>
<script type="module">${script}</script>
</body>`;
  return documentOf(`${project} status`, body);
}
