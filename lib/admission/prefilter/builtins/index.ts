/** The global functions, podless's own, and which table a method call goes to. */
import { and, call, FALSE, isType, literal, not, read, type Term, TRUE } from '../cel/terms.ts';
import type { Execution } from '../execution.ts';
import { itemAt, itemsOf, listOf, mapItems, single } from '../lists.ts';
import { entriesOf, getProperty, hasProperty, isJsonList, recordOf, setProperty, spreadInto } from '../objects.ts';
import {
  doubleOf,
  holdSameJson,
  isJsonNull,
  isNaNValue,
  isNullConstant,
  isNullish,
  isTruthy,
  less,
  narrow,
  strictEquals,
  test,
  toDouble,
  toNumber,
  toText,
  typeOf,
  unsupported,
} from '../operators.ts';
import { booleanOf, choice, constant, type JsonValue, termOf, UNDEFINED, type Value } from '../values.ts';
import { callListMethod } from './arrays.ts';
import { execPattern, testPattern } from './patterns.ts';
import { quantityAmount, quantityOrder, testQuantity } from './quantities.ts';
import { callStringMethod, eachOf } from './strings.ts';

/** Undefined if these arguments are not supported. */
type BuiltIn = (run: Execution, ...args: Value[]) => Value | undefined;

const withText = (run: Execution, value: Value, operation: (text: Term) => Value): Value =>
  run.each(toText(run, value), (each) => operation(termOf(each, 'string') ?? unsupported(run, each, 'parsing')));

/** `parseInt` and `parseFloat`, for text that starts with plain digits, or with a letter and so is no number. */
function parse(run: Execution, value: Value, digits: string, native: (text: string) => number): Value {
  if (value.kind === 'json' && value.schema.type === 'any') {
    return run.branch(
      isType(value.path, 'int'),
      () => doubleOf(toDouble(run, { kind: 'number', type: 'json', term: read(value.path, 0) })),
      () => parse(run, narrow(run, value, 'string'), digits, native),
    );
  }
  if (value.kind === 'choice') return run.each(value, (each) => parse(run, each, digits, native));
  return withText(run, value, (text) => {
    if (text.op === 'literal') return constant(native(text.value as string));
    const parsed = (): Value => {
      // What could go on as a number is left to the function: more digits, an exponent, or hexadecimal.
      run.callIf(not(call('matches', text, `^${digits}($|[^0-9.eExX]|Ei$${digits.includes('.') ? '' : '|[.]'})`)));
      return doubleOf(call('double', call('find', text, `^${digits}`)));
    };
    return run.branch(call('matches', text, '^([a-zA-HJ-Z]|$)'), () => constant(Number.NaN), parsed);
  });
}

const parseInteger: BuiltIn = (run, value = UNDEFINED, radix) =>
  !radix || (radix.kind === 'constant' && radix.value === 10)
    ? parse(run, value, '-?[0-9]{1,15}', (text) => Number.parseInt(text, radix && 10))
    : undefined;

const parseDecimal: BuiltIn = (run, value = UNDEFINED) =>
  parse(run, value, '-?[0-9]{1,15}(?:[.][0-9]{1,15})?', Number.parseFloat);

/** A test of a number that is false for anything else, and for which every number of the request but a fraction passes. */
const numberTest =
  (native: (value: unknown) => boolean, needsInteger = false): BuiltIn =>
  (run, value = UNDEFINED) =>
    run.each(value, (each) => {
      if (each.kind === 'constant') return constant(native(each.value));
      const isNumber = strictEquals(run, typeOf(run, each), constant('number'));
      if (needsInteger && each.kind === 'json') run.callIf(isType(each.path, 'double'));
      if (needsInteger && each.kind === 'number' && each.type !== 'int') {
        run.callIf(not(call('matches', call('string', each.term), '^-?[0-9]+$')));
      }
      return booleanOf(and(literal(native(1)), isNumber));
    });

/** As `Number()` gives it, and so never a bigint. */
const plainNumber = (run: Execution, value: Value): Value =>
  run.each(toNumber(run, value), (each) =>
    each.kind === 'number' && each.type === 'json' ? doubleOf(toDouble(run, each)) : each,
  );

function extreme(run: Execution, args: Value[], isMax: boolean): Value | undefined {
  const better = ([a = UNDEFINED, b = UNDEFINED]: Value[]): Value => {
    if (isNaNValue(a) || isNaNValue(b)) return constant(Number.NaN);
    const [ifLess, otherwise] = isMax ? [b, a] : [a, b];
    return choice(termOf(less(run, a, b, false), 'boolean') as Term, ifLess, otherwise);
  };
  if (args.length === 0) return undefined;
  return args.map((arg) => plainNumber(run, arg)).reduce((best, next) => eachOf(run, [best, next], better));
}

/** With no schema only primitives are compared, since CEL would take -0.0 inside a map for 0. */
const deepEquals: BuiltIn = (run, ...args) =>
  eachOf(run, args, ([a = UNDEFINED, b = UNDEFINED]) => {
    if (a.kind === 'json' && b.kind === 'json') {
      if (a.schema.type === 'any') run.callIf(isType(a.path, 'map', 'list', 'double'));
      if (b.schema.type === 'any') run.callIf(isType(b.path, 'map', 'list', 'double'));
      return booleanOf(holdSameJson(a, b));
    }
    const isExact = (value: Value): boolean =>
      value.kind === 'string' || (value.kind === 'constant' && typeof value.value !== 'number');
    return isExact(a) || isExact(b)
      ? booleanOf(strictEquals(run, a, b))
      : unsupported(run, a, 'this use of isDeepStrictEqual()');
  });

/** For a function that is supported only on constants. */
const folding =
  (native: (...args: number[]) => number): BuiltIn =>
  (_, ...args) =>
    args.every((arg) => arg.kind === 'constant')
      ? constant(native(...args.map(({ value }) => Number(value))))
      : undefined;

function assign(run: Execution, target: Value = UNDEFINED, ...sources: Value[]): Value {
  return run.each(target, (each) => {
    for (const source of sources) {
      if (each.kind === 'record') spreadInto(run, each, source);
      else {
        const entries = entriesOf(run, source, (key, value) => listOf(run, [key, value()].map(single)));
        run.loop(entries, (entry) =>
          setProperty(run, each, getProperty(run, entry, constant(0)), getProperty(run, entry, constant(1))),
        );
      }
    }
    return each.kind === 'record' || each.kind === 'json' ? each : unsupported(run, each, 'Object.assign()');
  });
}

function fromEntries(run: Execution, entries: Value = UNDEFINED): Value | undefined {
  const [record, segments] = [recordOf(run), itemsOf(run, entries)];
  run.loop(segments, (entry) => {
    const pair =
      entry.kind === 'list' && entry.collection === 'Array'
        ? itemsOf(run, entry)
        : unsupported(run, entry, 'this entry');
    setProperty(run, record, itemAt(run, pair, 0), itemAt(run, pair, 1));
  });
  return record;
}

const collection =
  (name: 'Set' | 'Map'): BuiltIn =>
  (run, items = UNDEFINED) => {
    const given = choice(isNullish(run, items), listOf(run, []), items);
    // A Map copies each entry.
    const copy = (entry: Value): Value =>
      entry.kind === 'list' && entry.collection === 'Array'
        ? listOf(run, itemsOf(run, entry))
        : unsupported(run, entry, 'this entry');
    return listOf(run, name === 'Map' ? mapItems(run, itemsOf(run, given), copy) : itemsOf(run, given), name);
  };

function regExp(run: Execution, source: Value = UNDEFINED, flags: Value = constant('')): Value | undefined {
  if (source.kind !== 'constant' || flags.kind !== 'constant' || typeof source.value !== 'string') return undefined;
  try {
    return { kind: 'pattern', regExp: new RegExp(source.value, flags.value as string) };
  } catch {
    return run.giveUp();
  }
}

export const awaited = (run: Execution, value: Value): Value =>
  run.each(value, (each) => {
    if (each.kind === 'unknown' || (each.kind === 'record' && each.fields.has('then')))
      return unsupported(run, each, 'await');
    return each.kind === 'promise' ? awaited(run, each.value) : each;
  });

/** The definition that `validate` or `mutate` returns, of which only the code matters here. */
const defineHook: BuiltIn = (run, ...args) => recordOf(run, { run: args.at(-1) ?? UNDEFINED });

const builtIns: Record<string, BuiltIn> = {
  'podless.validate': defineHook,
  'podless.mutate': defineHook,
  'podless.deny': () => ({ kind: 'finding' }),
  'podless.warn': () => ({ kind: 'finding' }),
  'podless.isQuantity': testQuantity,
  'podless.parseQuantity': quantityAmount,
  'podless.compareQuantities': quantityOrder,
  'node:util.isDeepStrictEqual': deepEquals,
  Boolean: (run, value = UNDEFINED) => booleanOf(isTruthy(run, value)),
  String: (run, value = constant('')) => toText(run, value),
  Number: (run, value = constant(0)) => plainNumber(run, value),
  parseInt: parseInteger,
  parseFloat: parseDecimal,
  'Number.parseInt': parseInteger,
  'Number.parseFloat': parseDecimal,
  'Number.isNaN': numberTest(Number.isNaN),
  'Number.isFinite': numberTest(Number.isFinite),
  'Number.isInteger': numberTest(Number.isInteger, true),
  isNaN: (run, value = UNDEFINED) => numberTest(Number.isNaN)(run, toNumber(run, value)),
  'Math.max': (run, ...args) => extreme(run, args, true),
  'Math.min': (run, ...args) => extreme(run, args, false),
  'Math.pow': folding(Math.pow),
  'Math.floor': folding(Math.floor),
  'Math.ceil': folding(Math.ceil),
  'Math.round': folding(Math.round),
  'Object.keys': (run, object = UNDEFINED) =>
    listOf(
      run,
      entriesOf(run, object, (key) => key),
    ),
  'Object.values': (run, object = UNDEFINED) =>
    listOf(
      run,
      entriesOf(run, object, (_, value) => value()),
    ),
  'Object.entries': (run, object = UNDEFINED) =>
    listOf(
      run,
      entriesOf(run, object, (key, value) => listOf(run, [key, value()].map(single))),
    ),
  'Object.hasOwn': (run, object = UNDEFINED, key = UNDEFINED) => booleanOf(hasProperty(run, object, key, true)),
  'Object.assign': assign,
  'Object.fromEntries': fromEntries,
  // Only while loading: nothing made then can be written to by a hook anyway.
  'Object.freeze': (run, value) => (run.isLoading ? value : undefined),
  'Array.isArray': (run, value = UNDEFINED) =>
    booleanOf(
      test(run, value, (each) => {
        if (each.kind === 'json') return and(isJsonList(each), not(isJsonNull(each)));
        if (each.kind === 'unknown') return unsupported(run, each, '');
        return each.kind === 'list' && each.collection === 'Array' ? TRUE : FALSE;
      }),
    ),
  'Array.from': (run, items = UNDEFINED, map) => (map ? undefined : listOf(run, itemsOf(run, items))),
  // It throws on a bigint.
  'JSON.stringify': (run, value = UNDEFINED, ...rest) =>
    rest.length > 0
      ? undefined
      : run.each(value, (each) => {
          if (each.kind === 'constant') return constant(JSON.stringify(each.value));
          return each.kind === 'json' && each.schema.isPlain()
            ? { kind: 'text', json: each }
            : unsupported(run, each, 'JSON.stringify() of what may hold a bigint');
        }),
  'Promise.all': (run, items = UNDEFINED) => ({
    kind: 'promise',
    value: listOf(
      run,
      mapItems(run, itemsOf(run, items), (item) => awaited(run, item)),
    ),
  }),
  'Promise.resolve': (_, value = UNDEFINED) => ({ kind: 'promise', value }),
  'new Set': collection('Set'),
  'new Map': collection('Map'),
  'new RegExp': regExp,
  RegExp: regExp,
  // A hook makes one in order to throw it.
  'new Error': (run) => run.giveUp(),
};

const constants: Record<string, Value> = {
  undefined: UNDEFINED,
  NaN: constant(Number.NaN),
  Infinity: constant(Number.POSITIVE_INFINITY),
  'Number.NaN': constant(Number.NaN),
  'Number.POSITIVE_INFINITY': constant(Number.POSITIVE_INFINITY),
  'Number.MAX_SAFE_INTEGER': constant(Number.MAX_SAFE_INTEGER),
};

/** The globals whose members the table names. */
export const namespaces: ReadonlySet<string> = new Set([
  ...['Object', 'Array', 'String', 'Number', 'Boolean', 'Math', 'JSON', 'Promise', 'Set', 'Map', 'RegExp'],
  ...['parseInt', 'parseFloat', 'isNaN'],
]);

/** A global or one of its members, such as `Object.keys`. Undefined if it is not modelled. */
export function builtInNamed(name: string): Value | undefined {
  if (Object.hasOwn(constants, name)) return constants[name];
  return Object.hasOwn(builtIns, name) || namespaces.has(name) ? { kind: 'function', name } : undefined;
}

export function callBuiltIn(run: Execution, name: string, args: Value[]): Value {
  const result = Object.hasOwn(builtIns, name) ? builtIns[name]?.(run, ...args) : undefined;
  return result ?? unsupported(run, UNDEFINED, `this use of ${name}()`);
}

/** Of the methods that a field with no schema may be asked for, those that only text has. */
const isOnlyOfText = (name: string): boolean => name in String.prototype && !(name in Array.prototype);

function callPatternMethod(run: Execution, pattern: RegExp, name: string, [value = UNDEFINED]: Value[]): Value {
  if (name !== 'test' && name !== 'exec') return unsupported(run, UNDEFINED, `${name}() of a regular expression`);
  return withText(run, value, (text) => {
    if (text.op !== 'literal' || pattern.global || pattern.sticky) {
      return name === 'test' ? booleanOf(testPattern(run, pattern, text)) : execPattern(run, pattern, text);
    }
    const match = pattern.exec(text.value as string);
    if (name === 'test' || !match) return constant(name === 'test' ? Boolean(match) : null);
    return listOf(
      run,
      match.map((group) => single(constant(group))),
    );
  });
}

function callJsonMethod(run: Execution, json: JsonValue, name: string, args: Value[]): Value {
  const asText = (): Value => run.each(narrow(run, json, 'string'), (each) => callMethod(run, each, name, args));
  if (isOnlyOfText(name)) return asText();
  const isList = json.schema.type === 'any' && !(name in String.prototype) ? TRUE : isJsonList(json);
  return run.branch(isList, () => callListMethod(run, json, name, args), asText);
}

/** The receiver is one value, and not a choice. */
export function callMethod(run: Execution, receiver: Value, name: string, args: Value[]): Value {
  if (name === 'hasOwnProperty') {
    run.callIf(hasProperty(run, receiver, constant(name), true));
    return booleanOf(hasProperty(run, receiver, args[0] ?? UNDEFINED, true));
  }
  if (receiver.kind === 'record') return run.invoke(getProperty(run, receiver, constant(name)), args);
  if (receiver.kind === 'list') return callListMethod(run, receiver, name, args);
  if (receiver.kind === 'pattern') return callPatternMethod(run, receiver.regExp, name, args);
  if (receiver.kind === 'json') return callJsonMethod(run, receiver, name, args);
  if (termOf(receiver, 'string')) return callStringMethod(run, receiver, name, args);
  if (receiver.kind === 'number' && name === 'toString' && args.length === 0) return toText(run, receiver);
  return isNullConstant(receiver) ? run.giveUp() : unsupported(run, receiver, `${name}()`);
}
