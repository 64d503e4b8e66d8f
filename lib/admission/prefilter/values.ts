/** What the interpreter knows of a JavaScript value while the request is still unknown. */
import {
  and,
  call,
  either,
  exists,
  freshVariable,
  ifElse,
  isNull,
  literal,
  operandsOf,
  or,
  substitute,
  type Term,
  TRUE,
} from './cel/terms.ts';
import type { Schema } from './schema.ts';

/** Why a hook has to be called where it may have nothing to say, for `podless hooks`. */
export interface Obstacle {
  construct: string;
  hint: string;
}

export type Primitive = string | number | boolean | null | undefined;

/** A loop variable and what it ranges over. A map's keys have no order in CEL. */
export interface Loop {
  variable: Term;
  range: Term;
}

/** Part of a list: `value` for each turn of `loops` in which `guard` holds. With no loops it is one item or none. */
export interface Segment {
  loops: Loop[];
  guard: Term;
  value: Value;
  /** Set if its items take turns with those of its neighbours, so that the list's order is not the segments'. */
  isInterleaved?: boolean;
}

/** Where and when a variable or a collection was made and used, which decides whether a write can be followed. */
export interface Lifetime {
  /** The execution that made it. No other may write to it. */
  owner?: object;
  /** How many loops were open, the innermost of them, and the condition under which it was made. */
  depth: number;
  loop?: Loop;
  path: Term;
  madeAt: number;
  readAt: number;
}

export interface JsonValue {
  kind: 'json';
  path: Term;
  schema: Schema;
}

export interface NumberValue {
  kind: 'number';
  term: Term;
  /** A number of the request may be either to CEL, and a bigint to the hook. */
  type: 'int' | 'double' | 'json';
  /** For a count, a cheaper test for being above zero. */
  positive?: Term;
}

export interface ListValue {
  kind: 'list';
  collection: 'Array' | 'Set' | 'Map' | 'Iterator';
  segments: Segment[];
  lifetime: Lifetime;
}

export interface RecordValue {
  kind: 'record';
  /** Each field, and when it is present. */
  fields: Map<string, { value: Value; present: Term }>;
  /** Maps of the request that were spread into it, which hold its other fields. The last one wins. */
  spreads: { guard: Term; source: JsonValue }[];
  lifetime: Lifetime;
}

export interface FunctionValue {
  kind: 'function';
  /** For one of the user's. The interpreter defines its shape. */
  closure?: object;
  /** For a built-in, such as `Object.keys`. */
  name?: string;
}

/** An index into a list, of which nothing is known but that it is not negative. */
export interface PositionValue {
  kind: 'position';
  of?: { list: Value; item: Value };
}

export type Value =
  | { kind: 'constant'; value: Primitive }
  | { kind: 'boolean'; term: Term }
  | { kind: 'string'; term: Term }
  | NumberValue
  | JsonValue
  | { kind: 'choice'; condition: Term; whenTrue: Value; whenFalse: Value }
  // Text whose content is not followed, such as a message. `json` is set if JSON.stringify made it.
  | { kind: 'text'; nonEmpty?: boolean; json?: JsonValue }
  | ListValue
  | RecordValue
  | FunctionValue
  | PositionValue
  | { kind: 'pattern'; regExp: RegExp }
  | { kind: 'promise'; value: Value }
  | { kind: 'finding' }
  // It can be passed around. Any other use calls the function. With no obstacle, the use is the hook's own output.
  | { kind: 'unknown'; obstacle?: Obstacle };

export const constant = (value: Primitive): Value => ({ kind: 'constant', value });
export const UNDEFINED = constant(undefined);

export const booleanOf = (term: Term): Value =>
  term.op === 'literal' ? constant(term.value) : { kind: 'boolean', term };
export const stringOf = (term: Term): Value =>
  term.op === 'literal' ? constant(term.value) : { kind: 'string', term };
export const integerOf = (term: Term, positive?: Term): Value =>
  term.op === 'literal' ? constant(term.value) : { kind: 'number', type: 'int', term, positive };

export const unknown = (construct: string, hint: string): Value => ({ kind: 'unknown', obstacle: { construct, hint } });

/** The lifetime of a copy, which nothing may write to. */
export const readOnly = (): Lifetime => ({ depth: Number.POSITIVE_INFINITY, path: TRUE, madeAt: 0, readAt: 0 });

export function isSameValue(a: Value, b: Value): boolean {
  if (a.kind === 'constant' && b.kind === 'constant') return Object.is(a.value, b.value);
  if (a.kind === 'json' && b.kind === 'json') return a.path.key === b.path.key;
  if (a.kind === b.kind && 'term' in a && 'term' in b) return a.term.key === b.term.key;
  return a === b || (a.kind === 'finding' && b.kind === 'finding');
}

/** Lone surrogates have no CEL spelling, and U+FFFD is what a hook sees in place of invalid UTF-8. */
export const isPortable = (text: string): boolean => text.isWellFormed() && !text.includes('\ufffd');

/** The term of a Boolean or of text, be it constant or computed. */
export function termOf(value: Value, kind: 'boolean' | 'string'): Term | undefined {
  if (value.kind === kind) return value.term;
  if (value.kind !== 'constant' || typeof value.value !== kind) return undefined;
  return isPortable(String(value.value)) ? literal(value.value as string | boolean) : undefined;
}

/** Whether `path` is absent whenever `condition` holds, as `a?.b` is when `a` is null. */
function isAbsentWhen(condition: Term, path: Term): boolean {
  if (path.op !== 'select') return false;
  return isNull(path.arg(0)).key === condition.key || isAbsentWhen(condition, path.arg(0));
}

export function choice(condition: Term, whenTrue: Value, whenFalse: Value): Value {
  if (condition.op === 'literal') return condition.value ? whenTrue : whenFalse;
  if (isSameValue(whenTrue, whenFalse)) return whenTrue;
  if (condition.op === 'not') return choice(condition.arg(0), whenFalse, whenTrue);
  if (isSameValue(whenTrue, UNDEFINED) && whenFalse.kind === 'json' && isAbsentWhen(condition, whenFalse.path)) {
    return whenFalse;
  }
  const [yes, no] = [termOf(whenTrue, 'boolean'), termOf(whenFalse, 'boolean')];
  if (yes && no) return booleanOf(either(condition, yes, no));
  // Constants stay apart, so that what is done with them is worked out here and not in the API server.
  if (whenTrue.kind === 'string' && whenFalse.kind === 'string') {
    return stringOf(ifElse(condition, whenTrue.term, whenFalse.term));
  }
  return { kind: 'choice', condition, whenTrue, whenFalse };
}

/** A copy with `change` applied to every term. */
function mapTerms(value: Value, change: (term: Term) => Term): Value {
  const visit = (each: Value): Value => mapTerms(each, change);
  switch (value.kind) {
    case 'boolean':
    case 'string':
      return { ...value, term: change(value.term) };
    case 'number':
      return { ...value, term: change(value.term), positive: value.positive && change(value.positive) };
    case 'json':
      return { ...value, path: change(value.path) };
    case 'choice':
      return choice(change(value.condition), visit(value.whenTrue), visit(value.whenFalse));
    case 'text':
      return { ...value, json: value.json && (visit(value.json) as JsonValue) };
    case 'promise':
      return { ...value, value: visit(value.value) };
    case 'list':
    case 'record':
      return mapCollection(value, change);
    case 'function':
      return value.closure ? unknown('a function that is kept from a loop', 'call it inside the loop') : value;
    case 'position':
      return { kind: 'position' };
    default:
      return value;
  }
}

/** One that does not change keeps its identity, as the hook may still write to it under another name. */
function mapCollection(value: ListValue | RecordValue, change: (term: Term) => Term): Value {
  let isChanged = false;
  const track = (term: Term): Term => {
    const result = change(term);
    isChanged ||= result !== term;
    return result;
  };
  const copy = { ...value, lifetime: readOnly() };
  if (copy.kind === 'list') copy.segments = copy.segments.map((segment) => mapSegment(segment, track));
  else {
    const fields = [...copy.fields].map(
      ([key, field]) => [key, { value: mapTerms(field.value, track), present: track(field.present) }] as const,
    );
    copy.fields = new Map(fields);
    copy.spreads = copy.spreads.map(({ guard, source }) => ({
      guard: track(guard),
      source: { ...source, path: track(source.path) },
    }));
  }
  return isChanged ? copy : value;
}

const mapSegment = ({ loops, guard, value, ...rest }: Segment, change: (term: Term) => Term): Segment => ({
  ...rest,
  loops: loops.map(({ variable, range }) => ({ variable, range: change(range) })),
  guard: change(guard),
  value: mapTerms(value, change),
});

/** The rest of a segment, with its first loop's variable set to `item`. */
export function bindFirstLoop({ loops: [first, ...loops], guard, value }: Segment, item: Term): Segment {
  return mapSegment({ loops, guard, value }, (term) => substitute(term, (first as Loop).variable, item));
}

/** The same segment with new variables, so that a loop over a list can contain another over the same list. */
export function reopened(segment: Segment): Segment {
  const [first] = segment.loops;
  if (!first) return segment;
  const variable = freshVariable();
  const rest = reopened(bindFirstLoop(segment, variable));
  return { ...rest, loops: [{ variable, range: first.range }, ...rest.loops] };
}

export function dependsOn(value: Value, loops: Loop[]): boolean {
  let found = value.kind === 'function' || value.kind === 'position';
  mapTerms(value, (term) => {
    found ||= loops.some(({ variable }) => !term.free.isDisjointFrom(variable.free));
    return term;
  });
  return found;
}

/** Splits a guard into the part that can be tested before the loops, and the rest. */
function hoist(loops: Loop[], guard: Term): [before: Term, inside: Term] {
  const isInside = (term: Term): boolean => loops.some(({ variable }) => term.free.has(variable.value as string));
  const parts = operandsOf('and', guard);
  return [and(...parts.filter((part) => !isInside(part))), and(...parts.filter(isInside))];
}

/** Whether `guard` holds in some turn of the loops. Each part is tested as early as it can be, as it may guard a range. */
export function someTurn(loops: Loop[], guard: Term): Term {
  const [first, ...rest] = loops;
  if (!first) return guard;
  const [before, inside] = hoist(loops, guard);
  return and(before, exists(first.range, first.variable, someTurn(rest, inside)));
}

/** The sum of an amount over the turns in which `guard` holds. */
export function sumOverTurns(loops: Loop[], guard: Term, amount = literal(1), zero = literal(0)): Term {
  const [first, ...rest] = loops;
  if (!first) return ifElse(guard, amount, zero);
  const [before, inside] = hoist(loops, guard);
  const each = sumOverTurns(rest, inside, amount, zero);
  const sum = each.key === literal(1).key ? call('size', first.range) : call('sum', first.range, first.variable, each);
  // A part of `before` may come from the loop's body, and then it can fail when no turn reaches it. `&&` absorbs that.
  return before === TRUE ? sum : ifElse(someTurn(loops, guard), sum, zero);
}

/** Whether any of the segments has an item. */
export const hasItems = (segments: Segment[]): Term =>
  or(...segments.map(({ loops, guard }) => someTurn(loops, guard)));

/** What the segment's first loop ranges over, without the turns that give no item. */
export function filteredRange({ loops, guard }: Segment): Term {
  const [{ variable, range }, ...rest] = loops as [Loop, ...Loop[]];
  const test = someTurn(rest, hoist(loops, guard)[1]);
  // Filtering also turns a map into a list of its keys.
  return test === TRUE && range.op !== 'keys' ? range : call('filter', range, variable, test);
}
