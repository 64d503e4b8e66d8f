import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parseSync } from 'oxc-parser';
import { expect, test } from 'vitest';
import { root } from '../support/project.ts';

function docAbove({ start }, comments, source) {
  const above = comments.findLast(({ value, end }) => value.startsWith('*') && end <= start);
  return above && /^(\s*\/\/.*)*\s*$/.test(source.slice(above.end, start)) ? above.value : undefined;
}

/** Each name that a module exports, with its doc comment. A type and a value of one name share a comment. */
function docsOf(file) {
  const source = readFileSync(file, 'utf8');
  const { program, comments } = parseSync(file, source);
  const docs = new Map();
  for (const node of program.body.filter(({ type }) => type.startsWith('Export'))) {
    const origin = node.source && docsOf(join(dirname(file), node.source.value));
    if (node.type === 'ExportAllDeclaration') for (const [name, doc] of origin) docs.set(name, doc);
    for (const { local, exported } of node.specifiers ?? []) docs.set(exported.name, origin?.get(local.name));
    if (!node.declaration) continue;
    const { name } = node.declaration.id ?? node.declaration.declarations[0].id;
    docs.set(name, docs.get(name) ?? docAbove(node, comments, source));
  }
  return docs;
}

test.each(['lib/index.ts', 'lib/kinds.ts', 'lib/policies/index.ts', 'lib/testing/index.ts'])(
  'every export of %s has a doc comment',
  (file) => {
    const docs = docsOf(join(root, file));
    expect(docs.size).toBeGreaterThan(3);
    expect([...docs.keys()].filter((name) => !docs.get(name))).toEqual([]);
  },
);

test.each(['validate', 'mutate', 'convert', 'onStartup', 'schedule', 'watch', 'health'])(
  'the doc comment of %s has an example',
  (name) => {
    expect(docsOf(join(root, 'lib/index.ts')).get(name)).toContain('@example');
  },
);
