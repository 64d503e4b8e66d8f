import { existsSync, readFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';

/** What to write in `dependencies` to get the podless that is installed at `root`. */
export function sourceOf(root: string, version: string): string {
  const modules = dirname(root);
  if (basename(modules) !== 'node_modules') return `file:${root}`;
  // npm records there where each package came from.
  const record = join(modules, '.package-lock.json');
  const packages = existsSync(record) ? JSON.parse(readFileSync(record, 'utf8')).packages : {};
  const resolved: string | undefined = packages[`node_modules/${basename(root)}`]?.resolved;
  if (!resolved || resolved.endsWith(`/podless/-/podless-${version}.tgz`)) return `^${version}`;
  if (resolved.startsWith('file:')) return `file:${resolve(dirname(modules), resolved.slice('file:'.length))}`;
  // package.json gets committed, and a token in the URL must not.
  return resolved.replace(/^((?:git\+)?https?:\/\/)[^/]*@/, '$1');
}
