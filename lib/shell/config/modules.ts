import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pMap from 'p-map';
import { digest } from '../../core/digest.ts';
import { ownModule } from '../../core/own-files.ts';
import { crdNameOf } from '../../hooks/conversion-paths.ts';
import { type HookModule, workFolder } from '../../hooks/load/modules.ts';
import { offerFiles, type TreeFile } from '../run/files.ts';
import type { Binding, Script } from '../run/script.ts';
import { Workspace } from '../run/workspace.ts';
import { askConfig } from './ask-config.ts';
import { Bindings, type Executable, type Surroundings } from './bindings.ts';
import { filesFor } from './package.ts';

const concurrentConfigs = 8;

function scriptOf(executable: Executable, filesId: string, around: Surroundings): Script {
  const { executionMinInterval: intervalMs, executionBurst } = executable.config.settings ?? {};
  const bindings = new Bindings(executable, around);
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

/** Asks each of the executables `names` for its config, and writes the module that stands for it. */
export async function modulesOf(names: string[], tree: TreeFile[], around: Surroundings): Promise<HookModule[]> {
  const { directory } = around.project;
  const files = await filesFor(directory, 'local');
  const filesId = digest(
    tree.map(({ name, path, executable }) => `${name} ${executable} ${digest(readFileSync(path))}`).join('\n'),
  );
  offerFiles(filesId, files);
  const workspace = new Workspace(files);
  async function ask(name: string): Promise<Executable> {
    const writesObjects = readFileSync(join(files.hooks, name)).includes('KUBERNETES_PATCH_PATH');
    return { name, writesObjects, config: await askConfig(workspace, name) };
  }
  const executables = await pMap(names, ask, { concurrency: concurrentConfigs }).finally(workspace.remove);
  const scripts = executables.map((executable) => scriptOf(executable, filesId, around));
  dropOverriddenSteps(scripts, around.warnings);
  return scripts.map((script) => writeModule(script, directory));
}
