// Checks that imports run one way: down the list of layers, and with no cycle between files or folders.
import { globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parseSync } from 'oxc-parser';

/** The folders of lib/, lowest first. A folder may import only from the rows above its own. */
const layers = [
  ['core'],
  ['kube'],
  ['health', 'schema'],
  ['hooks'],
  ['index.ts', 'kinds.ts', 'admission', 'apply', 'events', 'status'],
  ['conversion', 'shell', 'policies'],
  ['reconcile', 'simulator'],
  ['audit'],
  ['project'],
  ['build', 'rbac'],
  ['operations'],
  ['aws'],
  ['dev'],
  ['cli', 'testing'],
];

interface Import {
  from: string;
  to: string;
}

/** Type-only and dynamic imports count too: a reader has to follow them all the same. */
function importsOf(file: string): Import[] {
  const source = readFileSync(file, 'utf8');
  const { staticImports, staticExports, dynamicImports } = parseSync(file, source).module;
  const specifiers = [
    ...staticImports.map(({ moduleRequest }) => moduleRequest.value),
    ...staticExports.flatMap(({ entries }) => entries.flatMap(({ moduleRequest }) => moduleRequest?.value ?? [])),
    ...dynamicImports.map(({ moduleRequest: { start, end } }) => source.slice(start + 1, end - 1)),
  ];
  return [...new Set(specifiers)]
    .filter((specifier) => specifier.startsWith('.'))
    .map((specifier) => ({ from: file, to: join(dirname(file), specifier) }));
}

const topOf = (file: string): string => file.split('/')[1] ?? '';
const layerOf = (file: string): number => layers.findIndex((layer) => layer.includes(topOf(file)));
const runsUpward = ({ from, to }: Import): boolean =>
  !to.startsWith('lib/') || (topOf(from) !== topOf(to) && layerOf(to) >= layerOf(from));

/** The two entries, files or folders, at which the paths of an import part. */
function siblingsOf({ from, to }: Import): [string, string] {
  const [source, target] = [from.split('/'), to.split('/')];
  const depth = source.findIndex((name, index) => name !== target[index]) + 1;
  return [source.slice(0, depth).join('/'), target.slice(0, depth).join('/')];
}

function cyclesAmong(imports: Import[]): Import[][] {
  const outgoing = Map.groupBy(imports, (edge) => siblingsOf(edge)[0]);
  const cycles: Import[][] = [];
  const visited = new Set<string>();
  function visit(entry: string, path: Import[]): void {
    const start = path.findIndex((edge) => siblingsOf(edge)[0] === entry);
    if (start >= 0) cycles.push(path.slice(start));
    if (visited.has(entry)) return;
    visited.add(entry);
    for (const edge of outgoing.get(entry) ?? []) visit(siblingsOf(edge)[1], [...path, edge]);
  }
  for (const entry of outgoing.keys()) visit(entry, []);
  return cycles;
}

const describe = ({ from, to }: Import): string => `${from} imports ${to}`;

const files = globSync('lib/**/*.ts');
const imports = files.flatMap(importsOf);
const problems = [
  ...new Set(files.filter((file) => layerOf(file) < 0).map((file) => `lib/${topOf(file)} is in no layer`)),
  ...imports.filter(runsUpward).map((edge) => `${describe(edge)}, which is not in a lower layer`),
  ...cyclesAmong(imports.filter((edge) => !runsUpward(edge))).map(
    (cycle) => `a cycle:\n  ${cycle.map(describe).join('\n  ')}`,
  ),
];
for (const problem of problems) console.error(problem);
if (problems.length > 0) process.exitCode = 1;
