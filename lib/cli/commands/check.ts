import { type Command, Option } from 'commander';
import { InputError } from '../../core/errors.ts';
import { ownPackage } from '../../core/own-files.ts';
import { settingsFor } from '../../core/settings/load.ts';
import { printLine, printProblem, printValue, terminalLog } from '../../core/terminal.ts';
import { counted } from '../../core/text.ts';
import { decodeText, maxFileBytes } from '../../core/text-file.ts';
import { parseObjects, placeOf, readObjects, type Sourced } from '../../kube/object-files.ts';
import { describeObject } from '../../kube/objects.ts';
import { type CheckReport, checkObjects } from '../../simulator/check.ts';
import { printFinding } from '../findings.ts';
import { loadWithWarnings } from '../load.ts';
import { type ProjectFlags, repeated, withExamples, withProjectFlags } from '../options.ts';
import { sarifOf } from '../sarif.ts';

interface Flags extends ProjectFlags {
  namespace: string;
  with?: string[];
  as: string;
  asGroup?: string[];
  sarif?: boolean;
  strict?: boolean;
}

const maxDoubtsShown = 10;

async function readStdin(): Promise<Sourced[]> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of process.stdin) {
    bytes += chunk.length;
    if (bytes > maxFileBytes) throw new InputError(`stdin: is over ${maxFileBytes >> 20} MiB; split it`);
    chunks.push(chunk);
  }
  return parseObjects(decodeText(Buffer.concat(chunks), 'stdin'), 'stdin');
}

async function readAll(paths: string[] = []): Promise<Sourced[]> {
  const read = [...new Set(paths)].map((path) => (path === '-' ? readStdin() : readObjects(path, '.')));
  return (await Promise.all(read)).flat();
}

function printReport({ objects, doubts }: CheckReport): void {
  for (const object of objects) {
    const about = `${placeOf(object)}: ${describeObject({ kind: object.kind, metadata: object })}`;
    for (const finding of object.findings) printFinding(about, finding);
  }
  for (const doubt of doubts.slice(0, maxDoubtsShown)) printProblem('warning', doubt);
  const hidden = doubts.length - maxDoubtsShown;
  if (hidden > 0) printProblem('warning', `and ${hidden} more; --json lists them all`);

  const denied = objects.filter(({ allowed }) => !allowed).length;
  const warnings = objects.flatMap(({ findings }) => findings).filter(({ verdict }) => verdict === 'warn').length;
  const changed = objects.filter((object) => object.changed.length > 0).length;
  printLine(
    `${counted(objects.length, 'object')} checked: ${denied} denied, ${counted(warnings, 'warning')}, ${changed} mutated`,
  );
}

async function check(paths: string[], flags: Flags): Promise<void> {
  const [project, objects, context] = await Promise.all([
    loadWithWarnings(flags.project),
    readAll(paths),
    readAll(flags.with),
  ]);
  // Empty input is an error, because it is what a failed `helm template` leaves in a pipeline.
  if (objects.length === 0) throw new InputError(`no objects in ${paths.join(', ').replace(/^-$/, 'stdin')}`);
  const report = await checkObjects(project, {
    objects,
    context,
    settings: settingsFor(project, flags.cluster),
    namespace: flags.namespace,
    userInfo: { username: flags.as, groups: [...(flags.asGroup ?? []), 'system:authenticated'] },
    log: terminalLog,
  });
  const findings = report.objects.flatMap((object) => object.findings);
  const doubtful = report.doubts.length > 0 || findings.some(({ softened }) => softened !== 'exception');
  if (!report.allowed || (flags.strict && doubtful)) process.exitCode = 1;
  if (flags.sarif) printValue(sarifOf(report, ownPackage().version));
  else if (flags.json) printValue(report);
  else printReport(report);
}

export function define(command: Command): void {
  withExamples(
    withProjectFlags(command),
    'podless check manifests/',
    'helm template ./chart | podless check - -n shop',
    'podless check app.yaml --with namespaces.yaml --sarif > podless.sarif',
  )
    .argument('<paths...>', 'YAML or JSON files, folders of them, or - for stdin')
    .option('-n, --namespace <name>', 'for objects that name none', 'default')
    .option('--with <path>', 'objects that answer reads and are not checked; may be repeated', repeated)
    .option('--as <user>', 'who is asking', 'podless:check')
    .option('--as-group <group>', 'a group of that user; may be repeated', repeated)
    .option('--strict', 'exit with 1 on warnings too, unless an exception approves them')
    .addOption(new Option('--sarif', 'print SARIF 2.1.0').conflicts('json'))
    .action(check);
}
