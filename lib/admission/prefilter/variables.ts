/** A variable's value on every path, including what loops over the request do to it. */
import { call, ifElse, literal, type Term } from './cel/terms.ts';
import type { Execution } from './execution.ts';
import { calculate, doubleOf, integerTerm, toDouble, unsupported } from './operators.ts';
import {
  choice,
  constant,
  dependsOn,
  hasItems,
  integerOf,
  isSameValue,
  type Lifetime,
  type Segment,
  sumOverTurns,
  unknown,
  type Value,
} from './values.ts';

const lastOfLoop = unknown('a value that a loop leaves behind', 'use find, some or filter');

const isWhole = (amount: Value): boolean =>
  amount.kind === 'choice'
    ? isWhole(amount.whenTrue) && isWhole(amount.whenFalse)
    : Boolean(integerTerm(amount)) && !(amount.kind === 'number' && amount.type === 'json');

/** One term for all that a number can be. It must be called where the number was computed. */
function amountOf(run: Execution, amount: Value, whole: boolean): Value {
  const merged = run.each(amount, (each) => {
    const isNumber = each.kind === 'number' || (each.kind === 'constant' && Number.isFinite(each.value));
    if (!isNumber)
      return each.kind === 'constant' ? run.giveUp() : unsupported(run, each, 'a sum of what is not a number');
    return whole ? { kind: 'number', type: 'int', term: integerTerm(each) as Term } : doubleOf(toDouble(run, each));
  });
  const termOf = (value: Value): Term =>
    value.kind === 'choice'
      ? ifElse(value.condition, termOf(value.whenTrue), termOf(value.whenFalse))
      : (value as { term: Term }).term;
  return { kind: 'number', type: whole ? 'int' : 'double', term: termOf(merged) };
}

function unlessAdded(run: Execution, start: Value, amounts: Segment[]): Value {
  run.callIf(hasItems(amounts), { construct: 'this sum', hint: 'add up one list, starting from 0' });
  return start;
}

/** Fractions round differently in another order, so they are added up only from zero, and in a single ordered loop. */
function total(run: Execution, start: Value, amounts: Segment[]): Value {
  const [first] = amounts as [Segment];
  const isInteger = ({ value }: Segment): boolean => value.kind === 'number' && value.type === 'int';
  const termOf = ({ value }: Segment): Term => (value as { term: Term }).term;
  if (amounts.every(isInteger) && isWhole(start)) {
    const sums = amounts.map((each) => integerOf(sumOverTurns(each.loops, each.guard, termOf(each))));
    return sums.reduce((sum, each) => calculate(run, '+', sum, each), start);
  }
  const isInOrder = amounts.length === 1 && first.loops.length === 1 && first.loops[0]?.range.op !== 'keys';
  if (!isInOrder || isInteger(first) || !isSameValue(start, constant(0))) return unlessAdded(run, start, amounts);
  return doubleOf(sumOverTurns(first.loops, first.guard, termOf(first), call('double', literal(0))));
}

export class Variable {
  #value: Value;
  readonly #lifetime: Lifetime;
  /** What loops that are still open assign, and what they add. */
  readonly #assigned: Segment[] = [];
  readonly #added: Segment[] = [];

  constructor(run: Execution, value: Value) {
    this.#value = value;
    this.#lifetime = run.newLifetime();
  }

  get(run: Execution): Value {
    run.read(this.#lifetime);
    return this.#value;
  }

  set(run: Execution, value: Value): void {
    const isInvariant = !dependsOn(value, run.turnsSince(this.#lifetime).loops);
    const turns = run.write(this.#lifetime, isInvariant);
    if (turns.loops.length === 0) this.#value = choice(turns.guard, value, this.#value);
    else this.#defer(run, this.#assigned, { ...turns, value: isInvariant ? value : lastOfLoop });
  }

  /** Whether `add` can stand for `+=`, which inside a loop must not read the variable. */
  isOutsideLoop(run: Execution): boolean {
    return this.#lifetime.owner === run && run.turnsSince(this.#lifetime).loops.length > 0;
  }

  add(run: Execution, amount: Value): void {
    if (amount.kind === 'string' || amount.kind === 'text') {
      this.set(run, lastOfLoop);
      return;
    }
    const value = amountOf(run, amount, isWhole(amount));
    this.#defer(run, this.#added, { ...run.write(this.#lifetime), value });
  }

  #defer(run: Execution, writes: Segment[], write: Segment): void {
    writes.push(write);
    run.afterLoops(this.#lifetime, () => {
      const [assigned, added] = [this.#assigned.splice(0), this.#added.splice(0)];
      const [first] = assigned;
      if (first) {
        const isUniform = assigned.every(({ value }) => isSameValue(value, first.value));
        this.#value = choice(
          hasItems(assigned),
          isUniform ? first.value : lastOfLoop,
          unlessAdded(run, this.#value, added),
        );
      } else if (added.length > 0) this.#value = total(run, this.#value, added);
    });
  }
}
