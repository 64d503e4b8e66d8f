import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { clusterPrograms } from '../../lib/core/programs.ts';

export async function setup() {
  // Fetched before the test files start, so that no test's timeout has to cover a download.
  await clusterPrograms();
  // Workers are killed rather than left to exit, so their files are removed from here.
  const scratch = mkdtempSync(join(tmpdir(), 'podless-tests-'));
  process.env.PODLESS_SCRATCH = scratch;
  return () => rmSync(scratch, { recursive: true, force: true });
}
