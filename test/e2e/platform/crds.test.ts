import { join } from 'node:path';
import * as fc from 'fast-check';
import { convertTo, loadObjects } from 'podless/testing';
import { expect, test } from 'vitest';
import * as widgets from '../../../examples/platform/hooks/widgets.ts';
import { dataFolder } from '../../support/project.ts';
import { platform } from './objects.ts';

const ours = loadObjects(join(platform, 'crds'));

/** Where our schema would refuse, drop or default differently what theirs stores. */
function differences(theirs, own, path) {
  if (!own) return [`${path} is missing`];
  const set = (list) => String(list?.toSorted());
  const found = [
    ...['type', 'nullable', 'default', 'minLength'].filter((key) => theirs[key] !== own[key]),
    ...['required', 'enum'].filter((key) => set(theirs[key]) !== set(own[key])),
  ].map((key) => `${path}: ${key} differs`);
  const fields = Object.keys(theirs.properties ?? {}).filter(
    (name) =>
      own.properties?.[name] ||
      !(own['x-kubernetes-preserve-unknown-fields'] || (!path && name !== 'spec' && name !== 'status')),
  );
  return [
    ...found,
    ...fields.flatMap((name) => differences(theirs.properties[name], own.properties?.[name], `${path}.${name}`)),
    ...['items', 'additionalProperties'].flatMap((key) =>
      theirs[key] ? differences(theirs[key], own[key], `${path}.*`) : [],
    ),
  ];
}

test.skipIf(!dataFolder)("the CRDs keep every field of Nautes' own, under the same names", () => {
  const upstream = loadObjects(join(dataFolder, 'nautes-crds'));
  expect(upstream).toHaveLength(5);
  for (const { metadata, spec } of upstream) {
    const own = ours.find((crd) => crd.metadata.name === metadata.name).spec;
    expect(spec).toMatchObject({ names: own.names, scope: own.scope });
    const { name, served, storage, subresources, schema } = spec.versions[0];
    expect(own.versions).toMatchObject([{ name, served, storage, subresources }]);
    expect(differences(schema.openAPIV3Schema, own.versions[0].schema.openAPIV3Schema, '')).toEqual([]);
  }
});

test('a Widget loses nothing between any two versions', async () => {
  const specs = { v1: (size) => ({ size }), v2: (count) => ({ count }), v3: (replicas) => ({ scale: { replicas } }) };
  const version = fc.constantFrom('v1', 'v2', 'v3');
  await fc.assert(
    fc.asyncProperty(version, version, fc.oneof(fc.nat(), fc.constantFrom(undefined, {})), async (from, to, amount) => {
      const specAt = (at) => (typeof amount === 'number' ? specs[at](amount) : amount);
      const widget = { apiVersion: `example.com/${from}`, kind: 'Widget', metadata: { name: 'w' }, spec: specAt(from) };
      expect((await convertTo(widgets, widget, `example.com/${to}`, { objects: ours })).spec).toEqual(specAt(to));
    }),
  );
});
