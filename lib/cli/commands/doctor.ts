import type { Command } from 'commander';
import { type Opened, openCluster } from '../../aws/auth/user-client.ts';
import { InputError, messageOf } from '../../core/errors.ts';
import { loadSettings, settingsFor } from '../../core/settings/load.ts';
import { paint, plain, printLine, printValue } from '../../core/terminal.ts';
import { type CheckedFinding, runChecks } from '../../operations/doctor.ts';
import { ok, problem, warning } from '../../operations/finding.ts';
import { loadProject } from '../../project/load.ts';
import { type ClusterFlags, withClusterFlags, withExamples } from '../options.ts';

async function findingsOf(flags: ClusterFlags): Promise<CheckedFinding[]> {
  const written = loadSettings(flags.project);
  let opened: Opened;
  try {
    opened = await openCluster(flags, settingsFor(written, flags.cluster));
  } catch (error) {
    if (error instanceof InputError) throw error;
    const fix = 'check the network and your own credentials; --kubeconfig and --context choose others';
    return [{ check: 'cluster', ...problem(messageOf(error), fix) }];
  }
  const settings = settingsFor(written, opened.installedAs ?? flags.cluster);
  const findings = [{ check: 'cluster', ...ok(`${opened.run.client.connection.server.origin} answers`) }];
  const project = await loadProject(flags.project).catch((error) => {
    const message = `permissions and hook names go unchecked, as the project does not build: ${messageOf(error)}`;
    findings.push({ check: 'project', ...warning(message, 'fix it, or check out the deployed revision') });
    return undefined;
  });
  return [...findings, ...(await runChecks({ run: { ...opened.run, settings }, project }))];
}

const colours = { ok: 'green', warning: 'yellow', problem: 'red' } as const;
const indent = ' '.repeat(20);

function printFinding({ status, check, message, fix }: CheckedFinding): void {
  const text = plain(fix ? `${message}\nfix: ${fix}` : message).replaceAll('\n', `\n${indent}`);
  printLine(`${paint(colours[status], status.padEnd(8))}${check.padEnd(12)}${text}`);
}

async function doctor(flags: ClusterFlags): Promise<void> {
  const findings = await findingsOf(flags);
  const healthy = findings.every(({ status }) => status !== 'problem');
  if (!healthy) process.exitCode = 1;
  if (flags.json) printValue({ healthy, findings });
  else findings.forEach(printFinding);
}

export function define(command: Command): void {
  withExamples(
    withClusterFlags(command).action(doctor),
    'podless doctor --cluster prod',
    'podless doctor --kubeconfig .podless/kubeconfig --json',
  );
}
