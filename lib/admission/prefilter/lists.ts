/** Arrays, Sets and Maps, whether they are the hook's own or part of the request. */
import {
  and,
  call,
  FALSE,
  freshVariable,
  ifElse,
  isType,
  literal,
  not,
  rangeOf,
  type Term,
  TRUE,
} from './cel/terms.ts';
import type { Execution } from './execution.ts';
import { integerTerm, isJsonNull, strictEquals, unsupported } from './operators.ts';
import {
  bindFirstLoop,
  booleanOf,
  choice,
  constant,
  filteredRange,
  hasItems,
  integerOf,
  isSameValue,
  type JsonValue,
  type Lifetime,
  type ListValue,
  reopened,
  type Segment,
  sumOverTurns,
  termOf,
  UNDEFINED,
  type Value,
} from './values.ts';

export const single = (value: Value): Segment => ({ loops: [], guard: TRUE, value });

export const listOf = (
  run: Execution,
  segments: Segment[],
  collection: ListValue['collection'] = 'Array',
): ListValue => ({
  kind: 'list',
  collection,
  segments,
  lifetime: run.newLifetime(),
});

/** Whether every item is there for certain, and so has a known index. */
export const isFixed = (segments: Segment[]): boolean =>
  segments.every(({ loops, guard, isInterleaved }) => loops.length === 0 && guard === TRUE && !isInterleaved);

/** One item for each element of a CEL list, or each key of a map. */
export function segmentOver(range: Term, item: (variable: Term) => Value): Segment {
  const variable = freshVariable();
  return { loops: [{ variable, range }], guard: TRUE, value: item(variable) };
}

function jsonItems(run: Execution, json: JsonValue): Segment {
  const { path, schema } = json;
  if (schema.type !== 'list' && schema.type !== 'any') unsupported(run, json, `a ${schema.type} used as a list`);
  run.callIf(schema.type === 'any' ? not(isType(path, 'list')) : isJsonNull(json));
  const range = rangeOf('items', path, schema.type === 'any');
  return segmentOver(range, (variable) => ({ kind: 'json', path: variable, schema: schema.child() }));
}

/** The segments that `get` gives for each value of a choice, each under its own condition. */
export function segmentsOfEach(run: Execution, value: Value, get: (value: Value) => Segment[]): Segment[] {
  if (value.kind !== 'choice') return get(value);
  const [segments, start] = [[] as Segment[], run.newLifetime()];
  run.each(value, (each) => {
    const { guard } = run.turnsSince(start);
    segments.push(...get(each).map((segment) => ({ ...segment, guard: and(guard, segment.guard) })));
    return UNDEFINED;
  });
  return segments;
}

/** What iterating over a value gives. */
export const itemsOf = (run: Execution, value: Value): Segment[] =>
  segmentsOfEach(run, value, (each) => {
    if (each.kind === 'json') return [jsonItems(run, each)];
    if (each.kind === 'constant' && typeof each.value !== 'string') return run.giveUp();
    if (each.kind !== 'list') return unsupported(run, each, 'a loop over this value');
    run.read(each.lifetime);
    if (each.collection === 'Iterator') consume(run, each);
    return each.collection === 'Set' || each.collection === 'Map' ? distinct(run, each) : [...each.segments];
  });

/** For a use after which the list is no longer followed, such as going through an iterator. */
export function consume(run: Execution, list: ListValue): void {
  if (iterating.has(list.lifetime) || run.write(list.lifetime).loops.length > 0)
    unsupported(run, list, 'changing a list inside a loop');
  run.forget(list.lifetime);
}

export const keyOfEntry = (run: Execution, entry: Value): Value => itemAt(run, itemsOf(run, entry), 0);

/** A Set or Map holds all that was put into it, so only iterating over it needs to know of duplicates. */
function distinct(run: Execution, { segments, collection }: ListValue): Segment[] {
  const keys = collection === 'Map' ? mapItems(run, segments, (entry) => keyOfEntry(run, entry)) : segments;
  if (isFixed(keys) && keys.every(({ value }) => value.kind === 'constant')) {
    const unique = new Map(keys.map(({ value }, index) => [value.kind === 'constant' && value.value, segments[index]]));
    return [...unique.values()] as Segment[];
  }
  requireDistinct(run, keys);
  return [...segments];
}

/** Calls the function if two items are equal. */
function requireDistinct(run: Execution, segments: Segment[]): void {
  run.loop(segments, (item) => {
    const equal = filterItems(run, segments, (other) => sameItem(run, item, other));
    run.callIf(call('<', 1, integerTerm(countOf(equal)) as Term));
  });
}

/** As `includes` and Sets compare: like `===`, except that NaN equals itself. */
export const sameItem = (run: Execution, a: Value, b: Value): Term =>
  termOf(
    run.each(a, (x) =>
      run.each(b, (y) =>
        x.kind === 'constant' && isSameValue(x, y) ? constant(true) : booleanOf(strictEquals(run, x, y)),
      ),
    ),
    'boolean',
  ) as Term;

/** Builds a list from what `body` adds for each item. */
export function collect(
  run: Execution,
  segments: Segment[],
  body: (item: Value, add: (segments: Segment[]) => void, index: number) => void,
): Segment[] {
  const [result, start] = [[] as Segment[], run.newLifetime()];
  const add = (added: Segment[]): void => {
    result.push(...within(run.turnsSince(start), added));
  };
  run.loop(segments, (item, index) => {
    const { length } = result;
    body(item, add, index);
    const { loops, isInterleaved } = segments[index] as Segment;
    const added = result.splice(length);
    result.push(...(isInterleaved || (loops.length > 0 && added.length > 1) ? interleaved(added) : added));
  });
  return result;
}

const within = ({ loops, guard }: Omit<Segment, 'value'>, segments: Segment[]): Segment[] =>
  segments
    .map((each) => ({ ...each, loops: [...loops, ...each.loops], guard: and(guard, each.guard) }))
    .filter((each) => each.guard !== FALSE);

export const mapItems = (run: Execution, segments: Segment[], map: (item: Value, index: number) => Value): Segment[] =>
  collect(run, segments, (item, add, index) => add([single(map(item, index))]));

export const filterItems = (
  run: Execution,
  segments: Segment[],
  keep: (item: Value, index: number) => Term,
): Segment[] =>
  collect(run, segments, (item, add, index) => add([{ loops: [], guard: keep(item, index), value: item }]));

export function countOf(segments: Segment[]): Value {
  const counts = segments.map(({ loops, guard }) => sumOverTurns(loops, guard));
  const fixed = counts.reduce((sum, { op, value }) => sum + (op === 'literal' ? Number(value) : 0), 0);
  const computed = counts.filter(({ op }) => op !== 'literal');
  const terms = fixed > 0 || computed.length === 0 ? [...computed, literal(fixed)] : computed;
  return integerOf(
    terms.reduce((a, b) => call('+', a, b)),
    hasItems(segments),
  );
}

/** A negative index counts from the end. */
export function itemAt(run: Execution, segments: Segment[], index: number): Value {
  const [first, ...rest] = index < 0 ? segments.toReversed() : segments;
  if (!first) return UNDEFINED;
  if (segments.some(({ isInterleaved }) => isInterleaved)) {
    run.callIf(call('<', 1, integerTerm(countOf(segments)) as Term));
  }
  const isNearest = index === 0 || index === -1;
  const next = (): Value => itemAt(run, index < 0 ? rest.toReversed() : rest, index);
  if (first.loops.length === 0 && isNearest) return choice(first.guard, first.value, next());
  if (isFixed([first])) return itemAt(run, index < 0 ? rest.toReversed() : rest, index - Math.sign(index));
  if (index === 0 && (first.loops.length > 1 || first.loops[0]?.range.op === 'keys')) {
    return run.branch(hasItems([first]), () => run.firstOf(first), next);
  }
  if (first.loops.length !== 1 || first.loops[0]?.range.op === 'keys' || (rest.length > 0 && !isNearest)) {
    return unsupported(run, UNDEFINED, 'an index into a list that was put together');
  }
  return itemOfRange(first, index, next());
}

function itemOfRange(segment: Segment, index: number, otherwise: Value): Value {
  const range = filteredRange(segment);
  const size = call('size', range);
  // Splitting always gives at least one part.
  const isCertain = range.op === 'split' && segment.guard === TRUE;
  const hasOne = isCertain ? TRUE : hasItems([segment]);
  const needed = index < 0 ? -index : index + 1;
  const item = bindFirstLoop(segment, call('index', range, index < 0 ? call('-', size, -index) : index)).value;
  return choice(and(hasOne, needed > 1 ? call('<', needed - 1, size) : TRUE), item, otherwise);
}

/** The arrays that a loop is going through. */
const iterating = new WeakSet<Lifetime>();

/** Runs `work`, during which nothing may be added to the list. */
export function whileIterating<T>(list: Value, work: () => T): T {
  const lists = (value: Value): Lifetime[] =>
    value.kind === 'choice'
      ? [...lists(value.whenTrue), ...lists(value.whenFalse)]
      : value.kind === 'list'
        ? [value.lifetime]
        : [];
  const added = lists(list).filter((lifetime) => !iterating.has(lifetime));
  for (const lifetime of added) iterating.add(lifetime);
  try {
    return work();
  } finally {
    for (const lifetime of added) iterating.delete(lifetime);
  }
}

export function append(run: Execution, list: ListValue, added: Segment[], atStart = false): void {
  if (iterating.has(list.lifetime)) unsupported(run, list, 'adding to a list inside a loop over it');
  const turns = run.write(list.lifetime);
  const segments = within(turns, added);
  if (turns.loops.length === 0) {
    list.segments = atStart ? [...segments, ...list.segments] : [...list.segments, ...segments];
    return;
  }
  if (atStart) unsupported(run, list, 'unshift inside a loop');
  const pending = addedInLoop.get(list) ?? [];
  addedInLoop.set(list, pending);
  pending.push(...segments);
  // This runs after every check that `includes` asked for, as a read after the first write is refused.
  run.afterLoops(list.lifetime, () => {
    const all = pending.splice(0);
    list.segments = [...list.segments, ...(all.length > 1 ? interleaved(all) : all)];
  });
}

/** What has been added to a list inside loops that are still open. */
const addedInLoop = new WeakMap<ListValue, Segment[]>();

const interleaved = (segments: Segment[]): Segment[] =>
  segments.map((segment) => ({ ...segment, isInterleaved: true }));

const someEqual = (run: Execution, segments: Segment[], item: Value): Term =>
  hasItems(filterItems(run, segments, (other) => sameItem(run, item, other)));

/**
 * Whether a list holds `item`. Inside a loop that also adds to the list, as when looking for duplicates, the answer
 * leaves out what the loop adds, and the function is called if that would have changed it.
 */
export function includes(run: Execution, list: Value, item: Value): Term {
  if (list.kind !== 'list') return someEqual(run, itemsOf(run, list), item);
  const asked = list.lifetime.owner === run ? run.turnsSince(list.lifetime) : undefined;
  run.read(list.lifetime, { expectsWrites: Boolean(asked?.loops.length) });
  if (asked?.loops.length) {
    run.afterLoops(list.lifetime, () => requireNotAdded(run, { ...asked, value: item }, addedInLoop.get(list) ?? []));
  }
  return someEqual(run, list.segments, item);
}

function requireNotAdded(run: Execution, asked: Segment, added: Segment[]): void {
  if (added.length === 0) return;
  // A turn adds its own item only after it has asked.
  const isOwn = ({ loops, value }: Segment): boolean =>
    isSameValue(value, asked.value) &&
    loops.length === asked.loops.length &&
    loops.every((loop, index) => loop === asked.loops[index]);
  const ownCounts = added.filter(isOwn).map(({ guard }) => ifElse(guard, literal(1), literal(0)));
  const own = integerOf(ownCounts.reduce((a, b) => call('+', a, b), literal(0)));
  const others = added.map(reopened);
  run.loop([{ ...asked, value: listOf(run, [single(asked.value), single(own)]) }], (pair) => {
    const [item, ownCount] = (pair as ListValue).segments.map(({ value }) => value) as [Value, Value];
    const equal = countOf(filterItems(run, others, (other) => sameItem(run, item, other)));
    run.callIf(call('<', integerTerm(ownCount) as Term, integerTerm(equal) as Term));
  });
}
