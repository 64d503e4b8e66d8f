import type { Command } from 'commander';
import { readApplied } from '../../apply/applied.ts';
import { openRun } from '../../aws/auth/user-client.ts';
import { Deadline } from '../../core/deadline.ts';
import { InputError, messageOf } from '../../core/errors.ts';
import { printJson } from '../../core/json.ts';
import { withoutTokens } from '../../core/redact.ts';
import { suggestion } from '../../core/schema-check.ts';
import { settingsFor } from '../../core/settings/load.ts';
import { printLine, printProblem, printValue } from '../../core/terminal.ts';
import { isHealthy } from '../../health/index.ts';
import { hooksOfType } from '../../hooks/index.ts';
import type { Run } from '../../kube/run.ts';
import { idOf, isNamespaceName } from '../../status/application.ts';
import { runStatus } from '../../status/index.ts';
import type { ApplicationView } from '../../status/report.ts';
import { indexViews, nestedIn, rootsOf, viewOf } from '../../status/view.ts';
import { loadWithWarnings } from '../load.ts';
import { type ClusterFlags, withClusterFlags, withExamples } from '../options.ts';
import { untilInterrupted } from '../signals.ts';
import { statusTree } from '../status-tree.ts';

interface Flags extends ClusterFlags {
  namespace?: string;
  watch?: boolean;
  write?: boolean;
  check?: boolean;
}

interface Report {
  applications: ApplicationView[];
  failures: string[];
  warnings: string[];
}

const watchPauseMs = 2000;
/** On a large cluster, `--watch` pauses this many times as long as a read took. */
const pauseFactor = 4;

/** The Applications that were asked for, and all that they contain. */
function chosen(all: ApplicationView[], name: string | undefined, { namespace, watch }: Flags): ApplicationView[] {
  const inNamespace = all.filter((view) => !namespace || view.namespace === namespace);
  const kept = new Set(inNamespace.filter((view) => !name || view.name === name || idOf(view) === name));
  if (name && kept.size === 0 && !watch) {
    const known = inNamespace.map((view) => (name.includes('/') ? idOf(view) : view.name));
    throw new InputError(`there is no Application "${name}"${suggestion(name, known)}`);
  }
  const byId = indexViews(all);
  for (const view of kept) {
    for (const nested of view.components.flatMap((component) => nestedIn(byId, component) ?? [])) kept.add(nested);
  }
  return all.filter((view) => kept.has(view));
}

function print({ applications, failures, warnings }: Report): void {
  const lines = statusTree(rootsOf(applications), applications);
  printLine(lines.length > 0 ? lines.join('\n') : 'No Applications found.');
  for (const warning of warnings) printProblem('warning', warning);
  for (const failure of failures) printProblem('error', failure);
}

/** Prints again whenever anything differs. A failed read is printed, and does not end the watch. */
async function watch(read: (deadline: Deadline) => Promise<Report>, json?: boolean): Promise<void> {
  const stop = new AbortController();
  void untilInterrupted().then(() => stop.abort());
  const deadline = new Deadline(undefined, stop.signal);
  let pauseMs = watchPauseMs;
  for (let last = ''; !deadline.passed; await deadline.sleep(pauseMs)) {
    const started = Date.now();
    const report = await read(deadline).catch((error) => ({ error: messageOf(error) }));
    pauseMs = 'error' in report ? watchPauseMs : Math.max(watchPauseMs, (Date.now() - started) * pauseFactor);
    const text = withoutTokens(printJson(report));
    if (text === last || deadline.passed) continue;
    last = text;
    if (json) {
      printLine(text);
      continue;
    }
    console.clear();
    printLine(`-- ${new Date().toLocaleTimeString()}`);
    if ('error' in report) printProblem('error', report.error);
    else print(report);
  }
}

async function status(name: string | undefined, flags: Flags): Promise<void> {
  const namespace = flags.namespace ?? /^(.*)\//.exec(name ?? '')?.[1];
  if (namespace !== undefined && !isNamespaceName(namespace)) {
    throw new InputError(`"${namespace}" is not the name of a namespace`);
  }
  const project = await loadWithWarnings(flags.project);
  const opened = await openRun(flags, settingsFor(project, flags.cluster));
  const hooks = hooksOfType(project.hooks, 'health');
  const mode = flags.write ? 'write' : 'read';
  async function read(run: Run): Promise<Report> {
    const { applications, failures, warnings } = await runStatus(run, { hooks, mode, namespace, readApplied });
    return { applications: chosen(applications.map(viewOf), name, flags), failures, warnings };
  }
  if (flags.watch) {
    return watch((deadline) => read({ ...opened, deadline, client: opened.client.with({ deadline }) }), flags.json);
  }
  const report = await read(opened);
  if (flags.json) printValue(report);
  else print(report);
  const { applications, failures } = report;
  // A misspelt namespace must not pass a check.
  const healthy = applications.length > 0 && applications.every((view) => isHealthy(view.status));
  if ((flags.check && !healthy) || failures.length > 0) process.exitCode = 1;
}

export function define(command: Command): void {
  withExamples(
    withClusterFlags(command)
      .argument('[name]', 'only this Application, as NAME or NAMESPACE/NAME')
      .option('-n, --namespace <name>', 'only the Applications of this namespace')
      .option('-w, --watch', 'print again on each change; with --json, a line each time')
      .option('--write', 'also store the status of every Application, as the status function would')
      .option('--check', 'exit 1 unless there are Applications, and all are healthy'),
    'podless status',
    'podless status shop/storefront --watch',
    'podless status --namespace shop --check',
    'podless status --write --json',
  ).action(status);
}
