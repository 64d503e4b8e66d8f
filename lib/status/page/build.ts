import { join } from 'node:path';
import { build } from 'esbuild';
import { ownModule } from '../../core/own-files.ts';
import { scriptFile } from './document.ts';

/** Bundles the browser script into the package of the `page` function. esbuild escapes any `</script` in it. */
export async function writePageScript(folder: string): Promise<void> {
  const entryPoints = [ownModule('lib/status/page/browser/main')];
  await build({ entryPoints, outfile: join(folder, scriptFile), bundle: true, format: 'esm', minify: true });
}
