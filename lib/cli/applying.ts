/** What `podless apply` and `podless diff` share. */
import type { Command } from 'commander';
import type { ApplyResult } from '../apply/apply.ts';
import { type Action, actions, type Change, qualifiedName } from '../apply/changes.ts';
import { loadManifests } from '../apply/load/load.ts';
import { objectsOf } from '../apply/plan.ts';
import { openRun } from '../aws/auth/user-client.ts';
import { settingsFor } from '../core/settings/load.ts';
import { paint, plain, printLine, printProblem } from '../core/terminal.ts';
import { applyLocally, type LocalOptions } from '../reconcile/local-apply.ts';
import { loadWithWarnings } from './load.ts';
import { type ClusterFlags, withClusterFlags } from './options.ts';
import { untilInterrupted } from './signals.ts';

export interface ApplyFlags extends ClusterFlags, Omit<LocalOptions, 'onChange'> {
  prune: boolean;
  forceConflicts?: boolean;
}

export const withApplyFlags = (command: Command): Command =>
  withClusterFlags(command)
    .option('--no-prune', 'delete nothing that left the manifests')
    .option('--force-conflicts', 'win every field conflict');

const savingMs = 8000;
const redrawMs = 100;
const progressLineMs = 5000;

/** A counter that redraws itself on a terminal, and elsewhere is a line now and then. */
function progressOf(total: number): { advance(): void; clear(): void } {
  const { stderr } = process;
  let done = 0;
  let shownAt = Date.now();
  return {
    advance() {
      done = Math.min(done + 1, total);
      if (Date.now() - shownAt < (stderr.isTTY ? redrawMs : progressLineMs)) return;
      shownAt = Date.now();
      stderr.write(`${done}/${total} objects${stderr.isTTY ? '\r' : '\n'}`);
    },
    clear: () => stderr.isTTY && stderr.clearLine(0),
  };
}

export async function applyProject(flags: ApplyFlags): Promise<ApplyResult> {
  const project = await loadWithWarnings(flags.project);
  const { apply, ...rest } = settingsFor(project, flags.cluster);
  const overrides = { prune: apply.prune && flags.prune, forceConflicts: flags.forceConflicts ?? apply.forceConflicts };
  const settings = { ...rest, apply: { ...apply, ...overrides } };
  const { plan, warnings } = await loadManifests(project, settings);
  for (const warning of warnings) printProblem('warning', warning);
  const run = await openRun(flags, settings);
  // Ctrl-C starts nothing new, and leaves the inventory saved and the Lease free.
  const [stop, giveUp] = [new AbortController(), new AbortController()];
  void untilInterrupted().then(() => {
    stop.abort();
    setTimeout(() => giveUp.abort(), savingMs).unref();
  });
  const client = run.client.with({ deadline: run.deadline.until(giveUp.signal) });
  const progress = progressOf(project.crds.length + objectsOf(plan.items).length);
  const options = { dryRun: flags.dryRun, ignorePause: flags.ignorePause, onChange: progress.advance };
  return applyLocally({ ...run, client, deadline: run.deadline.until(stop.signal) }, project, plan, options).finally(
    progress.clear,
  );
}

const colours = {
  created: 'green',
  configured: 'yellow',
  unchanged: 'dim',
  deleted: 'red',
  skipped: 'cyan',
  waiting: 'cyan',
  failed: 'red',
} as const satisfies Record<Action, string>;

/** Later lines are indented, so that foreign text cannot pose as a result. */
export function describeChange(change: Change): string {
  const { action, message, place, warnings } = change;
  const indent = `\n${' '.repeat(11)}`;
  const shown = (text: string): string => plain(text).replaceAll('\n', indent);
  const subject = `${qualifiedName(change)}${action === 'failed' && place ? ` (${place})` : ''}`;
  const line = `${paint(colours[action], action.padEnd(10))} ${shown(message ? `${subject}: ${message}` : subject)}`;
  return [line, ...warnings.map((warning) => `${paint('yellow', 'warning:')} ${shown(warning)}`)].join(indent);
}

export const countsOf = (changes: Change[]): Record<string, number> =>
  Object.fromEntries(actions.map((action) => [action, changes.filter((change) => change.action === action).length]));

export function printSummary({ changes, failures }: ApplyResult, suffix = ''): void {
  // These come after the objects' own, and are about the run as a whole.
  for (const trouble of failures.slice(countsOf(changes).failed)) printProblem('error', trouble);
  const counts = Object.entries(countsOf(changes)).filter(
    ([action, count]) => count > 0 || !/skipped|waiting/.test(action),
  );
  printLine(counts.map(([action, count]) => `${count} ${action}`).join(', ') + suffix);
}

/** For `--json`. The objects themselves are left out, as a Secret's would show its values. */
export const printable = ({ before: _before, after: _after, ...change }: Change): Change => change;
