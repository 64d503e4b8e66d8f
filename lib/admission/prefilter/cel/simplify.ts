/** Makes a condition shorter and cheaper. No rewrite changes a result, or makes a condition fail that did not. */
import { compareText } from '../../../core/text.ts';
import {
  and,
  call,
  exists,
  FALSE,
  has,
  isLoop,
  isNull,
  junction,
  literal,
  not,
  operandsOf,
  or,
  rebuild,
  Term,
} from './terms.ts';

/** Combines the terms that have the same key, at the place of the first. A term with no key stays as it is. */
function combine(terms: Term[], keyOf: (term: Term) => string | undefined, merge: (group: Term[]) => Term): Term[] {
  const groups = Map.groupBy(terms, (term) => keyOf(term) ?? term);
  return [...groups.values()].map((group) => (group.length > 1 ? merge(group) : (group[0] as Term)));
}

/** `a && b || a && c` becomes `a && (b || c)`. */
function factor(terms: Term[]): Term[] {
  const counts = new Map<string, number>();
  for (const { key } of terms.flatMap((term) => operandsOf('and', term))) counts.set(key, (counts.get(key) ?? 0) + 1);
  const uses = ({ key }: Term): number => counts.get(key) ?? 0;
  const commonest = (term: Term): Term => operandsOf('and', term).reduce((a, b) => (uses(b) > uses(a) ? b : a));
  return combine(
    terms,
    (term) => commonest(term).key,
    (group) => {
      const common = commonest(group[0] as Term);
      const rests = group.map((term) => and(...operandsOf('and', term).filter(({ key }) => key !== common.key)));
      return and(common, mergeAlternatives(rests));
    },
  );
}

/** Loops over one range become one loop. */
const fuseLoops = (terms: Term[]): Term[] =>
  combine(
    terms,
    (term) => (term.op === 'exists' ? term.arg(0).key + term.arg(1).key : undefined),
    (group) => {
      const first = group[0] as Term;
      return exists(first.arg(0), first.arg(1), mergeAlternatives(group.map((term) => term.arg(2))));
    },
  );

const fieldsOf = ({ args, value }: Term): string => (args.length > 0 ? String(args.map(fieldsOf)) : String(value));

const listsOf = (range: Term): readonly Term[] => (range.op === 'union' ? range.args : [range]);

/** Loops with one body, such as over a Pod's three lists of containers, become a loop over all of the lists. */
const uniteRanges = (terms: Term[]): Term[] =>
  combine(
    terms,
    (term) =>
      term.op === 'exists' && listsOf(term.arg(0))[0]?.op === 'items' ? term.arg(1).key + term.arg(2).key : undefined,
    (group) => {
      const lists = new Map(group.flatMap((term) => listsOf(term.arg(0))).map((list) => [list.key, list]));
      const sorted = [...lists.values()].sort((a, b) => compareText(fieldsOf(a), fieldsOf(b)));
      const first = group[0] as Term;
      return exists(call('union', ...sorted), first.arg(1), first.arg(2));
    },
  );

function textOptions(term: Term): readonly Term[] | undefined {
  if (term.op === 'in') return term.arg(1).args;
  return term.op === '==' && typeof term.arg(1).value === 'string' && term.arg(1).op === 'literal'
    ? [term.arg(1)]
    : undefined;
}

/** `x == 'a' || x == 'b'` becomes `x in ['a', 'b']`. */
const collectOptions = (terms: Term[]): Term[] =>
  combine(
    terms,
    (term) => textOptions(term) && term.arg(0).key,
    (group) => {
      const options = new Set(group.flatMap((term) => textOptions(term) ?? []).map(({ value }) => value as string));
      return call('in', (group[0] as Term).arg(0), call('list', ...options));
    },
  );

function mergeAlternatives(terms: readonly Term[]): Term {
  const flat = or(...terms);
  return flat.op === 'or' ? or(...collectOptions(uniteRanges(fuseLoops(factor([...flat.args]))))) : flat;
}

const presenceOf = (path: Term): Term[] =>
  path.op === 'select' ? [has(path), not(isNull(path)), ...presenceOf(path.arg(0))] : [];

const inBoth = (a: Term[], b: Term[]): Term[] => a.filter(({ key }) => b.some((other) => other.key === key));

/** The tests for presence without which `term` is simply false, innermost first. */
function requiredPresence(term: Term): Term[] {
  const [first, second] = term.args as [Term, Term];
  if (term.op === 'and') return term.args.flatMap(requiredPresence);
  if (term.op === 'or') return term.args.map(requiredPresence).reduce(inBoth);
  if (term.op === 'has') return [term, ...presenceOf(first.arg(0))];
  if (term.op === 'exists' && (first.op === 'items' || first.op === 'keys')) return presenceOf(first.arg(0));
  const comparison = term.op === 'not' ? first : term;
  const [read, value] = comparison.args as [Term, Term];
  if (comparison.op !== '==' || read.op !== 'read' || value.op !== 'literal') return [];
  const [path, fallback] = read.args as [Term, Term];
  if (term.op === 'not') return fallback.key === value.key ? [term, ...requiredPresence(has(path))] : [];
  return second.value !== null && fallback.key !== value.key ? presenceOf(path) : [];
}

/** Drops a test for presence that another operand of the same `&&` makes anyway. */
function dropImplied(operands: readonly Term[]): Term[] {
  const implied = new Set(
    operands.flatMap((term) => requiredPresence(term).flatMap(({ key }) => (key === term.key ? [] : key))),
  );
  return operands.filter(({ key }) => !implied.has(key));
}

/** One pass from the top. It names each variable after its depth, so that loops which are alike become equal. */
class Pass {
  /** What the enclosing terms imply: the values of Booleans, and of terms that equal a literal. */
  readonly #facts = new Map<string, Term>();
  readonly #assumed: string[] = [];

  simplify(term: Term, names: ReadonlyMap<string, Term>, depth: number): Term {
    if (term.op === 'variable') return names.get(term.key) ?? term;
    if (term.args.length === 0) return term;
    const result = this.#rewrite(term, names, depth);
    if (result.op === '==' && result.arg(1).op === 'literal') {
      const known = this.#facts.get(`=${result.arg(0).key}`);
      if (known) return literal(known.value === result.arg(1).value);
    }
    return this.#facts.get(result.key) ?? result;
  }

  #rewrite(term: Term, names: ReadonlyMap<string, Term>, depth: number): Term {
    const visit = (each: Term): Term => this.simplify(each, names, depth);
    if (term.op === 'and' || term.op === 'or') return this.#junction(term.op, term.args, visit);
    if (isLoop(term.op)) {
      const variable = new Term('variable', [], `v${depth}`);
      const body = this.simplify(term.arg(2), new Map(names).set(term.arg(1).key, variable), depth + 1);
      return rebuild(term, [visit(term.arg(0)), variable, body]);
    }
    if (term.op !== 'if') return rebuild(term, term.args.map(visit));
    const condition = visit(term.arg(0));
    const branches = [true, false].map((value, index) =>
      this.#scoped(() => {
        this.#assume(condition, value);
        return visit(term.arg(index + 1));
      }),
    );
    return rebuild(term, [condition, ...branches]);
  }

  /** An operand matters only when the others do not decide. Small ones go first, as they simplify the large ones. */
  #junction(op: 'and' | 'or', operands: readonly Term[], visit: (term: Term) => Term): Term {
    const results = new Map<Term, Term>();
    this.#scoped(() => {
      for (const operand of operands.toSorted((a, b) => a.nodes - b.nodes)) {
        const result = visit(operand);
        results.set(operand, result);
        this.#assume(result, op === 'and');
      }
    });
    const result = junction(
      op,
      operands.map((operand) => results.get(operand) as Term),
    );
    if (result.op !== op || this.#facts.has(result.key)) return result;
    return op === 'or'
      ? mergeAlternatives(dropImplied(result.args.map(not)).map(not))
      : not(mergeAlternatives(dropImplied(result.args).map(not)));
  }

  #assume(term: Term, value: boolean): void {
    if (term.op === 'literal') return;
    if (term.op === 'not') this.#assume(term.arg(0), !value);
    else if (term.op === (value ? 'and' : 'or')) for (const arg of term.args) this.#assume(arg, value);
    else this.#assumeAtom(term, value);
  }

  #assumeAtom(term: Term, value: boolean): void {
    this.#record(term.key, literal(value));
    if (term.op === 'and' || term.op === 'or') this.#record(not(term).key, literal(!value));
    if (term.op !== '==') return;
    if (value && term.arg(1).op === 'literal') this.#record(`=${term.arg(0).key}`, term.arg(1));
    if (!value && term.arg(0).op === 'read') this.#assumePresent(term);
  }

  /** A field that differs from its fallback is present, and one that is not null is not null under any fallback. */
  #assumePresent(comparison: Term): void {
    const [path, fallback] = comparison.arg(0).args as [Term, Term];
    if (fallback.key !== comparison.arg(1).key) return;
    this.#record(has(path).key, literal(true));
    if (fallback.value === null) this.#record(call('==', call('read', path, ''), null).key, FALSE);
  }

  #record(key: string, value: Term): void {
    if (this.#facts.has(key)) return;
    this.#facts.set(key, value);
    this.#assumed.push(key);
  }

  #scoped<T>(work: () => T): T {
    const { length } = this.#assumed;
    const result = work();
    for (const key of this.#assumed.splice(length)) this.#facts.delete(key);
    return result;
  }
}

/** Alternatives that all need one field are put behind a single test for it, as most fields are absent. */
export function guardByPresence(term: Term, tested: ReadonlySet<string> = new Set()): Term {
  if (term.op !== 'or')
    return term.args.length > 0
      ? rebuild(
          term,
          term.args.map((arg) => guardByPresence(arg, tested)),
        )
      : term;
  const outermost = (operand: Term): Term | undefined =>
    requiredPresence(operand).findLast(
      ({ op, key, args }) => op === 'has' && !tested.has(key) && !isAlwaysThere(args[0] as Term),
    );
  const groups = Map.groupBy(term.args, (operand) => outermost(operand)?.key ?? operand);
  return or(
    ...[...groups.values()].map((group) => {
      if (group.length < 2) return guardByPresence(group[0] as Term, tested);
      const test = outermost(group[0] as Term) as Term;
      return and(test, guardByPresence(or(...group), new Set(tested).add(test.key)));
    }),
  );
}

/** Such as `object.spec`, for which a test would only cost time. */
const isAlwaysThere = (path: Term): boolean => path.arg(0).op === 'input';

const maxPasses = 4;

export function simplify(term: Term): Term {
  let current = term;
  for (let pass = 0; pass < maxPasses; pass++) {
    const next = new Pass().simplify(current, new Map(), 0);
    if (next.nodes >= current.nodes && pass > 0) return next;
    current = next;
  }
  return current;
}
