/** Rewrites hooks that were written for shell-operator's image, so that they run on Lambda. */
import { type Command, forEachChild, parse, type SyntaxNode } from 'unbash';
import { InputError } from '../../core/errors.ts';
import { isDataFile } from './files.ts';
import { hidesSubstitution, inlineCode, isConstant, redirectsStderr, substitution } from './inline-code.ts';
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

interface Edit {
  pos: number;
  /** How many characters to remove. */
  length?: number;
  insert?: string;
}

const isShellScript = (name: string, text: string): boolean =>
  text.startsWith('#!') ? /^#!.*\b(ba)?sh\b/.test(text) : /\.(ba)?sh$|(^|\/)[^./]+$/.test(name);

const namesDescriptor = (node: SyntaxNode): node is SyntaxNode & { text: string } =>
  node.type === 'ProcessSubstitution' || (node.type === 'Word' && /^["']?\/dev\/fd\//.test(node.text));

const refusals = {
  substitution:
    'podless cannot make this process substitution work on Lambda, which has no /dev/fd; use a pipe or a file',
  hiddenErrors:
    'this code is put together at run time and its stderr is redirected, so a missing command would go unnoticed; remove the redirection, or put the code in single quotes',
};

interface Source {
  name: string;
  root: string;
  /** False for a file that may be data, such as a list of paths. */
  isCertain: boolean;
  /** Whether a shell may begin with this code, and so has to load the guard. */
  startsShell: boolean;
  firstLine: number;
  inRedirection: boolean;
}

/** `function name() {` does not count, as it is JavaScript and awk too. */
const hasFunction = (node: SyntaxNode, text: string): boolean => {
  let found = node.type === 'Function' && !/^function\s+\S+\s*\(/.test(text.slice(node.pos, node.pos + 200));
  forEachChild(node, (child) => {
    found ||= hasFunction(child, text);
  });
  return found;
};

/**
 * Lambda has no /dev/fd, and bash expands `<(command)` to `/dev/fd/N`. Text just before it joins the same word, so
 * `'ROOT'<(command)` names the workspace's own dev/fd. Commands that could be missing unnoticed get their guard.
 */
function editedForLambda(text: string, source: Source): string {
  const { name, root } = source;
  const script = parse(text);
  const [error] = script.errors ?? [];
  const isCertain = source.isCertain || (!error && hasFunction(script, text));
  const edits: Edit[] = [];
  const inBackground = new Set<SyntaxNode>();
  const lineOf = (pos: number): number => source.firstLine + text.slice(0, pos).split('\n').length - 1;
  function refuse({ pos }: { pos: number }, cause = refusals.substitution): never {
    throw new InputError(`hooks/${name}:${lineOf(pos)}: ${cause}`);
  }
  function visit(node: SyntaxNode, hasPlace: boolean, inRedirection: boolean): void {
    if (hidesSubstitution(node)) refuse(node);
    if (namesDescriptor(node)) editDescriptor(node);
    const hidesErrors = inRedirection || redirectsStderr(node);
    if (node.type === 'Statement' && node.background) inBackground.add(node.command);
    if (node.type === 'Command' && hasPlace) editCommand(node, hidesErrors);
    // Inside backticks that hold an escape, the parser's positions are not the file's.
    const keepsPlace = hasPlace && !(node.type === 'Script' && node.source !== undefined);
    // A command's words are expanded before its own redirections apply.
    forEachChild(node, (child) => visit(child, keepsPlace, node.type === 'Command' ? inRedirection : hidesErrors));
  }
  function editDescriptor(node: { pos: number; text: string }): void {
    if (!text.startsWith(node.text, node.pos)) refuse(node);
    edits.push({ pos: node.pos, insert: `'${root}'` });
  }
  function editCommand(command: Command, hidesErrors: boolean): void {
    const word = command.name;
    if (!word || !text.startsWith(word.text, word.pos)) return;
    // The guard finds `/usr/bin/jq` by its name. Without one, the folder just goes.
    if (isCertain) edits.push({ pos: word.pos, insert: guardPrefix(word, command.args, inBackground.has(command)) });
    else edits.push({ pos: word.pos, length: systemFolder.exec(word.text)?.[0].length });
    if (isCertain) editInlineCode(command, hidesErrors);
  }
  function editInlineCode(command: Command, hidesErrors: boolean): void {
    const { words = [], isNewShell = false } = inlineCode(command) ?? {};
    const [first, ...rest] = words;
    if (!first) return;
    if (!words.every(isConstant)) {
      // A trap runs later, outside the redirection.
      if (hidesErrors && command.name?.value !== 'trap') refuse(command, refusals.hiddenErrors);
      return;
    }
    const code = words.map(({ value }) => value).join(' ');
    const edited = editedForLambda(code, {
      ...source,
      isCertain,
      startsShell: isNewShell,
      firstLine: lineOf(first.pos),
      inRedirection: hidesErrors,
    });
    if (edited === code) return;
    edits.push({ pos: first.pos, length: first.text.length, insert: `'${edited.replaceAll("'", "'\\''")}'` });
    for (const { pos, end } of rest) edits.push({ pos, length: end - pos });
  }
  const [first] = script.commands;
  if (isCertain && source.startsShell && first) edits.push({ pos: first.pos, insert: guardPrelude(root) });
  // The parser may have skipped what follows an error.
  const unparsed = error && isCertain ? text.slice(error.pos).search(substitution) : -1;
  if (error && unparsed >= 0) refuse({ pos: error.pos + unparsed });
  visit(script, true, source.inRedirection);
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
  const isCertain = text.startsWith('#!') || /\.(ba)?sh$/.test(name);
  const source = { name, root: rootBytes, isCertain, startsShell: true, firstLine: 1, inRedirection: false };
  const edited = isShellScript(name, text) ? editedForLambda(text, source) : text;
  return Buffer.from(withInterpreterOnPath(edited), 'latin1');
}
