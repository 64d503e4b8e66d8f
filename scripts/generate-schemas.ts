// Writes lib/schema/built-in/kubernetes.json from the discovery and OpenAPI documents of real API servers.
import { writeFileSync } from 'node:fs';
import { binFolder } from '#launcher/programs.js';
import { startCluster } from '../lib/dev/local/cluster.ts';
import { type Described, describeServer, type ServedKind } from './describe-server.ts';

const versions = ['1.30', '1.31', '1.32', '1.33', '1.34'];
const everyApi = ['--runtime-config=api/all=true', '--feature-gates=AllAlpha=true,AllBeta=true'];

async function describe(flags: string[]): Promise<Described> {
  const { client, stop } = await startCluster({ flags });
  return describeServer(client).finally(stop);
}

const kinds: Record<
  string,
  Omit<ServedKind, 'deprecated'> & { served: string[]; off?: string[]; deprecated?: string }
> = {};
/** Type, then version, then field. */
const types: Record<string, Record<string, Record<string, string>>> = {};

for (const version of versions) {
  const conda = [`kubernetes-server=${version}`, `kubernetes-client=${version}`, 'etcd'];
  process.env.KUBEBUILDER_ASSETS = await binFolder({ name: `control-plane-${version}`, conda });
  const byDefault = await describe([]);
  for (const [name, { deprecated, ...kind }] of Object.entries((await describe(everyApi)).kinds)) {
    kinds[name] ??= { ...kind, served: [] };
    if (name in byDefault.kinds) kinds[name].served.push(version);
    else kinds[name].off = [...(kinds[name].off ?? []), version];
    if (deprecated && name in byDefault.kinds) kinds[name].deprecated ??= version;
  }
  for (const [name, fields] of Object.entries(byDefault.types)) types[name] = { ...types[name], [version]: fields };
  console.log(`${version}: ${Object.keys(byDefault.kinds).length} kinds, ${Object.keys(byDefault.types).length} types`);
}

/** A field that is the same in every version is its type's name. Any other is that name by version. */
function mergedFields(byVersion: Record<string, Record<string, string>>): object {
  const all = Object.entries(byVersion);
  const names = new Set(all.flatMap(([, fields]) => Object.keys(fields)).sort());
  const merged = [...names].map((name) => {
    const each = all.map(([version, fields]) => [version, fields[name]]);
    return [name, new Set(each.map(([, type]) => type)).size === 1 ? each[0]?.[1] : Object.fromEntries(each)];
  });
  return Object.fromEntries(merged);
}

const onePerLine = (entries: [string, object][]): string =>
  entries
    .map(([name, value]) => `    "${name}": ${JSON.stringify(value)}`)
    .sort()
    .join(',\n');

writeFileSync(
  'lib/schema/built-in/kubernetes.json',
  `{
  "versions": ${JSON.stringify(versions)},
  "kinds": {\n${onePerLine(Object.entries(kinds))}\n  },
  "types": {\n${onePerLine(Object.entries(types).map(([name, byVersion]) => [name, mergedFields(byVersion)]))}\n  }
}\n`,
);
