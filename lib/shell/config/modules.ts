import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pMap from 'p-map';
import { Deadline } from '../../core/deadline.ts';
import { digest } from '../../core/digest.ts';
import { InputError, messageOf } from '../../core/errors.ts';
import { ownModule } from '../../core/own-files.ts';
import { crdNameOf } from '../../hooks/conversion-paths.ts';
import { type HookModule, workFolder } from '../../hooks/load/modules.ts';
import { registerFiles, type TreeFile } from '../run/files.ts';
import { compileError } from '../run/jq.ts';
import type { Stream } from '../run/process.ts';
import type { Binding, Script } from '../run/script.ts';
import { Workspace, withoutCluster } from '../run/workspace.ts';
import { Bindings, type BuildContext, type Executable } from './bindings.ts';
import { type Config, parseConfig } from './config.ts';
import { filesFor } from './package.ts';

const concurrentConfigs = 8;
const configTimeoutMs = 30_000;
const maxConfigLength = 1024 * 1024;
const maxStderrShown = 2000;

async function printedConfig(workspace: Workspace, name: string, where: string): Promise<string> {
  const printed: Record<Stream, string> = { stdout: '', stderr: '' };
  const failure = await workspace
    .run({
      path: join(workspace.hooks, name),
      args: ['--config'],
      cwd: workspace.hooks,
      env: withoutCluster('--config runs at build time'),
      deadline: new Deadline(configTimeoutMs),
      onOutput(stream, text) {
        if (printed[stream].length <= maxConfigLength) printed[stream] += text;
      },
    })
    .catch(messageOf);
  const stderr = printed.stderr.replaceAll(`${workspace.root}/`, '').trim().slice(-maxStderrShown);
  if (failure) throw new InputError(`${where} ${failure}${stderr && `:\n${stderr}`}`);
  if (printed.stdout.length > maxConfigLength) throw new InputError(`${where} printed over 1 MiB`);
  // The workspace is temporary, and its random name would make each build differ.
  return printed.stdout.replaceAll(workspace.root, '');
}

/** Runs `<hook> --config`, and checks what it prints. */
async function readConfig(workspace: Workspace, name: string): Promise<Config> {
  const where = `hooks/${name} --config`;
  const config = parseConfig(await printedConfig(workspace, name, where), where);
  for (const [index, { jqFilter }] of (config.kubernetes ?? []).entries()) {
    const error = jqFilter && (await compileError(jqFilter));
    if (error) throw new InputError(`${where}: kubernetes.${index}.jqFilter: ${error}`);
  }
  return config;
}

function scriptOf(executable: Executable, filesId: string, context: BuildContext): Script {
  const { executionMinInterval: intervalMs, executionBurst } = executable.config.settings ?? {};
  const bindings = new Bindings(executable, context);
  const rate = intervalMs ? { intervalMs, burst: executionBurst || 1 } : undefined;
  return { name: executable.name, filesId, rate, selections: bindings.selections, bindings: bindings.all() };
}

const stepOf = ({ definition }: Binding): string | undefined =>
  definition.type === 'convert'
    ? `${crdNameOf(definition.from)} from ${definition.from.apiVersion} to ${definition.to.apiVersion}`
    : undefined;

/** Where several hooks convert between the same two versions, the last one wins. */
function dropOverriddenSteps(scripts: Script[], warnings: string[]): void {
  const winners = new Map(
    scripts.flatMap(({ name, bindings }) => bindings.map((binding) => [stepOf(binding), { name, binding }])),
  );
  for (const script of scripts) {
    script.bindings = script.bindings.filter((binding) => {
      const step = stepOf(binding);
      const winner = winners.get(step);
      if (!step || winner?.binding === binding) return true;
      warnings.push(
        `hooks/${script.name}: ${binding.name} never converts ${step}, as hooks/${winner?.name} does so too`,
      );
      return false;
    });
  }
}

function writeModule(script: Script, directory: string): HookModule {
  const path = join(workFolder(directory, 'shell'), `${digest(script.name)}.mjs`);
  const lines = [
    `import { shellHooks } from ${JSON.stringify(ownModule('lib/shell/run/index'))};`,
    `const hooks = shellHooks(${JSON.stringify(script)});`,
    ...script.bindings.map((_, index) => `export const binding${index} = hooks[${index}];`),
  ];
  // Another command may be bundling this module right now.
  writeFileSync(`${path}.${process.pid}`, lines.join('\n'));
  renameSync(`${path}.${process.pid}`, path);
  return { file: `hooks/${script.name}`, path };
}

/** Reads the config of each executable in `names`, and writes a module that exports its bindings as hooks. */
export async function modulesOf(names: string[], tree: TreeFile[], context: BuildContext): Promise<HookModule[]> {
  const { directory } = context.project;
  const files = await filesFor(context.project, 'local');
  const filesId = digest(
    tree.map(({ name, path, executable }) => `${name} ${executable} ${digest(readFileSync(path))}`).join('\n'),
  );
  registerFiles(filesId, files);
  const workspace = new Workspace(files);
  async function read(name: string): Promise<Executable> {
    const writesObjects = readFileSync(join(files.hooks, name)).includes('KUBERNETES_PATCH_PATH');
    return { name, writesObjects, config: await readConfig(workspace, name) };
  }
  const executables = await pMap(names, read, { concurrency: concurrentConfigs }).finally(workspace.remove);
  const scripts = executables.map((executable) => scriptOf(executable, filesId, context));
  dropOverriddenSteps(scripts, context.warnings);
  return scripts.map((script) => writeModule(script, directory));
}
