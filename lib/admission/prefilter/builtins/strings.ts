/** The methods of text. */
import { call, equals, ifElse, literal, type Term } from '../cel/terms.ts';
import type { Execution } from '../execution.ts';
import { listOf, segmentOver, single } from '../lists.ts';
import { integerTerm, requireAscii, toText, unsupported } from '../operators.ts';
import { booleanOf, choice, constant, integerOf, stringOf, termOf, UNDEFINED, type Value } from '../values.ts';
import { execPattern, plainSeparator, replacePattern } from './patterns.ts';

/** Each argument is one value, and not a choice. Undefined if these arguments are not supported. */
type Method = (run: Execution, text: Term, args: Value[]) => Value | undefined;

const search =
  (op: 'startsWith' | 'endsWith' | 'contains'): Method =>
  (run, text, [part = UNDEFINED, position]) =>
    position
      ? undefined
      : run.each(toText(run, part), (each) =>
          booleanOf(call(op, text, termOf(each, 'string') ?? unsupported(run, each, 'a search'))),
        );

const convert =
  (op: 'lowerAscii' | 'upperAscii' | 'trim'): Method =>
  (run, text) => {
    requireAscii(run, text);
    return stringOf(call(op, text));
  };

function constantText(value: Value | undefined): Term | undefined {
  const term = value && termOf(value, 'string');
  return term?.op === 'literal' ? term : undefined;
}

/** Kubernetes 1.30 fails on a search of empty text, so the search is made only once it is known to succeed. */
const position =
  (op: 'indexOf' | 'lastIndexOf'): Method =>
  (run, text, [part, from]) => {
    const sought = constantText(part);
    if (!sought?.value || from) return undefined;
    requireAscii(run, text);
    return choice(call('contains', text, sought), integerOf(call(op, call('string', text), sought)), constant(-1));
  };

const atLeast = (term: Term, bound: Term): Term => ifElse(call('<', term, bound), bound, term);
const atMost = (term: Term, bound: Term): Term => ifElse(call('<', bound, term), bound, term);

/** An argument of `slice` or `substring` as an offset inside the text. */
function offsetOf(argument: Value | undefined, size: Term, absent: Term, countsFromEnd: boolean): Term | undefined {
  if (!argument || (argument.kind === 'constant' && argument.value === undefined)) return absent;
  const offset = argument.kind === 'number' && argument.type === 'json' ? undefined : integerTerm(argument);
  if (!offset) return undefined;
  const negative = countsFromEnd ? atLeast(call('+', size, offset), literal(0)) : literal(0);
  if (offset.op !== 'literal') return ifElse(call('<', offset, 0), negative, atMost(offset, size));
  if (offset.value === 0) return offset;
  return Number(offset.value) < 0 ? negative : atMost(offset, size);
}

const cut =
  (isSlice: boolean): Method =>
  (run, text, [from, to]) => {
    const size = call('size', text);
    const [start, end] = [offsetOf(from, size, literal(0), isSlice), offsetOf(to, size, size, isSlice)];
    if (!start || !end) return undefined;
    requireAscii(run, text);
    if (end === size) return stringOf(call('substring', text, start));
    const inOrder = call('substring', text, start, end);
    if (start.key === literal(0).key) return stringOf(inOrder);
    return stringOf(
      ifElse(call('<', end, start), isSlice ? literal('') : call('substring', text, end, start), inOrder),
    );
  };

const replace =
  (count: number): Method =>
  (run, text, [pattern, replacement]) => {
    const by = constantText(replacement);
    if (!by || String(by.value).includes('$')) return undefined;
    if (pattern?.kind === 'pattern') {
      return count === 1 || pattern.regExp.global ? replacePattern(run, pattern.regExp, text, by) : undefined;
    }
    const old = constantText(pattern);
    return old?.value ? stringOf(call('replace', text, old, by, count)) : undefined;
  };

export const partsOf = (run: Execution, text: Term, separator: Term): Value =>
  listOf(run, [segmentOver(call('split', text, separator), stringOf)]);

const methods: Record<string, Method> = {
  startsWith: search('startsWith'),
  endsWith: search('endsWith'),
  includes: search('contains'),
  toLowerCase: convert('lowerAscii'),
  toUpperCase: convert('upperAscii'),
  trim: convert('trim'),
  indexOf: position('indexOf'),
  lastIndexOf: position('lastIndexOf'),
  slice: cut(true),
  substring: cut(false),
  replace: replace(1),
  replaceAll: replace(-1),
  toString: (_: Execution, text: Term) => stringOf(text),
  match: (run, text, [pattern]) => (pattern?.kind === 'pattern' ? execPattern(run, pattern.regExp, text) : undefined),
  split(run, text, [separator, limit]) {
    if (separator?.kind === 'pattern' && !limit) return partsOf(run, ...plainSeparator(run, separator.regExp, text));
    const by = constantText(separator);
    return by?.value && !limit ? partsOf(run, text, by) : undefined;
  },
  at(run, text, [index]) {
    const offset = index?.kind === 'constant' && index.value;
    if (offset !== 0 && offset !== -1) return undefined;
    const character = cut(true)(run, text, offset === 0 ? [constant(0), constant(1)] : [constant(-1)]);
    return character && choice(equals(text, literal('')), UNDEFINED, character);
  },
};

/** On constants, these are simply run. None depends on the locale, or keeps state. */
const pure = new Set([...Object.keys(methods), 'charAt', 'concat', 'padStart', 'padEnd', 'trimStart', 'trimEnd']);

function fold(run: Execution, text: string, name: string, args: Value[]): Value | undefined {
  const isPlain = (arg: Value): boolean => arg.kind === 'constant' || (arg.kind === 'pattern' && !arg.regExp.sticky);
  if (!pure.has(name) || name === 'match' || !args.every(isPlain)) return undefined;
  const plain = args.map((arg) => (arg.kind === 'pattern' ? arg.regExp : arg.kind === 'constant' && arg.value));
  try {
    const result = Reflect.apply(Reflect.get(String.prototype, name), text, plain);
    return Array.isArray(result)
      ? listOf(
          run,
          result.map((part) => single(constant(part))),
        )
      : constant(result as string);
  } catch {
    return run.giveUp();
  }
}

/** Applies an operation to each combination of values that the arguments can be. */
export function eachOf(run: Execution, args: Value[], operation: (args: Value[]) => Value): Value {
  const index = args.findIndex(({ kind }) => kind === 'choice');
  if (index < 0) return operation(args);
  return run.each(args[index] as Value, (each) => eachOf(run, args.with(index, each), operation));
}

export const callStringMethod = (run: Execution, receiver: Value, name: string, given: Value[]): Value =>
  eachOf(run, given, (args) => {
    const folded = receiver.kind === 'constant' && fold(run, receiver.value as string, name, args);
    const text = termOf(receiver, 'string');
    const result = folded || (text && Object.hasOwn(methods, name) && methods[name]?.(run, text, args));
    return result || unsupported(run, receiver, `this use of ${name}()`);
  });
