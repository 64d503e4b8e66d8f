import { setImmediate } from 'node:timers/promises';
import { type Command, Option } from 'commander';
import { InputError } from '../../core/errors.ts';
import { printJson } from '../../core/json.ts';
import { seenSecrets } from '../../core/redact.ts';
import type { Settings } from '../../core/settings/index.ts';
import { settingsFor } from '../../core/settings/load.ts';
import { printLine, printProblem, printValue, terminalLog } from '../../core/terminal.ts';
import { counted, renderedFrom } from '../../core/text.ts';
import { placeOf } from '../../kube/object-files.ts';
import { describeObject } from '../../kube/objects.ts';
import type { CheckedObject, CheckReport } from '../../simulator/check.ts';
import { readInputs } from '../check-inputs.ts';
import { findingLine, oneLine } from '../findings.ts';
import { loadWithWarnings } from '../load.ts';
import { type ProjectFlags, repeated, withExamples, withProjectFlags } from '../options.ts';
import { printObject } from '../print-object.ts';
import { type SarifResult, sarifOf } from '../sarif.ts';

interface Flags extends ProjectFlags {
  namespace: string;
  with?: string[];
  values?: string[];
  kubernetesVersion?: string;
  schema: boolean;
  as: string;
  asGroup?: string[];
  sarif?: boolean;
  junit?: boolean;
  mutated?: boolean;
  verbose?: boolean;
  strict?: boolean;
}

const maxDoubtsShown = 10;

const nameOf = (object: CheckedObject): string => describeObject({ kind: object.kind, metadata: object });

function linesOf(object: CheckedObject, verbose: boolean): string[] {
  const { file, findings, hooks } = object;
  const lines = findings.map((finding) =>
    findingLine(`${placeOf({ file, line: finding.line })}: ${nameOf(object)}`, finding),
  );
  const ran = hooks.length > 0 ? `ran ${hooks.join(', ')}` : 'no hook ran';
  return verbose ? [oneLine(`${placeOf(object)}: ${nameOf(object)}: ${ran}`), ...lines] : lines;
}

function printReport(
  { objects, doubts }: CheckReport,
  { verbose = false }: Flags,
  print: (line: string) => void,
): void {
  for (const line of objects.flatMap((object) => linesOf(object, verbose))) print(line);
  for (const doubt of doubts.slice(0, maxDoubtsShown)) printProblem('warning', oneLine(doubt));
  const hidden = doubts.length - maxDoubtsShown;
  if (hidden > 0) printProblem('warning', `and ${hidden} more; --json lists them all`);

  const denied = objects.filter(({ allowed }) => !allowed).length;
  const warnings = objects.flatMap(({ findings }) => findings).filter(({ verdict }) => verdict === 'warn').length;
  const changed = objects.filter((object) => object.changed.length > 0).length;
  print(
    `${counted(objects.length, 'object')} checked: ${denied} denied, ${counted(warnings, 'warning')}, ${changed} mutated`,
  );
}

/** A mutator of Pods leaves a workload as it is, so what it will do to the Pods follows as comments. */
function printMutated({ objects }: CheckReport): void {
  for (const { mutated, ...place } of objects) {
    if (!mutated) continue;
    printObject(mutated.object, placeOf(place));
    for (const { op, path, ...rest } of mutated.podPatch) {
      const value = 'value' in rest ? `: ${printJson(rest.value)}` : '';
      printLine(`# In its Pods: ${oneLine(seenSecrets.mask(`${op} ${path}${value}`))}`);
    }
  }
}

/** The lines of a render are not those of any file, so such a result points at the top of its source. */
const sarifResultsOf = (object: CheckedObject): SarifResult[] =>
  object.findings.map((finding) => {
    const source = renderedFrom(object.file);
    return { finding, about: nameOf(object), file: source ?? object.file, line: source ? 1 : finding.line };
  });

async function printResult(report: CheckReport, flags: Flags): Promise<void> {
  if (flags.sarif) return printValue(sarifOf(report.objects.flatMap(sarifResultsOf), report.doubts));
  if (flags.junit) return printLine((await import('../junit.ts')).junitOf(report, Boolean(flags.strict)).trimEnd());
  if (flags.json) return printValue(report);
  if (!flags.mutated) return printReport(report, flags, printLine);
  printMutated(report);
  printReport(report, flags, (line) => process.stderr.write(`${line}\n`));
}

/** A chart must be rendered for the version that it is checked against, as it may choose its API versions by that. */
function renderingFor(settings: Settings, version: string | undefined): Settings {
  if (version !== undefined && !/^v?\d+\.\d+/.test(version))
    throw new InputError(`--kubernetes-version: expected a version such as 1.31, not ${version}`);
  const { apply } = settings;
  return { ...settings, apply: { ...apply, helm: { ...apply.helm, kubeVersion: version ?? apply.helm.kubeVersion } } };
}

async function check(paths: string[], flags: Flags): Promise<void> {
  const namespace = flags.namespace || 'default';
  const loading = loadWithWarnings(flags.project).then((project) => ({
    ...project,
    settings: renderingFor(settingsFor(project, flags.cluster), flags.kubernetesVersion),
  }));
  const reading = () =>
    Promise.all([
      readInputs(paths, loading, { namespace, values: flags.values }),
      readInputs(flags.with ?? [], loading, { namespace }),
      import('../../simulator/check.ts'),
      import('../../schema/index.ts'),
    ]);
  // After one turn esbuild has the hooks, and bundles them in its own process while this one parses the files.
  const [project, [{ objects, emptyPaths }, { objects: context }, { checkObjects, failsCheck }, { knownVersion }]] =
    await Promise.all([loading, setImmediate().then(reading)]);
  if (objects.length === 0) throw new InputError(`no objects in ${paths.join(', ')}`);
  const report = await checkObjects(project, {
    objects,
    context,
    settings: project.settings,
    namespace,
    userInfo: { username: flags.as, groups: [...(flags.asGroup ?? []), 'system:authenticated'] },
    log: terminalLog,
    kubernetesVersion: flags.kubernetesVersion ?? knownVersion(project.settings.apply.helm.kubeVersion),
    schema: flags.schema,
    keepsMutated: flags.mutated,
  });
  report.doubts.unshift(...emptyPaths.map((path) => `no objects in ${path}`));
  const { strict = false } = flags;
  const fails = report.objects.some(({ findings }) => findings.some((finding) => failsCheck(finding, strict)));
  if (fails || (strict && report.doubts.length > 0)) process.exitCode = 1;
  await printResult(report, flags);
}

export function define(command: Command): void {
  withExamples(
    withProjectFlags(command),
    'podless check manifests/',
    'podless check overlays/prod --mutated',
    'podless check chart/ --values prod.yaml -n shop',
    'podless check app.yaml --with namespaces.yaml --sarif > podless.sarif',
  )
    .argument('<paths...>', 'YAML or JSON files, folders, kustomizations, charts, or - for stdin')
    .option('-n, --namespace <name>', 'for objects that name none', 'default')
    .option('--with <path>', 'objects that answer reads and are not checked; may be repeated', repeated)
    .option('--values <file>', 'values to render a chart with; may be repeated', repeated)
    .option(
      '--kubernetes-version <version>',
      'whose schemas and API versions apply, such as 1.31; default: apply.helm.kubeVersion',
    )
    .option('--no-schema', 'run only the hooks, as for a newer Kubernetes than podless knows')
    .option('--as <user>', 'who is asking', 'podless:check')
    .option('--as-group <group>', 'a group of that user; may be repeated', repeated)
    .option('--strict', 'exit with 1 on warnings too, unless an exception approves them')
    .option('-v, --verbose', 'list the hooks that ran on each object')
    .addOption(
      new Option('--mutated', "print the objects with the mutators' changes").conflicts(['json', 'sarif', 'junit']),
    )
    .addOption(new Option('--sarif', 'print SARIF 2.1.0').conflicts(['json', 'junit']))
    .addOption(new Option('--junit', 'print a JUnit report').conflicts('json'))
    .action(check);
}
