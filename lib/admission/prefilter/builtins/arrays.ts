/** The methods of arrays, Sets and Maps. */
import { and, call, freshVariable, not, type Term, TRUE } from '../cel/terms.ts';
import type { Execution } from '../execution.ts';
import {
  append,
  collect,
  consume,
  countOf,
  filterItems,
  includes,
  isFixed,
  itemAt,
  itemsOf,
  keyOfEntry,
  listOf,
  mapItems,
  sameItem,
  segmentsOfEach,
  single,
  whileIterating,
} from '../lists.ts';
import { isJsonList } from '../objects.ts';
import { concatenate, doubleOf, isNullish, isTruthy, less, strictEquals, toText, unsupported } from '../operators.ts';
import {
  booleanOf,
  choice,
  constant,
  hasItems,
  integerOf,
  isSameValue,
  type ListValue,
  type PositionValue,
  type Segment,
  stringOf,
  termOf,
  UNDEFINED,
  unknown,
  type Value,
} from '../values.ts';
import { Variable } from '../variables.ts';
import { partsOf } from './strings.ts';

/** Undefined if these arguments are not supported. */
type Method = (run: Execution, list: Value, args: Value[]) => Value | undefined;

/** The positions that callbacks have been given, by their item. */
const positions = new WeakMap<Value, PositionValue>();

export function positionOf(list: Value, segments: Segment[], item: Value, index: number): Value {
  if (isFixed(segments)) return constant(index);
  const position: PositionValue = { kind: 'position', of: { list, item } };
  positions.set(item, position);
  return position;
}

/** A method that takes a callback, which is given an item, its index and the list. */
const iterative =
  (
    method: (
      run: Execution,
      segments: Segment[],
      callback: (item: Value, index: number) => Value,
      list: Value,
    ) => Value,
  ): Method =>
  (run, list, [callback = UNDEFINED, thisArgument]) => {
    if (thisArgument) return undefined;
    if (callback.kind !== 'function') return unsupported(run, callback, 'this callback');
    const segments = itemsOf(run, list);
    const invoke = (item: Value, index: number): Value =>
      run.invoke(callback, [item, positionOf(list, segments, item, index), list]);
    return whileIterating(list, () => method(run, segments, invoke, list));
  };

/** The result for the first item that passes the test, or else `otherwise`. */
const firstPassing = (
  run: Execution,
  segments: Segment[],
  passes: (item: Value, index: number) => Term,
  result: (item: Value, index: number) => Value,
  otherwise: Value,
): Value =>
  run.block((found) => {
    run.loop(segments, (item, index) => run.branch(passes(item, index), () => run.jump(found, result(item, index))));
    return otherwise;
  });

function indexOfFirst(run: Execution, segments: Segment[], passes: (item: Value, index: number) => Term): Value {
  if (isFixed(segments)) return firstPassing(run, segments, passes, (_, index) => constant(index), constant(-1));
  const isFound = firstPassing(run, segments, passes, () => constant(true), constant(false));
  return choice(termOf(isFound, 'boolean') as Term, { kind: 'position' }, constant(-1));
}

/** What an item adds to a list that is being flattened. */
const flattened = (run: Execution, item: Value): Segment[] =>
  segmentsOfEach(run, item, (each) => {
    if (each.kind === 'unknown') return unsupported(run, each, '');
    if (each.kind !== 'json')
      return each.kind === 'list' && each.collection === 'Array' ? itemsOf(run, each) : [single(each)];
    const isList = and(isJsonList(each), not(isNullish(run, each)));
    const items = choice(isList, each, listOf(run, [single(each)]));
    return itemsOf(run, items);
  });

/** The text and separator of a list that is just what `split` returned. */
function splitOf([segment, ...others]: Segment[]): [text: Term, separator: Term] | undefined {
  const [loop, ...inner] = segment?.loops ?? [];
  const isPlain =
    loop?.range.op === 'split' && segment?.guard === TRUE && isSameValue(segment.value, stringOf(loop.variable));
  return isPlain && others.length + inner.length === 0 ? (loop.range.args as [Term, Term]) : undefined;
}

export function sliceFrom(run: Execution, segments: Segment[], start: number): Value {
  if (isFixed(segments.slice(0, start))) return listOf(run, segments.slice(start));
  const [text, separator] = splitOf(segments) ?? [];
  if (!text || !separator || start !== 1)
    return unknown('the rest of a list', 'use filter, or loop over the whole list');
  const offset = call('+', call('size', call('index', call('split', text, separator), 0)), call('size', separator));
  return choice(
    call('contains', text, separator),
    partsOf(run, call('substring', text, offset), separator),
    listOf(run, []),
  );
}

function join(run: Execution, list: Value, [separator = constant(',')]: Value[]): Value | undefined {
  const segments = itemsOf(run, list);
  const by = termOf(separator, 'string');
  const split = splitOf(segments);
  if (!by) return undefined;
  if (split?.[1].key === by.key) return stringOf(split[0]);
  const texts = mapItems(run, segments, (item) =>
    run.branch(
      isNullish(run, item),
      () => constant(''),
      () => toText(run, item),
    ),
  );
  if (!isFixed(texts)) return choice(hasItems(texts), { kind: 'text' }, constant(''));
  return concatenate(
    run,
    texts.flatMap(({ value }, index) => (index > 0 ? [separator, value] : [value])),
  );
}

/** Counts and lengths are kept as integers, which can be added up in any order. */
function asWhole(double: Term): Value {
  const inner = double.op === 'double' ? double.arg(0) : undefined;
  return inner && (inner.op === 'size' || Number.isSafeInteger(inner.value)) ? integerOf(inner) : doubleOf(double);
}

/** What a callback of `reduce` added to the sum so far. */
const addend = (run: Execution, sum: Value, earlier: Term): Value =>
  run.each(sum, (each) => {
    if (each.kind === 'constant' && Number.isNaN(each.value)) return run.giveUp();
    if (each.kind !== 'number') return unsupported(run, each, 'reduce() that is not a sum');
    const { term } = each;
    if (term.key === earlier.key) return constant(0);
    const isSum = term.op === '+' && term.arg(0).key === earlier.key && term.arg(1).free.isDisjointFrom(earlier.free);
    if (!isSum) return unsupported(run, each, 'reduce() that is not a sum');
    return asWhole(term.arg(1));
  });

/** Over a list of the request, only a sum: a callback that adds to its first argument. */
function reduce(run: Execution, list: Value, [callback = UNDEFINED, initial]: Value[]): Value | undefined {
  if (!initial || callback.kind !== 'function') return undefined;
  const segments = itemsOf(run, list);
  const result = new Variable(run, initial);
  const step = (item: Value, index: number): void => {
    const rest = [item, positionOf(list, segments, item, index), list];
    if (!result.isOutsideLoop(run)) {
      result.set(run, run.invoke(callback, [result.get(run), ...rest]));
      return;
    }
    if (initial.kind !== 'constant' || typeof initial.value !== 'number')
      unsupported(run, list, 'reduce() that is not a sum');
    const earlier = freshVariable();
    result.add(run, addend(run, run.invoke(callback, [doubleOf(earlier), ...rest]), earlier));
  };
  whileIterating(list, () => run.loop(segments, step));
  return result.get(run);
}

/** Changes a list of the hook's own. Changing one of the request is an edit. */
const changing =
  (change: (run: Execution, list: ListValue, args: Value[]) => Value | undefined): Method =>
  (run, list, args) =>
    list.kind === 'list' ? change(run, list, args) : run.giveUp();

/** Takes an item off a list that nothing reads afterwards, as in `image.split('/').pop()`. */
const take = (index: number): Method =>
  changing((run, list) => {
    const item = itemAt(run, itemsOf(run, list), index);
    consume(run, list);
    return item;
  });

/** Order is not followed, so only a list of at most one item can be sorted here. */
function sorted(run: Execution, list: Value): Value {
  const segments = itemsOf(run, list);
  const hasSeveral = isTruthy(run, less(run, constant(1), countOf(segments), false));
  run.callIf(hasSeveral, { construct: 'sorting', hint: 'sort only what goes into a message' });
  return listOf(run, segments);
}

/** An iterator would see what is added to its collection later, so nothing may be. */
function iteratorOver(run: Execution, collection: Value, segments: Segment[]): Value {
  if (collection.kind === 'list' && collection.lifetime.owner === run) collection.lifetime.owner = undefined;
  return listOf(run, segments, 'Iterator');
}

const arrayMethods: Record<string, Method> = {
  forEach: iterative((run, segments, callback) => {
    run.loop(segments, callback);
    return UNDEFINED;
  }),
  map: iterative((run, segments, callback) => listOf(run, mapItems(run, segments, callback))),
  flatMap: iterative((run, segments, callback) =>
    listOf(
      run,
      collect(run, segments, (item, add, index) => add(flattened(run, callback(item, index)))),
    ),
  ),
  filter: iterative((run, segments, callback) =>
    listOf(
      run,
      filterItems(run, segments, (item, index) => isTruthy(run, callback(item, index))),
    ),
  ),
  some: iterative((run, segments, callback) =>
    firstPassing(
      run,
      segments,
      (item, index) => isTruthy(run, callback(item, index)),
      () => constant(true),
      constant(false),
    ),
  ),
  every: iterative((run, segments, callback) =>
    firstPassing(
      run,
      segments,
      (item, index) => not(isTruthy(run, callback(item, index))),
      () => constant(false),
      constant(true),
    ),
  ),
  find: iterative((run, segments, callback) =>
    firstPassing(
      run,
      segments,
      (item, index) => isTruthy(run, callback(item, index)),
      (item) => item,
      UNDEFINED,
    ),
  ),
  findIndex: iterative((run, segments, callback) =>
    indexOfFirst(run, segments, (item, index) => isTruthy(run, callback(item, index))),
  ),
  indexOf(run, list, [item = UNDEFINED, from]) {
    const position = positions.get(item);
    if (from) return undefined;
    if (!position?.of || !isSameValue(position.of.list, list) || item.kind === 'constant' || item.kind === 'choice') {
      return indexOfFirst(run, itemsOf(run, list), (each) => strictEquals(run, each, item));
    }
    // `list.indexOf(item) !== index` looks for duplicates.
    const equal = countOf(filterItems(run, itemsOf(run, list), (each) => sameItem(run, each, item)));
    run.callIf(not(strictEquals(run, equal, constant(1))));
    return position;
  },
  includes: (run, list, [item = UNDEFINED, from]) => (from ? undefined : booleanOf(includes(run, list, item))),
  concat: (run, list, args) => listOf(run, [...itemsOf(run, list), ...args.flatMap((arg) => flattened(run, arg))]),
  flat: (run, list, [depth]) =>
    depth
      ? undefined
      : listOf(
          run,
          collect(run, itemsOf(run, list), (item, add) => add(flattened(run, item))),
        ),
  at: (run, list, [index]) =>
    index?.kind === 'constant' && Number.isInteger(index.value)
      ? itemAt(run, itemsOf(run, list), Number(index.value))
      : undefined,
  slice(run, list, args) {
    const bounds = args.map((arg) =>
      arg.kind === 'constant' && Number.isInteger(arg.value) ? Number(arg.value) : Number.NaN,
    );
    const segments = itemsOf(run, list);
    if (bounds.includes(Number.NaN)) return undefined;
    if (isFixed(segments)) return listOf(run, segments.slice(...bounds));
    const [start = 0, end] = bounds;
    return end === undefined && start >= 0
      ? sliceFrom(run, segments, start)
      : choice(hasItems(segments), unknown('part of a list', 'use filter'), listOf(run, []));
  },
  entries(run, list) {
    const segments = itemsOf(run, list);
    const pair = (item: Value, index: number): Value =>
      listOf(run, [positionOf(list, segments, item, index), item].map(single));
    return iteratorOver(run, list, mapItems(run, segments, pair));
  },
  join,
  reduce,
  toSorted: sorted,
  sort(run, list) {
    sorted(run, list);
    return list;
  },
  pop: take(-1),
  shift: take(0),
};

const add = (run: Execution, list: ListValue, [item = UNDEFINED]: Value[]): Value => {
  append(run, list, [single(item)]);
  return list;
};

const setMethods: Record<string, Method> = {
  has: (run, set, [item = UNDEFINED]) => booleanOf(includes(run, set, item)),
  add: changing(add),
  values: (run, set) => iteratorOver(run, set, itemsOf(run, set)),
  forEach(run, set, [callback = UNDEFINED]) {
    whileIterating(set, () => run.loop(itemsOf(run, set), (item) => run.invoke(callback, [item, item, set])));
    return UNDEFINED;
  },
};

const valueOfEntry = (run: Execution, entry: Value): Value => itemAt(run, itemsOf(run, entry), 1);

function lookUp(run: Execution, map: Value, key: Value, result: (entry: Value) => Value, otherwise: Value): Value {
  const matches = (entry: Value): Term => sameItem(run, key, keyOfEntry(run, entry));
  return firstPassing(run, itemsOf(run, map), matches, result, otherwise);
}

const mapMethods: Record<string, Method> = {
  has: (run, map, [key = UNDEFINED]) => lookUp(run, map, key, () => constant(true), constant(false)),
  get: (run, map, [key = UNDEFINED]) => lookUp(run, map, key, (entry) => valueOfEntry(run, entry), UNDEFINED),
  set: changing((run, map, [key = UNDEFINED, value = UNDEFINED]) =>
    add(run, map, [listOf(run, [key, value].map(single))]),
  ),
  entries: (run, map) => iteratorOver(run, map, itemsOf(run, map)),
  keys: (run, map) =>
    iteratorOver(
      run,
      map,
      mapItems(run, itemsOf(run, map), (entry) => keyOfEntry(run, entry)),
    ),
  values: (run, map) =>
    iteratorOver(
      run,
      map,
      mapItems(run, itemsOf(run, map), (entry) => valueOfEntry(run, entry)),
    ),
};

export function callListMethod(run: Execution, list: Value, name: string, args: Value[]): Value {
  const methods = { Array: arrayMethods, Set: setMethods, Map: mapMethods, Iterator: {} as typeof mapMethods }[
    list.kind === 'list' ? list.collection : 'Array'
  ];
  const result = Object.hasOwn(methods, name) ? methods[name]?.(run, list, args) : undefined;
  if (result) return result;
  const isEdit = list.kind === 'json' && /^(splice|reverse|fill|copyWithin)$/.test(name);
  return isEdit ? run.giveUp() : unsupported(run, list, `this use of ${name}()`);
}

/** `push` and `unshift`, whose arguments may be a spread of any length. */
export function pushAll(run: Execution, list: Value, items: Segment[], atStart: boolean): Value {
  if (list.kind === 'list' && list.collection === 'Array') append(run, list, items, atStart);
  else if (list.kind !== 'json') unsupported(run, list, 'push()');
  else {
    itemsOf(run, list);
    run.callIf(hasItems(items));
  }
  return unknown('the result of push()', 'read the length instead');
}
