import { chmodSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { printYaml } from '../../lib/core/yaml/index.ts';

export const root = join(import.meta.dirname, '../..');

/** The folder of third-party manifests and labelled objects. Tests that need it are skipped without it. */
export const dataFolder = process.env.PODLESS_DATA;

let parent;

export function scratchFolder(): string {
  if (!parent) {
    parent = mkdtempSync(join(process.env.PODLESS_SCRATCH ?? tmpdir(), 'podless-test-'));
    process.on('exit', () => rmSync(parent, { recursive: true, force: true }));
  }
  return mkdtempSync(join(parent, 'p'));
}

/** Text is written as it is, an object as YAML, and an array as YAML documents. Text that starts `#!` is executable. */
export function writeFiles(directory: string, files: Record<string, unknown>): string {
  for (const [name, content] of Object.entries(files)) {
    const path = join(directory, name);
    mkdirSync(dirname(path), { recursive: true });
    const raw = typeof content === 'string' || content instanceof Uint8Array;
    writeFileSync(path, raw ? content : [content].flat().map(printYaml).join('---\n'));
    if (typeof content === 'string' && content.startsWith('#!')) chmodSync(path, 0o755);
  }
  return directory;
}

export const writeProject = (files: Record<string, unknown>): string =>
  writeFiles(scratchFolder(), { 'podless.yaml': { name: 'test' }, ...files });
