import { join } from 'node:path';
import { type BuildOptions, type BuildResult, build, type Message } from 'esbuild';
import { InputError } from '../../core/errors.ts';
import { ownModule, packageRoot } from '../../core/own-files.ts';
import { trimClientNode } from './trim-client-node.ts';

/** For Node 24 as ES modules, in which bundled CommonJS packages still find `require`. */
export const nodeBundle = {
  bundle: true,
  platform: 'node',
  target: 'node24',
  format: 'esm',
  mainFields: ['module', 'main'],
  logLevel: 'silent',
  banner: { js: 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);' },
  plugins: [trimClientNode],
} satisfies BuildOptions;

const describeMessage = ({ location, text }: Message): string =>
  location ? `${location.file}:${location.line}:${location.column + 1}: ${text}` : text;

/** Bundles a project's code with this very podless, whatever the project's own node_modules hold. */
export async function bundleProject(directory: string, options: BuildOptions): Promise<BuildResult> {
  try {
    return await build({
      ...nodeBundle,
      absWorkingDir: directory,
      alias: {
        podless: ownModule('lib/index'),
        'podless/kinds': ownModule('lib/kinds'),
        'podless/policies': ownModule('lib/policies/index'),
      },
      nodePaths: [join(packageRoot, 'node_modules')],
      ...options,
    });
  } catch (error) {
    const { errors } = error as { errors?: Message[] };
    throw errors ? new InputError(errors.map(describeMessage).join('\n')) : error;
  }
}
