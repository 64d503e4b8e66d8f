import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join, sep } from 'node:path';
import { type Zippable, zipSync } from 'fflate';

const unix = 3;
const regularFile = 0o100000;

/** The same files give the same bytes, so that Serverless can skip a deploy that changes nothing. */
export function zipFolder(folder: string): Uint8Array {
  const files: Zippable = {};
  for (const path of readdirSync(folder, { recursive: true, encoding: 'utf8' }).sort()) {
    const stats = statSync(join(folder, path));
    if (!stats.isFile()) continue;
    // Lambda runs as another user, whatever the umask was here.
    const mode = regularFile | (stats.mode & 0o100 ? 0o755 : 0o644);
    files[path.replaceAll(sep, '/')] = [readFileSync(join(folder, path)), { os: unix, attrs: mode * 0x10000 }];
  }
  // A zip holds local time, so this is the same in every time zone.
  return zipSync(files, { mtime: new Date(2000, 0, 1) });
}
