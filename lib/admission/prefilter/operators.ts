/** JavaScript's operators and conversions, where they agree with CEL's. Where they might not, the function is called. */
import {
  and,
  call,
  either,
  equals,
  FALSE,
  has,
  ifElse,
  isNull,
  isType,
  literal,
  NULL,
  not,
  or,
  read,
  type Term,
  TRUE,
} from './cel/terms.ts';
import type { Execution } from './execution.ts';
import {
  booleanOf,
  choice,
  constant,
  integerOf,
  type JsonValue,
  type NumberValue,
  stringOf,
  termOf,
  UNDEFINED,
  unknown,
  type Value,
} from './values.ts';

/** Calls the function for a use of `value` that is not modelled. */
export function unsupported(run: Execution, value: Value, construct: string): never {
  if (value.kind === 'unknown') return run.giveUp(value.obstacle);
  if (value.kind === 'promise') return run.giveUp({ construct: 'a promise that is not awaited', hint: 'await it' });
  const hint = 'return before this line for objects that comply, or see docs/prefilter.md for what compiles';
  return run.giveUp({ construct: value.kind === 'text' ? `${construct} on text that was built` : construct, hint });
}

/** `Execution.each` for a Boolean result. */
export const test = (
  run: Execution,
  value: Value,
  predicate: (value: Exclude<Value, { kind: 'choice' }>) => Term,
): Term =>
  termOf(
    run.each(value, (each) => booleanOf(predicate(each))),
    'boolean',
  ) as Term;

/** Only a field can be null in an object that has a schema; the object itself and a list's items cannot. */
export const isJsonNull = ({ path, schema }: JsonValue): Term =>
  path.op !== 'select' && schema.type !== 'any' ? FALSE : isNull(path);

export const isNullish = (run: Execution, value: Value): Term =>
  test(run, value, (each) => {
    if (each.kind === 'unknown' || (each.kind === 'text' && each.json)) return unsupported(run, each, 'a test');
    if (each.kind === 'json') return isJsonNull(each);
    return literal(each.kind === 'constant' && (each.value ?? null) === null);
  });

function isJsonTruthy(json: JsonValue): Term {
  const { path, schema } = json;
  if (schema.type === 'boolean') return equals(read(path), TRUE);
  const falsy = { string: [''], integer: [0], any: [false, '', 0], map: [], list: [] }[schema.type];
  return not(or(isJsonNull(json), ...falsy.map((value) => equals(read(path), literal(value)))));
}

const hasText = (term: Term): boolean =>
  term.op === 'concat' ? term.args.some(hasText) : term.op === 'literal' && term.value !== '';

export const isTruthy = (run: Execution, value: Value): Term =>
  test(run, value, (each) => {
    switch (each.kind) {
      case 'constant':
        return literal(Boolean(each.value));
      case 'boolean':
        return each.term;
      case 'string':
        return hasText(each.term) ? TRUE : not(equals(each.term, literal('')));
      case 'number':
        return not(numbersCompare(run, '==', each, constant(0)));
      case 'json':
        return isJsonTruthy(each);
      default:
        return isOpaque(each) && !(each.kind === 'text' && each.nonEmpty) ? unsupported(run, each, 'a test') : TRUE;
    }
  });

const isOpaque = ({ kind }: Value): boolean => kind === 'text' || kind === 'unknown' || kind === 'position';

const celTypes = { string: ['string'], boolean: ['bool'], number: ['int', 'double'] };

/** A field as undefined or a primitive of its schema's type, or with no schema of the `expected` one. */
export function narrow(run: Execution, json: JsonValue, expected: keyof typeof celTypes): Value {
  const { path, schema } = json;
  if (schema.type === 'map' || schema.type === 'list')
    return unsupported(run, json, `a ${schema.type} used as a ${expected}`);
  const type = { any: expected, integer: 'number', string: 'string', boolean: 'boolean' }[
    schema.type
  ] as typeof expected;
  if (schema.type === 'any') run.callIf(and(has(path), not(isType(path, ...celTypes[type]))));
  else if (path.op === 'select') run.callIf(equals(read(path, ''), NULL));
  const present = {
    string: stringOf(read(path, '')),
    boolean: booleanOf(equals(read(path), TRUE)),
    number: { kind: 'number', type: 'json', term: read(path, 0) } as const,
  };
  return choice(has(path), present[type], UNDEFINED);
}

/** Lengths, order, case and white space mean the same in both languages only for ASCII. */
export function requireAscii(run: Execution, text: Term): void {
  if (text.op === 'lowerAscii' || text.op === 'upperAscii' || text.op === 'trim') return;
  if (text.op !== 'literal') run.callIf(call('matches', text, '[^\\t\\n -~]'));
  else if (/[^\t\n -~]/.test(text.value as string)) unsupported(run, UNDEFINED, 'measuring text that is not ASCII');
}

const isSafe = (number: number): boolean => Math.abs(number) <= Number.MAX_SAFE_INTEGER;

const isBeyond = (term: Term, bound: number): Term => or(call('<', bound, term), call('<', term, -bound));

export function toDouble(run: Execution, number: Value): Term {
  if (number.kind === 'constant') return call('double', number.value as number);
  const { term, type } = number as NumberValue;
  if (type === 'json') run.callIf(isBeyond(term, Number.MAX_SAFE_INTEGER));
  return type === 'double' ? term : call('double', term);
}

export const doubleOf = (term: Term): Value => ({ kind: 'number', type: 'double', term });

export const isNaNValue = (value: Value): boolean => value.kind === 'constant' && Number.isNaN(value.value);

/** A number's term, if it can stand beside an integer. */
export function integerTerm(number: Value): Term | undefined {
  if (number.kind === 'number') return number.type === 'double' ? undefined : number.term;
  return number.kind === 'constant' && Number.isSafeInteger(number.value) ? literal(number.value as number) : undefined;
}

function numbersCompare(run: Execution, op: '==' | '<', left: Value, right: Value): Term {
  const [a, b] = [integerTerm(left), integerTerm(right)];
  if (left.kind === 'number' && left.positive && b?.value === (op === '<' ? 1 : 0) && b.op === 'literal') {
    return not(left.positive);
  }
  if (right.kind === 'number' && right.positive && a?.op === 'literal' && a.value === 0) {
    return op === '<' ? right.positive : not(right.positive);
  }
  const operands = a && b ? [a, b] : [toDouble(run, left), toDouble(run, right)];
  return op === '<' ? call('<', ...operands) : equals(...(operands as [Term, Term]));
}

export const toNumber = (run: Execution, value: Value): Value =>
  run.each(value, (each) => {
    if (each.kind === 'constant') return constant(Number(each.value));
    if (each.kind === 'number' || each.kind === 'position') return each;
    if (each.kind === 'boolean') return choice(each.term, constant(1), constant(0));
    if (each.kind === 'json') {
      const as = (type: 'string' | 'number') => () => toNumber(run, narrow(run, each, type));
      return run.branch(each.schema.type === 'any' ? isType(each.path, 'string') : FALSE, as('string'), as('number'));
    }
    if (each.kind !== 'string') return unsupported(run, each, 'a conversion to a number');
    // No number of any notation ends in a unit such as `m` or `Gi`.
    return run.branch(
      call('matches', each.term, '[g-xzG-Z]$'),
      () => constant(Number.NaN),
      () => {
        run.callIf(not(call('matches', each.term, '^-?[0-9]{1,15}([.][0-9]{1,15})?$')));
        return doubleOf(call('double', each.term));
      },
    );
  });

function jsonToText(run: Execution, json: JsonValue): Value {
  const { path, schema } = json;
  const ifNull = ifElse(has(path), literal('null'), literal('undefined'));
  if (schema.type === 'string') return stringOf(ifElse(isJsonNull(json), ifNull, read(path, '')));
  if (schema.type === 'integer') return stringOf(ifElse(isJsonNull(json), ifNull, call('string', read(path, 0))));
  // Printing a map throws if it has a key named toString.
  if (schema.type === 'any') run.callIf(isType(path, 'map', 'list'));
  else if (schema.type !== 'boolean' && schema.child().type !== 'string') run.callIf(not(isJsonNull(json)));
  else if (schema.type === 'map') run.callIf(not(isJsonNull(json)));
  return choice(schema.type === 'any' ? isType(path, 'string') : FALSE, stringOf(read(path, '')), { kind: 'text' });
}

export const toText = (run: Execution, value: Value): Value =>
  run.each(value, (each) => {
    switch (each.kind) {
      case 'constant':
        return constant(String(each.value));
      case 'string':
        return each;
      case 'text':
        return { kind: 'text', nonEmpty: each.nonEmpty };
      case 'json':
        return jsonToText(run, each);
      case 'pattern':
        return constant(String(each.regExp));
      case 'boolean':
        return choice(each.term, constant('true'), constant('false'));
      case 'number':
      case 'position':
        return { kind: 'text', nonEmpty: true };
      default:
        return unsupported(run, each, 'a conversion to text');
    }
  });

/** One term for all that a value can be, if all of it is text that is followed. */
function textTerm(value: Value): Term | undefined {
  if (value.kind !== 'choice') return termOf(value, 'string');
  const [yes, no] = [textTerm(value.whenTrue), textTerm(value.whenFalse)];
  return yes && no && ifElse(value.condition, yes, no);
}

export function concatenate(run: Execution, parts: Value[]): Value {
  const texts = parts.map((part) => toText(run, part));
  if (texts.every((text) => text.kind === 'constant')) return constant(texts.map(({ value }) => value).join(''));
  const terms = texts.map(textTerm);
  const nonEmpty =
    terms.some((term) => term && hasText(term)) || texts.some((text) => text.kind === 'text' && text.nonEmpty);
  if (terms.includes(undefined)) return { kind: 'text', nonEmpty };
  return stringOf(
    (terms as Term[]).filter((term) => term.key !== literal('').key).reduce((a, b) => call('concat', a, b)),
  );
}

const eachPair = (run: Execution, left: Value, right: Value, operation: (left: Value, right: Value) => Value): Value =>
  run.each(left, (a) => run.each(right, (b) => operation(a, b)));

const testPair = (run: Execution, left: Value, right: Value, predicate: (left: Value, right: Value) => Term): Term =>
  test(run, left, (a) => test(run, right, (b) => predicate(a, b)));

const isText = (value: Value): boolean =>
  value.kind === 'json' ? value.schema.type === 'string' : value.kind === 'text' || Boolean(termOf(value, 'string'));

const isComposite = (json: JsonValue): Term =>
  json.schema.type === 'any'
    ? isType(json.path, 'map', 'list')
    : and(literal(json.schema.type === 'map' || json.schema.type === 'list'), not(isJsonNull(json)));

export const holdSameJson = ({ path: a }: JsonValue, { path: b }: JsonValue): Term =>
  and(equals(read(a), read(b)), either(has(a), has(b), not(has(b))));

function jsonEqualsConstant(run: Execution, json: JsonValue, other: Value & { kind: 'constant' }): Term {
  const [{ path }, { value }] = [json, other];
  if (value === undefined) return not(has(path));
  if (value === null) return and(has(path), isJsonNull(json));
  if (typeof value !== 'number') {
    return equals(read(path), termOf(other, typeof value as 'string') ?? unsupported(run, other, 'ill-formed text'));
  }
  if (Number.isNaN(value)) return FALSE;
  if (!isSafe(value)) return unsupported(run, other, 'a number beyond 2^53');
  return equals(read(path), integerTerm(other) ?? toDouble(run, other));
}

function jsonEquals(run: Execution, json: JsonValue, other: Value): Term {
  if (other.kind === 'constant') return jsonEqualsConstant(run, json, other);
  if (other.kind === 'string') return equals(other.term, read(json.path));
  if (other.kind === 'json') {
    if (json.path.key === other.path.key) return TRUE;
    // Objects are compared by identity, which CEL does not know.
    run.callIf(and(isComposite(json), isComposite(other)));
    return holdSameJson(json, other);
  }
  if (other.kind === 'number' || other.kind === 'boolean')
    return strictEquals(run, narrow(run, json, other.kind), other);
  return unsupported(run, other, 'a comparison');
}

/** A position is some integer from zero up, which settles a comparison with a constant below that. */
const isBelowPositions = (value: Value, bound: number): boolean =>
  value.kind === 'constant' && typeof value.value === 'number' && value.value <= bound;

function opaqueEquals(run: Execution, opaque: Value, other: Value): Term {
  if (opaque.kind === 'position' && (opaque === other || isBelowPositions(other, -1))) return literal(opaque === other);
  if (opaque.kind === 'text' && other.kind === 'text' && opaque.json && other.json)
    return holdSameJson(opaque.json, other.json);
  const isOtherType =
    opaque.kind === 'text' && !opaque.json && other.kind === 'constant' && typeof other.value !== 'string';
  return isOtherType ? FALSE : unsupported(run, opaque, 'a comparison');
}

const isNumeric = (value: Value): boolean =>
  value.kind === 'number' || (value.kind === 'constant' && typeof value.value === 'number');

export const strictEquals = (run: Execution, left: Value, right: Value): Term =>
  testPair(run, left, right, (a, b) => {
    if (isOpaque(a) || isOpaque(b)) return isOpaque(a) ? opaqueEquals(run, a, b) : opaqueEquals(run, b, a);
    if (a.kind === 'json') return jsonEquals(run, a, b);
    if (b.kind === 'json') return jsonEquals(run, b, a);
    return computedEquals(run, a, b);
  });

function computedEquals(run: Execution, a: Value, b: Value): Term {
  if (a.kind === 'constant' && b.kind === 'constant') return literal(a.value === b.value);
  if (isNumeric(a) && isNumeric(b)) return isNaNValue(a) || isNaNValue(b) ? FALSE : numbersCompare(run, '==', a, b);
  const [p, q] = [termOf(a, 'boolean'), termOf(b, 'boolean')];
  if (p && q) return either(p, q, not(q));
  const [s, t] = [termOf(a, 'string'), termOf(b, 'string')];
  if (s && t) return equals(s, t);
  const isPrimitive = (value: Value): boolean => value.kind === 'constant' || 'term' in value;
  const isIllFormed = [a, b].some(
    (each) => each.kind === 'constant' && typeof each.value === 'string' && !isText(each),
  );
  return (isPrimitive(a) || isPrimitive(b)) && !isIllFormed
    ? FALSE
    : unsupported(run, a, 'a comparison of two objects');
}

/** Both operands as primitives. A field with no schema is expected to have the other operand's type. */
function primitives(run: Execution, a: Value, b: Value, operation: (left: Value, right: Value) => Value): Value {
  const isBoolean = Boolean(termOf(a, 'boolean') ?? termOf(b, 'boolean'));
  const expected = isText(a) || isText(b) ? 'string' : isBoolean ? 'boolean' : 'number';
  const [left, right] = [a, b].map((each) => (each.kind === 'json' ? narrow(run, each, expected) : each));
  return eachPair(run, left as Value, right as Value, operation);
}

export const isNullConstant = (value: Value): boolean => value.kind === 'constant' && (value.value ?? null) === null;

export function looseEquals(run: Execution, left: Value, right: Value): Term {
  const compare = (a: Value, b: Value): Value => {
    if (isNullConstant(a) || isNullConstant(b)) return booleanOf(isNullish(run, isNullConstant(a) ? b : a));
    if (a.kind === 'json' || b.kind === 'json') return primitives(run, a, b, compare);
    return booleanOf(
      isText(a) && isText(b) ? strictEquals(run, a, b) : strictEquals(run, toNumber(run, a), toNumber(run, b)),
    );
  };
  return termOf(eachPair(run, left, right, compare), 'boolean') as Term;
}

function numberLess(run: Execution, a: Value, b: Value, orEqual: boolean): Term {
  if (isNaNValue(a) || isNaNValue(b)) return FALSE;
  if (orEqual) return not(numberLess(run, b, a, false));
  if (a.kind === 'constant' && b.kind === 'constant') return literal((a.value as number) < (b.value as number));
  if (a.kind === 'position') return isBelowPositions(b, 0) ? FALSE : unsupported(run, a, 'a comparison with an index');
  if (b.kind === 'position') return isBelowPositions(a, -1) ? TRUE : unsupported(run, b, 'a comparison with an index');
  return numbersCompare(run, '<', a, b);
}

export function less(run: Execution, left: Value, right: Value, orEqual: boolean): Value {
  const compare = (a: Value, b: Value): Value => {
    const [s, t] = [termOf(a, 'string'), termOf(b, 'string')];
    if (s && t) {
      for (const text of [s, t]) requireAscii(run, text);
      return booleanOf(orEqual ? not(call('<', t, s)) : call('<', s, t));
    }
    if ([a, b].some((each) => each.kind === 'constant' && typeof each.value === 'string' && !isText(each))) {
      return unsupported(run, a, 'ill-formed text');
    }
    return booleanOf(testPair(run, toNumber(run, a), toNumber(run, b), (x, y) => numberLess(run, x, y, orEqual)));
  };
  return eachPair(run, left, right, (a, b) => primitives(run, a, b, compare));
}

const arithmetic: Record<string, (a: number, b: number) => number> = {
  '+': (a, b) => a + b,
  '-': (a, b) => a - b,
  '*': (a, b) => a * b,
  '/': (a, b) => a / b,
  '%': (a, b) => a % b,
  '**': (a, b) => a ** b,
  '<<': (a, b) => a << b,
  '&': (a, b) => a & b,
  '|': (a, b) => a | b,
};

const isSmallInteger = (value: Value): boolean =>
  value.kind === 'number' ? value.type === 'int' : Math.abs(Number(integerTerm(value)?.value)) < 2 ** 31;

/** Not so large that a few operations on it could overflow. NaN counts, as it is dealt with first. */
const isModest = (value: Value): boolean =>
  value.kind === 'number' || (value.kind === 'constant' && !(Math.abs(value.value as number) > 1e20));

/** CEL cannot order NaN, which only a division by zero, or by almost nothing, could lead to. */
function isNearZero(number: Value, term: Term): Term {
  if (number.kind === 'constant') return literal(Math.abs(number.value as number) < 1e-9);
  return and(call('<', term, call('double', 1e-9)), call('<', call('double', -1e-9), term));
}

function celOperation(run: Execution, op: '+' | '-' | '*' | '/', a: Value, b: Value): Value {
  if ((op === '+' || op === '-') && isSmallInteger(a) && isSmallInteger(b)) {
    return integerOf(call(op, integerTerm(a) as Term, integerTerm(b) as Term));
  }
  const [x, y] = [toDouble(run, a), toDouble(run, b)];
  if (isNaNValue(a) || isNaNValue(b)) return constant(Number.NaN);
  if (op === '/') run.callIf(isNearZero(b, y));
  return doubleOf(call(op, x, y));
}

function numberOperation(run: Execution, op: string, a: Value, b: Value): Value {
  const compute = arithmetic[op] ?? unsupported(run, UNDEFINED, `the operator ${op}`);
  if (a.kind === 'constant' && b.kind === 'constant') return constant(compute(a.value as number, b.value as number));
  if (a.kind === 'position' || b.kind === 'position') return unknown('arithmetic on an index', 'use the item itself');
  const isSupported = (op === '+' || op === '-' || op === '*' || op === '/') && isModest(a) && isModest(b);
  return isSupported ? celOperation(run, op, a, b) : unsupported(run, a, `this use of ${op}`);
}

export function calculate(run: Execution, op: string, left: Value, right: Value): Value {
  const compute = (a: Value, b: Value): Value => {
    if (op === '+' && (isText(a) || isText(b))) return concatenate(run, [a, b]);
    if (op === '+' && [a, b].some((each) => each.kind === 'constant' && typeof each.value === 'string')) {
      return unsupported(run, a, 'ill-formed text');
    }
    return eachPair(run, toNumber(run, a), toNumber(run, b), (x, y) => numberOperation(run, op, x, y));
  };
  return eachPair(run, left, right, (a, b) =>
    op === '+' && (termOf(a, 'string') ?? termOf(b, 'string'))
      ? concatenate(run, [a, b])
      : primitives(run, a, b, compute),
  );
}

function jsonTypeOf(run: Execution, { path, schema }: JsonValue): Value {
  const isNumber = isType(path, 'int', 'double');
  if (!schema.isPlain()) run.callIf(and(isNumber, isBeyond(read(path, 0), Number.MAX_SAFE_INTEGER)));
  const other = choice(isNumber, constant('number'), choice(has(path), constant('object'), constant('undefined')));
  return choice(isType(path, 'string'), constant('string'), choice(isType(path, 'bool'), constant('boolean'), other));
}

export const typeOf = (run: Execution, value: Value): Value =>
  run.each(value, (each) => {
    if (each.kind === 'constant') return constant(typeof each.value);
    if (each.kind === 'json') return jsonTypeOf(run, each);
    if (isOpaque(each)) return unsupported(run, each, 'typeof');
    // It might be a bigint.
    if (each.kind === 'number') toDouble(run, each);
    return constant(/^(boolean|string|number|function)$/.test(each.kind) ? each.kind : 'object');
  });
