/** Rewrites hooks that were written for shell-operator's image, so that they run on Lambda. */
import { forEachChild, parse, type SyntaxNode } from 'unbash';
import { InputError } from '../../core/errors.ts';
import { isDataFile } from './files.ts';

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
const mayNeedEdits = /[<>]\(|\/dev\/fd\/|bin\//;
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

/** Whether a command hands bash a process substitution inside a string or a here-document, where it cannot be edited. */
function hidesSubstitution(node: SyntaxNode): boolean {
  if (node.type !== 'Command') return false;
  const words = [node.name, ...node.args].flatMap((word) => (word?.type === 'Word' ? word : []));
  // The shell may come after a wrapper such as `timeout`.
  const shell = words.findIndex(({ value }) => runsText.test(value));
  // Any other program, such as `kubectl exec`, may run it somewhere else.
  if (shell < 0 || (shell > 0 && !wrappers.test(words[0]?.value ?? ''))) return false;
  if (words.slice(0, shell).some(({ value }) => /(^|\/)kubectl$/.test(value))) return false;
  const literals = words
    .slice(shell + 1)
    .flatMap(({ parts = [] }) => parts)
    .flatMap((part) => (part.type === 'DoubleQuoted' ? part.parts : part))
    .filter(({ type }) => /^(Literal|SingleQuoted|AnsiCQuoted)$/.test(type));
  const documents = node.redirects.flatMap((redirect) => (redirect.type === 'HereDoc' ? redirect.body : []));
  return [...literals, ...documents].some(({ text }) => substitution.test(text));
}

/**
 * Lambda has no /dev/fd, and bash expands `<(command)` to `/dev/fd/N`. Text just before it joins the same word, so
 * `'ROOT'<(command)` names the workspace's own dev/fd. And `/usr/bin/jq` becomes `jq`, to be found where it really is.
 */
function withLambdaPaths(name: string, text: string, root: string): string {
  const edits: Edit[] = [];
  function refuse({ pos }: { pos: number }): never {
    const cause = 'podless cannot make this process substitution work on Lambda, which has no /dev/fd';
    const line = text.slice(0, pos).split('\n').length;
    throw new InputError(`hooks/${name}:${line}: ${cause}; use a pipe or a file`);
  }
  function visit(node: SyntaxNode): void {
    if (hidesSubstitution(node)) refuse(node);
    if (node.type === 'ProcessSubstitution' || (node.type === 'Word' && /^["']?\/dev\/fd\//.test(node.text))) {
      if (!text.startsWith(node.text, node.pos)) refuse(node);
      edits.push({ pos: node.pos, insert: `'${root}'` });
    }
    const command = node.type === 'Command' ? node.name : undefined;
    const folder = command && systemFolder.exec(command.text)?.[0];
    if (folder && text.startsWith(folder, command.pos)) edits.push({ pos: command.pos, length: folder.length });
    forEachChild(node, visit);
  }
  const script = parse(text);
  const isCertain = text.startsWith('#!') || /\.(ba)?sh$/.test(name);
  const [error] = script.errors ?? [];
  // The parser may have skipped what follows an error. A file with neither "#!" nor ".sh" may not be a script at all.
  const unparsed = error && isCertain ? text.slice(error.pos).search(substitution) : -1;
  if (error && unparsed >= 0) refuse({ pos: error.pos + unparsed });
  visit(script);
  return edits
    .sort((a, b) => b.pos - a.pos)
    .reduce(
      (edited, { pos, length = 0, insert = '' }) => edited.slice(0, pos) + insert + edited.slice(pos + length),
      text,
    );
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
  const needsParsing = isShellScript(name, text) && mayNeedEdits.test(text.replace(/^#!.*/, ''));
  return Buffer.from(withInterpreterOnPath(needsParsing ? withLambdaPaths(name, text, rootBytes) : text), 'latin1');
}
