import type { Command } from 'commander';
import { InputError } from '../../core/errors.ts';
import { suggestion } from '../../core/schema-check.ts';
import { notPaused, readPause } from '../../kube/pause.ts';
import { withExamples } from '../options.ts';
import { changeAndReport, choosesAll, openForPause, type PauseFlags, withPauseFlags } from '../pausing.ts';

async function resume(flags: PauseFlags): Promise<void> {
  const run = await openForPause(flags);
  if (choosesAll(flags)) return changeAndReport(run, flags, () => notPaused);
  const { all, hooks } = await readPause(run.client, run.settings.name);
  if (all) {
    throw new InputError('everything is paused, so no one part can resume: run "podless resume" with no part named');
  }
  const misspelt = flags.hook?.find((name) => !hooks.includes(name) && suggestion(name, hooks));
  if (misspelt) throw new InputError(`the hook "${misspelt}" is not paused${suggestion(misspelt, hooks)}`);
  await changeAndReport(run, flags, (before) => ({
    ...before,
    webhooks: before.webhooks && !flags.webhooks,
    apply: before.apply && !flags.apply,
    hooks: before.hooks.filter((name) => !flags.hook?.includes(name)),
  }));
}

export function define(command: Command): void {
  withExamples(
    withPauseFlags(command).action(resume),
    'podless resume --cluster prod              lift every pause',
    'podless resume --hook noPrivileged',
  );
}
