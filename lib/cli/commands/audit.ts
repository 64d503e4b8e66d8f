import { join, relative } from 'node:path';
import { type Command, Option } from 'commander';
import { whyNotAudited } from '../../audit/permissions.ts';
import { scanCluster } from '../../audit/scan.ts';
import {
  type AuditFinding,
  auditStore,
  failuresOf,
  newProgress,
  reportsHint,
  type Summary,
} from '../../audit/summary.ts';
import { openRun } from '../../aws/auth/user-client.ts';
import { InputError } from '../../core/errors.ts';
import { suggestion } from '../../core/schema-check.ts';
import { settingsFor } from '../../core/settings/load.ts';
import { printLine, printProblem, printValue, terminalLog } from '../../core/terminal.ts';
import { counted } from '../../core/text.ts';
import type { AdmissionHook } from '../../hooks/admission.ts';
import { hooksOfType } from '../../hooks/index.ts';
import { ignoring } from '../../kube/errors.ts';
import { Namespace } from '../../kube/kinds.ts';
import { describeObject } from '../../kube/objects.ts';
import type { Run } from '../../kube/run.ts';
import type { Project } from '../../project/load.ts';
import { findingLine } from '../findings.ts';
import { loadWithWarnings } from '../load.ts';
import { type ClusterFlags, withClusterFlags, withExamples } from '../options.ts';
import { type SarifResult, sarifOf } from '../sarif.ts';

interface Flags extends ClusterFlags {
  namespace?: string;
  hook?: string;
  last?: boolean;
  strict?: boolean;
  sarif?: boolean;
}

type Report = (finding: AuditFinding, fingerprint?: string) => void;

function describeSubject({ kind, foundIn, ...metadata }: AuditFinding): string {
  return describeObject({ kind, metadata }) + (foundIn ? ` (${foundIn.kind} ${foundIn.name})` : '');
}

/** A code host shows only results that are in a file of the repository, so each one points at its hook's file. */
function sarifReport({ directory, hooks }: Project, results: SarifResult[]): Report {
  const files = new Map(hooks.map(({ name, file }) => [name, relative('.', join(directory, file))]));
  return (found, fingerprint) => {
    const about = describeSubject(found);
    // The file is made to be uploaded, and what a hook throws may quote a password.
    if (found.failed) printProblem('error', findingLine(about, found));
    const finding = found.failed ? { ...found, message: 'the hook failed' } : found;
    results.push({ finding, about, file: files.get(finding.hook) as string, line: 1, fingerprint });
  };
}

function narrowed(hooks: AdmissionHook[], name: string | undefined): AdmissionHook[] {
  if (name === undefined) return hooks;
  const known = hooks.filter(({ type }) => type === 'validate').map((hook) => hook.name);
  if (!known.includes(name)) throw new InputError(`no validator is named "${name}"${suggestion(name, known)}`);
  return hooks.filter((hook) => hook.type === 'mutate' || hook.name === name);
}

/** A 403 counts as present, since a user may be able to list a namespace's objects without reading the Namespace. */
async function isAbsent({ client }: Run, name: string): Promise<boolean> {
  const absent = client.get(Namespace, { name }).then((found) => !found);
  return (await absent.catch(ignoring(403))) ?? false;
}

async function auditNow(run: Run, all: AdmissionHook[], flags: Flags, onFinding: Report): Promise<Summary> {
  const hooks = narrowed(all, flags.hook);
  for (const hook of hooks) {
    const reason = hook.type === 'validate' && whyNotAudited(hook, run.settings);
    if (reason && flags.hook) throw new InputError(`${hook.name} cannot be audited: ${reason}`);
    if (reason) terminalLog.info(`${hook.name} is not audited: ${reason}`);
  }
  // A misspelt namespace has no objects, and would otherwise pass the audit.
  const { namespace } = flags;
  if (namespace && (await isAbsent(run, namespace))) throw new InputError(`there is no namespace ${namespace}`);
  const progress = newProgress();
  await scanCluster(run, { hooks, namespace, progress, onFinding, showsErrors: true });
  return progress.summary;
}

async function lastAudit(run: Run, onFinding: Report): Promise<Summary> {
  const last = (await auditStore(run).load())?.last;
  if (!last) throw new Error('the audit function has not finished an audit of this cluster yet');
  if (last.mayNotReport) printProblem('warning', reportsHint);
  for (const example of last.hooks.flatMap(({ examples }) => examples)) onFinding(example);
  return last;
}

async function auditCluster(flags: Flags): Promise<void> {
  const project = await loadWithWarnings(flags.project);
  const run = await openRun(flags, settingsFor(project, flags.cluster));
  const findings: AuditFinding[] = [];
  const results: SarifResult[] = [];
  const plainReport: Report = (finding) => {
    if (flags.json) findings.push(finding);
    else printLine(findingLine(describeSubject(finding), finding));
  };
  const report = flags.sarif ? sarifReport(project, results) : plainReport;
  const hooks = hooksOfType(project.hooks, 'validate', 'mutate');
  const summary = await (flags.last ? lastAudit(run, report) : auditNow(run, hooks, flags, report));

  const total = (figure: 'denials' | 'warnings' | 'excepted'): number =>
    summary.hooks.reduce((sum, each) => sum + (each[figure] ?? 0), 0);
  const failures = failuresOf(summary);
  if (failures.length > 0 || total('denials') > 0 || (flags.strict && total('warnings') > total('excepted')))
    process.exitCode = 1;
  for (const failure of failures) printProblem('error', failure);
  const withoutCause = (failure: string): string => failure.replace(/: .*/s, '');
  if (flags.sarif) return printValue(sarifOf(results, [], failures.map(withoutCause)));
  if (flags.json)
    return printValue({ ...summary, hooks: summary.hooks.map(({ examples: _, ...rest }) => rest), findings });
  const figures = `${counted(total('denials'), 'denial')}, ${counted(total('warnings'), 'warning')}`;
  printLine(
    `${counted(summary.objects, 'object')} audited${flags.last ? ` at ${summary.finishedAt}` : ''}: ${figures}`,
  );
}

export function define(command: Command): void {
  const last = new Option('--last', "show the summary of the audit function's last audit instead");
  withExamples(
    withClusterFlags(command),
    'podless audit',
    'podless audit --hook noPrivileged -n shop',
    'podless audit --last --json',
    'podless audit --sarif > audit.sarif',
  )
    .option('-n, --namespace <name>', 'only the objects in this namespace')
    .option('--hook <name>', 'only this validator')
    .option('--strict', 'exit with 1 on warnings too, unless an exception approves them')
    .addOption(new Option('--sarif', 'print SARIF 2.1.0').conflicts(['json', 'last']))
    .addOption(last.conflicts(['namespace', 'hook']))
    .action(auditCluster);
}
