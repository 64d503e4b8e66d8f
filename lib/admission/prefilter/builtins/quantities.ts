/** The quantity helpers of `podless/policies`, whose own code needs bigints. Any unusual spelling calls the function. */
import { compareQuantities, isQuantity, parseQuantity } from '../../../kube/quantity.ts';
import { call, ifElse, isType, literal, not, read, type Term } from '../cel/terms.ts';
import type { Execution } from '../execution.ts';
import { doubleOf, narrow, unsupported } from '../operators.ts';
import { constant, integerOf, stringOf, termOf, UNDEFINED, type Value } from '../values.ts';
import { eachOf } from './strings.ts';

/** With no exponent, since the API server would take very long over 1e999999999. */
const comparable = '^[0-9]{1,18}([.][0-9]{1,9})?([numkMGTPE]|[KMGTPE]i)?$';

/** Neither rounded up to a billionth nor capped at 2^63, so that one conversion gives the nearest number. */
const convertible = '^([0-9]{1,15}([.][0-9]{1,6})?[mkMGT]?|[0-9]{1,6}([.][0-9]{1,6})?[KMGT]i|[0-9]{1,12}[KM]i)$';

/** A field of the request as text or undefined. With no schema, a quantity may be a whole number too. */
const asText = (run: Execution, value: Value): Value =>
  run.each(value, (each) => {
    if (each.kind !== 'json') return each;
    if (each.schema.type === 'string') return narrow(run, each, 'string');
    const printed = (): Value => stringOf(call('string', read(each.path, 0)));
    return run.branch(isType(each.path, 'int'), printed, () => narrow(run, each, 'string'));
  });

/** The text of a quantity that fits `pattern`. The hook throws for a constant that is none. */
function textOf(run: Execution, value: Value, pattern: string): Term {
  if (value.kind === 'constant') return isQuantity(value.value) ? literal(String(value.value).trim()) : run.giveUp();
  const text = termOf(value, 'string') ?? unsupported(run, value, 'a quantity that was computed');
  run.callIf(not(call('matches', text, pattern)));
  return text;
}

export const testQuantity = (run: Execution, value: Value = UNDEFINED): Value =>
  run.each(asText(run, value), (each) => {
    if (each.kind === 'constant') return constant(isQuantity(each.value));
    textOf(run, each, comparable);
    return constant(true);
  });

export const quantityAmount = (run: Execution, value: Value = UNDEFINED): Value =>
  run.each(asText(run, value), (each) => {
    const text = textOf(run, each, convertible);
    if (text.op === 'literal') return constant(parseQuantity(text.value as string));
    const scientific = Object.entries({ m: 'e-3', k: 'e3', M: 'e6', G: 'e9', T: 'e12' }).reduce(
      (result, [unit, exponent]) => call('replace', result, unit, exponent, 1),
      text,
    );
    const factor = ['Ki', 'Mi', 'Gi'].reduceRight(
      (rest, unit) => ifElse(call('endsWith', text, unit), call('double', parseQuantity(`1${unit}`)), rest),
      call('double', parseQuantity('1Ti')),
    );
    const binary = call('*', call('double', call('find', text, '^[0-9.]+')), factor);
    return doubleOf(ifElse(call('endsWith', text, 'i'), binary, call('double', scientific)));
  });

export const quantityOrder = (run: Execution, a: Value = UNDEFINED, b: Value = UNDEFINED): Value =>
  eachOf(run, [asText(run, a), asText(run, b)], (pair) => {
    const [left, right] = pair.map((each) => textOf(run, each, comparable)) as [Term, Term];
    if (left.op === 'literal' && right.op === 'literal')
      return constant(compareQuantities(left.value as string, right.value as string));
    // CEL may get here before it has tested the pattern. `find` then gives empty text, which fails at once.
    const quantity = (text: Term): Term =>
      call('quantity', text.op === 'literal' ? text : call('find', text, '^[0-9.]{1,28}[a-zA-Z]*$'));
    return integerOf(call('compareTo', quantity(left), quantity(right)));
  });
