/** Notices a command that is not found. Its shell half is shell/podless/guard.sh. */
import { join } from 'node:path';
import type { Command } from 'unbash';

const guardPath = (root: string): string => join(root, 'podless/guard.sh');

// bash imports this function from the environment, so it also reaches `bash -c`.
export const notFoundHandler = {
  'BASH_FUNC_command_not_found_handle%%': '() { echo "$1" >>"$PODLESS_NOT_FOUND"; return 127; }',
};

/** Programs that start another one, so that bash never learns that it is missing. */
export const launchers = ['env', 'nice', 'nohup', 'stdbuf', 'timeout'];

/** What takes the place of the launcher at `path`. */
export const launcherGuard = (root: string, path: string): string =>
  `#!/bin/bash\n. '${guardPath(root)}'\n_podless_launch '${path}' "$@"\n`;

/** Goes before a script's first command. Like `guardPrefix`, it does nothing in a script that a hook copies to a Pod. */
export const guardPrelude = (root: string): string => `[ ! -r '${guardPath(root)}' ] || . '${guardPath(root)}'; `;

const mayBePath = /[/$`]/;

/** What goes before the name of a command that bash's handler cannot see. Undefined for any other. */
export function guardPrefix({ name, args: [first] }: Command, inBackground: boolean): string | undefined {
  const startsAnother = /^(exec|command|bash|sh|xargs)$/.test(name?.value ?? '') && first?.type === 'Word';
  const isHidden = startsAnother
    ? name?.value !== 'command' || mayBePath.test(first.text)
    : mayBePath.test(name?.text ?? '');
  if (!isHidden) return undefined;
  return ['_podless_run', inBackground ? 'exec' : 'wait'].map((word) => `\${_podless_guard+'${word}'} `).join('');
}

/** What bash prints for a path that is not there, and what `env` and the like print for a program. */
const notFoundMessages = [
  /^\S+: line \d+: (?:exec: )?([^\s:]+): (?:(?:command )?not found|No such file or directory|cannot execute: required file not found)$/m,
  /^(?:\S*\/)?(?:env|timeout|nohup|nice|stdbuf): (?:failed to run command )?['‘]?([^\s'’]+)['’]?: No such file or directory$/m,
  // Any program that was given a process substitution which was not rewritten.
  /[\s'"‘](\/dev\/fd\/\d+)\b.{0,80}no such file/i,
];

export const missingIn = (stderr: string): string | undefined =>
  notFoundMessages.map((message) => message.exec(stderr)?.[1]).find(Boolean);

/** Explains the first line of the shell's record. A status of 127 says less than a name that was `printed`. */
export function describeMissing(recorded: string | undefined, printed: string | undefined): string | undefined {
  const line = recorded ?? printed;
  if (line === undefined) return undefined;
  const [, cause, name] = /^(?:(127|builtin):)?(.*)/.exec(line) ?? [];
  if (cause === 'builtin') return `ran "${name}" through a variable, which podless cannot do; write it out`;
  if (cause) return describeMissing(undefined, printed) ?? `ran ${name}, whose status 127 means "command not found"`;
  if (name?.includes('/')) return `used ${name}, which does not exist`;
  return `ran "${name}", which Lambda does not have; put it in hooks/lib/, or add a layer and list it under shell.programs`;
}
