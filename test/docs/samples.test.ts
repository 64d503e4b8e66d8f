import { existsSync, globSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { settingsFileSchema } from '../../lib/core/settings/index.ts';
import { resolveSettings } from '../../lib/core/settings/load.ts';
import { parseYaml } from '../../lib/core/yaml/index.ts';
import { exec } from '../support/cli.ts';
import { root, scratchFolder, writeFiles } from '../support/project.ts';

const pages = globSync(['*.md', 'docs/*.md', 'examples/*/*.md', 'template/*.md'], { cwd: root }).map((file) => ({
  file,
  text: readFileSync(join(root, file), 'utf8'),
}));

const blocksIn = (language) =>
  pages.flatMap(({ file, text }) =>
    [...text.matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, 'gms'))].map((match) => ({
      place: `${file}:${text.slice(0, match.index).split('\n').length}`,
      code: match[1],
    })),
  );

test('the TypeScript samples compile', async () => {
  const samples = blocksIn('ts');
  const folder = writeFiles(scratchFolder(), {
    ...Object.fromEntries(samples.map(({ place, code }) => [`${place.replace(/\W/g, '-')}.ts`, code])),
    'package.json': '{ "type": "module" }',
    'tsconfig.json': JSON.stringify({ extends: join(root, 'tsconfig.json'), include: ['*.ts'], exclude: [] }),
  });
  symlinkSync(join(root, 'node_modules'), join(folder, 'node_modules'));
  expect(samples.length).toBeGreaterThan(10);
  expect(await exec(join(root, 'node_modules/.bin/tsc'), ['--noEmit'], { cwd: folder })).toMatchObject({
    code: 0,
    stdout: '',
  });
});

test('the samples of podless.yaml are valid', () => {
  const isSettings = (value) => Object.keys(value).some((key) => key in settingsFileSchema.shape) && !value.kind;
  const samples = blocksIn('yaml')
    .filter(({ code }) => !/^(service|provider|functions):/m.test(code))
    .map(({ place, code }) => ({ place, value: parseYaml(code, place)[0].value }))
    .filter(({ value }) => isSettings(value));
  expect(samples.length).toBeGreaterThan(3);
  for (const { place, value } of samples) {
    expect(() => resolveSettings({ name: 'sample', ...value }, root), place).not.toThrow();
  }
});

const anchorsOf = (text) =>
  [...text.matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test('links lead somewhere', () => {
  const broken = pages.flatMap(({ file, text }) =>
    [...text.matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].flatMap(([link, path, anchor]) => {
      const target = join(root, path ? join(dirname(file), path) : file);
      const leads = existsSync(target) && (!anchor || anchorsOf(readFileSync(target, 'utf8')).includes(anchor));
      return leads ? [] : `${file}: ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});
