/** The hooks' code as one syntax tree with its scopes. It is bundled and parsed, and never run. */
import { SourceMap } from 'node:module';
import { join, relative, resolve, sep } from 'node:path';
import { getLineInfo, type Identifier, type Node, type Program, parse } from 'acorn';
import { analyze, type Variable } from 'eslint-scope';
import { ownModule } from '../../core/own-files.ts';
import { bundleProject } from '../../hooks/load/bundler.ts';
import type { FoundHook } from '../../hooks/load/find.ts';

export type Binding = Variable;

export interface Source {
  program: Program;
  /** What each name refers to or declares. Undefined for a global. */
  bindingOf(name: Identifier): Binding | undefined;
  /** The export of each hook's module, in the order given. */
  exports: Identifier[];
  /** Where an offset in the bundle comes from. The file is relative to the project. */
  locate(offset: number): { file: string; line: number };
}

/** For an import, the package and the export that it names. */
export function importOf({ defs: [definition] }: Binding): { from: string; name: string } | undefined {
  if (definition?.type !== 'ImportBinding') return undefined;
  const { node, parent } = definition;
  const name = node.type === 'ImportSpecifier' && node.imported.type === 'Identifier' ? node.imported.name : '*';
  return { from: String(parent.source.value), name };
}

const withoutEnding = (path: string): string => path.replace(/\.[jt]s$/, '');

export async function readSource(directory: string, hooks: FoundHook[]): Promise<Source> {
  const contents = hooks
    .map(
      ({ path, exportName }, index) =>
        `export { ${JSON.stringify(exportName)} as hook${index} } from ${JSON.stringify(path)};`,
    )
    .join('\n');
  const modelled = ['lib/index', 'lib/kube/quantity', 'lib/policies/options'].map((name) =>
    withoutEnding(ownModule(name)),
  );
  const { outputFiles = [] } = await bundleProject(directory, {
    stdin: { contents, resolveDir: directory },
    outfile: join(directory, 'prefilter.js'),
    write: false,
    sourcemap: 'external',
    sourcesContent: false,
    banner: {},
    plugins: [
      {
        // Packages stay outside, podless's API included: what they do is either in the table of built-ins, or unknown.
        name: 'external-packages',
        setup(bundler) {
          bundler.onResolve({ filter: /^podless$|(index|quantity|options)\.[jt]s$/ }, ({ path, resolveDir }) =>
            path === 'podless' || modelled.includes(withoutEnding(resolve(resolveDir, path)))
              ? { path: 'podless', external: true }
              : undefined,
          );
        },
      },
    ],
    packages: 'external',
  });
  const [map = '', code = ''] = ['.map', '.js'].map(
    (ending) => outputFiles.find(({ path }) => path.endsWith(ending))?.text,
  );
  const program = parse(code, { ecmaVersion: 'latest', sourceType: 'module', ranges: true });
  const bindings = new Map<unknown, Binding>();
  for (const scope of analyze(program as never, { ecmaVersion: 2022, sourceType: 'module' }).scopes) {
    for (const binding of scope.variables as Binding[]) {
      for (const name of [...binding.identifiers, ...binding.references.map(({ identifier }) => identifier)])
        bindings.set(name, binding);
    }
  }
  const specifiers = program.body.flatMap((node) => (node.type === 'ExportNamedDeclaration' ? node.specifiers : []));
  const exported = new Map<string, Node>(
    specifiers.map(({ exported, local }) => [(exported as Identifier).name, local]),
  );
  let sourceMap: SourceMap | undefined;
  return {
    program,
    bindingOf: (name) => bindings.get(name),
    exports: hooks.map((_, index) => exported.get(`hook${index}`) as Identifier),
    locate(offset) {
      sourceMap ??= new SourceMap(JSON.parse(map));
      const { line, column } = getLineInfo(code, offset);
      const entry = sourceMap.findEntry(line - 1, column);
      const [source, originalLine] = 'originalSource' in entry ? [entry.originalSource, entry.originalLine] : ['', 0];
      return { file: relative(directory, resolve(directory, source)).replaceAll(sep, '/'), line: originalLine + 1 };
    },
  };
}
