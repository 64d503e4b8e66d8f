import { join } from 'node:path';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { InputError } from '../../lib/core/errors.ts';
import { canonicalJson, parseJson } from '../../lib/core/json.ts';
import { clusterPrograms } from '../../lib/core/programs.ts';
import { maxNesting } from '../../lib/core/yaml/documents.ts';
import { parseYaml, printYaml } from '../../lib/core/yaml/index.ts';
import { exec } from '../support/cli.ts';
import { jsonRecord } from '../support/json.ts';

const read = (text: string) => parseYaml(text, 'a.yaml').map(({ value }) => value);

const header = 'apiVersion: example.com/v1\nkind: Sample\nmetadata: { name: sample }\n';

/** The fields that follow the header, as kubectl reads them, or undefined if it refuses them. */
async function byKubectl(fields: string) {
  const args = ['label', '--local', '-f-', '-ojson', 'read=yes'];
  const { code, stdout } = await exec(join(await clusterPrograms(), 'kubectl'), args, { input: header + fields });
  return code === 0 ? withoutHeader(parseJson(stdout)) : undefined;
}

const withoutHeader = ({ apiVersion: _version, kind: _kind, metadata: _metadata, ...fields }) => fields;
const byUs = (fields: string) => withoutHeader(read(header + fields)[0]);

/** Compared as JSON text, which tells 1 from "1" and keeps every digit. */
async function disagreements(scalars: string[], line = (scalar) => scalar) {
  const text = scalars.map((scalar, index) => `v${index}: ${line(scalar)}\n`).join('');
  const [theirs, ours] = [await byKubectl(text), byUs(text)];
  return scalars
    .map((scalar, index) => ({
      scalar,
      kubectl: canonicalJson(theirs[`v${index}`]),
      podless: canonicalJson(ours[`v${index}`]),
    }))
    .filter(({ kubectl, podless }) => kubectl !== podless);
}

const scalars =
  `0644 0400 0o644 0O17 08 019 00 0 -0 +1 -012 0x1F 0X1f -0x1F 0b101 -0b101 0B1 1_000 1__0 _1 1_ 0x_1 0_7 +_1
  1.0 1. .5 -.5 +.5e1 1e3 1E+3 1e 1.5_5 .5_5 ._5 1e400 1e21 0.1e-7 1.2.3 1,000 12:30 190:20:30 2024-01-01 2024-01-01T00:00:00Z
  9007199254740993 -9223372036854775808 9223372036854775807 1e18 123456789012345678901234567890 0xFFFFFFFFFFFFFFFFF
  yes Yes YES yEs no on On off OFF y Y n N true True tRue false null Null NULL nULL ~ = <<a inf nan .Infinity 1Gi 100m`.split(
    /\s+/,
  );

describe('agrees with kubectl', () => {
  it('on plain scalars', async () => {
    expect(await disagreements([...scalars, '', '<<'])).toEqual([]);
  });

  it('on anything that looks like a number', async () => {
    const unit = fc.constantFrom(...'0011789_.+-eExXobf');
    const samples = await fc.sample(fc.string({ unit, minLength: 1, maxLength: 6 }), 4000);
    expect(await disagreements(samples.filter((sample) => sample !== '-'))).toEqual([]);
  });

  it('on keys that are not text', async () => {
    const keys = [
      '1',
      '0644',
      '0x10',
      '1.50',
      '1e3',
      'on',
      'No',
      '2024-01-01',
      '9007199254740993',
      '__proto__',
      '"<<"',
    ];
    expect(await disagreements(keys, (key) => `{ ${key}: a }`)).toEqual([]);
  });

  it.each([
    ['a repeated key', 'a: 1\na: 2'],
    ['aliases', 'a: &x { b: [1] }\nc: *x\nd: &x 2\ne: *x'],
    ['a merge before its overrides', 'a: &x { b: 1, c: 1 }\nd: { <<: *x, b: 2 }'],
    ['a merge after its overrides', 'a: &x { b: 1, c: 1 }\nd: { b: 2, <<: *x }'],
    ['a merge of several', 'a: &x { b: 1 }\nc: &z { b: 2, d: 2 }\ne: { <<: [*x, *z] }'],
    ['two merges', 'a: &x { b: 1 }\nc: &z { b: 2, d: 2 }\ne: { <<: *x, <<: *z }'],
    [
      'tags',
      'a: !!str 1\nb: !!int "2"\nc: !!float 3\nd: !!binary aGk=\ne: !!null ""\nf: !!bool yes\ng: !!map {}\nh: !!seq []',
    ],
    ['a timestamp tag', 'a: !!timestamp 2024-01-01'],
    ['<< as a value', 'a: [<<]'],
    ['block scalars', 'a: |\n  x\n\n  y\nb: >-\n  x\n  y\n\n   z\nc: |+\n  x\n\nd: |2\n    x\n'],
    ['a block scalar at the end of a file with no last newline', 'a: |\n  x'],
    ['escapes', String.raw`a: "\t\x41\u00e9\U0001F600\0\e\N\_\ \"\\"`],
    ['a doubled quote', "a: 'it''s'"],
    ['folded plain and quoted text', 'a: x\n  y\n\n  z\nb: "x\n  y \\\n  z"'],
    ['CRLF', 'a: |\r\n  x\r\n  y\r\nb: "x\r\n  y"\r\n'],
    ['flow collections that are not indented', 'a:\n  b: [\n  1,\n  2\n  ]\n  c: {\n"d": 1\n}'],
    ['quoted text that is not indented', 'a:\n  b: "x\n  y"\n  c: \'x\ny\''],
    ['tabs as separators', 'a:\t1\nb: x\ty\t# c\n'],
    ['colons and hashes in plain text', 'a: http://x:80/#y\nb: [x:y, "c":1]\nc: a #b'],
    ['a comment right after a quote', 'a: "x"# b\nc: [1]# d'],
    ['explicit keys', '? a\n: 1\n? b\n'],
  ])('on %s', async (_what, text) => {
    expect(canonicalJson(byUs(text))).toBe(canonicalJson(await byKubectl(text)));
  });

  it.each([
    'a: .inf',
    'a: .nan',
    'a: *nowhere',
    'a: [1',
    'a: b: c',
    'a:\n\tb: 1',
    '~: 1',
    '[a]: 1',
    'a: &x [*x]',
    'a: !!int x',
    'a: @b',
  ])('in refusing %j', async (text) => {
    expect(await byKubectl(text)).toBeUndefined();
    expect(() => byUs(text)).toThrow(/^a\.yaml/);
  });

  it('on what podless prints', async () => {
    const value = { texts: [...scalars, '<<', ''], samples: await fc.sample(jsonRecord, 100) };
    expect(canonicalJson(await byKubectl(printYaml(value)))).toBe(canonicalJson(value));
  });
});

describe('streams', () => {
  it('splits at any separator, skips empty documents, and knows where each starts', () => {
    const text = '\ufeff# top\n---\na: 1\n--- # second\nb: 2\n---  \n\n---\r\nc: 3\n...\n---\n';
    expect(parseYaml(text, 'a.yaml')).toMatchObject([
      { value: { a: 1 }, line: 3 },
      { value: { b: 2 }, line: 5 },
      { value: { c: 3 }, line: 9 },
    ]);
  });

  it('reads JSON that is indented with tabs, and a line of any length', () => {
    const value = { a: ['x'.repeat(200_000), { b: '\u{1F600}/' }] };
    expect(read(JSON.stringify(value, null, '\t'))).toEqual([value]);
    expect(read(String.raw`{"a":"\ud83d\ude00\/"}`)).toEqual([{ a: '\u{1F600}/' }]);
  });

  it('names the place of a fault, and quotes nothing of the file', () => {
    expect(() => read('a: 1\n---\npassword: "hunter2\n')).toThrow(/^a\.yaml:\d+:\d+: (?!.*hunter2)/s);
  });

  it('names the line of a bracket that is never closed, in a later document', () => {
    expect(() => read('a: 1\n---\nb: [1,\nc: 2,\nd: 3\n')).toThrow('a.yaml:4:');
  });

  it('refuses a tag that it does not know, where kubectl would drop it', () => {
    expect(() => read('a: !Ref b')).toThrow('a.yaml:1:4: unknown scalar tag');
  });

  it('names a no-break space or a code fence that was pasted along', () => {
    expect(() => read('a:\u00a01\nb: 2')).toThrow('line 1 has a no-break space');
    expect(() => read('```yaml\na: 1\n```')).toThrow('line 1 has ```');
  });

  it('reads a directive', () => {
    expect(read('# top\n%YAML 1.1\n---\na: 1\n---\nb: 2')).toEqual([{ a: 1 }, { b: 2 }]);
  });

  it('gives each alias its own copy', () => {
    const [{ a, b }] = read('a: &x {}\nb: *x');
    expect(a).not.toBe(b);
  });
});

describe('limits', () => {
  it('refuses deep nesting', () => {
    const nested = (depth) => '['.repeat(depth) + ']'.repeat(depth);
    expect(read(nested(maxNesting - 1))).toHaveLength(1);
    expect(() => read(nested(100_000))).toThrow(/a\.yaml:1:\d+: nesting/);
  });

  it('refuses aliases that stand for too much', () => {
    const levels = Array.from(
      { length: 12 },
      (_, level) => `l${level + 1}: &l${level + 1} [${Array(9).fill(`*l${level}`)}]`,
    );
    expect(() => read(['l0: &l0 x', ...levels].join('\n'))).toThrow('aliases expand to over');
    expect(() => read(`a: &a ${'x'.repeat(1_000_000)}\nb: [${Array(100).fill('*a')}]`)).toThrow(
      'aliases expand to over',
    );
  });
});

describe('laws', () => {
  it('reads what it prints', async () => {
    const value = fc.oneof(
      jsonRecord,
      fc.dictionary(fc.string(), fc.string({ unit: 'binary' }), { noNullPrototype: true }),
    );
    await fc.assert(
      fc.property(value, (each) => {
        expect(canonicalJson(read(printYaml(each)))).toBe(canonicalJson([each]));
      }),
    );
  });

  it('gives JSON or an InputError for any text', async () => {
    const unit = fc.constantFrom(...'a1: \n\n-[]{},"\'#|>?!%\t\r\\', '&x ', '*x ', '<<: ', '---\n', '!!int ', '\0');
    await fc.assert(
      fc.property(fc.string({ unit, maxLength: 30 }), (text) => {
        let outcome;
        try {
          outcome = read(text);
        } catch (error) {
          return void expect(error).toBeInstanceOf(InputError);
        }
        expect(canonicalJson(parseJson(canonicalJson(outcome)))).toBe(canonicalJson(outcome));
      }),
      { numRuns: 3000 },
    );
  });
});
