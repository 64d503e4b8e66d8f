/**
 * The API server aborts a condition that passes its cost limit, and then refuses the write. So a condition starts with
 * tests that call the function for any list or text so large that the rest of the condition could cost too much.
 */
import { simplify } from './simplify.ts';
import {
  and,
  call,
  equals,
  exists,
  freshVariable,
  isLoop,
  isType,
  NULL,
  type Op,
  or,
  rangeOf,
  read,
  select,
  type Term,
  TRUE,
} from './terms.ts';

/** The limit is 1,000,000. The estimate below is an upper bound, so this is only a margin. */
const maxCost = 900_000;

interface Limits {
  containers: number;
  items: number;
  /** For text inside no list, one list, and more. */
  text: [number, number, number];
}

/** The first that keeps the condition within the cost limit is taken. */
const candidates: Limits[] = [
  { containers: 64, items: 512, text: [262_144, 16_384, 1024] },
  { containers: 32, items: 256, text: [65_536, 4096, 512] },
  { containers: 16, items: 128, text: [16_384, 2048, 256] },
  { containers: 16, items: 64, text: [4096, 512, 256] },
  { containers: 8, items: 64, text: [2048, 256, 128] },
  { containers: 8, items: 32, text: [1024, 256, 64] },
  { containers: 4, items: 16, text: [256, 256, 64] },
  { containers: 4, items: 8, text: [128, 128, 64] },
];

/** A field of the request wherever it occurs, such as the name of any env entry of any container. */
interface Field {
  key: string;
  /** How many lists it is inside, and how often it can occur. */
  depth: number;
  count: number;
  isMapKey?: boolean;
  /** A condition that `test` holds for some occurrence. */
  some(test: (path: Term) => Term): Term;
}

/** Where a value comes from: fields of the request, or text that was computed from them. */
type Origin = Field | { length(): number };

type Variables = ReadonlyMap<string, Origin[]>;

const isField = (origin: Origin): origin is Field => 'key' in origin;

function childOf(parent: Field, key: Term, untyped: boolean): Field {
  const some: Field['some'] = (test) =>
    parent.some((path) => and(untyped ? isType(path, 'map') : TRUE, test(select(path, key, untyped))));
  return { ...parent, key: `${parent.key}.${key.key}`, some };
}

/** These read their text once. `matches`, `find` and `contains` also cost more with the length of their argument. */
const linear = new Set<Op>([
  ...(['startsWith', 'endsWith', 'indexOf', 'lastIndexOf', 'substring', 'split', 'replace'] as const),
  ...(['lowerAscii', 'upperAscii', 'trim', 'concat'] as const),
]);
const costPerPatternCharacter: Partial<Record<Op, number>> = { matches: 0.25, find: 0.25, contains: 0.1 };

/** The worst cost of a term if no field passes `limits`, and the tests for the fields that matter to it. */
class Estimate {
  readonly tests = new Map<string, { field: Field; test: Term }>();
  readonly #limits: Limits;

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  cost(term: Term, variables: Variables): number {
    const { op, args } = term;
    if (op === 'literal') return 0;
    if (isLoop(op)) {
      const { count, items } = this.#range(term.arg(0), variables);
      const body = this.cost(term.arg(2), new Map(variables).set(term.arg(1).key, items));
      return this.cost(term.arg(0), variables) + 20 + count * (body + (op === 'exists' ? 8 : 25));
    }
    const ofArguments = args.reduce((sum, arg) => sum + this.cost(arg, variables), 0);
    if (op !== 'items' && op !== 'keys') return ofArguments + 2 + this.#traversalCost(term, variables);
    // Even a range that is only measured or indexed needs its test for null.
    this.#range(term, variables);
    return term.value ? 2 * ofArguments + 100 : ofArguments + 35;
  }

  #traversalCost(term: Term, variables: Variables): number {
    const { op, args } = term;
    const length = (arg: Term): number => this.#length(arg, variables);
    const perCharacter = costPerPatternCharacter[op];
    if (perCharacter) return (length(term.arg(0)) / 10 + 2) * (length(term.arg(1)) * perCharacter + 1);
    const passes = op === 'split' || op === 'replace' ? 2 : 1;
    if (linear.has(op)) return (passes * args.reduce((sum, arg) => sum + length(arg), 0)) / 10 + 2;
    if (op === 'list' || op === 'present') return 10 + args.length;
    if (op !== '==' && op !== '<') return 0;
    // A comparison costs by its shorter side.
    return length(args.find((arg) => arg.op === 'literal') ?? term.arg(0)) / 10;
  }

  /** The most characters that a term's value can have, if it is text. */
  #length(term: Term, variables: Variables): number {
    const length = (index: number): number => this.#length(term.arg(index), variables);
    switch (term.op) {
      case 'literal':
        return String(term.value).length;
      case 'concat':
        return length(0) + length(1);
      case 'if':
        return Math.max(length(1), length(2));
      case 'replace':
        return length(0) * Math.max(1, length(2) / length(1));
      case 'substring':
      case 'find':
      case 'trim':
      case 'lowerAscii':
      case 'upperAscii':
        return length(0);
      default:
        return Math.max(30, ...this.#origins(term, variables).map((origin) => this.#limitText(origin)));
    }
  }

  #origins(term: Term, variables: Variables): Origin[] {
    if (term.op === 'input') return [{ key: term.key, depth: 0, count: 1, some: (test) => test(term) }];
    if (term.op === 'variable') return variables.get(term.key) ?? [];
    if (term.op === 'read') return this.#origins(term.arg(0), variables);
    if (term.op === 'index') return this.#range(term.arg(0), variables).items;
    if (term.op !== 'select') return [];
    const [key, untyped] = [term.arg(1), Boolean(term.value)];
    return this.#origins(term.arg(0), variables)
      .filter(isField)
      .map((parent) =>
        key.op === 'literal' ? childOf(parent, key, untyped) : this.#within(parent, 'values', untyped),
      );
  }

  #range(range: Term, variables: Variables): { count: number; items: Origin[] } {
    const { op, args } = range;
    if (op === 'filter') return this.#range(range.arg(0), variables);
    if (op === 'present') return { count: 1, items: args.flatMap((arg) => this.#origins(arg, variables)) };
    if (op === 'split') {
      const length = (): number => this.#length(range.arg(0), variables);
      return { count: length() + 1, items: [{ length }] };
    }
    if (op === 'union') {
      const parts = args.map((arg) => this.#range(arg, variables));
      return { count: parts.reduce((sum, { count }) => sum + count, 0), items: parts.flatMap(({ items }) => items) };
    }
    const parents = this.#origins(range.arg(0), variables).filter(isField);
    return {
      count: Math.max(0, ...parents.map((parent) => this.#maxItems(parent))),
      items: parents.map((parent) => this.#within(parent, op as 'items' | 'keys', Boolean(range.value))),
    };
  }

  #maxItems({ key }: Field): number {
    return /ontainers"\(\)$/.test(key) ? this.#limits.containers : this.#limits.items;
  }

  /** The items, keys or values of a field, whose number is limited from now on. */
  #within(parent: Field, part: 'items' | 'keys' | 'values', untyped: boolean): Field {
    const range = (path: Term): Term => rangeOf(part === 'items' ? part : 'keys', path, untyped);
    const limit = this.#maxItems(parent);
    this.#require(parent, part === 'items' ? 'list' : 'map', (path) => {
      const tooMany = call('<', limit, call('size', range(path)));
      return untyped ? tooMany : or(equals(range(path), NULL), tooMany);
    });
    const some: Field['some'] = (test) =>
      parent.some((path) => {
        const item = freshVariable();
        return exists(range(path), item, test(part === 'values' ? select(path, item, untyped) : item));
      });
    const [depth, count] = [parent.depth + 1, parent.count * limit];
    return { key: `${parent.key}[${part}]`, depth, count, isMapKey: part === 'keys', some };
  }

  #limitText(origin: Origin): number {
    if (!isField(origin)) return origin.length();
    const limit = this.#limits.text[Math.min(origin.depth, 2)] as number;
    this.#require(origin, 'string', (path) =>
      and(origin.isMapKey ? TRUE : isType(path, 'string'), call('<', limit, call('size', read(path, '')))),
    );
    return limit;
  }

  #require(field: Field, type: string, isTooLarge: (path: Term) => Term): void {
    const key = `${field.key} ${type}`;
    if (!this.tests.has(key)) this.tests.set(key, { field, test: field.some(isTooLarge) });
  }
}

/** The size tests that keep `condition` within the cost limit under these limits. Undefined if they would not. */
function testsFor(condition: Term, limits: Limits): Term[] | undefined {
  const estimate = new Estimate(limits);
  const cost = estimate.cost(condition, new Map());
  // A list is measured before any test loops over it.
  const tests = [...estimate.tests.values()].sort((a, b) => a.field.depth - b.field.depth);
  const ofTests = tests.reduce((sum, { field, test }) => sum + field.count * (2 * test.nodes + 100), 0);
  return cost + ofTests <= maxCost ? tests.map(({ test }) => test) : undefined;
}

export const fitsCostLimit = (condition: Term): boolean => Boolean(testsFor(condition, candidates.at(-1) as Limits));

/** `condition` after its size tests. Undefined if it could cost too much even for a small object. */
export function withinCostLimit(condition: Term): Term | undefined {
  let limits = candidates.find((each) => testsFor(condition, each));
  if (!limits) return undefined;
  // What is left of the budget goes to text in a list or a map, as annotations can be long.
  for (const length of [262_144, 65_536, 16_384, 8192, 4096]) {
    const longer: Limits = { ...limits, text: [limits.text[0], length, limits.text[2]] };
    if (length > limits.text[1] && testsFor(condition, longer)) limits = longer;
  }
  return or(simplify(or(...(testsFor(condition, limits) as Term[]))), condition);
}
