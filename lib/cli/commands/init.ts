import { relative, resolve } from 'node:path';
import type { Command } from 'commander';
import { plain, printLine, printValue, table } from '../../core/terminal.ts';
import { withExamples } from '../options.ts';
import { writeProject } from '../write-project.ts';

const quoted = (path: string): string => (/^[\w./-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`);

function init(folder: string | undefined, flags: { name?: string; project: string; json?: boolean }): void {
  const written = writeProject(resolve(flags.project, folder ?? '.'), flags.name);
  if (flags.json) {
    printValue(written);
    return;
  }
  const path = relative('.', written.directory);
  const steps = table([
    ...(path ? [[`cd ${quoted(path)}`]] : []),
    ['npm install'],
    ['npm test'],
    ['npx podless check samples', '# what the webhooks would say'],
    ['npx podless dev', '# the same, from a real API server'],
  ]);
  printLine(`Wrote the project ${written.name}, with two policies in warn mode. Next:\n`);
  for (const step of steps) printLine(`  ${plain(step)}`);
}

export function define(command: Command): void {
  withExamples(command, 'podless init shop', 'podless init . --name shop')
    .argument('[dir]', 'where to write it; default: here')
    .option('--name <name>', "the project's name; default: the folder's")
    .option('--project <dir>', 'work from this folder', '.')
    .option('--json', 'print machine-readable output')
    .action(init);
}
