/** Notices a command that is not found. Its shell half is shell/podless/guard.sh. */
import { join } from 'node:path';
import type { Command, Word } from 'unbash';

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

function isPath({ parts, value }: Word): boolean {
  const flat = parts?.flatMap((part) => (part.type === 'DoubleQuoted' ? part.parts : part));
  const literals = flat?.filter(({ type }) => /^(Literal|SingleQuoted)$/.test(type)).map(({ text }) => text);
  return (literals ?? [value]).some((text) => text.includes('/'));
}

/** Expanding it a second time, for a check, could have side effects. */
const mayChangeState = /`|\$\(|\+\+|--]/;

/** What goes before the name of a command that bash's handler cannot see. Undefined for any other. */
export function guardPrefix(name: Word, args: Command['args'], inBackground: boolean): string | undefined {
  const [first] = args;
  const isIndirect = /^(exec|command)$/.test(name.value) && first?.type === 'Word' && !first.value.startsWith('-');
  const program = isIndirect ? first : name;
  if (isPath(program) || mayChangeState.test(program.text) || /^(bash|sh|xargs)$/.test(program.value)) {
    return ['_podless_run', inBackground ? 'exec' : 'wait'].map((word) => `\${_podless_guard+'${word}'} `).join('');
  }
  // bash does not call its handler for `exec`.
  if (!(isIndirect && name.value === 'exec') && !program.text.includes('$')) return undefined;
  // The name may be empty, or a shell's, and then an argument says what runs.
  const end = args.findIndex(
    ({ type, text }) => type !== 'Word' || mayChangeState.test(text) || /[<>]\(|\n/.test(text),
  );
  const words = [name, ...(end < 0 ? args : args.slice(0, end))].map(({ text }) => text);
  // An assignment is expanded after the command's own words, so the check does not change their `$?`.
  return `PODLESS_CHECK=\${_podless_guard+$(_podless_check ${words.join(' ')})} `;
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
  const [, cause, name] = /^(?:(127|launcher|builtin):)?(.*)/.exec(line) ?? [];
  if (cause === 'builtin') return `ran ${name} from $(…), which podless cannot guard; write the builtin's name out`;
  if (cause === 'launcher') return `ran ${name} from a variable, which hides a missing command; leave out its folder`;
  if (cause) return describeMissing(undefined, printed) ?? `ran ${name}, whose status 127 means "command not found"`;
  if (name?.includes('/')) return `used ${name}, which does not exist on Lambda, or is not executable`;
  return `ran "${name}", which Lambda does not have; put it in hooks/lib/, or add a layer and list it under shell.programs`;
}
