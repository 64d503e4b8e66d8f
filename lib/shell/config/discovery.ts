import { closeSync, openSync, readSync } from 'node:fs';
import { InputError } from '../../core/errors.ts';
import { isDataFile, type TreeFile } from '../run/files.ts';

/** ELF, and Mach-O in its 64-bit and universal forms. */
const binaryMarks = ['\x7FELF', '\xCF\xFA\xED\xFE', '\xCA\xFE\xBA\xBE'];

function startOf(path: string): string {
  const [descriptor, bytes] = [openSync(path, 'r'), Buffer.alloc(8)];
  const length = readSync(descriptor, bytes);
  closeSync(descriptor);
  return bytes.toString('latin1', 0, length).replace(/^\xEF\xBB\xBF/, '');
}

function isHook({ name, path, executable, linked }: TreeFile, warnings: string[]): boolean {
  if (linked || isDataFile(name) || /(^|\/)(lib\/|\.)/.test(name)) return false;
  const start = startOf(path);
  if (start.startsWith('#!') || binaryMarks.some((mark) => start.startsWith(mark))) {
    if (!executable)
      warnings.push(`hooks/${name} is not executable, so it is not a hook: chmod +x it, or move it to hooks/lib/`);
    return executable;
  }
  // Some file systems mark every file executable, TypeScript modules too.
  if (!executable || /\.[cm]?[jt]s$/.test(name)) return false;
  throw new InputError(
    `hooks/${name}: is executable, but "#!" must be its first two bytes, with no blank line before; if it is not a hook, chmod -x it, or move it to hooks/lib/`,
  );
}

/** The names of the executables that are hooks, in the order of `tree`. */
export const hooksIn = (tree: TreeFile[], warnings: string[]): string[] =>
  tree.filter((file) => isHook(file, warnings)).map(({ name }) => name);
