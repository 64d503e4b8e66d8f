// Other people's manifests and CRDs, from PODLESS_DATA.
import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { parseJson } from '../../lib/core/json.ts';
import { filesUnder, isObjectFile, readObjects } from '../../lib/kube/object-files.ts';
import { isCrd } from '../../lib/kube/rest-mapper.ts';
import { Schemas } from '../../lib/schema/index.ts';
import { useCluster } from '../support/cluster.ts';
import { dataFolder } from '../support/project.ts';
import { changesOf, exampleOf } from './changes.ts';
import { cases, compare, install, random, sample, unchanged, versionOf } from './compare.ts';

/** Templates and the settings of other tools are not objects, and the file reader refuses them. */
function objectsIn(file) {
  if (file.endsWith('.jsonl')) {
    const lines = readFileSync(file, 'utf8').trim().split('\n');
    return lines.map((line) => parseJson(line).object).filter((object) => object.apiVersion && object.metadata?.name);
  }
  try {
    return isObjectFile(file) ? readObjects(file, '.').map(({ object }) => object) : [];
  } catch (error) {
    if (error.name !== 'InputError') throw error;
    return [];
  }
}

describe.skipIf(!dataFolder)('agrees with the API server', { timeout: 300_000 + cases * 100 }, () => {
  const cluster = useCluster();
  let objects;
  let crds;
  let schemas;

  beforeAll(async () => {
    objects = filesUnder(dataFolder).flatMap(objectsIn);
    const kubernetesVersion = await versionOf(cluster);
    crds = [];
    // An older server refuses some of them, for the CEL functions that they use.
    for (const crd of objects.filter((object) => isCrd(object) && object.spec?.versions?.[0].schema)) {
      await install(cluster, [crd]).then(
        () => crds.push(crd),
        (error) => expect([400, 404, 422]).toContain(error.code),
      );
    }
    schemas = new Schemas({ kubernetesVersion, crds });
  }, 300_000);

  test('on every object', async () => {
    const lines = await compare(cluster, schemas, objects.map(unchanged));
    expect(lines('refused wrongly', 'missed in decoding')).toEqual([]);
    // A CRD's CEL is not compiled offline, and an older server lacks some functions.
    expect(lines('missed in validation').filter((line) => !line.includes('ValidationRule'))).toEqual([]);
    expect(lines('both accept').length).toBeGreaterThan(100);
    expect(lines('both accept').filter((line) => line.includes('can evaluate'))).toEqual([]);
  });

  test('on changes to them', async () => {
    const known = objects.filter((object) => !isCrd(object) && schemas.decode(object).length === 0);
    const changes = known.flatMap((object) => sample(changesOf(object), Math.ceil(cases / known.length)));
    const lines = await compare(cluster, schemas, changes);
    expect(lines('refused wrongly', 'missed in decoding')).toEqual([]);
    expect(lines('both refuse').length).toBeGreaterThan(changes.length / 3);
  });

  test("on objects made from the CRDs' schemas, and changes to those", async () => {
    const made = crds.flatMap(({ spec: { group, names, versions } }) => {
      const { name, schema } = versions.find(({ served }) => served);
      return Array.from({ length: Math.ceil(cases / 200) }, () => ({
        apiVersion: `${group}/${name}`,
        kind: names.kind,
        metadata: { name: 'a' },
        spec: exampleOf(schema.openAPIV3Schema.properties?.spec ?? { type: 'object' }, random),
      }));
    });
    const changes = [...made.map(unchanged), ...sample(made.flatMap(changesOf))];
    const lines = await compare(cluster, schemas, changes);
    expect(lines('refused wrongly', 'missed in decoding', 'missed in validation')).toEqual([]);
    expect(lines('both accept').length).toBeGreaterThan(changes.length / 10);
    expect(lines('both accept').filter((line) => line.includes('can evaluate'))).toEqual([]);
  });
});
