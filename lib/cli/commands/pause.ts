import type { Command } from 'commander';
import { readRegistration } from '../../admission/registration/index.ts';
import { durationMs } from '../../core/duration.ts';
import { InputError, messageOf } from '../../core/errors.ts';
import { suggestion } from '../../core/schema-check.ts';
import { printProblem } from '../../core/terminal.ts';
import type { Run } from '../../kube/run.ts';
import { addToPause, registeredHooks } from '../../operations/pause.ts';
import { withExamples } from '../options.ts';
import { changeAndReport, choosesAll, openForPause, type PauseFlags, withPauseFlags } from '../pausing.ts';

/** A misspelt name would pause nothing, and say that it had. */
async function refuseUnknownHooks({ client, settings }: Run, { hook = [], project }: PauseFlags): Promise<void> {
  const { mutate, validate } = await readRegistration(client, settings.name);
  const registered = [mutate, validate].flatMap(registeredHooks);
  const unknown = hook.filter((name) => !registered.includes(name));
  if (unknown.length === 0) return;
  const { loadProject } = await import('../../project/load.ts');
  const loaded = await loadProject(project).catch((error) => {
    const cause = messageOf(error).split('\n')[0];
    printProblem(
      'warning',
      `no webhook runs ${unknown.join(', ')}, and other hooks' names cannot be checked: ${cause}`,
    );
  });
  if (!loaded) return;
  for (const name of unknown) {
    const found = loaded.hooks.find((candidate) => candidate.name === name);
    const known = [...registered, ...loaded.hooks.map((candidate) => candidate.name)];
    if (!found) throw new InputError(`there is no hook "${name}"${suggestion(name, known)}`);
    if (found.type === 'convert') throw new InputError(`${name} cannot be paused: stored objects need their converter`);
  }
}

function parseDuration(text: string): number {
  try {
    const ms = durationMs(text);
    if (ms <= durationMs('365d')) return ms;
  } catch {}
  throw new InputError(`--for: "${text}" is not a duration of up to a year, such as 30m or 2h`);
}

async function pause(flags: PauseFlags & { for?: number }): Promise<void> {
  const run = await openForPause(flags);
  if (flags.hook) await refuseUnknownHooks(run, flags);
  const { webhooks = false, apply = false, hook: hooks = [] } = flags;
  const end = flags.for ? new Date(Date.now() + flags.for) : undefined;
  await changeAndReport(run, flags, (before) =>
    addToPause(before, { all: choosesAll(flags), webhooks, apply, hooks }, end),
  );
}

export function define(command: Command): void {
  withExamples(
    withPauseFlags(command)
      .option('--for <duration>', 'resume by itself after this long, such as 30m', parseDuration)
      .action(pause),
    'podless pause --cluster prod               everything but conversion',
    'podless pause --hook noPrivileged --for 30m',
    'podless pause --webhooks --name shop       with no project folder at hand',
  );
}
