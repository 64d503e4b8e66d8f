/** Evaluates expressions and calls, with the request symbolic. */
import type {
  AnyNode,
  AssignmentExpression,
  BinaryExpression,
  CallExpression,
  Expression,
  Function as FunctionNode,
  Identifier,
  MemberExpression,
  Node,
  ObjectExpression,
  SpreadElement,
  UnaryExpression,
} from 'acorn';
import { pushAll } from './builtins/arrays.ts';
import { awaited, builtInNamed, callBuiltIn, callMethod } from './builtins/index.ts';
import { not, type Term } from './cel/terms.ts';
import { bind, declare } from './declarations.ts';
import { Execution } from './execution.ts';
import { isFixed, itemsOf, listOf, single } from './lists.ts';
import type { Mutations } from './mutations.ts';
import { deleteProperty, getProperty, hasProperty, recordOf, setProperty, spreadInto } from './objects.ts';
import {
  calculate,
  concatenate,
  isNullish,
  isTruthy,
  less,
  looseEquals,
  strictEquals,
  typeOf,
  unsupported,
} from './operators.ts';
import { changeable, type Evaluator, inner, type Scope } from './scope.ts';
import type { Binding, Source } from './source.ts';
import { executeAll } from './statements.ts';
import { booleanOf, constant, type FunctionValue, type Segment, UNDEFINED, unknown, type Value } from './values.ts';
import type { Variable } from './variables.ts';

interface Closure {
  node: FunctionNode;
  scope: Scope;
}

const maxDepth = 40;
/** The bundle's top-level declarations. */
export interface TopLevel {
  readonly source: Source;
  readonly mutations: Mutations;
  lookUp(binding: Binding): Value;
}

export class Interpreter implements Evaluator {
  readonly source: Source;
  readonly run: Execution;
  readonly #module: TopLevel;
  /** For top-level code, its offset. Later variables are not yet set. */
  readonly #loadingAt: number | undefined;
  #depth = 0;

  constructor(module: TopLevel, loadingAt?: number) {
    this.#module = module;
    this.source = module.source;
    this.#loadingAt = loadingAt;
    this.run = new Execution((callee, args) => this.#invoke(callee, args), loadingAt !== undefined);
  }

  declaration(node: AnyNode, binding: Binding): Value {
    const scope: Scope = { variables: new Map() };
    if (node.type === 'FunctionDeclaration') return this.closure(node, scope);
    if (node.type !== 'VariableDeclarator') return this.refuse(node);
    declare(this, node, scope);
    return (scope.variables.get(binding) as Variable).get(this.run);
  }

  /** Follows a hook's function. `onReturn` is given each result on its own path. */
  runHook(hook: Value, context: Value, onReturn: (value: Value) => void): void {
    if (hook.kind !== 'function' || !hook.closure) unsupported(this.run, hook, 'a hook that is not a plain function');
    this.#enter(hook.closure as Closure, [context], true, (value) => {
      onReturn(awaited(this.run, value));
      return UNDEFINED;
    });
  }

  refuse(node: Node): never {
    this.run.at = node.start;
    const words = node.type.replace(/(?<=[a-z])(?=[A-Z])/g, ' ').toLowerCase();
    return unsupported(this.run, UNDEFINED, `${/^[aeiou]/.test(words) ? 'an' : 'a'} ${words}`);
  }

  closure(node: FunctionNode, scope: Scope): Value {
    return node.generator
      ? unknown('a generator', 'return a list')
      : { kind: 'function', closure: { node, scope } satisfies Closure };
  }

  #invoke(callee: Value, args: Value[], isAwaited = false): Value {
    return this.run.each(callee, (each) => {
      // What such a call does to its arguments is in the analysis of mutations.
      if (each.kind === 'unknown' && this.run.isLoading) return each;
      if (each.kind !== 'function') return unsupported(this.run, each, 'a call of what is not a function');
      return each.closure
        ? this.#enter(each.closure as Closure, args, isAwaited)
        : callBuiltIn(this.run, each.name as string, args);
    });
  }

  #enter(
    { node, scope: outer }: Closure,
    args: Value[],
    isAwaited: boolean,
    result = (value: Value): Value => value,
  ): Value {
    const { run } = this;
    if (this.#depth > maxDepth) unsupported(run, UNDEFINED, 'recursion');
    const { at } = run;
    this.#depth++;
    try {
      const value = run.block((target) => {
        const scope = inner(outer, {
          return: (each) => run.jump(target, result(each)),
          break: undefined,
          continue: undefined,
          isAwaited,
        });
        if (node.type === 'FunctionExpression' && node.id) bind(this, node.id, this.closure(node, outer), scope);
        for (const [index, parameter] of node.params.entries()) {
          if (parameter.type !== 'RestElement') bind(this, parameter, args[index] ?? UNDEFINED, scope);
          else bind(this, parameter.argument, this.made(parameter, listOf(run, args.slice(index).map(single))), scope);
        }
        if (node.body.type !== 'BlockStatement') return result(this.evaluate(node.body, scope));
        executeAll(this, node.body.body, scope);
        return UNDEFINED;
      });
      return node.async ? { kind: 'promise', value } : value;
    } finally {
      this.#depth--;
      run.at = at;
    }
  }

  made(node: Node, value: Value): Value {
    const isObject = value.kind === 'list' || value.kind === 'record' || value.kind === 'pattern';
    return isObject && this.run.isLoading && this.#module.mutations.nodes.has(node) ? changeable : value;
  }

  #find(binding: Binding | undefined, scope: Scope | undefined): Variable | undefined {
    return scope && (scope.variables.get(binding) ?? this.#find(binding, scope.parent));
  }

  #read(name: Identifier, scope: Scope): Value {
    const binding = this.source.bindingOf(name);
    if (!binding) {
      const hint = 'take settings from `values`, or return before this line for objects that comply';
      return builtInNamed(name.name) ?? (name.name === 'console' ? { kind: 'unknown' } : unknown(name.name, hint));
    }
    if (binding.scope.type !== 'module') return (this.#find(binding, scope) ?? this.refuse(name)).get(this.run);
    const [definition] = binding.defs;
    const isUnset =
      definition?.type === 'Variable' &&
      (definition.node.range?.[0] ?? 0) >= (this.#loadingAt ?? Number.POSITIVE_INFINITY);
    return isUnset ? changeable : this.#module.lookUp(binding);
  }

  #variable(name: Identifier, scope: Scope): Variable {
    const variable = this.#find(this.source.bindingOf(name), scope);
    return variable ?? unsupported(this.run, changeable, '');
  }

  test(node: Expression, scope: Scope): Term {
    const { run } = this;
    if (node.type !== 'LogicalExpression' || node.operator === '??') return isTruthy(run, this.evaluate(node, scope));
    // Where only its truth matters, `a && b` need not be a choice of two values.
    const [left, right] = [this.test(node.left, scope), (): Value => booleanOf(this.test(node.right, scope))];
    const decided = (): Value => constant(node.operator === '||');
    return isTruthy(run, node.operator === '&&' ? run.branch(left, right, decided) : run.branch(left, decided, right));
  }

  key(key: AnyNode, computed: boolean, scope: Scope): Value {
    return !computed && key.type === 'Identifier' ? constant(key.name) : this.evaluate(key as Expression, scope);
  }

  evaluate(node: Expression, scope: Scope): Value {
    const { run } = this;
    run.step(node.start);
    switch (node.type) {
      case 'Literal':
        if (node.value instanceof RegExp) return this.made(node, { kind: 'pattern', regExp: node.value });
        return node.bigint || node.regex ? this.refuse(node) : constant(node.value as string);
      case 'Identifier':
        return this.#read(node, scope);
      case 'TemplateLiteral':
        return concatenate(
          run,
          node.quasis.flatMap(({ value }, index) => [
            constant(value.cooked),
            ...node.expressions.slice(index, index + 1).map((each) => this.evaluate(each, scope)),
          ]),
        );
      case 'ArrayExpression':
        return this.made(node, listOf(run, this.#items(node.elements, scope)));
      case 'ObjectExpression':
        return this.made(node, this.#object(node, scope));
      case 'FunctionExpression':
      case 'ArrowFunctionExpression':
        return this.closure(node, scope);
      case 'ChainExpression':
        return this.#chain(node.expression, scope, (value) => value);
      case 'MemberExpression':
      case 'CallExpression':
        return this.#chain(node, scope, (value) => value);
      case 'NewExpression':
        return this.made(node, this.#construct(node.callee, node.arguments, scope));
      case 'UnaryExpression':
        return this.#unary(node, scope);
      case 'BinaryExpression':
        return this.#binary(
          node.operator,
          this.evaluate(node.left as Expression, scope),
          this.evaluate(node.right, scope),
        );
      case 'LogicalExpression':
        return this.#logical(node.operator, this.evaluate(node.left, scope), () => this.evaluate(node.right, scope));
      case 'ConditionalExpression':
        return run.branch(
          this.test(node.test, scope),
          () => this.evaluate(node.consequent, scope),
          () => this.evaluate(node.alternate, scope),
        );
      case 'AssignmentExpression':
        return this.#assignment(node, scope);
      case 'UpdateExpression':
        return this.#update(node.argument, node.operator === '++' ? 1 : -1, scope);
      case 'SequenceExpression':
        return node.expressions.map((each) => this.evaluate(each, scope)).at(-1) as Value;
      case 'AwaitExpression':
        return this.#await(node.argument, scope);
      default:
        return run.isLoading ? unknown('a class', 'use plain functions') : this.refuse(node);
    }
  }

  #await(argument: Expression, scope: Scope): Value {
    const value =
      argument.type === 'CallExpression'
        ? this.#chain(argument, scope, (each) => each, scope.isAwaited)
        : this.evaluate(argument, scope);
    const result = awaited(this.run, value);
    // Other code would run before the rest of this function.
    return scope.isAwaited
      ? result
      : unsupported(this.run, UNDEFINED, 'await in a function that is not itself awaited');
  }

  #items(elements: (Expression | SpreadElement | null)[], scope: Scope): Segment[] {
    return elements.flatMap((element) => {
      if (!element) return unsupported(this.run, UNDEFINED, 'an array with holes');
      return element.type === 'SpreadElement'
        ? itemsOf(this.run, this.evaluate(element.argument, scope))
        : [single(this.evaluate(element, scope))];
    });
  }

  #arguments(elements: (Expression | SpreadElement)[], scope: Scope): Value[] {
    const items = this.#items(elements, scope);
    return isFixed(items) ? items.map(({ value }) => value) : unsupported(this.run, UNDEFINED, 'a spread of arguments');
  }

  #object({ properties }: ObjectExpression, scope: Scope): Value {
    const record = recordOf(this.run);
    for (const property of properties) {
      const value = this.evaluate(property.type === 'Property' ? property.value : property.argument, scope);
      if (property.type === 'SpreadElement' && value.kind === 'unknown' && this.run.isLoading) return value;
      if (property.type === 'SpreadElement') spreadInto(this.run, record, value);
      else if (property.kind !== 'init') unsupported(this.run, UNDEFINED, 'a getter');
      else setProperty(this.run, record, this.key(property.key, property.computed, scope), value);
    }
    return record;
  }

  #construct(callee: Expression, args: (Expression | SpreadElement)[], scope: Scope): Value {
    const isGlobal = callee.type === 'Identifier' && !this.source.bindingOf(callee);
    const name = callee.type === 'Identifier' ? `new ${callee.name}` : 'new';
    const known =
      (isGlobal && builtInNamed(name)) || unknown(`${name}()`, 'return before this line for objects that comply');
    return this.#invoke(known, this.#arguments(args, scope));
  }

  /** Properties and calls, from the left. `rest` is the remainder of the chain, which `?.` can skip. */
  #chain(node: AnyNode, scope: Scope, rest: (value: Value) => Value, isAwaited = false): Value {
    if (node.type === 'CallExpression') return this.#call(node, scope, rest, isAwaited);
    if (node.type !== 'MemberExpression') return rest(this.evaluate(node as Expression, scope));
    return this.#chain(node.object, scope, (object) =>
      this.#unlessNullish(node.optional, object, () =>
        rest(this.#property(object, this.key(node.property, node.computed, scope))),
      ),
    );
  }

  #unlessNullish(optional: boolean, value: Value, otherwise: () => Value): Value {
    const isKnown = value.kind !== 'unknown' || !this.run.isLoading;
    return optional && isKnown ? this.run.branch(isNullish(this.run, value), () => UNDEFINED, otherwise) : otherwise();
  }

  #property(object: Value, key: Value): Value {
    if (object.kind !== 'function' || !object.name || key.kind !== 'constant')
      return getProperty(this.run, object, key);
    const name = `${object.name}.${key.value}`;
    return builtInNamed(name) ?? unknown(name, 'see docs/prefilter.md for the built-ins that compile');
  }

  #call(node: CallExpression, scope: Scope, rest: (value: Value) => Value, isAwaited: boolean): Value {
    const { callee } = node;
    const invoke = (target: Value): Value =>
      this.#unlessNullish(node.optional, target, () => rest(this.#callWith(node, target, scope, isAwaited)));
    if (callee.type !== 'MemberExpression') return this.#chain(callee, scope, invoke);
    return this.#chain(callee.object, scope, (object) =>
      this.#unlessNullish(callee.optional, object, () => {
        const key = this.key(callee.property, callee.computed, scope);
        const isHolder =
          object.kind === 'function' ||
          object.kind === 'unknown' ||
          (object.kind === 'record' && (callee.property as Identifier).name !== 'hasOwnProperty');
        return isHolder ? invoke(this.#property(object, key)) : rest(this.#callMethod(node, object, key, scope));
      }),
    );
  }

  #callWith(node: CallExpression, callee: Value, scope: Scope, isAwaited: boolean): Value {
    const { run } = this;
    if (callee.kind === 'unknown' && !run.isLoading) unsupported(run, callee, '');
    const { name, closure } = callee as FunctionValue;
    if (name === 'podless.deny' || name === 'podless.warn') {
      run.message(() => void this.#arguments(node.arguments, scope));
      return { kind: 'finding' };
    }
    const args = this.#arguments(node.arguments, scope);
    run.at = node.start;
    const result = this.#invoke(callee, args, isAwaited);
    return closure ? result : this.made(node, result);
  }

  #callMethod(node: CallExpression, object: Value, key: Value, scope: Scope): Value {
    const { run } = this;
    const name =
      key.kind === 'constant' && !node.optional ? String(key.value) : unsupported(run, key, 'a computed method');
    const isPush = name === 'push' || name === 'unshift';
    const [items, args] = isPush
      ? [this.#items(node.arguments, scope), []]
      : [[], this.#arguments(node.arguments, scope)];
    const result = run.each(object, (each) => {
      run.at = (node.callee as MemberExpression).property.start;
      return isPush ? pushAll(run, each, items, name === 'unshift') : callMethod(run, each, name, args);
    });
    return this.made(node, result);
  }

  #unary(node: UnaryExpression, scope: Scope): Value {
    const { run } = this;
    if (node.operator === '!') return booleanOf(not(this.test(node.argument, scope)));
    if (node.operator === 'delete') {
      const target = node.argument.type === 'ChainExpression' ? node.argument.expression : node.argument;
      if (target.type !== 'MemberExpression') return this.refuse(node);
      this.#chain(target.object, scope, (object) =>
        this.#unlessNullish(
          target.optional,
          object,
          () => deleteProperty(run, object, this.key(target.property, target.computed, scope)) ?? UNDEFINED,
        ),
      );
      return constant(true);
    }
    const value = this.evaluate(node.argument, scope);
    if (node.operator === 'void') return UNDEFINED;
    if (node.operator === 'typeof') return typeOf(run, value);
    return node.operator === '~'
      ? this.refuse(node)
      : calculate(run, '*', value, constant(node.operator === '-' ? -1 : 1));
  }

  #binary(operator: BinaryExpression['operator'], left: Value, right: Value): Value {
    const { run } = this;
    const negated = (term: Term): Value => booleanOf(operator.startsWith('!') ? not(term) : term);
    if (operator === '===' || operator === '!==') return negated(strictEquals(run, left, right));
    if (operator === '==' || operator === '!=') return negated(looseEquals(run, left, right));
    if (operator === '<' || operator === '<=') return less(run, left, right, operator === '<=');
    if (operator === '>' || operator === '>=') return less(run, right, left, operator === '>=');
    return operator === 'in' ? booleanOf(hasProperty(run, right, left, false)) : calculate(run, operator, left, right);
  }

  #logical(operator: string, left: Value, right: () => Value): Value {
    const { run } = this;
    if (operator === '??') return run.branch(isNullish(run, left), right, () => left);
    const truthy = isTruthy(run, left);
    const isBoolean = left.kind === 'boolean';
    const kept = (): Value => (isBoolean ? constant(operator === '||') : left);
    return operator === '&&' ? run.branch(truthy, right, kept) : run.branch(truthy, kept, right);
  }

  #update(target: Expression, step: number, scope: Scope): Value {
    const { run } = this;
    const variable = target.type === 'Identifier' ? this.#variable(target, scope) : this.refuse(target);
    if (variable.isOutsideLoop(run)) variable.add(run, constant(step));
    else variable.set(run, calculate(run, '-', variable.get(run), constant(-step)));
    return unknown('the result of ++', 'use it as a statement of its own');
  }

  #assignment({ left, operator, right }: AssignmentExpression, scope: Scope): Value {
    const { run } = this;
    const variable = left.type === 'Identifier' ? this.#variable(left, scope) : undefined;
    if (operator === '+=' && variable?.isOutsideLoop(run)) {
      variable.add(run, this.evaluate(right, scope));
      return unknown('the result of +=', 'use it as a statement of its own');
    }
    if (!variable && left.type !== 'MemberExpression') this.refuse(left);
    const [object = UNDEFINED, key = UNDEFINED] =
      left.type === 'MemberExpression'
        ? [this.evaluate(left.object as Expression, scope), this.key(left.property, left.computed, scope)]
        : [];
    const get = (): Value => variable?.get(run) ?? getProperty(run, object, key);
    const set = (value: Value): Value => {
      if (variable) variable.set(run, value);
      else setProperty(run, object, key, value);
      return value;
    };
    const operation = operator.slice(0, -1);
    if (operator === '=') return set(this.evaluate(right, scope));
    if (/^(\?\?|\|\||&&)$/.test(operation))
      return this.#logical(operation, get(), () => set(this.evaluate(right, scope)));
    return set(calculate(run, operation, get(), this.evaluate(right, scope)));
  }
}
