import { type Command, Option } from 'commander';
import { wakeName } from '../../admission/registration/index.ts';
import { removeReports } from '../../audit/reports/index.ts';
import { parseRoles } from '../../aws/auth/access-entries.ts';
import { type CredentialFlags, installCredentials, refuseUnusableFlags } from '../../aws/auth/install.ts';
import { openRun } from '../../aws/auth/user-client.ts';
import { type FunctionName, functionNames, stackAnnotation } from '../../core/names.ts';
import type { Settings } from '../../core/settings/index.ts';
import { settingsFor } from '../../core/settings/load.ts';
import { plain, printLine, printProblem, printValue } from '../../core/terminal.ts';
import { printYaml } from '../../core/yaml/index.ts';
import { removeStaleFinalizers } from '../../events/finalizers.ts';
import { devStack, readStateNamespace } from '../../kube/claim.ts';
import { digestKeySecret } from '../../kube/digest-key.ts';
import { ValidatingWebhookConfiguration } from '../../kube/kinds.ts';
import type { Run } from '../../kube/run.ts';
import { isIdle } from '../../project/function-hooks.ts';
import type { Project } from '../../project/load.ts';
import { readService } from '../../project/service-file.ts';
import { installPermissions, namespacesOf, removeIdentities } from '../../rbac/install.ts';
import { identityObjects, stateNamespaceObject } from '../../rbac/objects.ts';
import { escalationWarnings, permissionsToInstall } from '../../rbac/permissions.ts';
import { loadWithWarnings } from '../load.ts';
import { type ClusterFlags, withClusterFlags, withExamples } from '../options.ts';

interface InstallFlags extends ClusterFlags, CredentialFlags {
  print?: boolean;
  prune?: boolean;
}

async function printPermissions(project: Project, settings: Settings, flags: InstallFlags): Promise<void> {
  const permissions = await permissionsToInstall(readService(project.directory).functions, { project, settings });
  const items = [
    stateNamespaceObject(settings.name, flags.cluster),
    digestKeySecret(settings.name),
    ...identityObjects(settings.name, permissions),
  ];
  // They are not printed, since a GitOps tool would then own them, and delete them with the RBAC.
  const needed = namespacesOf(settings.name, permissions).filter((name) => name !== 'default');
  if (needed.length > 0) printProblem('warning', `these namespaces must exist first: ${needed.join(', ')}`);
  if (flags.json) printValue({ apiVersion: 'v1', kind: 'List', items });
  else process.stdout.write(items.map((item) => printYaml(item)).join('---\n'));
}

/** After a prune of the permissions: removes what the functions can no longer remove themselves. */
async function removeLeftovers(run: Run, project: Project, functions: FunctionName[]): Promise<string[]> {
  const { client, settings } = run;
  // A run of the old code may have put some back before it lost its permissions.
  await removeStaleFinalizers(run, project.hooks);
  const unused = functionNames.filter((name) => !functions.includes(name));
  if (unused.includes('wake')) await client.delete(ValidatingWebhookConfiguration, { name: wakeName(settings.name) });
  const isAudited = functions.includes('audit') && !isIdle('audit', project.hooks);
  return [
    ...(await removeIdentities(client, settings.name, unused)),
    ...(await removeReports(run, isAudited ? settings.audit.reports : undefined)),
  ];
}

async function install(flags: InstallFlags): Promise<void> {
  const project = await loadWithWarnings(flags.project);
  const settings = settingsFor(project, flags.cluster);
  for (const warning of escalationWarnings(project.hooks)) printProblem('warning', warning);
  if (flags.print) return printPermissions(project, settings, flags);
  refuseUnusableFlags(settings, flags);

  const run = await openRun(flags, settings);
  const { client } = run;
  const { functions } = readService(project.directory);
  const stack = (await readStateNamespace(client, settings.name))?.metadata.annotations?.[stackAnnotation];
  // The code that is deployed now may still need what the new code does not.
  const prune = flags.prune ?? (!stack || stack === devStack);
  const permissions = await permissionsToInstall(functions, { project, settings, client });
  // The function could no longer do this once its permissions are gone.
  if (prune) await removeStaleFinalizers(run, project.hooks);
  const installed = await installPermissions(client, settings.name, permissions, { prune, cluster: flags.cluster });
  const removed = prune ? await removeLeftovers(run, project, functions) : [];
  const changes = [...installed.changes, ...removed, ...(await installCredentials(run, functions, flags))];

  for (const name of installed.skipped)
    printProblem('error', `no permissions were granted in ${name}, which is being deleted`);
  if (installed.skipped.length > 0) process.exitCode = 1;
  const needsKubeconfigs = changes.some((change) => change.startsWith('created ServiceAccount'));
  if (needsKubeconfigs && settings.cluster.kubeconfigPrefix && !flags.region && !flags.kubeconfigs) {
    printProblem('warning', "the functions cannot sign in yet: run this again with --region and the stack's region");
  }
  const server = client.connection.server.origin;
  if (flags.json) return printValue({ project: settings.name, server, ...installed, changes });
  for (const change of changes) printLine(plain(change));
  if (installed.surplus.length > 0) printLine('Kept for the code that is deployed now; use --prune after the deploy:');
  for (const line of installed.surplus) printLine(plain(`  ${line}`));
  printLine(`${settings.name} is installed at ${server}${changes.length > 0 ? '' : '; nothing had to change'}.`);
}

export function define(command: Command): void {
  const print = new Option('--print', 'print the objects, and touch no cluster');
  withClusterFlags(command)
    .addOption(print.conflicts(['prune', 'region', 'kubeconfigs', 'roles']))
    .option('--prune', 'also take away the permissions that the project no longer needs')
    .option('--region <region>', "store each function's kubeconfig in SSM, in the stack's region")
    .option('--kubeconfigs <dir>', "write each function's kubeconfig to a file")
    .option('--roles <list>', 'make EKS access entries for these roles, as "serverless deploy" prints them', parseRoles)
    .action(install);
  withExamples(
    command,
    'podless install --cluster prod',
    'podless install --cluster lab --context lab --region eu-west-1',
    'podless install --cluster prod --print > rbac.yaml',
  );
}
