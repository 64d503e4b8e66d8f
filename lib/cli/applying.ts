/** What `podless apply` and `podless diff` share. */
import type { Command } from 'commander';
import { type Action, actions, type Change, isFailure, qualifiedName } from '../apply/changes.ts';
import { loadManifests } from '../apply/load/load.ts';
import { objectsOf } from '../apply/plan.ts';
import type { ApplyResult } from '../apply/run.ts';
import { openRun } from '../aws/auth/user-client.ts';
import type { Settings } from '../core/settings/index.ts';
import { settingsFor } from '../core/settings/load.ts';
import { paint, plain, printLine, printProblem } from '../core/terminal.ts';
import { applyLocally, type LocalOptions } from '../reconcile/local-apply.ts';
import { loadWithWarnings } from './load.ts';
import { type ClusterFlags, repeated, withClusterFlags } from './options.ts';
import { untilInterrupted } from './signals.ts';

export interface ApplyFlags extends ClusterFlags, Omit<LocalOptions, 'onChange'> {
  prune: boolean;
  forceConflicts?: boolean;
  includeTag?: string[];
  excludeTag?: string[];
  includeDir?: string[];
  excludeDir?: string[];
}

export const withApplyFlags = (command: Command): Command =>
  withClusterFlags(command)
    .option('--no-prune', 'delete nothing that left the manifests')
    .option('--force-conflicts', 'win every field conflict')
    .option('--confirm-prune', 'prune even if that deletes most of what was applied')
    .option('--include-tag <tag>', 'take only the items of deployment.yaml with this tag; repeatable', repeated)
    .option('--exclude-tag <tag>', 'leave out the items with this tag; repeatable', repeated)
    .option('--include-dir <dir>', 'take only the items in this folder; repeatable', repeated)
    .option('--exclude-dir <dir>', 'leave out the items in this folder; repeatable', repeated);

/** Inclusions on the command line replace those of podless.yaml. Exclusions add to its own, which still win. */
function withFlags(apply: Settings['apply'], flags: ApplyFlags): Settings['apply'] {
  const { includeTag, includeDir, excludeTag = [], excludeDir = [] } = flags;
  return {
    ...apply,
    prune: apply.prune && flags.prune,
    forceConflicts: flags.forceConflicts ?? apply.forceConflicts,
    ...((includeTag ?? includeDir) && { includeTags: includeTag ?? [], includeDirs: includeDir ?? [] }),
    excludeTags: [...apply.excludeTags, ...excludeTag],
    excludeDirs: [...apply.excludeDirs, ...excludeDir],
  };
}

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
  const settings = { ...rest, apply: withFlags(apply, flags) };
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
  const { dryRun, ignorePause, confirmPrune, wait } = flags;
  const options = { dryRun, ignorePause, confirmPrune, wait, onChange: progress.advance };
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
  conflict: 'red',
  failed: 'red',
} as const satisfies Record<Action, string>;

/** Later lines are indented, so that foreign text cannot pose as a result. */
export function describeChange(change: Change): string {
  const { action, message, place, warnings } = change;
  const indent = `\n${' '.repeat(11)}`;
  const shown = (text: string): string => plain(text).replaceAll('\n', indent);
  const subject = `${qualifiedName(change)}${isFailure(change) && place ? ` (${place})` : ''}`;
  const line = `${paint(colours[action], action.padEnd(10))} ${shown(message ? `${subject}: ${message}` : subject)}`;
  return [line, ...warnings.map((warning) => `${paint('yellow', 'warning:')} ${shown(warning)}`)].join(indent);
}

export const countsOf = (changes: Change[]): Record<string, number> =>
  Object.fromEntries(actions.map((action) => [action, changes.filter((change) => change.action === action).length]));

export function printSummary({ changes, failures }: ApplyResult, suffix = ''): void {
  // These come after the objects' own, and are about the run as a whole.
  for (const trouble of failures.slice(changes.filter(isFailure).length)) printProblem('error', trouble);
  const counts = Object.entries(countsOf(changes)).filter(
    ([action, count]) => count > 0 || !/skipped|waiting|conflict/.test(action),
  );
  printLine(counts.map(([action, count]) => `${count} ${action}`).join(', ') + suffix);
}

/** For `--json`. The objects themselves are left out, as a Secret's would show its values. */
export const printable = ({ before: _before, after: _after, ...change }: Change): Change => change;
