/**
 * Serverless falls back on us-east-1 without a word, where a stack finds no access entries and no SSM parameters. It
 * writes that default into the configuration before it loads a plugin, so only the file shows whether one was given.
 */
import { existsSync } from 'node:fs';
import { extname, join } from 'node:path';
import { InputError } from '../../core/errors.ts';
import { isRecord } from '../../core/json.ts';
import type { Settings } from '../../core/settings/index.ts';
import { readText } from '../../core/text-file.ts';
import { readServiceFile } from '../../project/service-file.ts';
import type { Service } from './protocol.ts';

const dataExtensions = ['.yml', '.yaml', '.json'];
const extensions = [...dataExtensions, '.js', '.ts', '.cjs', '.mjs', '.cts', '.mts'];
/** As a key, and not as in `${aws:region}` or `${self:provider.region}`. */
const regionKey = /(?<![:.])\bregion\b["']?\s*[:,}]|\.region\s*=[^=]/;
/** A Serverless variable, or an import of one of the project's own files. */
const readsOtherFile = /\$\{file\(|\b(from|import|require)\W+\./;

/** Undefined if only Serverless could tell. */
function setsRegion({ directory, configFile }: Service): boolean | undefined {
  // Serverless 4 gives the name without its extension.
  const file = ['', ...extensions]
    .map((extension) => configFile + extension)
    .find((name) => extensions.includes(extname(name)) && existsSync(join(directory, name)));
  if (!file) return undefined;
  if (dataExtensions.includes(extname(file))) {
    const { provider } = readServiceFile(directory, file) as { provider?: unknown };
    if (isRecord(provider)) return Boolean(provider.region);
    return String(provider).includes('${') ? undefined : false;
  }
  // Running the file a second time could have side effects.
  const code = readText(join(directory, file), file);
  return regionKey.test(code) || (readsOtherFile.test(code) ? undefined : false);
}

/** Refuses the default region if a cluster may be elsewhere. Returns a warning if it cannot tell that it is the default. */
export function checkRegion(service: Service, clusters: Settings[]): string[] {
  const { region, hasRegionFlag } = service;
  const elsewhere = clusters.find(({ cluster }) => cluster.eks?.region !== region)?.cluster;
  if (!elsewhere || region !== 'us-east-1' || hasRegionFlag) return [];
  const flag = elsewhere.eks
    ? `--region ${elsewhere.eks.region}, where the cluster "${elsewhere.name}" is`
    : `--region, with the region that "podless install" was given for "${elsewhere.name}"`;
  const isSet = setsRegion(service);
  if (isSet === false) throw new InputError(`no region was given: pass ${flag}, or set provider.region`);
  return isSet ? [] : [`the region is us-east-1, which may be only Serverless's default. If so, pass ${flag}`];
}
