/** Objects that differ from a good one in one place. */
import { cloneJson, isRecord, printJson } from '../../lib/core/json.ts';
import { builtInKind } from '../../lib/schema/built-in/kinds.ts';
import { fieldsOf, scalars, unions } from '../../lib/schema/built-in/types.ts';

const everyType = ['three', '3', 3, 1.5, true, {}, { a: 'b' }, [], ['a'], [{}], 2 ** 31, 2n ** 63n];

const oddValues = {
  number: [-1, 0, 1, 7, 101, 600, 70_000],
  boolean: [true, false],
  string: [
    ...['', 'a', 'Bad value!', 'UPPER', 'a.b', '1a', 'a/b', '../a', '/a', 'a'.repeat(64), '0%', '200%', 'None', 'é'],
    ...[
      'Mi',
      ' 1 ',
      '1GB',
      '1e3',
      '-1',
      '9Ei',
      '1.0001',
      'YQ',
      'YQ==\n',
      '2025-02-30T09:30:00Z',
      '2025-01-31t09:30:00z',
    ],
    ...['2025-01-31T9:30:00.5+01:00', '2025-01-31', '010.0.0.1', '::ffff:1.2.3.4', '::/129', '3 days', 'a@b', 'a:b'],
  ],
};

/** Each value below the object, as its path. */
function pathsIn(value, path = []) {
  if (typeof value !== 'object' || value === null) return [];
  const keys = Array.isArray(value) ? [...value.keys()] : Object.keys(value);
  return keys.flatMap((key) => [[...path, key], ...pathsIn(value[key], [...path, key])]);
}

const valueAt = (object, path) => path.reduce((value, key) => value[key], object);

function change(object, sort, path, what, edit) {
  return {
    sort,
    name: `${object.kind} ${object.metadata.name ?? ''}: ${path.join('.')} ${what}`,
    make() {
      const copy = cloneJson(object);
      edit(valueAt(copy, path.slice(0, -1)), path.at(-1));
      return copy;
    },
  };
}

export const set = (object, sort, path, value) =>
  change(object, sort, path, `= ${printJson(value)}`, (parent, key) => (parent[key] = value));

const remove = (parent, key) => (Array.isArray(parent) ? parent.splice(key, 1) : delete parent[key]);

function changesAt(object, path) {
  const value = valueAt(object, path);
  const key = path.at(-1);
  const spellings = typeof key === 'string' ? new Set([key.toLowerCase(), `${key}s`, key.slice(1), `${key}!`]) : [];
  const rename = (spelling) => (parent) => {
    delete parent[key];
    parent[spelling] = value;
  };
  return [
    ...[...spellings]
      .filter((each) => each !== key)
      .map((each) => change(object, 'misspelt', path, `as ${each}`, rename(each))),
    ...everyType.map((other) => set(object, 'retyped', path, other)),
    ...(oddValues[typeof value] ?? []).map((other) => set(object, 'odd value', path, other)),
    set(object, 'missing', path, null),
    change(object, 'missing', path, 'removed', remove),
    ...(typeof key === 'number' ? [change(object, 'odd value', path, 'twice', (list) => list.push(value))] : []),
  ];
}

// The file reader refuses faults in these before any schema is asked, and kubectl clears resourceVersion.
const isRead = (path) =>
  !/^(apiVersion|kind|metadata|metadata\.(name|generateName|namespace|resourceVersion))$/.test(path.join('.'));

export const changesOf = (object) => [
  ...pathsIn(object)
    .filter(isRead)
    .flatMap((path) => changesAt(object, path)),
  ...oddValues.string.slice(1).map((name) => set(object, 'odd value', ['metadata', 'name'], name)),
];

/** Each field that a built-in object could have and does not, with a value of each type. */
export function additionsTo(object, minor) {
  function below(type, path) {
    const value = valueAt(object, path);
    if (scalars.has(type) || unions.has(type) || typeof value !== 'object' || value === null) return [];
    if (/^[[{]/.test(type)) return Object.keys(value).flatMap((key) => below(type.slice(2), [...path, key]));
    return [...fieldsOf(type, minor)].flatMap(([name, own]) => {
      if (name in value) return below(own, [...path, name]);
      if (!isRead([...path, name])) return [];
      return ['a', 1, true, {}, ['a'], [{}]].map((added) => set(object, 'added', [...path, name], added));
    });
  }
  return below(builtInKind(object, minor).type, []);
}

/** A value in the shape of a CRD's schema, with every required field and some others. It may break other rules. */
export function exampleOf(schema, random, depth = 0) {
  const pick = (values) => values[Math.floor(random() * values.length)];
  if (schema.enum) return pick(schema.enum);
  if (schema.type === 'array') return pick([[0], [0], [0, 1]]).map(() => exampleOf(schema.items, random, depth));
  if (schema.type === 'boolean') return pick([true, false]);
  if (schema.type === 'string') {
    const texts = ['a', 'b', '/a', '10s', 'example.com/a', '1', 'https://example.com', 'HTTP', '2025-01-31T09:30:00Z'];
    const fitting = texts.filter((text) => RegExp(schema.pattern?.replace(/\(\?i\)/g, '') ?? '').test(text));
    return schema.format === 'date-time' ? texts.at(-1) : (pick(fitting.slice(0, 3)) ?? 'a');
  }
  if (schema.type !== 'object') return schema.minimum ?? 1;
  if (isRecord(schema.additionalProperties)) return { a: exampleOf(schema.additionalProperties, random, depth + 1) };
  const fields = Object.entries(schema.properties ?? {});
  const chosen = fields.filter(([name]) => schema.required?.includes(name) || random() < 3 / (fields.length + depth));
  return Object.fromEntries(chosen.map(([name, field]) => [name, exampleOf(field, random, depth + 1)]));
}
