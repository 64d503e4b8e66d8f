/** What the parts of the interpreter share. */
import type { AnyNode, Expression, Function as FunctionNode, Node } from 'acorn';
import type { Term } from './cel/terms.ts';
import type { Execution } from './execution.ts';
import type { Binding, Source } from './source.ts';
import { unknown, type Value } from './values.ts';
import type { Variable } from './variables.ts';

/** The variables of one block, and where its jumps go. */
export interface Scope {
  parent?: Scope;
  variables: Map<Binding | undefined, Variable>;
  return?(value: Value): void;
  break?: object;
  continue?: object;
  /** Whether every caller awaits this function, so that its code runs in the order in which it is written. */
  isAwaited?: boolean;
}

export const inner = (scope: Scope, more?: Partial<Scope>): Scope => ({
  ...scope,
  parent: scope,
  variables: new Map(),
  ...more,
});

/** What statements and declarations need of expressions. */
export interface Evaluator {
  readonly run: Execution;
  readonly source: Source;
  evaluate(node: Expression, scope: Scope): Value;
  /** Whether an expression is truthy. */
  test(node: Expression, scope: Scope): Term;
  key(key: AnyNode, computed: boolean, scope: Scope): Value;
  closure(node: FunctionNode, scope: Scope): Value;
  /** An object that outlives the load of its module is known only if nothing can change it. */
  made(node: Node, value: Value): Value;
  /** Calls the function for syntax that is not supported. */
  refuse(node: Node): never;
}

export const changeable = unknown(
  'a shared value that some code may change',
  'keep it constant, and pass only copies to other packages',
);
