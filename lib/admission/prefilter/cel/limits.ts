/**
 * The API server aborts a condition that passes its cost limit, and then refuses the write. So a condition starts with
 * tests that call the function for any list or text so large that the rest of the condition could cost too much.
 */
import { Cost, type Size } from './budget.ts';
import { guardByPresence, simplify } from './simplify.ts';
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

/** Where an ordinary list or text is not about as long as most. */
const usualItems: Record<string, number> = {
  containers: 8,
  initContainers: 4,
  ephemeralContainers: 1,
  volumes: 32,
  env: 32,
  ports: 4,
  add: 2,
  drop: 2,
};
const usualLength: Record<string, number> = {
  'annotations.values': 2048,
  'data.values': 4096,
  image: 256,
  reference: 256,
  cpu: 16,
  memory: 16,
};

/** A field of the request wherever it occurs, such as the name of any env entry of any container. */
interface Field {
  key: string;
  /** Its last steps, such as `env` or `labels.keys`. */
  name: string;
  /** How many lists it is inside, and how often it can occur. */
  depth: number;
  count: Cost;
  /** A condition that `test` holds for some occurrence. */
  some(test: (path: Term) => Term): Term;
}

/** Where a value comes from: fields of the request, or text that was computed from them. */
type Origin = Field | { length(): Cost };

type Variables = ReadonlyMap<string, Origin[]>;

const isField = (origin: Origin): origin is Field => 'key' in origin;

function childOf(parent: Field, key: Term, untyped: boolean): Field {
  const some: Field['some'] = (test) =>
    parent.some((path) => and(untyped ? isType(path, 'map') : TRUE, test(select(path, key, untyped))));
  return { ...parent, key: `${parent.key}.${key.key}`, name: String(key.value), some };
}

const sumOf = (costs: Cost[]): Cost => costs.reduce((sum, cost) => sum.add(cost), new Cost());

/** What the API server charges for each character of a function's text arguments. */
const costPerCharacter: Partial<Record<Op, number>> = {
  ...{ startsWith: 0.1, endsWith: 0.1, indexOf: 0.1, lastIndexOf: 0.1, substring: 0.1, concat: 0.1 },
  ...{ lowerAscii: 0.1, upperAscii: 0.1, trim: 0.1, split: 0.2, replace: 0.2, quantity: 0.1 },
};

/** These cost the length of their text times that of their argument. */
const costPerPatternCharacter: Partial<Record<Op, number>> = { matches: 0.25, find: 0.25, contains: 0.1 };

/** The worst cost of a condition, and a test for each field whose size matters to it. */
class Estimate {
  readonly total = new Cost();
  readonly #sizes = new Map<string, Size>();
  readonly #tests = new Map<string, { field: Field; isTooLarge(path: Term): Term }>();

  constructor(condition: Term) {
    this.#charge(condition, new Map(), this.total);
  }

  /** A list is measured before any test loops over it. */
  get tests(): Term[] {
    const tests = [...this.#tests.values()].sort((a, b) => a.field.depth - b.field.depth);
    return tests.map(({ field, isTooLarge }) => field.some(isTooLarge));
  }

  #charge(term: Term, variables: Variables, cost: Cost): void {
    const { op, args } = term;
    if (op === 'literal') return;
    if (isLoop(op)) {
      const { count, items } = this.#range(term.arg(0), variables);
      const body = new Cost(op === 'exists' ? 8 : 25);
      this.#charge(term.arg(2), new Map(variables).set(term.arg(1).key, items), body);
      this.#charge(term.arg(0), variables, cost.add(20).add(count.times(body)));
      return;
    }
    for (const arg of args) this.#charge(arg, variables, cost);
    if (op !== 'items' && op !== 'keys') {
      cost.add(op === 'and' || op === 'or' ? 0 : 1).add(this.#traversalCost(term, variables));
      return;
    }
    // Even a range that is only measured or indexed needs its test for null.
    this.#range(term, variables);
    if (term.value) this.#charge(term.arg(0), variables, cost);
    cost.add((op === 'keys' ? 35 : 15) * (term.value ? 3 : 1));
  }

  #traversalCost(term: Term, variables: Variables): Cost | number {
    const { op, args } = term;
    const length = (arg: Term): Cost => this.#length(arg, variables);
    const [perCharacter, perPatternCharacter] = [costPerCharacter[op], costPerPatternCharacter[op]];
    if (perCharacter) return sumOf(args.map(length)).times(perCharacter).add(2);
    if (perPatternCharacter) {
      return length(term.arg(0))
        .times(0.1)
        .add(2)
        .times(length(term.arg(1)).times(perPatternCharacter).add(1));
    }
    if (op === 'list' || op === 'present') return 10 + args.length;
    if (op === 'read') return 2;
    if (op !== '==' && op !== '<') return 0;
    // A comparison costs by its shorter side.
    const shorter = args.find((arg) => arg.op === 'literal');
    return shorter ? String(shorter.value).length / 10 : length(term.arg(0)).times(0.1);
  }

  /** The most characters that a term's value can have, if it is text. */
  #length(term: Term, variables: Variables): Cost {
    const length = (index: number): Cost => this.#length(term.arg(index), variables);
    switch (term.op) {
      case 'literal':
        return new Cost(String(term.value).length);
      case 'concat':
        return length(0).add(length(1));
      case 'if':
        return length(1).add(length(2));
      case 'replace':
        return length(0).times(Math.max(1, String(term.arg(2).value).length / String(term.arg(1).value).length));
      case 'substring':
      case 'find':
      case 'trim':
      case 'lowerAscii':
      case 'upperAscii':
        return length(0);
      case 'string':
        return length(0).add(30);
      default: {
        const origins = this.#origins(term, variables);
        const sizes = new Set(origins.filter(isField).map((field) => this.#limitText(field)));
        return sumOf([...[...sizes].map(Cost.of), ...origins.flatMap((each) => (isField(each) ? [] : each.length()))]);
      }
    }
  }

  #origins(term: Term, variables: Variables): Origin[] {
    if (term.op === 'input')
      return [{ key: term.key, name: '', depth: 0, count: new Cost(1), some: (test) => test(term) }];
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

  #range(range: Term, variables: Variables): { count: Cost; items: Origin[] } {
    const { op, args } = range;
    if (op === 'filter') return this.#range(range.arg(0), variables);
    if (op === 'present') return { count: new Cost(1), items: args.flatMap((arg) => this.#origins(arg, variables)) };
    if (op === 'split') {
      const length = (): Cost => this.#length(range.arg(0), variables);
      return { count: length().add(1), items: [{ length }] };
    }
    if (op === 'union') {
      const parts = args.map((arg) => this.#range(arg, variables));
      return { count: sumOf(parts.map(({ count }) => count)), items: parts.flatMap(({ items }) => items) };
    }
    const parents = this.#origins(range.arg(0), variables).filter(isField);
    return {
      count: sumOf([...new Set(parents.map((parent) => this.#itemsOf(parent)))].map(Cost.of)),
      items: parents.map((parent) => this.#within(parent, op as 'items' | 'keys', Boolean(range.value))),
    };
  }

  #size(id: string, usual: number, limit: number): Size {
    if (!this.#sizes.has(id)) this.#sizes.set(id, { id, usual, limit });
    return this.#sizes.get(id) as Size;
  }

  /** The API server's time for a loop grows faster than its cost, so no list may be very long. */
  #itemsOf({ name }: Field): Size {
    return this.#size(`items of ${name}`, Object.hasOwn(usualItems, name) ? (usualItems[name] as number) : 16, 512);
  }

  /** The items, keys or values of a field, whose number is limited from now on. */
  #within(parent: Field, part: 'items' | 'keys' | 'values', untyped: boolean): Field {
    const range = (path: Term): Term => rangeOf(part === 'items' ? part : 'keys', path, untyped);
    const size = this.#itemsOf(parent);
    this.#require(parent, part === 'items' ? 'list' : 'map', (path) => {
      const tooMany = call('<', size.limit, call('size', range(path)));
      return untyped ? tooMany : or(equals(range(path), NULL), tooMany);
    });
    const some: Field['some'] = (test) =>
      parent.some((path) => {
        const item = freshVariable();
        return exists(range(path), item, test(part === 'values' ? select(path, item, untyped) : item));
      });
    const [key, name] = [`${parent.key}[${part}]`, `${parent.name}.${part}`];
    return { key, name, depth: parent.depth + 1, count: parent.count.times(Cost.of(size)), some };
  }

  #limitText(field: Field): Size {
    const { name } = field;
    const size = this.#size(
      `length of ${name}`,
      Object.hasOwn(usualLength, name) ? (usualLength[name] as number) : 128,
      262_144,
    );
    const isText = (path: Term): Term =>
      name.endsWith('.keys') && path.op === 'variable' ? TRUE : isType(path, 'string');
    this.#require(field, 'string', (path) => and(isText(path), call('<', size.limit, call('size', read(path, '')))));
    return size;
  }

  #require(field: Field, type: string, isTooLarge: (path: Term) => Term): void {
    const key = `${field.key} ${type}`;
    if (this.#tests.has(key)) return;
    this.#tests.set(key, { field, isTooLarge });
    // The test has a cost too: its own, and that of the innermost loop that leads to it.
    const test = field.some(isTooLarge);
    this.total.add(field.count.times(test.nodes + (type === 'map' || field.name.endsWith('.values') ? 80 : 40)));
  }
}

export const fitsCostLimit = (condition: Term): boolean => new Estimate(condition).total.fit();

/** A condition after its size tests. Undefined if it could cost too much even for a small object. */
export function withinCostLimit(simplified: Term): Term | undefined {
  const condition = guardByPresence(simplified);
  const estimate = new Estimate(condition);
  return estimate.total.fit() ? or(simplify(or(...estimate.tests)), condition) : undefined;
}
