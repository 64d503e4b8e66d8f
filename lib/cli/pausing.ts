/** What `podless pause` and `podless resume` share. */
import type { Command } from 'commander';
import { openCluster } from '../aws/auth/user-client.ts';
import { InputError, messageOf } from '../core/errors.ts';
import { projectLabel, stateNamespace } from '../core/names.ts';
import type { Settings } from '../core/settings/index.ts';
import { loadSettings, resolveSettings, settingsFor } from '../core/settings/load.ts';
import { plain, printLine, printProblem, printValue } from '../core/terminal.ts';
import { KubeClient } from '../kube/client.ts';
import { localConnection } from '../kube/connection.ts';
import { Namespace } from '../kube/kinds.ts';
import type { Run } from '../kube/run.ts';
import { changePause, describePause, type PauseEdit } from '../operations/pause.ts';
import { type ClusterFlags, repeated, withClusterFlags } from './options.ts';

export interface PauseFlags extends ClusterFlags {
  name?: string;
  webhooks?: boolean;
  apply?: boolean;
  hook?: string[];
}

export const withPauseFlags = (command: Command): Command =>
  withClusterFlags(command)
    .option('--webhooks', 'only validation and mutation')
    .option('--apply', 'only the applying of CRDs and manifests')
    .option('--hook <name>', 'only this hook; may be repeated', repeated)
    .option('--name <project>', "the project's name; default: podless.yaml's, else the only project in the cluster");

export const choosesAll = ({ webhooks, apply, hook }: PauseFlags): boolean => !webhooks && !apply && !hook;

async function onlyProjectOf(flags: PauseFlags): Promise<string> {
  const namespaces = await KubeClient.connect(localConnection(flags)).list(Namespace, {
    labels: { matchExpressions: [{ key: projectLabel, operator: 'Exists' }] },
  });
  const projects = namespaces.flatMap(({ metadata: { name, labels } }) => {
    const project = labels?.[projectLabel] ?? '';
    return name === stateNamespace(project) ? project : [];
  });
  if (projects.length === 1) return projects[0] as string;
  throw new InputError(`pass --name: the cluster's projects are ${projects.join(', ') || 'none'}`);
}

/** Pausing is for emergencies, so it must work even if podless.yaml is broken or absent. */
async function settingsOf(flags: PauseFlags): Promise<Settings> {
  const named = (name: string): Settings => resolveSettings({ name, revision: '0.0.0' }, '.').settings;
  if (flags.name && !flags.cluster) return named(flags.name);
  try {
    const settings = settingsFor(loadSettings(flags.project), flags.cluster);
    return { ...settings, name: flags.name ?? settings.name };
  } catch (error) {
    if (flags.cluster || !(error instanceof InputError)) throw error;
    const name = await onlyProjectOf(flags);
    printProblem('warning', `taking "${name}", the only project in the cluster, as ${messageOf(error).split('\n')[0]}`);
    return named(name);
  }
}

export const openForPause = async (flags: PauseFlags): Promise<Run> =>
  (await openCluster(flags, await settingsOf(flags))).run;

export async function changeAndReport({ client, settings }: Run, flags: PauseFlags, edit: PauseEdit): Promise<void> {
  const pause = await changePause(client, settings.name, edit);
  const server = client.connection.server.origin;
  if (flags.json) return printValue({ project: settings.name, server, pause });
  const paused = describePause(pause);
  printLine(plain(`${settings.name} at ${server}: ${paused ? `paused: ${paused}` : 'nothing is paused'}`));
}
