/** Finds the code that a script hands to `eval`, `trap` or another shell as text. */
import type { Command, SyntaxNode, Word } from 'unbash';

export const substitution = /[<>]\(/;

const wrappers = /(^|\/)(env|nice|nohup|stdbuf|timeout|exec|command|builtin|xargs)$/;
const runsText = /(^|\/)(eval|trap|bash|sh)$/;

const wordsOf = ({ name, args }: Command): Word[] =>
  [name, ...args].flatMap((word) => (word?.type === 'Word' ? word : []));

/** The shell that a command runs here, perhaps behind a wrapper, and its arguments. Undefined if it runs none. */
function shellWords(command: Command): Word[] | undefined {
  const words = wordsOf(command);
  const shell = words.findIndex(({ value }) => runsText.test(value));
  // Any other program, such as `kubectl exec`, may run it somewhere else.
  if (shell < 0 || (shell > 0 && !wrappers.test(words[0]?.value ?? ''))) return undefined;
  return words.slice(0, shell).some(({ value }) => /(^|\/)kubectl$/.test(value)) ? undefined : words.slice(shell);
}

const shellArguments = (command: Command): Word[] | undefined => shellWords(command)?.slice(1);

/** Whether `words`, or the command's here-documents and here-strings, have a process substitution as mere text. */
function quotesSubstitution({ redirects }: Command, words: Word[]): boolean {
  const strings = redirects.flatMap((redirect) => (redirect.type === 'HereString' && redirect.target) || []);
  const literals = [...words, ...strings]
    .flatMap(({ parts = [] }) => parts)
    .flatMap((part) => (part.type === 'DoubleQuoted' ? part.parts : part))
    .filter(({ type }) => /^(Literal|SingleQuoted|AnsiCQuoted)$/.test(type));
  const documents = redirects.flatMap((redirect) => (redirect.type === 'HereDoc' ? redirect.body : []));
  return [...literals, ...documents].some(({ text }) => substitution.test(text));
}

/** Whether bash is handed a process substitution in a string, a here-document or a pipe, where it cannot be edited. */
export function hidesSubstitution(node: SyntaxNode): boolean {
  if (node.type === 'Command') {
    const words = shellArguments(node);
    return words !== undefined && quotesSubstitution(node, words);
  }
  const commands = node.type === 'Pipeline' ? node.commands.filter((one) => one.type === 'Command') : [];
  const shell = commands.findLastIndex((command) => {
    const values = shellArguments(command)?.map(({ value }) => value);
    return values?.includes('-s') || values?.every((value) => value.startsWith('-'));
  });
  return commands.slice(0, Math.max(shell, 0)).some((command) => quotesSubstitution(command, wordsOf(command)));
}

/** A launcher, or what looks like its option, duration or variable. Any other word may be the program that it starts. */
const launcherWord = /(^|\/)(env|nice|nohup|stdbuf|timeout)$|^[-\d$]|=|^[A-Z_]+$/;

/** The words that hold the code of `eval`, `trap` or `bash -c`, and whether a new shell runs it. */
export function inlineCode(command: Command): { words: Word[]; isNewShell: boolean } | undefined {
  const [shell, ...words] = shellWords(command) ?? [];
  const before = wordsOf(command).slice(0, -1 - words.length);
  const isLauncher = ({ value }: Word, at: number): boolean =>
    launcherWord.test(value) || (at === 0 && /^(exec|command|builtin)$/.test(value));
  if (!before.every(isLauncher)) return undefined;
  const operands = (from: number): Word[] => words.slice(from).filter(({ value }, at) => at > 0 || value !== '--');
  if (shell?.value === 'eval') return { words: operands(0), isNewShell: false };
  if (shell?.value === 'trap') return { words: operands(0).slice(0, 1), isNewShell: false };
  // A shell's options may come in any order. After the name of a script, a `-c` is that script's.
  const operand = words.findIndex(
    ({ value }, at) => !/^[-+]/.test(value) && !/^[-+]\w*o$/i.test(words[at - 1]?.value ?? ''),
  );
  const options = words.slice(0, Math.max(operand, 0)).map(({ value }) => value);
  const end = options.findIndex((value) => value === '--' || value === '-');
  const runsCode = (end < 0 ? options : options.slice(0, end)).some((value) => /^-[a-zA-Z]*c[a-zA-Z]*$/.test(value));
  return runsCode ? { words: words.slice(operand, operand + 1), isNewShell: true } : undefined;
}

/** Whether a word has the same value on every run. */
export const isConstant = ({ parts, text }: Word): boolean =>
  parts?.every((part) => {
    if (part.type === 'DoubleQuoted') return part.parts.every(({ type }) => type === 'Literal');
    return part.type === 'SingleQuoted' || (part.type === 'Literal' && !/[*?[~]/.test(part.text));
  }) ?? !/[*?[~]/.test(text);

/** Whether a command, or a group of them, sends its stderr somewhere else. */
export function redirectsStderr(node: SyntaxNode): boolean {
  if (node.type === 'Pipeline') return node.operators.includes('|&');
  if (node.type !== 'Command' && node.type !== 'Redirected') return false;
  return node.redirects.some(
    ({ operator, descriptor }) =>
      operator.startsWith('&>') || (descriptor?.type === 'FileDescriptor' && descriptor.value === 2),
  );
}
