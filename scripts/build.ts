// Builds dist/: the library as tsc prints it, with its types, and the CLI as a bundle, which starts much sooner.
import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { build } from 'esbuild';
import { nodeBundle } from '../lib/hooks/load/bundler.ts';

rmSync('dist', { recursive: true, force: true });
execFileSync('node_modules/.bin/tsc', ['--project', 'tsconfig.build.json'], { stdio: 'inherit' });
await build({
  ...nodeBundle,
  entryPoints: ['lib/cli/main.ts'],
  outdir: 'dist/cli',
  splitting: true,
  minifySyntax: true,
  minifyWhitespace: true,
  // MiniJinja reads its WebAssembly from beside its own file.
  external: ['esbuild', 'minijinja-js', '@aws-sdk/*'],
  logLevel: 'warning',
});
