// The reference and the JSON Schema are made from the code. `npm test -- test/docs -u` rewrites them.
import { Command } from 'commander';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { commands } from '../../lib/cli/commands.ts';
import { settingsFileSchema } from '../../lib/core/settings/index.ts';

const schema = z.toJSONSchema(settingsFileSchema, { io: 'input', target: 'draft-7' });

const code = (text) => `\`${text}\``;
const table = (head, rows) =>
  [head, head.map(() => '---'), ...rows]
    .map((cells) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`)
    .join('\n');

function valuesOf(field) {
  const choices = field.enum ?? field.items?.enum;
  const type = field.type === 'array' ? 'list' : (field.type?.replace('object', 'map') ?? '');
  return choices ? `${field.items ? 'list of ' : ''}${choices.map(code).join(', ')}` : type;
}

function settingRows({ properties, required = [] }, prefix = '') {
  return Object.entries(properties).flatMap(([key, field]) => {
    const path = prefix + key;
    const hasDefault = field.default !== undefined && !['{}', '[]'].includes(JSON.stringify(field.default));
    const fallback = required.includes(key) ? 'required' : '';
    const shown = hasDefault ? code([field.default].flat().join(', ')) : fallback;
    const own = [code(path), valuesOf(field), shown, field.description ?? ''];
    if (field.properties) return [...(field.description ? [own] : []), ...settingRows(field, `${path}.`)];
    return [own, ...(field.items?.properties ? settingRows(field.items, `${path}[].`) : [])];
  });
}

const entry = schema.properties.clusters.additionalProperties;
const address = Object.fromEntries(Object.entries(entry.properties).filter(([key]) => !(key in schema.properties)));
const settings = [...settingRows(schema), ...settingRows({ properties: address }, 'clusters.NAME.')];

async function commandSection([name, { summary, load }]) {
  const command = new Command(name);
  (await load()).define(command);
  const usage = [name, command.usage().replace('[options]', '').trim()].filter(Boolean).join(' ');
  const rows = [
    ...command.registeredArguments.map((argument) => [code(argument.name()), argument.description]),
    ...command.options.map(({ flags, description }) => [code(flags), description]),
  ];
  return { heading: `### podless ${usage}\n\n${summary[0].toUpperCase()}${summary.slice(1)}.`, rows };
}

test('every setting says what it is for', () => {
  expect(settings.filter((row) => !row[3]).map(([path]) => path)).toEqual([]);
});

test('podless.schema.json is that of the settings', async () => {
  const text = `${JSON.stringify({ ...schema, title: 'podless.yaml' }, undefined, 2)}\n`;
  await expect(text).toMatchFileSnapshot('../../podless.schema.json');
});

test('the reference lists every setting, command and flag', async () => {
  const sections = await Promise.all(Object.entries(commands).map(commandSection));
  const uses = Map.groupBy(
    sections.flatMap(({ rows }) => rows),
    String,
  );
  const isShared = (row) => uses.get(String(row)).length > 4;
  const shared = [...uses.values()].map(([row]) => row).filter(isShared);
  const described = sections.map(({ heading, rows }) => {
    const [common, own] = [rows.filter(isShared), rows.filter((row) => !isShared(row))];
    const takes = common.length > 0 ? ` Takes ${common.map(([flag]) => flag.replace(/ <.*>/, '')).join(', ')}.` : '';
    return [heading + takes, ...(own.length > 0 ? [table(['Argument', 'Meaning'], own)] : [])].join('\n\n');
  });
  await expect(`# Settings and commands

## podless.yaml

Only \`name\` is required. An unknown key is an error. An entry of \`clusters\` may override any setting but \`name\` and
\`deploy\`: maps merge key by key, and anything else is replaced. For completion in an editor, start the file with
\`# yaml-language-server: $schema=node_modules/podless/podless.schema.json\`.

${table(['Setting', 'Value', 'Default', 'Meaning'], settings)}

## Commands

Each exits with 0 on success, 1 on a denial, difference or failure, and 2 on wrong usage or unreadable input.
\`--help\` shows examples. Most take these flags:

${table(['Flag', 'Meaning'], shared)}

${described.join('\n\n')}

## Environment

${table(
  ['Variable', 'Meaning'],
  [
    ['`KUBECONFIG`', 'As for kubectl. `podless dev` ignores it.'],
    ['`KUBEBUILDER_ASSETS`', 'A folder with etcd, kube-apiserver and kubectl, to use in place of fetching them.'],
    ['`PODLESS_CACHE`', 'Where fetched programs are kept. Default: `~/.cache/podless`.'],
    ['`PODLESS_LOG`', '`debug` makes a function print its debug records.'],
    [
      '`PODLESS_SKIP_CLUSTERS`',
      'Clusters that `serverless deploy` does not check, and `serverless remove` does not unregister from.',
    ],
    ['`NO_COLOR`', 'Turns colour off.'],
  ],
)}
`).toMatchFileSnapshot('../../docs/reference.md');
});
