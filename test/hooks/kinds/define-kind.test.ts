import { defineKind, deny, validate } from 'podless';
import { admit } from 'podless/testing';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { crdOf } from '../../../lib/hooks/kinds/crd.ts';
import { loadProject } from '../../../lib/project/load.ts';
import { useCluster } from '../../support/cluster.ts';
import { writeProject } from '../../support/project.ts';

const base = { apiVersion: 'example.com/v1', kind: 'Backup', schema: z.object({}) };
const build = (...versions) =>
  crdOf(versions.map((version) => ({ file: 'hooks/k.ts', definition: { ...base, ...version } })));
const withField = (field) => ({ schema: z.object({ spec: z.object({ field }) }) });
const tree = z.object({ children: z.lazy(() => z.array(tree)) });

test.each([
  ['a refinement', z.string().refine(Boolean)],
  ['a refinement', z.object({}).refine(Boolean).describe('x').optional()],
  ['a transform', z.string().transform(Number)],
  ['a rewrite', z.string().trim()],
  ['a Date', z.date()],
  ['a tuple', z.tuple([z.string()])],
  ['a fallback', z.string().catch('')],
  ['coercion', z.coerce.number()],
  ['a union', z.discriminatedUnion('t', [z.object({ t: z.literal('a') }), z.object({ t: z.literal('b') })])],
  ['literals of several types', z.literal(['a', 1])],
  ['null among fixed values', z.enum(['a', 'b']).nullable()],
  ["limits on a URL's", z.httpUrl()],
  ['a refinement', z.object({ a: z.string() }).check(z.property('a', z.string().min(2)))],
  ['the flags', z.string().regex(/a/i)],
  ['"(?!"', z.string().regex(/^(?!a)/)],
  ['limits on the keys', z.record(z.enum(['a']), z.string())],
  ['named fields beside', z.object({ a: z.string() }).catchall(z.string())],
  ['a recursive schema', tree],
])('the build names the field that has %s', (what, field) => {
  expect(() => build(withField(field))).toThrow(/^hooks\/k\.ts: Backup example\.com\/v1: spec\.field/);
  expect(() => build(withField(field))).toThrow(`a CRD cannot express ${what}`);
});

test.each([
  ['did you mean "shortNames"', [{ shortName: ['b'] }]],
  ['expected a domain', [{ apiVersion: 'v1' }]],
  ['expected a z.object()', [{ schema: z.string() }]],
  ['status: must be optional', [{ schema: z.object({ status: z.object({}) }) }]],
  ['metadata: Kubernetes defines', [{ schema: z.object({ metadata: z.object({}) }) }]],
  ['.spec.x is not a plain field', [{ columns: [{ name: 'X', jsonPath: '.spec.x' }] }]],
  ['is already defined', [{}, {}]],
  ['exactly one version needs storage', [{}, { apiVersion: 'example.com/v2' }]],
  ['scope: differs', [{ storage: true }, { apiVersion: 'example.com/v2', scope: 'Cluster' }]],
])('the build says: %s', (message, versions) => {
  expect(() => build(...versions)).toThrow(message);
});

test('a kind prints as four fields, and gives hooks its defaults in tests', async () => {
  const Backup = defineKind({ ...base, ...withField(z.int().default(7)) });
  expect({ ...Backup }).toEqual({ apiVersion: 'example.com/v1', kind: 'Backup', plural: 'backups', namespaced: true });
  const tell = validate(Backup, ({ object }) => deny(String(object.spec.field)));
  expect((await admit(tell, { ...Backup, metadata: { name: 'b' }, spec: {} })).denials).toEqual(['7']);
});

describe('on an API server', () => {
  const api = useCluster();
  const install = async (crd) => {
    const warnings = [];
    await api.client.with({ onWarning: (text) => warnings.push(text) }).apply(crd, { fieldValidation: 'Strict' });
    expect(warnings).toEqual([]);
    const kind = { apiVersion: 'example.com/v1', kind: crd.spec.names.kind };
    await expect.poll(() => api.client.list(kind).catch(() => undefined)).toEqual([]);
  };

  test('the CRD accepts what zod accepts, with the same result, and refuses the rest', async () => {
    const shared = z.string().min(2).meta({ id: 'shared' });
    const cases = {
      count: [z.int().min(1).max(5), 1, 0, 6, 1.5, 'a'],
      share: [z.number().positive(), 0.5, 0],
      port: [z.union([z.int().min(1), z.string()]), 80, 'http', 0, true],
      level: [z.union([z.literal('a'), z.literal('b')]), 'a', 'c'],
      note: [z.string().max(1).nullable(), 'a', null, 'ab'],
      maybe: [z.union([z.boolean(), z.null()]), true, null, 'a'],
      secure: [z.url().regex(/^https:/), 'https://example.com', 'http://example.com'],
      step: [z.literal([1, 2]), 1, 3],
      name: [
        z
          .string()
          .startsWith('a')
          .regex(/\u00e9$/),
        'aé',
        'é',
        'a',
      ],
      when: [z.iso.datetime(), '2027-01-01T00:00:00Z', 'noon'],
      mail: [z.email(), 'a@example.com', 'a'],
      host: [z.hostname(), 'a.example.com', 'a b'],
      link: [z.url(), 'https://example.com', 'a b'],
      id: [z.uuid(), '123e4567-e89b-42d3-a456-426614174000', 'x'],
      net: [z.cidrv4(), '10.0.0.0/8', '10.0.0.0'],
      bytes: [z.base64(), 'YQ==', '!'],
      tags: [z.array(shared.describe('A tag.')).max(1).readonly(), ['ab'], ['a'], ['ab', 'cd']],
      limits: [z.record(z.string(), z.int()), { a: 1 }, { a: 'x' }],
      free: [z.unknown(), { a: [1] }, 'text'],
      loose: [z.looseObject({ a: z.string() }), { a: '', b: 1 }, {}],
      nested: [z.object({ keep: z.int().default(7) }), {}, { keep: 1, stray: true }],
    };
    const spec = z.object(Object.fromEntries(Object.entries(cases).map(([name, [field]]) => [name, field.optional()])));
    await install(build({ schema: z.object({ spec }) }));
    for (const [name, [, ...values]] of Object.entries(cases)) {
      for (const value of values) {
        const object = {
          apiVersion: base.apiVersion,
          kind: 'Backup',
          metadata: { name: 'b', namespace: 'default' },
          spec: { [name]: value },
        };
        const stored = await api.client
          .with({ dryRun: true })
          .create(object)
          .catch((error) => void expect(error.code).toBe(422));
        expect([name, value, stored?.spec]).toEqual([name, value, spec.safeParse(object.spec).data]);
      }
    }
  });

  test("a project's kinds become one CRD with its versions, status, columns and rules", async () => {
    const { crds } = await loadProject(
      writeProject({
        'hooks/kinds.ts': `import { defineKind, validate } from 'podless'; import * as z from 'zod';
          const spec = z.object({ size: z.int().describe('How big.') }).meta({ 'x-kubernetes-validations': [{ rule: 'self.size != 13' }] });
          const common = { kind: 'Policy', scope: 'Cluster', schema: z.object({ spec, status: z.object({}).optional() }) };
          export const V1 = defineKind({ ...common, apiVersion: 'example.com/v1', storage: true, shortNames: ['pol'], columns: [{ name: 'Size', jsonPath: '.spec.size' }] });
          export const hook = validate(defineKind({ ...common, apiVersion: 'example.com/v2', deprecated: 'use v1' }), () => {});`,
      }),
    );
    expect(crds.map(({ object }) => object.spec)).toMatchObject([
      {
        scope: 'Cluster',
        names: { plural: 'policies', shortNames: ['pol'] },
        versions: [
          { name: 'v1', storage: true, subresources: { status: {} }, additionalPrinterColumns: [{ type: 'integer' }] },
          { name: 'v2', storage: false, deprecationWarning: 'use v1' },
        ],
      },
    ]);
    expect(JSON.stringify(crds)).toContain('How big.');
    await install(crds[0].object);
    const policy = { apiVersion: 'example.com/v1', kind: 'Policy', metadata: { name: 'p' }, spec: { size: 13 } };
    await expect(api.client.create(policy)).rejects.toThrow('self.size != 13');
  });
});
