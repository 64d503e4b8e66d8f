/** Branches, loops and jumps. */
import type { AnyNode, Expression, ForStatement, Identifier, Pattern, Statement, SwitchStatement } from 'acorn';
import { positionOf } from './builtins/arrays.ts';
import { FALSE, not, or } from './cel/terms.ts';
import { bind, declare } from './declarations.ts';
import { itemsOf, listOf, whileIterating } from './lists.ts';
import { entriesOf } from './objects.ts';
import { isNullish, strictEquals, unsupported } from './operators.ts';
import { type Evaluator, inner, type Scope } from './scope.ts';
import type { Binding } from './source.ts';
import { type Segment, UNDEFINED, type Value } from './values.ts';

export function executeAll(it: Evaluator, statements: Statement[], scope: Scope): void {
  for (const node of statements)
    if (node.type === 'FunctionDeclaration') bind(it, node.id, it.closure(node, scope), scope);
  for (const node of statements) if (it.run.isRunning) execute(it, node, scope);
}

function execute(it: Evaluator, node: Statement, scope: Scope): Value {
  const { run } = it;
  run.step(node.start);
  switch (node.type) {
    case 'ExpressionStatement':
      it.evaluate(node.expression as Expression, scope);
      break;
    case 'VariableDeclaration':
      if (node.kind !== 'const' && node.kind !== 'let') unsupported(run, UNDEFINED, `a declaration with ${node.kind}`);
      for (const declarator of node.declarations) declare(it, declarator, scope);
      break;
    case 'BlockStatement':
      executeAll(it, node.body, inner(scope));
      break;
    case 'IfStatement':
      run.branch(
        it.test(node.test, scope),
        () => execute(it, node.consequent, scope),
        () => (node.alternate ? execute(it, node.alternate, scope) : UNDEFINED),
      );
      break;
    case 'ReturnStatement':
      scope.return?.(node.argument ? it.evaluate(node.argument, scope) : UNDEFINED);
      break;
    case 'BreakStatement':
    case 'ContinueStatement':
      run.jump((!node.label && (node.type === 'BreakStatement' ? scope.break : scope.continue)) || it.refuse(node));
      break;
    case 'ThrowStatement':
      return run.giveUp();
    case 'SwitchStatement':
      switchStatement(it, node, scope);
      break;
    case 'TryStatement':
      // Whatever could throw calls the function, so the handler never runs here.
      run.mustEnd = false;
      return node.finalizer ? it.refuse(node) : execute(it, node.block, scope);
    case 'FunctionDeclaration':
    case 'EmptyStatement':
      break;
    default:
      loopStatement(it, node, scope);
  }
  return UNDEFINED;
}

function loopStatement(it: Evaluator, node: Statement, scope: Scope): void {
  const { run } = it;
  if (node.type === 'ForStatement') {
    countingLoop(it, node, scope);
    return;
  }
  if (node.type !== 'ForOfStatement' && node.type !== 'ForInStatement') it.refuse(node);
  const { left } = node;
  if (left.type !== 'VariableDeclaration' || left.kind === 'var' || (node.type === 'ForOfStatement' && node.await))
    it.refuse(left);
  const source = it.evaluate(node.right, scope);
  const keys = (): Value =>
    listOf(
      run,
      entriesOf(run, source, (key) => key),
    );
  const list =
    node.type === 'ForOfStatement' ? source : run.branch(isNullish(run, source), () => listOf(run, []), keys);
  loop(it, list, itemsOf(run, list), left.declarations[0]?.id as Pattern, node.body, scope, (item) => item);
}

/** Only `for (let i = 0; i < list.length; i++)`, in which `list[i]` is the item. */
function countingLoop(it: Evaluator, node: ForStatement, scope: Scope): void {
  const { init, test, update } = node;
  const [counter, ...others] = init?.type === 'VariableDeclaration' && init.kind === 'let' ? init.declarations : [];
  const binding = counter?.id.type === 'Identifier' ? it.source.bindingOf(counter.id) : undefined;
  const isCounter = (name: AnyNode): boolean => name.type === 'Identifier' && it.source.bindingOf(name) === binding;
  const bound =
    test?.type === 'BinaryExpression' && test.operator === '<' && isCounter(test.left) ? test.right : undefined;
  const countsUp = update?.type === 'UpdateExpression' && update.operator === '++' && isCounter(update.argument);
  const isPlain =
    others.length === 0 &&
    counter?.init?.type === 'Literal' &&
    counter.init.value === 0 &&
    binding?.references.filter((each) => each.isWrite()).length === 2;
  if (
    !counter ||
    !isPlain ||
    !countsUp ||
    bound?.type !== 'MemberExpression' ||
    bound.computed ||
    (bound.property as Identifier).name !== 'length'
  ) {
    it.refuse(node);
  }
  const owner = rootOf(it, bound.object);
  if (owner?.references.some((each) => each.isWrite() && !each.init) !== false) it.refuse(node);
  const list = it.evaluate(bound.object as Expression, scope);
  it.run.each(list, (each) => {
    // The body could replace a list that is a field of the hook's own object.
    const isReplaceable = each.kind === 'list' && each.lifetime.owner === it.run && bound.object.type !== 'Identifier';
    if (isReplaceable || (each.kind === 'list' && each.collection !== 'Array')) it.refuse(node);
    return UNDEFINED;
  });
  const segments = itemsOf(it.run, list);
  loop(it, list, segments, counter.id, node.body, scope, (item, index) => positionOf(list, segments, item, index));
}

/** The variable that a chain of plain properties starts from. */
function rootOf(it: Evaluator, node: AnyNode): Binding | undefined {
  if (node.type === 'Identifier') return it.source.bindingOf(node);
  return node.type === 'MemberExpression' && !node.computed ? rootOf(it, node.object) : undefined;
}

function loop(
  it: Evaluator,
  list: Value,
  segments: Segment[],
  pattern: Pattern,
  body: Statement,
  scope: Scope,
  variableFor: (item: Value, index: number) => Value,
): void {
  const { run } = it;
  const turn = (end: object) => (item: Value, index: number) =>
    run.block((next) => {
      const own = inner(scope, { break: end, continue: next });
      bind(it, pattern, variableFor(item, index), own);
      return execute(it, body, own);
    });
  run.block((end) => {
    whileIterating(list, () => run.loop(segments, turn(end)));
    return UNDEFINED;
  });
}

function switchStatement(it: Evaluator, { discriminant, cases }: SwitchStatement, scope: Scope): void {
  const { run } = it;
  const value = it.evaluate(discriminant, scope);
  const isPlain = (node: AnyNode): boolean =>
    /Literal|Identifier/.test(node.type) ||
    (node.type === 'MemberExpression' && !node.computed && isPlain(node.object));
  let matched = FALSE;
  const starts = cases.map(({ test }) => {
    if (!test) return undefined;
    const matches = strictEquals(
      run,
      value,
      isPlain(test) && test.type !== 'TemplateLiteral' ? it.evaluate(test, scope) : it.refuse(test),
    );
    const start = not(or(matched, not(matches)));
    matched = or(matched, matches);
    return start;
  });
  run.block((end) => {
    // A case is entered at its label, or by falling through from the one before.
    let entered = FALSE;
    for (const [index, { consequent }] of cases.entries()) {
      entered = or(entered, starts[index] ?? not(matched));
      const body = (): Value =>
        execute(
          it,
          { type: 'BlockStatement', body: consequent, start: run.at, end: run.at },
          inner(scope, { break: end }),
        );
      if (run.isRunning && consequent.length > 0) run.branch(entered, body);
      if (/^(Break|Continue|Return|Throw)Statement$/.test(consequent.at(-1)?.type ?? '')) entered = FALSE;
    }
    return UNDEFINED;
  });
}
