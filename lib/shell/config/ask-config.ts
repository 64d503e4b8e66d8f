import { join } from 'node:path';
import { Deadline } from '../../core/deadline.ts';
import { InputError, messageOf } from '../../core/errors.ts';
import { compileFault } from '../run/jq.ts';
import { runCommand, type Stream } from '../run/process.ts';
import { type Workspace, withoutCluster } from '../run/workspace.ts';
import { type Config, parseConfig } from './config.ts';

const limitMs = 30_000;
const maxPrinted = 1024 * 1024;
const shownCharacters = 2000;

async function printedConfig(workspace: Workspace, name: string, where: string): Promise<string> {
  const printed: Record<Stream, string> = { stdout: '', stderr: '' };
  const failure = await runCommand({
    path: join(workspace.hooks, name),
    args: ['--config'],
    cwd: workspace.hooks,
    env: { ...workspace.environment, ...withoutCluster('--config runs at build time') },
    deadline: new Deadline(limitMs),
    onOutput(stream, text) {
      if (printed[stream].length <= maxPrinted) printed[stream] += text;
    },
  }).catch(messageOf);
  const said = printed.stderr.replaceAll(`${workspace.root}/`, '').trim().slice(-shownCharacters);
  if (failure) throw new InputError(`${where} ${failure}${said && `:\n${said}`}`);
  if (printed.stdout.length > maxPrinted) throw new InputError(`${where} printed over 1 MiB`);
  // The workspace is gone before the hook runs, and its name must not make each build differ.
  return printed.stdout.replaceAll(workspace.root, '');
}

/** Runs `<hook> --config`, and checks the answer. */
export async function askConfig(workspace: Workspace, name: string): Promise<Config> {
  const where = `hooks/${name} --config`;
  const config = parseConfig(await printedConfig(workspace, name, where), where);
  for (const [index, { jqFilter }] of (config.kubernetes ?? []).entries()) {
    const fault = jqFilter && (await compileFault(jqFilter));
    if (fault) throw new InputError(`${where}: kubernetes.${index}.jqFilter: ${fault}`);
  }
  return config;
}
