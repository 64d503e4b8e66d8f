import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { InputError } from '../core/errors.ts';
import { ownPackage, packageRoot } from '../core/own-files.ts';
import { checked } from '../core/schema-check.ts';
import { settingsFileSchema } from '../core/settings/index.ts';
import { printYaml } from '../core/yaml/index.ts';
import { filesUnder } from '../kube/object-files.ts';

export interface WrittenProject {
  name: string;
  directory: string;
  files: string[];
}

/** A new repository often has these already, and a project works without ours. */
const optional = ['README.md', '.gitignore'];

/** The project's name goes into a namespace and a CloudFormation stack, which must start with a letter. */
const nameFor = (directory: string): string =>
  basename(directory)
    .normalize('NFKD')
    .replace(/\p{M}/gu, '')
    .toLowerCase()
    .replace(/[^a-z\d]+/g, '-')
    .replace(/^[^a-z]+/, '')
    .slice(0, 30)
    .replace(/-$/, '') || 'app';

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

function packageFile(name: string): string {
  const own = ownPackage();
  const contents = {
    name,
    version: '0.1.0',
    private: true,
    type: 'module',
    scripts: { test: 'podless test', typecheck: 'tsc' },
    dependencies: { podless: sourceOf(packageRoot, own.version), zod: own.dependencies.zod },
    devDependencies: {
      '@types/node': own.dependencies['@types/node'],
      serverless: own.devDependencies.serverless,
      typescript: own.devDependencies.typescript,
    },
  };
  return `${JSON.stringify(contents, undefined, 2)}\n`;
}

function projectFiles(name: string): Map<string, string> {
  const template = join(packageRoot, 'template');
  const files = filesUnder(template).map((path): [string, string] => [
    // npm leaves a file named .gitignore out of a package.
    relative(template, path).replace(/^gitignore$/, '.gitignore'),
    // Quoted where YAML would read it as something else, such as `no`.
    readFileSync(path, 'utf8')
      .replace(/^(name:|service:) app\b/m, `$1 ${printYaml(name).trim()}`)
      .replace(/^# app$/m, `# ${name}`),
  ]);
  return new Map([['package.json', packageFile(name)], ...files]);
}

/** Writes nothing unless it can do so without replacing a file. */
export function writeProject(directory: string, name = nameFor(directory)): WrittenProject {
  checked(settingsFileSchema.shape.name.regex(/^[a-z]/, 'must start with a letter'), name, '--name');
  if (statSync(directory, { throwIfNoEntry: false })?.isFile()) throw new InputError(`${directory} is a file`);
  const files = projectFiles(name);
  const present = [...files.keys()].filter((file) => existsSync(join(directory, file)));
  const clashes = present.filter((file) => !optional.includes(file));
  if (clashes.length > 0)
    throw new InputError(`${directory} already holds ${clashes.join(', ')}; choose another folder`);
  for (const file of present) files.delete(file);
  for (const [file, text] of files) {
    mkdirSync(dirname(join(directory, file)), { recursive: true });
    writeFileSync(join(directory, file), text, { flag: 'wx' });
  }
  return { name, directory, files: [...files.keys()] };
}
