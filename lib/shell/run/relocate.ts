/** Rewrites the absolute paths of shell-operator's image in hooks, because Lambda's root file system is read-only. */
import { isDataFile } from './files.ts';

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

/** Rewrites a file of the hooks folder to run below `root`. Data and binary files are not changed. */
export function relocated(name: string, bytes: Buffer, root: string, entries: ReadonlySet<string>): Buffer {
  if (isDataFile(name) || name.endsWith('.yml') || bytes.includes(0)) return bytes;
  // Latin-1 keeps every byte, whatever the file's encoding.
  const text = withUnixLines(name, bytes.toString('latin1'));
  return Buffer.from(relocate(text, Buffer.from(root).toString('latin1'), entries), 'latin1');
}
