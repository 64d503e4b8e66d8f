import type { Command } from 'commander';
import { isFailure, isUnfinished } from '../../apply/changes.ts';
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
  // Unchanged objects are only counted. Failures come last, where a person looks first.
  const lines = changes
    .filter(({ action, warnings }) => action !== 'unchanged' || warnings.length > 0)
    .toSorted((a, b) => Number(isFailure(a)) - Number(isFailure(b)))
    .map(describeChange);
  if (lines.length > 0) printLine(lines.join('\n'));
  printSummary(result, dryRun ? ' (dry run)' : '');
}

export function define(command: Command): void {
  withExamples(
    withApplyFlags(command)
      .option('--dry-run', 'have the API server check every write, and store none')
      .option('--wait', 'wait until every object is ready, for at most apply.waitSeconds')
      .option('--ignore-pause', 'apply even though "podless pause" has stopped the function from it'),
    'podless apply',
    'podless apply --cluster prod --dry-run',
    'podless apply --wait --include-tag database',
    'podless apply --no-prune --json',
  ).action(apply);
}
