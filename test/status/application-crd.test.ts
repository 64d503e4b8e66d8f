import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseYaml } from '../../lib/core/yaml/index.ts';
import { applicationCrd } from '../../lib/status/application-crd.ts';
import { dataFolder } from '../support/project.ts';

test.skipIf(!dataFolder)('our CRD has every field of the one from SIG Apps, and requires no more', () => {
  const fieldsOf = ({ type, properties = {}, items, required = [] }, path = '') => [
    `${path}: ${type}`,
    ...required.map((name) => `${path}.${name} is required`),
    ...Object.entries({ ...properties, ...(items && { items }) }).flatMap(([name, schema]) =>
      fieldsOf(schema, `${path}.${name}`),
    ),
  ];
  const [theirs, ours] = [
    parseYaml(readFileSync(join(dataFolder, 'health/application-crd.yaml'), 'utf8'), 'crd')[0].value,
    applicationCrd,
  ].map(({ spec }) => fieldsOf(spec.versions[0].schema.openAPIV3Schema));
  const isRequirement = (line) => line.endsWith('required');
  expect(ours).toEqual(expect.arrayContaining(theirs.filter((line) => !isRequirement(line))));
  expect(theirs).toEqual(expect.arrayContaining(ours.filter(isRequirement)));
});
