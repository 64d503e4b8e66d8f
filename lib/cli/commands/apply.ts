import type { Command } from 'commander';
import { isUnfinished } from '../../apply/changes.ts';
import { printLine, printValue } from '../../core/terminal.ts';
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

async function apply(flags: ApplyFlags): Promise<void> {
  const result = await applyProject(flags);
  const { changes, failures } = result;
  if (failures.length > 0 || changes.some(isUnfinished)) process.exitCode = 1;
  const dryRun = Boolean(flags.dryRun);
  if (flags.json) return printValue({ dryRun, counts: countsOf(changes), changes: changes.map(printable), failures });
  // Failures last, where a person looks first.
  const lines = changes
    .toSorted((a, b) => Number(a.action === 'failed') - Number(b.action === 'failed'))
    .map(describeChange);
  if (lines.length > 0) printLine(lines.join('\n'));
  printSummary(result, dryRun ? ' (dry run)' : '');
}

export function define(command: Command): void {
  withExamples(
    withApplyFlags(command)
      .option('--dry-run', 'have the API server check every write, and store none')
      .option('--ignore-pause', 'apply even though "podless pause" has stopped the function from it'),
    'podless apply',
    'podless apply --cluster prod --dry-run',
    'podless apply --no-prune --json',
  ).action(apply);
}
