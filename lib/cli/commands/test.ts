import type { Command } from 'commander';
import { relaunch } from '#launcher/node.js';
import { withExamples } from '../options.ts';

export function define(command: Command): void {
  withExamples(command, 'podless test', 'podless test test/images.test.ts', 'podless test --watch')
    .argument('[arguments...]', 'files and options for `node --test`')
    .allowUnknownOption()
    .action((args: string[]) => relaunch(['--test', ...args]));
}
