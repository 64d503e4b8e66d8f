/**
 * CEL expressions as immutable trees. CEL's `&&` and `||` absorb an error on either side when the other side decides the
 * result, so a term that can fail is safe beside the test that guards it, in any order.
 */

export type Literal = string | number | boolean | null;

export type Method =
  | 'startsWith'
  | 'endsWith'
  | 'contains'
  | 'matches'
  | 'find'
  | 'indexOf'
  | 'lastIndexOf'
  | 'substring'
  | 'split'
  | 'replace'
  | 'lowerAscii'
  | 'upperAscii'
  | 'trim'
  | 'compareTo';

export type Op =
  | 'literal'
  // `object`, `oldObject` or `request`. As `request.object`, the same value under another identity.
  | 'input'
  | 'variable'
  // A path: its parent and a key. The value is set when no schema says that the parent is a map.
  | 'select'
  // A path's value, or a fallback when it is absent.
  | 'read'
  | 'has'
  // What a loop ranges over: the list or the map's keys at a path, or several lists. The value is set with no schema.
  | 'items'
  | 'keys'
  | 'union'
  // The value of whichever of two paths is present, as a list of one, since CEL has no other way to name a value.
  | 'present'
  | 'list'
  | 'index'
  // A range, a variable and a body.
  | 'exists'
  | 'filter'
  | 'sum'
  | 'not'
  | 'and'
  | 'or'
  | 'if'
  // A test for the type that the value names.
  | 'type'
  | 'size'
  | 'double'
  | 'string'
  | 'quantity'
  | 'concat'
  | '=='
  | '<'
  | 'in'
  | '+'
  | '-'
  | '*'
  | '/'
  | Method;

export class TooLarge extends Error {}

const maxNodes = 400_000;
const noVariables: ReadonlySet<string> = new Set();

export const isLoop = (op: Op): boolean => op === 'exists' || op === 'filter' || op === 'sum';

function freeVariables(op: Op, args: readonly Term[], value: Literal | undefined): ReadonlySet<string> {
  if (op === 'variable') return new Set([value as string]);
  let free = noVariables;
  for (const arg of args) if (!arg.free.isSubsetOf(free)) free = free.size === 0 ? arg.free : free.union(arg.free);
  return isLoop(op) ? free.difference((args[1] as Term).free) : free;
}

const keys = new Map<string, string>();
let keyCount = 0;

export class Term {
  readonly op: Op;
  readonly args: readonly Term[];
  readonly value: Literal | undefined;
  readonly nodes: number;
  /** The names of the loop variables that it uses and does not bind. */
  readonly free: ReadonlySet<string>;
  #key: string | undefined;

  constructor(op: Op, args: readonly Term[] = [], value?: Literal) {
    this.op = op;
    this.args = args;
    this.value = value;
    this.nodes = args.reduce((sum, arg) => sum + arg.nodes, 1);
    if (this.nodes > maxNodes) throw new TooLarge();
    this.free = freeVariables(op, args, value);
  }

  /** A short name that only equal terms share. */
  get key(): string {
    if (this.#key === undefined) {
      let text = this.op + (typeof this.value === 'string' ? JSON.stringify(this.value) : String(this.value));
      for (const { key } of this.args) text += ` ${key}`;
      if (!keys.has(text)) keys.set(text, `#${++keyCount};`);
      this.#key = keys.get(text) as string;
    }
    return this.#key;
  }

  arg(index: number): Term {
    return this.args[index] as Term;
  }
}

export const TRUE = new Term('literal', [], true);
export const FALSE = new Term('literal', [], false);

export function literal(value: Literal): Term {
  if (typeof value === 'boolean') return value ? TRUE : FALSE;
  return new Term('literal', [], value);
}

export const NULL = literal(null);

export const call = (op: Op, ...args: (Term | Literal)[]): Term =>
  new Term(
    op,
    args.map((arg) => (arg instanceof Term ? arg : literal(arg))),
  );

let variables = 0;

/** Reuses the names of variables, so that the table of keys does not grow with each reload of a project. */
export function startCompiling(): void {
  variables = 0;
}

export const freshVariable = (): Term => new Term('variable', [], `x${++variables}`);

export function not(term: Term): Term {
  if (term.op === 'literal') return literal(!term.value);
  if (term.op === 'not') return term.arg(0);
  if (term.op === 'and' || term.op === 'or') return junction(term.op === 'and' ? 'or' : 'and', term.args.map(not));
  return new Term('not', [term]);
}

export const operandsOf = (op: 'and' | 'or', term: Term): readonly Term[] => (term.op === op ? term.args : [term]);

export function junction(op: 'and' | 'or', terms: readonly Term[]): Term {
  const [neutral, deciding] = op === 'and' ? [TRUE, FALSE] : [FALSE, TRUE];
  const operands = new Map<string, Term>();
  for (const term of terms) {
    if (term === deciding) return deciding;
    if (term !== neutral) for (const operand of operandsOf(op, term)) operands.set(operand.key, operand);
  }
  const args = [...operands.values()];
  if (args.some((arg) => arg.op === 'not' && operands.has(arg.arg(0).key))) return deciding;
  return args.length > 1 ? new Term(op, args) : (args[0] ?? neutral);
}

export const and = (...terms: Term[]): Term => junction('and', terms);
export const or = (...terms: Term[]): Term => junction('or', terms);

/** `condition` without the parts that `known` already requires. */
export function given(known: Term, condition: Term): Term {
  const keys = new Set(operandsOf('and', known).map(({ key }) => key));
  return and(...operandsOf('and', condition).filter(({ key }) => !keys.has(key)));
}

export function ifElse(condition: Term, whenTrue: Term, whenFalse: Term): Term {
  if (condition.op === 'literal') return condition.value ? whenTrue : whenFalse;
  return whenTrue.key === whenFalse.key ? whenTrue : call('if', condition, whenTrue, whenFalse);
}

/** `ifElse` for Booleans. */
export function either(condition: Term, whenTrue: Term, whenFalse: Term): Term {
  if (whenTrue.key === whenFalse.key) return whenTrue;
  if (whenTrue === TRUE || whenTrue.key === condition.key) return or(condition, whenFalse);
  if (whenFalse === FALSE || whenFalse.key === condition.key) return and(condition, whenTrue);
  if (whenFalse === TRUE) return or(not(condition), whenTrue);
  return or(and(condition, whenTrue), and(not(condition), whenFalse));
}

export function equals(left: Term, right: Term): Term {
  if (left.op !== 'literal') return left.key === right.key ? TRUE : call('==', left, right);
  return right.op === 'literal' ? literal(left.value === right.value) : call('==', right, left);
}

export const isOneOf = (term: Term, options: readonly string[]): Term =>
  or(...options.map((option) => equals(term, literal(option))));

export const exists = (range: Term, variable: Term, body: Term): Term =>
  body === FALSE ? FALSE : call('exists', range, variable, body);

export const select = (parent: Term, key: Term | string, untyped = false): Term =>
  new Term('select', [parent, typeof key === 'string' ? literal(key) : key], untyped || undefined);

export const read = (path: Term, fallback: Literal = null): Term =>
  path.op === 'select' ? call('read', path, fallback) : path;

export const has = (path: Term): Term => (path.op === 'select' ? call('has', path) : TRUE);

/** Absent or null. */
export const isNull = (path: Term): Term => equals(read(path), NULL);

export const isType = (path: Term, ...types: string[]): Term =>
  or(...types.map((type) => new Term('type', [read(path)], type)));

export const rangeOf = (op: 'items' | 'keys', path: Term, untyped: boolean): Term =>
  new Term(op, [path], untyped || undefined);

/** A term of the same operator with other arguments. */
export function rebuild(term: Term, args: Term[]): Term {
  const [first, second, third] = args as [Term, Term, Term];
  if (term.op === 'and' || term.op === 'or') return junction(term.op, args);
  if (term.op === 'not') return not(first);
  if (term.op === 'if') return ifElse(first, second, third);
  if (term.op === '==') return equals(first, second);
  if (term.op === 'exists') return exists(first, second, third);
  return new Term(term.op, args, term.value);
}

export function substitute(term: Term, variable: Term, replacement: Term): Term {
  if (!term.free.has(variable.value as string)) return term;
  if (term.op === 'variable') return replacement;
  return rebuild(
    term,
    term.args.map((arg) => substitute(arg, variable, replacement)),
  );
}
