import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

/** The folder of podless's package.json: a checkout, or a folder in node_modules. */
export const packageRoot: string = dirname(createRequire(import.meta.url).resolve('podless/package.json'));

/** One of podless's modules, such as `functions/validate`: its source in a checkout, else its compiled form. */
export const ownModule = (path: string): string =>
  import.meta.url.endsWith('.ts') ? join(packageRoot, `${path}.ts`) : join(packageRoot, 'dist', `${path}.js`);

/** podless's own package.json. */
export const ownPackage = (): { version: string } & Record<
  'dependencies' | 'devDependencies',
  Record<string, string>
> => JSON.parse(readFileSync(join(packageRoot, 'package.json'), 'utf8'));
