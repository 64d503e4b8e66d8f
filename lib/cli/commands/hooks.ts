import type { Command } from 'commander';
import type { Settings } from '../../core/settings/index.ts';
import { settingsFor } from '../../core/settings/load.ts';
import { paint, plain, printLine, printValue, table } from '../../core/terminal.ts';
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

const summaryOf = (
  hook: Hook,
  settings: Settings,
): Record<'type' | 'name' | 'file' | 'trigger', string> & { mode?: string } => ({
  type: hook.type,
  name: hook.name,
  file: hook.file,
  trigger: triggerOf(hook),
  mode: hook.type === 'validate' || hook.type === 'mutate' ? modeOf(hook, settings) : undefined,
});

function printSection(title: string, rows: string[][]): void {
  if (rows.length > 0) printLine(paint('bold', title));
  for (const row of table(rows)) printLine(`  ${plain(row)}`);
}

async function listHooks(flags: ProjectFlags): Promise<void> {
  const project = await loadWithWarnings(flags.project);
  const settings = settingsFor(project, flags.cluster);
  const hooks = project.hooks.map((hook) => summaryOf(hook, settings));
  const conversions = conversionPaths(hooksOfType(project.hooks, 'convert'));
  if (flags.json) return printValue({ hooks, conversions, warnings: project.warnings });
  if (hooks.length === 0) printLine('No hooks: export one from a file under hooks/.');
  for (const [type, own] of Map.groupBy(hooks, (hook) => hook.type)) {
    printSection(
      type,
      own.map(({ name, trigger, mode, file }) => [name, trigger, ...(mode ? [mode] : []), file]),
    );
  }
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
  withExamples(withProjectFlags(command), 'podless hooks', 'podless hooks --cluster prod --json').action(listHooks);
}
