import { relative, sep } from 'node:path';
import { watch } from 'chokidar';
import { type Command, InvalidArgumentError } from 'commander';
import { InputError, messageOf } from '../../core/errors.ts';
import { type LogRecord, printRecord } from '../../core/log.ts';
import { describeRecord, paint, plain, printLine, printProblem, terminalLog } from '../../core/terminal.ts';
import { DevSession } from '../../dev/session.ts';
import { loadWithWarnings } from '../load.ts';
import { type ClusterFlags, withExamples, withProjectFlags } from '../options.ts';
import { untilInterrupted } from '../signals.ts';

interface DevFlags extends ClusterFlags {
  port?: number;
  asDeployed?: boolean;
}

// Editors and git write several files, or one file several times.
const settleMs = 100;

function printFunctionRecord({
  function: name,
  project: _project,
  cluster: _cluster,
  uid: _uid,
  ...record
}: LogRecord): void {
  const text = plain(describeRecord(record as LogRecord));
  const styles = { error: 'red', warn: 'yellow', info: 'none', debug: 'dim' } as const;
  printLine(`${paint('dim', String(name).padEnd(9))} ${paint(styles[record.level] ?? 'none', text)}`);
}

const isHidden = (name: string): boolean => /^\.(?!kluctl\.ya?ml$|templateignore$)/.test(name);

/** Calls `reload` after each burst of changes, never twice at once. Gives a function that stops. */
function onChanges(directory: string, reload: () => Promise<void>, first: Promise<unknown>): () => Promise<unknown> {
  const ignored = (path: string): boolean =>
    relative(directory, path)
      .split(sep)
      .some((part) => isHidden(part) || part === 'node_modules' || part.endsWith('.log'));
  let timer: NodeJS.Timeout | undefined;
  let reloading = first.catch(() => {});
  const watcher = watch(directory, { ignored, ignoreInitial: true }).on('all', (_event, path) => {
    if (!affectsBuild(relative(directory, path))) return;
    clearTimeout(timer);
    timer = setTimeout(() => {
      reloading = reloading.then(reload);
    }, settleMs);
  });
  return () => {
    clearTimeout(timer);
    return Promise.all([watcher.close(), reloading]);
  };
}

/** Other top-level files are ignored, such as one that dev's own output is redirected to. */
const affectsBuild = (path: string): boolean =>
  path.includes(sep) ||
  /^(podless\.yaml|(serverless|deployment|\.kluctl)\.ya?ml|package\.json|.*\.[cm]?[jt]s)$/.test(path);

function announce(session: DevSession, { json, kubeconfig: chosen }: DevFlags): void {
  const kubeconfig = chosen ?? relative('.', session.cluster.kubeconfig);
  const page = session.pageUrl;
  if (json) {
    printLine(JSON.stringify({ level: 'info', message: 'Ready', kubeconfig, page }));
    return;
  }
  if (page) printLine(`Status page: ${page} (its certificate is self-signed)`);
  printLine(`Ready. Try: kubectl --kubeconfig ${kubeconfig} get namespaces`);
}

async function dev(flags: DevFlags): Promise<void> {
  if (flags.context && !flags.kubeconfig)
    throw new InputError('--context needs --kubeconfig: dev uses no cluster unless told to');
  const interrupted = untilInterrupted();
  const project = await loadWithWarnings(flags.project);
  const onRecord = flags.json ? (record: LogRecord) => printLine(printRecord(record)) : printFunctionRecord;
  if (!flags.kubeconfig) terminalLog.info('Starting etcd, kube-apiserver and the controllers…');
  const session = await DevSession.open(project, { ...flags, log: terminalLog, onRecord });

  async function reload(): Promise<void> {
    try {
      await session.serve(await loadWithWarnings(flags.project));
      printLine(flags.json ? printRecord({ level: 'info', message: 'Reloaded' }) : 'Reloaded.');
    } catch (error) {
      printProblem('error', messageOf(error));
    }
  }

  const serving = session.serve(project);
  const stopWatching = onChanges(project.directory, reload, serving);
  try {
    await serving;
    announce(session, flags);
    await interrupted;
  } finally {
    await stopWatching();
    await session.stop();
  }
}

function portOf(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError('expected a port number.');
  return Number(text);
}

export function define(command: Command): void {
  withProjectFlags(command)
    .option('--kubeconfig <file>', 'serve this cluster, whose API server must reach 127.0.0.1; default: start one')
    .option('--context <name>', "default: the kubeconfig's current context")
    .option('--port <number>', 'for the webhooks and the status page; default: a free one', portOf)
    .option('--as-deployed', "run the functions at their real rates, and with the project's own events.listen")
    .action(dev);
  withExamples(
    command,
    'podless dev',
    'kubectl --kubeconfig .podless/kubeconfig apply -f pod.yaml',
    'podless dev --kubeconfig lab.kubeconfig',
  );
}
