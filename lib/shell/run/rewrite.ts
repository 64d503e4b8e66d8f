/** Rewrites hooks that were written for shell-operator's image, so that they run on Lambda. */
import { type Command, forEachChild, parse, type SyntaxNode, type Word } from 'unbash';
import { InputError } from '../../core/errors.ts';
import { isDataFile } from './files.ts';
import { guardPrefix, guardPrelude } from './not-found.ts';

// Lambda's root file system is read-only, so these paths of the image cannot be created there.
const imagePath = /\/(?:shell_lib\.sh|frameworks\/shell|(hooks))(?![\w.-])(?=(?:\/([\w.-]*))?)/g;
/** How many characters before a path are examined. */
const lookBack = 200;
// A path starts after a space, an operator or a quote, but not after the quote that ends "$URL".
const startsPath = /(?:^|[\s=(,;<>|&`'"[]|:-|PATH=\S*:)(?<!\$\{?\w+\}?"|\)")$/;
const startsDataValue = /\w["']?: +["']?$/;

/**
 * Points `/shell_lib.sh`, `/frameworks/shell` and `/hooks` at `root`. `entries` are the names in the hooks folder:
 * a path to anything else, like `/hooks` as a value in YAML or JSON, is more likely part of a URL or a manifest.
 */
export function relocate(text: string, root: string, entries: ReadonlySet<string>): string {
  return text.replace(imagePath, (path, isHooks: string | undefined, entry: string | undefined, at: number) => {
    const before = text.slice(Math.max(0, at - lookBack), at);
    const isOurs = !isHooks || (entry ? entries.has(entry) : !startsDataValue.test(before));
    return isOurs && startsPath.test(before) ? root + path : path;
  });
}

/** Removes a script's BOM and CRLF line ends, either of which breaks its `#!` line. */
function withUnixLines(name: string, text: string): string {
  const bare = text.replace(/^\xEF\xBB\xBF/, '');
  if (!bare.startsWith('#!') && !/\.(ba)?sh$/.test(name)) return text;
  return /^[^\n]*\r\n/.test(bare) ? bare.replaceAll('\r\n', '\n') : bare;
}

const systemFolder = /^(\/usr(\/local)?)?\/s?bin\/(?=[\w.+-]+$)/;
const substitution = /[<>]\(/;

interface Edit {
  pos: number;
  /** How many characters to remove. */
  length?: number;
  insert?: string;
}

const isShellScript = (name: string, text: string): boolean =>
  text.startsWith('#!') ? /^#!.*\b(ba)?sh\b/.test(text) : /\.(ba)?sh$|(^|\/)[^./]+$/.test(name);

const wrappers = /(^|\/)(env|nice|nohup|stdbuf|timeout|exec|command|builtin|xargs)$/;
const runsText = /(^|\/)(eval|trap|bash|sh)$/;

const wordsOf = ({ name, args }: Command): Word[] =>
  [name, ...args].flatMap((word) => (word?.type === 'Word' ? word : []));

/** The arguments of the shell that a command runs here, perhaps behind a wrapper. Undefined if it runs none. */
function shellArguments(command: Command): Word[] | undefined {
  const words = wordsOf(command);
  const shell = words.findIndex(({ value }) => runsText.test(value));
  // Any other program, such as `kubectl exec`, may run it somewhere else.
  if (shell < 0 || (shell > 0 && !wrappers.test(words[0]?.value ?? ''))) return undefined;
  return words.slice(0, shell).some(({ value }) => /(^|\/)kubectl$/.test(value)) ? undefined : words.slice(shell + 1);
}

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
function hidesSubstitution(node: SyntaxNode): boolean {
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

const namesDescriptor = (node: SyntaxNode): node is SyntaxNode & { text: string } =>
  node.type === 'ProcessSubstitution' || (node.type === 'Word' && /^["']?\/dev\/fd\//.test(node.text));

/**
 * Lambda has no /dev/fd, and bash expands `<(command)` to `/dev/fd/N`. Text just before it joins the same word, so
 * `'ROOT'<(command)` names the workspace's own dev/fd. Commands that could be missing unnoticed get their guard.
 */
function editedForLambda(name: string, text: string, root: string): string {
  const edits: Edit[] = [];
  // A file with neither "#!" nor ".sh" may be data, such as a list of paths.
  const isCertain = text.startsWith('#!') || /\.(ba)?sh$/.test(name);
  const inBackground = new Set<SyntaxNode>();
  function refuse({ pos }: { pos: number }): never {
    const cause = 'podless cannot make this process substitution work on Lambda, which has no /dev/fd';
    const line = text.slice(0, pos).split('\n').length;
    throw new InputError(`hooks/${name}:${line}: ${cause}; use a pipe or a file`);
  }
  function visit(node: SyntaxNode, hasPlace = true): void {
    if (hidesSubstitution(node)) refuse(node);
    if (namesDescriptor(node)) {
      if (!text.startsWith(node.text, node.pos)) refuse(node);
      edits.push({ pos: node.pos, insert: `'${root}'` });
    }
    if (node.type === 'Statement' && node.background) inBackground.add(node.command);
    if (node.type === 'Command' && hasPlace) editCommand(node);
    // Inside backticks that hold an escape, the parser's positions are not the file's.
    const keepsPlace = hasPlace && !(node.type === 'Script' && node.source !== undefined);
    forEachChild(node, (child) => visit(child, keepsPlace));
  }
  function editCommand(command: Command): void {
    const word = command.name;
    if (!word || !text.startsWith(word.text, word.pos)) return;
    // The guard finds `/usr/bin/jq` by its name. Without one, the folder just goes.
    if (isCertain) edits.push({ pos: word.pos, insert: guardPrefix(word, command.args, inBackground.has(command)) });
    else edits.push({ pos: word.pos, length: systemFolder.exec(word.text)?.[0].length });
  }
  const script = parse(text);
  const [first] = script.commands;
  if (isCertain && first) edits.push({ pos: first.pos, insert: guardPrelude(root) });
  const [error] = script.errors ?? [];
  // The parser may have skipped what follows an error.
  const unparsed = error && isCertain ? text.slice(error.pos).search(substitution) : -1;
  if (error && unparsed >= 0) refuse({ pos: error.pos + unparsed });
  visit(script);
  let [edited, copiedUpTo] = ['', 0];
  for (const { pos, length = 0, insert = '' } of edits.sort((a, b) => a.pos - b.pos)) {
    edited += text.slice(copiedUpTo, pos) + insert;
    copiedUpTo = pos + length;
  }
  return edited + text.slice(copiedUpTo);
}

/** An interpreter is looked up on PATH too. That makes `sh` bash, as it is on Lambda. */
const withInterpreterOnPath = (text: string): string =>
  text.replace(/^#! *(\S+)/, (line, path: string) =>
    systemFolder.test(path) && !/^\/(bin\/bash|usr\/bin\/env)$/.test(path)
      ? `#!/usr/bin/env -S ${path.replace(systemFolder, '')}`
      : line,
  );

/** Rewrites a file of the hooks folder to run below `root`. Data and binary files are not changed. */
export function rewritten(name: string, bytes: Buffer, root: string, entries: ReadonlySet<string>): Buffer {
  if (isDataFile(name) || name.endsWith('.yml') || bytes.includes(0)) return bytes;
  // Latin-1 keeps every byte, whatever the file's encoding.
  const rootBytes = Buffer.from(root).toString('latin1');
  const text = relocate(withUnixLines(name, bytes.toString('latin1')), rootBytes, entries);
  const edited = isShellScript(name, text) ? editedForLambda(name, text, rootBytes) : text;
  return Buffer.from(withInterpreterOnPath(edited), 'latin1');
}
