/** Reading, building and editing objects: the hook's own, and those of the request. */
import {
  and,
  call,
  either,
  equals,
  FALSE,
  has,
  isOneOf,
  isType,
  literal,
  not,
  or,
  rangeOf,
  select,
  type Term,
  TRUE,
} from './cel/terms.ts';
import type { Execution } from './execution.ts';
import { countOf, isFixed, itemAt, itemsOf, listOf, segmentOver, segmentsOfEach, single } from './lists.ts';
import {
  isJsonNull,
  isNullConstant,
  narrow,
  requireAscii,
  strictEquals,
  test,
  toText,
  unsupported,
} from './operators.ts';
import {
  booleanOf,
  choice,
  constant,
  integerOf,
  isSameValue,
  type JsonValue,
  type ListValue,
  type RecordValue,
  type Segment,
  someTurn,
  stringOf,
  termOf,
  UNDEFINED,
  type Value,
} from './values.ts';

/** Every object seems to have these, such as `constructor`. */
const inherited = Object.getOwnPropertyNames(Object.prototype);

export const recordOf = (run: Execution, fields: Record<string, Value> = {}): RecordValue => ({
  kind: 'record',
  fields: new Map(Object.entries(fields).map(([key, value]) => [key, { value, present: TRUE }])),
  spreads: [],
  lifetime: run.newLifetime(),
});

/** Applies an operation to each text that a property key can be. */
export const eachKey = (run: Execution, key: Value, operation: (key: Term) => Value): Value =>
  run.each(toText(run, key), (each) => operation(termOf(each, 'string') ?? unsupported(run, each, 'a computed key')));

function requireNotInherited(run: Execution, key: Term): void {
  if (key.op !== 'literal') run.callIf(isOneOf(key, inherited));
  else if (inherited.includes(key.value as string)) unsupported(run, UNDEFINED, `the inherited key ${key.value}`);
}

/** Reading from null throws, and text and lists have properties of their own. */
function requireMap(run: Execution, json: JsonValue): void {
  const { type } = json.schema;
  if (type !== 'map' && type !== 'any') unsupported(run, json, `a property of a ${type}`);
  run.callIf(type === 'any' ? not(isType(json.path, 'map')) : isJsonNull(json));
}

/** A field of a map that is known to be one, or to be absent. */
export function fieldOf(run: Execution, { path, schema }: JsonValue, key: Term): JsonValue {
  const name = key.op === 'literal' ? (key.value as string) : undefined;
  run.callIf(schema.differs?.(path, name) ?? FALSE);
  return { kind: 'json', path: select(path, key, schema.type === 'any'), schema: schema.child(name) };
}

function ownField(run: Execution, record: RecordValue, key: Term): { value: Value; present: Term } {
  run.read(record.lifetime);
  const named = key.op === 'literal' ? record.fields.get(key.value as string) : undefined;
  if (named) return named;
  let [value, present] = [UNDEFINED, FALSE];
  for (const { guard, source } of record.spreads) {
    const field = fieldOf(run, source, key);
    const isThere = and(guard, has(field.path));
    // An absent field reads as undefined by itself.
    value = choice(present === FALSE ? guard : isThere, field, value);
    present = or(present, isThere);
  }
  for (const [name, field] of key.op === 'literal' ? [] : record.fields) {
    const isNamed = equals(key, termOf(constant(name), 'string') ?? unsupported(run, record, 'ill-formed text'));
    value = choice(isNamed, field.value, value);
    present = either(isNamed, field.present, present);
  }
  return { value, present };
}

export function lengthOf(run: Execution, text: Term): Value {
  if (text.op === 'literal') return constant((text.value as string).length);
  requireAscii(run, text);
  return integerOf(call('size', text), not(equals(text, literal(''))));
}

/** Whether a field that may be text or a list is the latter. */
export const isJsonList = ({ path, schema }: JsonValue): Term =>
  schema.type === 'any' ? isType(path, 'list') : literal(schema.type === 'list');

function listProperty(run: Execution, list: ListValue | JsonValue, key: Value): Value {
  const name = key.kind === 'constant' ? key.value : undefined;
  const isArray = list.kind === 'json' || list.collection === 'Array';
  if (name === (isArray ? 'length' : 'size') && !(list.kind === 'list' && list.collection === 'Iterator'))
    return countOf(itemsOf(run, list));
  if (isArray && key.kind === 'position' && key.of && isSameValue(key.of.list, list)) return key.of.item;
  if (isArray && Number.isInteger(name) && Number(name) >= 0) return itemAt(run, itemsOf(run, list), Number(name));
  const last =
    key.kind === 'number' && key.term.op === '-' && key.term.arg(1).key === literal(1).key && key.term.arg(0);
  const count = last && countOf(itemsOf(run, list));
  if (isArray && last && last.op === 'size' && count && count.kind === 'number' && count.term.key === last.key) {
    return itemAt(run, itemsOf(run, list), -1);
  }
  return unsupported(run, key, 'a computed index');
}

function textProperty(run: Execution, text: Term, key: Value): Value {
  const name = key.kind === 'constant' ? key.value : undefined;
  if (name === 'length') return lengthOf(run, text);
  if (!Number.isInteger(name) || Number(name) < 0) return unsupported(run, key, 'this property of text');
  requireAscii(run, text);
  const index = Number(name);
  return choice(call('<', index, call('size', text)), stringOf(call('substring', text, index, index + 1)), UNDEFINED);
}

function jsonProperty(run: Execution, json: JsonValue, key: Value): Value {
  const { type } = json.schema;
  const isIndex =
    key.kind === 'constant'
      ? key.value === 'length' || typeof key.value === 'number'
      : /number|position/.test(key.kind);
  if (type === 'list' || type === 'string' || (type === 'any' && isIndex)) {
    return run.branch(
      isJsonList(json),
      () => listProperty(run, json, key),
      () => getProperty(run, narrow(run, json, 'string'), key),
    );
  }
  requireMap(run, json);
  return eachKey(run, key, (name) => {
    requireNotInherited(run, name);
    return fieldOf(run, json, name);
  });
}

export function getProperty(run: Execution, object: Value, key: Value): Value {
  if (key.kind === 'choice' && object.kind !== 'record') return run.each(key, (each) => getProperty(run, object, each));
  return run.each(object, (each) => {
    if (each.kind === 'unknown') return run.isLoading ? each : unsupported(run, each, '');
    if (each.kind === 'json') return jsonProperty(run, each, key);
    if (each.kind === 'list') return listProperty(run, each, key);
    if (each.kind === 'record') {
      return eachKey(run, key, (name) => {
        requireNotInherited(run, name);
        return ownField(run, each, name).value;
      });
    }
    return primitiveProperty(run, each, key);
  });
}

function primitiveProperty(run: Execution, value: Value, key: Value): Value {
  if (isNullConstant(value)) return run.giveUp();
  const text = termOf(value, 'string');
  return text ? textProperty(run, text, key) : unsupported(run, value, 'a property');
}

/** `key in object`, or with `own`, `Object.hasOwn`. */
export const hasProperty = (run: Execution, object: Value, key: Value, own: boolean): Term =>
  test(run, object, (each) =>
    test(run, toText(run, key), (text) => {
      const name = termOf(text, 'string') ?? unsupported(run, text, 'a computed key');
      if (!own) requireNotInherited(run, name);
      if (each.kind === 'record') return ownField(run, each, name).present;
      if (each.kind !== 'json') return unsupported(run, each, 'a test for a property');
      requireMap(run, each);
      return has(fieldOf(run, each, name).path);
    }),
  );

type Entry = (key: Value, value: () => Value) => Value;

function jsonEntries(run: Execution, json: JsonValue, entry: Entry): Segment {
  const { path, schema } = json;
  run.callIf(schema.differs?.(path) ?? FALSE);
  const untyped = schema.type === 'any';
  return segmentOver(rangeOf('keys', path, untyped), (key) =>
    entry(stringOf(key), () => ({ kind: 'json', path: select(path, key, untyped), schema: schema.child() })),
  );
}

/** An item for each of an object's own entries. */
export const entriesOf = (run: Execution, object: Value, entry: Entry): Segment[] =>
  segmentsOfEach(run, object, (each) => {
    if (each.kind === 'json') {
      requireMap(run, each);
      return [jsonEntries(run, each, entry)];
    }
    if (each.kind !== 'record') return unsupported(run, each, 'listing the keys of this value');
    run.read(each.lifetime);
    // Integer keys come first, as in any object.
    const named = Object.entries(Object.fromEntries(each.fields)).map(
      ([key, { value, present }]): Segment => ({ loops: [], guard: present, value: entry(constant(key), () => value) }),
    );
    const spread = each.spreads.map(({ guard, source }, index): Segment => {
      const segment = jsonEntries(run, source, entry);
      const key = segment.loops[0]?.variable as Term;
      const later = each.spreads
        .slice(index + 1)
        .map((next) => and(next.guard, has(fieldOf(run, next.source, key).path)));
      return { ...segment, guard: and(guard, not(or(isOneOf(key, [...each.fields.keys()]), ...later))) };
    });
    return [...named, ...spread].map((segment) => (spread.length > 0 ? { ...segment, isInterleaved: true } : segment));
  });

function setField(run: Execution, record: RecordValue, key: string, value: Value, when: Term): void {
  const before = ownField(run, record, literal(key));
  record.fields.set(key, { value: choice(when, value, before.value), present: or(when, before.present) });
}

/** The condition under which a record of the hook's own is written to here. */
function writeTo(run: Execution, record: RecordValue): Term {
  const { loops, guard } = run.write(record.lifetime);
  return loops.length > 0 ? unsupported(run, record, 'filling an object inside a loop') : guard;
}

/** Copies the fields of `source` into a record of the hook's own. */
export function spreadInto(run: Execution, record: RecordValue, source: Value): void {
  run.each(source, (each) => {
    const hasNoFields =
      each.kind === 'constant' ? typeof each.value !== 'string' || !each.value : each.kind === 'boolean';
    if (each.kind === 'json') spreadJson(run, record, each, writeTo(run, record));
    else if (each.kind === 'record') spreadRecord(run, record, each, writeTo(run, record));
    else if (!hasNoFields) unsupported(run, each, 'a spread of this value');
    return UNDEFINED;
  });
}

function spreadRecord(run: Execution, record: RecordValue, source: RecordValue, guard: Term): void {
  run.read(source.lifetime);
  if (source.spreads.length > 0 && record.fields.size > 0) unsupported(run, source, 'a spread of a spread');
  for (const [key, { value, present }] of [...source.fields]) setField(run, record, key, value, and(guard, present));
  record.spreads.push(...source.spreads.map((spread) => ({ ...spread, guard: and(guard, spread.guard) })));
}

function spreadJson(run: Execution, record: RecordValue, source: JsonValue, guard: Term): void {
  const { type } = source.schema;
  if (type === 'any') run.callIf(isType(source.path, 'string', 'list'));
  else if (type === 'list' || type === 'string')
    run.callIf(not(or(isJsonNull(source), type === 'string' ? strictEquals(run, source, constant('')) : FALSE)));
  if (type !== 'map' && type !== 'any') return;
  for (const key of [...record.fields.keys()]) {
    const field = fieldOf(run, source, literal(key));
    setField(run, record, key, field, and(guard, has(field.path)));
  }
  record.spreads.push({ guard, source });
}

function recordMatches(run: Execution, old: JsonValue, { fields, spreads }: RecordValue): Term {
  const { path, schema } = old;
  if ((schema.type !== 'map' && schema.type !== 'any') || spreads.some(({ source }) => !isSameValue(source, old)))
    return FALSE;
  const isMap = schema.type === 'any' ? isType(path, 'map') : not(isJsonNull(old));
  const matches = (): Term => {
    const otherKeys = jsonEntries(
      run,
      { ...old, schema: spreads.length > 0 ? { ...schema, differs: undefined } : schema },
      (key) => key,
    );
    const hasOthers = someTurn(otherKeys.loops, not(isOneOf(otherKeys.loops[0]?.variable as Term, [...fields.keys()])));
    const keepsOthers = spreads.length > 0 ? or(...spreads.map(({ guard }) => guard)) : not(hasOthers);
    const same = [...fields].map(([key, { value, present }]) => {
      const field = fieldOf(run, old, literal(key));
      return or(and(present, isUnchanged(run, field, value)), and(not(present), not(has(field.path))));
    });
    return and(keepsOthers, ...same);
  };
  return when(run, isMap, matches);
}

/** `condition && then()`, where `then` may call the function. */
function when(run: Execution, condition: Term, then: () => Term): Term {
  const result = run.branch(
    condition,
    () => booleanOf(then()),
    () => constant(false),
  );
  return termOf(result, 'boolean') as Term;
}

function listMatches(run: Execution, old: JsonValue, { segments }: ListValue): Term {
  const isList = and(isJsonList(old), not(isJsonNull(old)));
  return when(run, isList, () => {
    const [own] = itemsOf(run, old) as [Segment];
    const { range } = own.loops[0] as Segment['loops'][number];
    const itemOf = (path: Term): JsonValue => ({ ...(own.value as JsonValue), path });
    if (isFixed(segments)) {
      const isAsLong = equals(call('size', range), literal(segments.length));
      return when(run, isAsLong, () =>
        and(...segments.map(({ value }, index) => isUnchanged(run, itemOf(call('index', range, index)), value))),
      );
    }
    // The old list, mapped or filtered, and perhaps with items added that are not there this time.
    const kept = segments.find(({ loops }) => loops.length === 1 && loops[0]?.range.key === range.key);
    if (!kept) return FALSE;
    const pair = [itemOf(kept.loops[0]?.variable as Term), kept.value, { kind: 'boolean', term: kept.guard } as const];
    const tuple = listOf(run, pair.map(single));
    run.loop([{ loops: kept.loops, guard: TRUE, value: tuple }], (each) => {
      const [item, value, isKept] = (each as ListValue).segments.map((segment) => segment.value) as [
        JsonValue,
        Value,
        Value,
      ];
      run.callIf(not(when(run, termOf(isKept, 'boolean') as Term, () => isUnchanged(run, item, value))));
    });
    return not(or(...segments.filter((segment) => segment !== kept).map(({ loops, guard }) => someTurn(loops, guard))));
  });
}

function collectionMatches(run: Execution, old: JsonValue, value: RecordValue | ListValue): Term {
  run.read(value.lifetime);
  // It is now part of the request, so a later write to it would be an edit.
  if (value.lifetime.owner === run) value.lifetime.owner = undefined;
  if (value.kind === 'record') return recordMatches(run, old, value);
  return value.collection === 'Array' ? listMatches(run, old, value) : FALSE;
}

/** True only if writing `value` to a field of the request would leave it as it is. */
function isUnchanged(run: Execution, old: JsonValue, value: Value): Term {
  return test(run, value, (each) => {
    if (isSameValue(old, each)) return has(old.path);
    if (each.kind === 'record' || each.kind === 'list') return collectionMatches(run, old, each);
    const isComparable = each.kind === 'constant' || each.kind === 'json' || 'term' in each;
    return isComparable ? and(has(old.path), strictEquals(run, old, each)) : FALSE;
  });
}

/** An edit of the request calls the function, unless it changes nothing. */
function edit(run: Execution, json: JsonValue, key: Term, value: Value): void {
  if (json.schema.type === 'list') run.giveUp();
  requireMap(run, json);
  run.callIf(not(isUnchanged(run, fieldOf(run, json, key), value)));
}

export function setProperty(run: Execution, object: Value, key: Value, value: Value): void {
  const set = (target: Value, name: Term): Value => {
    requireNotInherited(run, name);
    if (target.kind === 'json') edit(run, target, name, value);
    else if (target.kind === 'constant') run.giveUp();
    else if (target.kind !== 'record' || name.op !== 'literal') unsupported(run, target, 'a write to a computed key');
    else setField(run, target, name.value as string, value, writeTo(run, target));
    return UNDEFINED;
  };
  run.each(object, (each) => eachKey(run, key, (name) => set(each, name)));
}

export function deleteProperty(run: Execution, object: Value, key: Value): void {
  run.each(object, (each) => {
    if (each.kind !== 'json') unsupported(run, each, 'delete');
    run.callIf(hasProperty(run, each, key, true));
    return UNDEFINED;
  });
}
