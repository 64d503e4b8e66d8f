/** Gives variables and parameters their values, with destructuring and defaults. */
import type { ArrayPattern, ObjectPattern, Pattern, VariableDeclarator } from 'acorn';
import { sliceFrom } from './builtins/arrays.ts';
import { FALSE } from './cel/terms.ts';
import { itemAt, itemsOf } from './lists.ts';
import { getProperty, recordOf, spreadInto } from './objects.ts';
import { isNullish, strictEquals } from './operators.ts';
import { changeable, type Evaluator, type Scope } from './scope.ts';
import type { Binding } from './source.ts';
import { UNDEFINED, unknown, type Value } from './values.ts';
import { Variable } from './variables.ts';

export function declare(it: Evaluator, { id, init }: VariableDeclarator, scope: Scope): void {
  bind(it, id, init ? it.evaluate(init, scope) : UNDEFINED, scope);
}

export function bind(it: Evaluator, pattern: Pattern, value: Value, scope: Scope): void {
  const { run } = it;
  if (pattern.type === 'Identifier') {
    const binding = it.source.bindingOf(pattern) as Binding;
    // A factory's variable lives on between requests.
    const isShared = binding.references.some(
      (each) => each.isWrite() && each.from.variableScope !== binding.scope.variableScope,
    );
    scope.variables.set(binding, new Variable(run, run.isLoading && isShared ? changeable : value));
  } else if (pattern.type === 'AssignmentPattern') {
    const isAbsent = value.kind === 'unknown' && run.isLoading ? FALSE : strictEquals(run, value, UNDEFINED);
    bind(
      it,
      pattern.left,
      run.branch(
        isAbsent,
        () => it.evaluate(pattern.right, scope),
        () => value,
      ),
      scope,
    );
  } else if (pattern.type === 'ObjectPattern') bindProperties(it, pattern, value, scope);
  else if (pattern.type === 'ArrayPattern') bindItems(it, pattern, value, scope);
  else it.refuse(pattern);
}

function bindItems(it: Evaluator, { elements }: ArrayPattern, value: Value, scope: Scope): void {
  const items = itemsOf(it.run, value);
  for (const [index, element] of elements.entries()) {
    if (element?.type === 'RestElement')
      bind(it, element.argument, it.made(element, sliceFrom(it.run, items, index)), scope);
    else if (element) bind(it, element, itemAt(it.run, items, index), scope);
  }
}

function bindProperties(it: Evaluator, { properties }: ObjectPattern, value: Value, scope: Scope): void {
  const { run } = it;
  if (value.kind !== 'unknown' || !run.isLoading) run.callIf(isNullish(run, value));
  const taken: Value[] = [];
  for (const property of properties) {
    if (property.type === 'Property') {
      taken.push(it.key(property.key, property.computed, scope));
      bind(it, property.value, getProperty(run, value, taken.at(-1) as Value), scope);
      continue;
    }
    const rest = recordOf(run);
    const isPlain = taken.every((key) => key.kind === 'constant') && value.kind !== 'unknown';
    if (isPlain) spreadInto(run, rest, value);
    for (const key of taken)
      rest.fields.set(String(key.kind === 'constant' && key.value), { value: UNDEFINED, present: FALSE });
    bind(
      it,
      property.argument,
      isPlain ? it.made(property, rest) : unknown('a rest property', 'name the fields'),
      scope,
    );
  }
}
