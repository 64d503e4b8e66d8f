import { spawnSync } from 'node:child_process';
import { beforeAll, describe, expect, test } from 'vitest';
import { parseObjects } from '../../lib/kube/object-files.ts';
import { builtInKind, minorOf, nameOf, servedKinds } from '../../lib/schema/built-in/kinds.ts';
import { fieldsOf, scalars, unions } from '../../lib/schema/built-in/types.ts';
import { Schemas } from '../../lib/schema/index.ts';
import { loadObjects } from '../../lib/testing/fixture.ts';
import { describeServer } from '../../scripts/describe-server.ts';
import { useCluster } from '../support/cluster.ts';
import { scratchFolder } from '../support/project.ts';
import { additionsTo, changesOf, set } from './changes.ts';
import { cases, compare, findingsOf, install, refusalOf, sample, unchanged, versionOf } from './compare.ts';
import { mistakes } from './mistakes.ts';

const cluster = useCluster();
const builtIn = loadObjects(new URL('built-in.yaml', import.meta.url));
const [crd, gadget] = loadObjects(new URL('custom.yaml', import.meta.url));
const timeout = 120_000 + cases * 100;
let minor;
let schemas;

beforeAll(async () => {
  const kubernetesVersion = await versionOf(cluster);
  minor = minorOf(kubernetesVersion);
  schemas = new Schemas({ kubernetesVersion, crds: [crd] });
});

test("the generated data is the server's own", async () => {
  const { kinds, types } = await describeServer(cluster.client);
  const own = servedKinds(minor).map((kind) => {
    const { type, namespaced, deprecated } = builtInKind(kind, minor);
    return [nameOf(kind), { type, namespaced, deprecated: Boolean(deprecated && minorOf(deprecated) <= minor) }];
  });
  expect(Object.fromEntries(own)).toEqual(kinds);
  for (const [type, fields] of Object.entries(types)) expect(Object.fromEntries(fieldsOf(type, minor))).toEqual(fields);
  const used = Object.values(types).flatMap((fields) => Object.values(fields).map((type) => type.replace(/^\W+/, '')));
  expect(used.filter((type) => !types[type] && !scalars.has(type) && !unions.has(type))).toEqual([]);
});

describe('agrees with the API server', { timeout }, () => {
  beforeAll(() => install(cluster, [crd]));

  test('on the good objects', async () => {
    const objects = [...builtIn, crd, gadget];
    const lines = await compare(cluster, schemas, objects.map(unchanged));
    expect(lines('both accept')).toEqual(objects.map((object) => `${unchanged(object).name} ()`));
  });

  test('on common mistakes', async () => {
    const changes = Object.entries(mistakes).flatMap(([kind, list]) => {
      const object = [...builtIn, crd, gadget].find((each) => each.kind === kind);
      return list.map(([path, value]) => set(object, 'mistake', path.split('.'), value));
    });
    const lines = await compare(cluster, schemas, changes);
    expect(lines('both accept', 'refused wrongly', 'missed in validation', 'doubted')).toEqual([]);
    expect(lines('both refuse')).toHaveLength(changes.length);
  });

  test('on the names of every kind', async () => {
    const refused = [];
    for (const kind of servedKinds(minor)) {
      const object = { ...kind, metadata: { name: 'A_b' } };
      if (!(await findingsOf(schemas, object)).some(({ field }) => field === 'metadata.name')) continue;
      refused.push(kind);
      expect((await refusalOf(cluster, object))?.message, nameOf(kind)).toMatch(/metadata\.name|forbidden/);
    }
    expect(refused.length).toBeGreaterThan(35);
  });

  // kubectl turns YAML into JSON itself, so the API server never sees how it was written.
  test.each([
    ['a key that stands twice', 'data: { a: b, a: c }', true],
    ['a whole number with a point', 'metadata: { name: a, generation: 1.0 }', true],
    ['a date', 'data: { a: 2025-01-31 }', true],
    ['an unquoted yes', 'data: { a: yes }', false],
  ])('and with kubectl, on %s', async (_name, line, isGood) => {
    const input = `apiVersion: v1\nkind: ConfigMap\nmetadata: { name: a }\n${line}\n`;
    const flags = [
      '--dry-run=server',
      '--validate=strict',
      `--kubeconfig=${cluster.kubeconfig}`,
      `--cache-dir=${scratchFolder()}`,
    ];
    const { status } = spawnSync(cluster.kubectl, ['create', '-f', '-', ...flags], { input });
    const findings = await findingsOf(schemas, parseObjects(input, 'input')[0].object);
    expect([status === 0, findings.length === 0]).toEqual([isGood, isGood]);
  });

  test('on changes to built-in kinds', async () => {
    const changes = builtIn.flatMap((object) => [...changesOf(object), ...additionsTo(object, minor)]);
    const lines = await compare(cluster, schemas, sample(changes, cases * 2));
    expect(lines('refused wrongly', 'missed in decoding')).toEqual([]);
    expect(lines('missed in validation').length).toBeLessThan(lines('both refuse').length / 15);
  });

  test('on changes to a custom kind', async () => {
    const lines = await compare(cluster, schemas, sample(changesOf(gadget)));
    expect(lines('refused wrongly', 'missed in decoding', 'missed in validation')).toEqual([]);
    expect(lines('doubted').length).toBeLessThan(lines('both refuse').length / 15);
  });

  test('on changes to a CRD', async () => {
    const lines = await compare(cluster, schemas, sample(changesOf(crd), cases / 5));
    expect(lines('refused wrongly', 'missed in decoding')).toEqual([]);
    // The share is under a tenth, but the quick sample is so small that it varies widely.
    expect(lines('missed in validation').length).toBeLessThan(lines('both refuse').length / 3);
  });
});
