import type { Command } from 'commander';
import { type CompiledWebhook, type HookCalls, ProjectPrefilters } from '../../build/prefilters.ts';
import type { Settings } from '../../core/settings/index.ts';
import { settingsFor } from '../../core/settings/load.ts';
import { paint, plain, printLine, printProblem, printValue, table } from '../../core/terminal.ts';
import { sortedUnique } from '../../core/text.ts';
import { isWebhookRule } from '../../hooks/admission.ts';
import { type ConverterInfo, shortestPath, stepsOf } from '../../hooks/conversion-paths.ts';
import { type Hook, hooksOfType } from '../../hooks/index.ts';
import { type AdmissionInfo, modeOf, operationsOf } from '../../hooks/match-rules.ts';
import { groupKind, versionOf } from '../../kube/objects.ts';
import { loadWithWarnings } from '../load.ts';
import { type ProjectFlags, withExamples, withProjectFlags } from '../options.ts';

interface ConversionPath {
  kind: string;
  from: string;
  to: string;
  /** Null where no chain leads. */
  hooks: string[] | null;
}

function describeTargets({ targets, options }: AdmissionInfo): string {
  const { operations, subresources = [''], alsoVia } = options;
  const byOperations = Map.groupBy(subresources, (name) => (operations ?? operationsOf(name)).join(','));
  const described = targets.flatMap((target) =>
    isWebhookRule(target)
      ? `${target.operations.join(',')} ${target.resources.join(',')}`
      : [...byOperations].map(
          ([verbs, names]) => `${verbs} ${names.map((name) => groupKind(target) + (name && `/${name}`))}`,
        ),
  );
  if (alsoVia) described.push(`also via ${alsoVia.join(',')}`);
  return described.join('; ');
}

function triggerOf(hook: Hook): string {
  switch (hook.type) {
    case 'validate':
    case 'mutate':
      return describeTargets(hook);
    case 'convert':
      return `${groupKind(hook.from)} ${versionOf(hook.from.apiVersion)} ${hook.reversible ? '↔' : '→'} ${versionOf(hook.to.apiVersion)}`;
    case 'onStartup':
      return `order ${hook.options.order ?? 0}`;
    case 'schedule':
      return hook.everyMs ? `every ${hook.everyMs / 1000} s` : `${hook.cron} ${hook.options.timeZone ?? 'UTC'}`;
    case 'watch':
    case 'health':
      return groupKind(hook.kind);
  }
}

function conversionPaths(converters: ConverterInfo[]): ConversionPath[] {
  return [...Map.groupBy(converters, ({ from }) => groupKind(from))].flatMap(([kind, own]) => {
    const steps = stepsOf(own);
    const versions = sortedUnique(steps.flatMap(({ from, to }) => [from, to]));
    return versions.flatMap((from) =>
      versions
        .filter((to) => to !== from)
        .map((to) => ({ kind, from, to, hooks: shortestPath(steps, from, to)?.map(({ hook }) => hook.name) ?? null })),
    );
  });
}

interface Summary extends Record<'type' | 'name' | 'file' | 'trigger', string> {
  mode?: string;
  prefilter?: HookCalls;
}

const summaryOf = (hook: Hook, settings: Settings, calls: Map<string, HookCalls>): Summary => ({
  type: hook.type,
  name: hook.name,
  file: hook.file,
  trigger: triggerOf(hook),
  mode: hook.type === 'validate' || hook.type === 'mutate' ? modeOf(hook, settings) : undefined,
  prefilter: calls.get(hook.name),
});

const whenCalled = {
  'when-needed': 'only when it has something to say',
  'some-paths': 'on some paths',
  always: 'always',
};

function printCalls(hooks: Summary[]): void {
  const called = hooks.flatMap(({ name, prefilter }) => (prefilter ? { name, ...prefilter } : []));
  if (called.length > 0) printLine(paint('bold', 'the function is called'));
  const rows = table(called.map(({ name, calls }) => [name, whenCalled[calls]]));
  for (const [index, { reasons, withheld }] of called.entries()) {
    printLine(`  ${plain(rows[index] ?? '')}`);
    for (const { file, line, construct, hint } of reasons)
      printLine(plain(`    ${file}:${line}: ${construct}: ${hint}`));
    if (withheld) printLine(plain(`    ${withheld}`));
  }
}

function printConditions(webhooks: CompiledWebhook[], json?: boolean): void {
  const listed = webhooks.map(({ group: { hooks, matchRules }, condition = null, withheld }) => ({
    type: hooks[0]?.type,
    resources: sortedUnique(matchRules.flatMap(({ rule }) => rule.resources)),
    hooks: hooks.map(({ name }) => name),
    condition,
    withheld,
  }));
  if (json) printValue({ webhooks: listed });
  else if (listed.length === 0) printLine('No validator or mutator is on, so there are no conditions.');
  for (const { type, resources, hooks, condition, withheld } of json ? [] : listed) {
    printLine(paint('bold', plain(`// ${type} ${resources.join(', ')}: ${hooks.join(', ')}`)));
    printLine(`${plain(condition ?? `// always called${withheld ? `: ${withheld}` : ''}`)}\n`);
  }
}

function printSection(title: string, rows: string[][]): void {
  if (rows.length > 0) printLine(paint('bold', title));
  for (const row of table(rows)) printLine(`  ${plain(row)}`);
}

async function listHooks(flags: ProjectFlags & { cel?: boolean }): Promise<void> {
  const project = await loadWithWarnings(flags.project);
  const settings = settingsFor(project, flags.cluster);
  const prefilters = await ProjectPrefilters.load(project);
  const webhooks = flags.cel ? prefilters.webhooks(settings, { pretty: true }) : undefined;
  const calls = webhooks ? new Map() : prefilters.calls(settings);
  for (const warning of prefilters.warnings) printProblem('warning', warning);
  if (webhooks) return printConditions(webhooks, flags.json);
  const hooks = project.hooks.map((hook) => summaryOf(hook, settings, calls));
  const conversions = conversionPaths(hooksOfType(project.hooks, 'convert'));
  if (flags.json) return printValue({ hooks, conversions, warnings: project.warnings });
  if (hooks.length === 0) printLine('No hooks: export one from a file under hooks/.');
  for (const [type, own] of Map.groupBy(hooks, (hook) => hook.type)) {
    printSection(
      type,
      own.map(({ name, trigger, mode, file }) => [name, trigger, ...(mode ? [mode] : []), file]),
    );
  }
  printCalls(hooks);
  printSection(
    'conversion paths',
    conversions.map(({ kind, from, to, hooks }) => [
      kind,
      `${versionOf(from)} → ${versionOf(to)}`,
      hooks?.join(', ') ?? 'none',
    ]),
  );
}

export function define(command: Command): void {
  withExamples(withProjectFlags(command), 'podless hooks', 'podless hooks --cel', 'podless hooks --cluster prod --json')
    .option('--cel', "print each webhook's prefilter, the condition under which the API server calls it")
    .action(listHooks);
}
