import type { Command } from 'commander';
import { type Change, isUnfinished, isWrite } from '../../apply/changes.ts';
import { diffOf } from '../../apply/diff.ts';
import { paint, plain, printLine, printValue } from '../../core/terminal.ts';
import {
  type ApplyFlags,
  applyProject,
  countsOf,
  describeChange,
  printable,
  printSummary,
  withApplyFlags,
} from '../applying.ts';
import { withExamples } from '../options.ts';

const colours = { '+': 'green', '-': 'red', '@': 'cyan' } as const;

function coloured(line: string): string {
  const colour = colours[line[0] as '+'];
  return colour ? paint(colour, plain(line)) : plain(line);
}

const linesOf = (change: Change): string[] => (isWrite(change) || change.action === 'conflict' ? diffOf(change) : []);

async function diff(flags: ApplyFlags): Promise<void> {
  const result = await applyProject({ ...flags, dryRun: true });
  const { changes, failures } = result;
  if (failures.length > 0 || changes.some((change) => isWrite(change) || isUnfinished(change))) process.exitCode = 1;
  const shown = changes.filter(({ action, warnings }) => action !== 'unchanged' || warnings.length > 0);
  if (flags.json) {
    const described = shown.map((change) => ({ ...printable(change), diff: linesOf(change).join('\n') }));
    return printValue({ counts: countsOf(changes), changes: described, failures });
  }
  for (const change of shown) printLine([describeChange(change), ...linesOf(change).map(coloured), ''].join('\n'));
  printSummary(result, ' (dry run)');
}

export function define(command: Command): void {
  withExamples(
    withApplyFlags(command),
    'podless diff',
    'podless diff --cluster prod',
    'podless diff --json | jq -r ".changes[].name"',
  ).action(diff);
}
