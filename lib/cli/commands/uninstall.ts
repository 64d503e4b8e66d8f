import type { Command } from 'commander';
import { openCluster } from '../../aws/auth/user-client.ts';
import { stateNamespace } from '../../core/names.ts';
import { settingsFor } from '../../core/settings/load.ts';
import { plain, printLine, printValue } from '../../core/terminal.ts';
import { uninstall } from '../../operations/uninstall.ts';
import { loadProject } from '../../project/load.ts';
import { type ClusterFlags, withClusterFlags, withExamples } from '../options.ts';

async function uninstallProject(flags: ClusterFlags): Promise<void> {
  const project = await loadProject(flags.project);
  const { run } = await openCluster(flags, settingsFor(project, flags.cluster));
  const changes = await uninstall(run, project.hooks);
  const { name } = run.settings;
  const server = run.client.connection.server.origin;
  if (flags.json) return printValue({ project: name, server, changes });
  for (const change of changes) printLine(plain(change));
  printLine(`${name} is unhooked from ${server}. Its CRDs and all objects stay.`);
  printLine(`So does its record of what it applied. To drop that: kubectl delete namespace ${stateNamespace(name)}`);
}

export function define(command: Command): void {
  withExamples(
    withClusterFlags(command).action(uninstallProject),
    'podless uninstall --cluster prod',
    'podless uninstall --kubeconfig lab.kubeconfig',
  );
}
