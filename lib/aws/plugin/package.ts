import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join, sep } from 'node:path';
import { type Zippable, zipSync } from 'fflate';
import { readPlan } from '../../apply/plan.ts';
import { type BuiltFunction, buildFunctions } from '../../build/functions.ts';
import { InputError } from '../../core/errors.ts';
import type { JsonRecord } from '../../core/json.ts';
import { table } from '../../core/terminal.ts';
import { counted } from '../../core/text.ts';
import { workFolder } from '../../hooks/load/modules.ts';
import { wakeHint } from '../../project/function-hooks.ts';
import { escalationWarnings } from '../../rbac/permissions.ts';
import { alarmResources } from './alarms.ts';
import { definitionOf } from './definitions.ts';
import type { Packaged, Service } from './protocol.ts';
import { decryptStatements, roleResources } from './roles.ts';
import { loadStack, type Stack } from './stack.ts';
import { secretResources } from './tokens.ts';

const maxUnzippedBytes = 250 * 1024 * 1024;
const artifactFolder = '.serverless';

const describeSize = (bytes: number): string =>
  bytes < 1024 * 1024 ? `${Math.ceil(bytes / 1024)} KiB` : `${(bytes / 1024 / 1024).toFixed(1)} MiB`;

const artifactOf = (key: string): string => join(artifactFolder, `${key}.zip`);

const unix = 3;
const regularFile = 0o100000;

/** The same files give the same bytes, so that Serverless can skip a deploy that changes nothing. */
export function zipFolder(folder: string): Uint8Array {
  const files: Zippable = {};
  for (const path of readdirSync(folder, { recursive: true, encoding: 'utf8' }).sort()) {
    const stats = statSync(join(folder, path));
    if (!stats.isFile()) continue;
    // Lambda runs as another user, so every file is made readable whatever the umask was.
    const mode = regularFile | (stats.mode & 0o100 ? 0o755 : 0o644);
    files[path.replaceAll(sep, '/')] = [readFileSync(join(folder, path)), { os: unix, attrs: mode * 0x10000 }];
  }
  // A zip stores local time, so a local date gives the same bytes in every time zone.
  return zipSync(files, { mtime: new Date(2000, 0, 1) });
}

/** Writes the function's zip, and gives its row in the table of sizes. */
function writeArtifact({ service }: Stack, key: string, { folder, bytes, hooks }: BuiltFunction): string[] {
  if (bytes > maxUnzippedBytes) throw new InputError(`${key} is ${describeSize(bytes)}, and Lambda takes 250 MiB`);
  const zip = zipFolder(folder);
  writeFileSync(join(service.directory, artifactOf(key)), zip);
  const hookCount = hooks.length > 0 ? counted(hooks.length, 'hook') : '';
  return [key, describeSize(bytes), `${describeSize(zip.length)} zipped`, hookCount];
}

async function build(stack: Stack): Promise<{ rows: string[][]; warnings: string[]; decrypting: JsonRecord[] }> {
  const { project, clusters, functions, service } = stack;
  const outDirectory = workFolder(project.directory, 'package');
  try {
    const names = functions.map(({ name }) => name);
    const built = await buildFunctions(project, { functions: names, clusters, outDirectory, platform: 'lambda' });
    const reconcile = built.find(({ name }) => name === 'reconcile');
    const decrypting = clusters.flatMap((settings) =>
      reconcile ? decryptStatements(readPlan(reconcile.folder, settings).encrypted ?? [], settings) : [],
    );
    mkdirSync(join(service.directory, artifactFolder), { recursive: true });
    return {
      decrypting,
      rows: functions.map(({ key }, index) => writeArtifact(stack, key, built[index] as BuiltFunction)),
      warnings: built.flatMap(({ warnings }) => warnings),
    };
  } finally {
    rmSync(outDirectory, { recursive: true, force: true });
  }
}

/** Bundles and zips the functions, and works out their part of the template. It calls neither AWS nor a cluster. */
export async function packageService(service: Service): Promise<Packaged> {
  const stack = await loadStack(service);
  const { project, clusters, functions, leftOut } = stack;
  const alarms = alarmResources(stack);
  const { rows, warnings, decrypting } = await build(stack);
  const decrypts = decrypting.length > 0;
  const definitions = functions.map((one) => [one.key, definitionOf(one, stack, artifactOf(one.key), decrypts)]);
  const resources = {
    ...roleResources(stack, decrypting),
    ...secretResources(project.deploy.tokenGeneration),
    ...alarms.resources,
  };
  const served = clusters.map(({ cluster }) => cluster.name).join(', ');
  if (!served) warnings.push(`podless.yaml has no cluster for the stage "${service.stage}", so this stack serves none`);
  return {
    functions: Object.fromEntries([...definitions, ...leftOut.map(({ key }) => [key, null])]),
    resources,
    outputs: alarms.outputs,
    notices: [
      `podless: ${project.settings.name} ${project.settings.revision}${served && `, for ${served}`}`,
      ...table([...rows, ...leftOut.map(({ key }) => [key, '', '', 'left out: no hooks'])]).map((row) => `  ${row}`),
    ],
    warnings: [
      ...stack.warnings,
      ...project.warnings,
      ...escalationWarnings(project.hooks),
      ...wakeHint(
        functions.map(({ name }) => name),
        project.hooks,
        clusters,
      ),
      ...warnings,
    ],
  };
}
