/**
 * Compiles validators and mutators to a match condition that is false only when they are certain to do nothing.
 * docs/prefilter.md explains it. This is build-time code.
 */
import type { Settings } from '../../core/settings/index.ts';
import { type Hook, hooksOfType } from '../../hooks/index.ts';
import type { FoundHook } from '../../hooks/load/find.ts';
import { type AdmissionInfo, type MatchRule, matchRulesOf, modeOf, ruleMatches } from '../../hooks/match-rules.ts';
import { isShellHook } from '../../hooks/shell-hook.ts';
import type { HookRules } from '../registration/groups.ts';
import { podCreation } from '../templates.ts';
import { fitsCostLimit, withinCostLimit } from './cel/limits.ts';
import { printCel } from './cel/print.ts';
import { simplify } from './cel/simplify.ts';
import { and, FALSE, not, or, startCompiling, type Term, TooLarge, TRUE } from './cel/terms.ts';
import { type Call, type Execution, stopped } from './execution.ts';
import { Interpreter } from './interpreter.ts';
import { itemsOf } from './lists.ts';
import { Module } from './module.ts';
import { findMutations } from './mutations.ts';
import { getProperty, recordOf } from './objects.ts';
import { isNullish, isTruthy } from './operators.ts';
import { commonFields, type Shape, shapesOf, withTemplate } from './request.ts';
import { type Binding, readSource } from './source.ts';
import { constant, isSameValue, type Obstacle, UNDEFINED, type Value } from './values.ts';

export interface PrefilterReport {
  calls: 'when-needed' | 'some-paths' | 'always';
  reasons: (Obstacle & { file: string; line: number })[];
  /** Whether it ends on any object, in time that grows only with its size, and so needs no guard against loops. */
  mustEnd: boolean;
}

/** The API server refuses a longer expression, or one that is nested 250 deep. */
const maxLength = 100_000;
const maxNesting = 80;

const tooLarge: Obstacle = {
  construct: 'a condition too large or costly for the API server',
  hint: 'split the hook up, or nest fewer loops',
};

const nestingOf = ({ args }: Term): number => 1 + Math.max(0, ...args.map(nestingOf));

/** A result that is not empty is a finding, or else a failure of the hook. Either calls the function. */
function reportResult(run: Execution, result: Value, isItem = false): void {
  run.each(result, (each) => {
    if (each.kind === 'list' && each.collection === 'Array')
      run.loop(itemsOf(run, each), (item) => reportResult(run, item, true));
    else run.callIf(isItem ? isTruthy(run, each) : not(isNullish(run, each)));
    return UNDEFINED;
  });
}

interface Compiled {
  condition: Term;
  calls: Call[];
  mustEnd?: boolean;
}

export class PrefilterCompiler {
  readonly #hooks: FoundHook[];
  readonly #allHooks: Hook[];
  readonly #module: Module;
  readonly #reports = new WeakMap<Settings, Map<string, PrefilterReport>>();

  private constructor(hooks: FoundHook[], allHooks: Hook[], module: Module) {
    this.#allHooks = allHooks;
    this.#hooks = hooks;
    this.#module = module;
  }

  /** Bundles and parses the files of the project's validators and mutators. */
  static async load({ directory, found }: { directory: string; found: FoundHook[] }): Promise<PrefilterCompiler> {
    const hooks = found.filter(
      ({ hook }) => (hook.type === 'validate' || hook.type === 'mutate') && !isShellHook(hook),
    );
    const source = await readSource(directory, hooks);
    return new PrefilterCompiler(
      hooks,
      found.map(({ hook }) => hook),
      new Module(source, findMutations(source)),
    );
  }

  /** The merged CEL for hooks that share a webhook, each with the rules that the webhook has for it. Undefined: always call. */
  conditionFor(hooks: HookRules[], settings: Settings, { pretty = false } = {}): string | undefined {
    const all = hooks.flatMap(({ matchRules }) => matchRules);
    // The API server gives a custom workload's template no defaults, and may not check its types.
    if (all.some(({ workload }) => workload)) return undefined;
    const forTemplates = all.find(({ via }) => via === 'template');
    const members = forTemplates ? [...hooks, ...this.#podMutators(forTemplates, settings)] : hooks;
    // Rules of several kinds could not be told apart.
    if (new Set(all.map(({ via, kind }) => (via === 'template' ? via : `${kind?.apiVersion} ${kind?.kind}`))).size > 1)
      return undefined;
    try {
      const conditions = members.flatMap(({ hook, matchRules }) =>
        shapesOf(hook, matchRules, all).map((shape) =>
          and(shape.applies, this.#compile(hook, shape, settings).condition),
        ),
      );
      const merged = withinCostLimit(simplify(withTemplate(or(...conditions))));
      if (!merged || merged === TRUE || nestingOf(merged) > maxNesting) return undefined;
      const cel = printCel(merged);
      return cel.length > maxLength ? undefined : pretty ? printCel(merged, true) : cel;
    } catch (error) {
      if (error instanceof TooLarge) return undefined;
      throw error;
    }
  }

  /** When a hook is called for the objects that it names, and why more often than it has something to say. */
  report(hook: AdmissionInfo, settings: Settings): PrefilterReport {
    const reports = this.#reports.get(settings) ?? new Map<string, PrefilterReport>();
    const report = reports.get(hook.name) ?? this.#newReport(hook, settings);
    this.#reports.set(settings, reports.set(hook.name, report));
    return report;
  }

  #newReport(hook: AdmissionInfo, settings: Settings): PrefilterReport {
    const rules = matchRulesOf(hook).filter(({ via }) => via !== 'template');
    const compiled = shapesOf(hook, rules, rules).map((shape) => this.#compile(hook, shape, settings));
    const isAlways = compiled.every(({ condition }) => condition === TRUE);
    const reasons = compiled.flatMap(({ calls }) => {
      const said = simplify(or(...calls.flatMap(({ obstacle, condition }) => (obstacle ? [] : condition))));
      if (said !== TRUE)
        return calls.filter(
          ({ obstacle, condition }) => obstacle && simplify(and(not(said), simplify(condition))) !== FALSE,
        );
      const obstacle = {
        construct: 'a finding, edit or log line for every object',
        hint: 'return first for objects that comply',
      };
      return [{ ...(calls.at(-1) as Call), obstacle }];
    });
    const located = reasons.map(({ at, obstacle }) => ({
      ...(at < 0 ? { file: hook.file, line: 1 } : this.#module.source.locate(at)),
      ...(obstacle as Obstacle),
    }));
    const unique = [...new Map(located.map((reason) => [JSON.stringify(reason), reason])).values()];
    return {
      calls: isAlways ? 'always' : unique.length > 0 ? 'some-paths' : 'when-needed',
      reasons: unique,
      mustEnd: compiled.every(({ mustEnd }) => mustEnd),
    };
  }

  /** A template goes through these before the validators see it, so their edits count too. */
  #podMutators(templateRule: MatchRule, settings: Settings): HookRules[] {
    return hooksOfType(this.#allHooks, 'mutate')
      .filter(
        (hook) => modeOf(hook, settings) !== 'off' && matchRulesOf(hook).some((rule) => ruleMatches(rule, podCreation)),
      )
      .map((hook) => ({ hook, matchRules: [templateRule] }));
  }

  #compile(hook: AdmissionInfo, shape: Shape, settings: Settings): Compiled {
    const always = (obstacle: Obstacle, at = -1): Compiled => ({
      condition: TRUE,
      calls: [{ condition: TRUE, obstacle, at }],
    });
    const index = this.#hooks.findIndex((found) => found.hook.name === hook.name);
    if (hook.options.prefilter === false) return always({ construct: 'prefilter: false', hint: 'remove the option' });
    if (index < 0)
      return always({ construct: 'a shell hook', hint: 'write it in TypeScript, or narrow it with matchConditions' });
    if (!shape.context)
      return always({
        construct: 'a read of the parent object',
        hint: '`labels` and `alsoVia` need it for this subresource',
      });
    if (this.#module.mutations.builtIns)
      return always({
        construct: 'code that may change built-ins',
        hint: 'remove eval, and writes to globals and prototypes',
      });
    startCompiling();
    const interpreter = new Interpreter(this.#module);
    try {
      this.#interpret(interpreter, index, shape, settings);
      const { calls } = interpreter.run;
      const condition = simplify(or(...calls.map((call) => call.condition)));
      const bound = withTemplate(condition);
      const fits =
        bound.free.size === 0 &&
        condition.nodes < maxLength / 10 &&
        nestingOf(bound) < maxNesting - 10 &&
        fitsCostLimit(bound);
      return fits ? { condition, calls, mustEnd: interpreter.run.mustEnd } : always(tooLarge, calls[0]?.at);
    } catch (error) {
      if (error instanceof TooLarge || error instanceof RangeError) return always(tooLarge, interpreter.run.at);
      throw error;
    }
  }

  #interpret(interpreter: Interpreter, index: number, shape: Shape, settings: Settings): void {
    const { run } = interpreter;
    const { source } = this.#module;
    const { hook, member } = this.#hooks[index] as FoundHook;
    const binding = source.bindingOf(source.exports[index] as never) as Binding;
    run.at = (binding.identifiers[0] as { start?: number }).start ?? 0;
    try {
      const exported = this.#module.lookUp(binding);
      const definition = member === undefined ? exported : getProperty(run, exported, constant(member));
      const { fields, object } = (shape.context as NonNullable<Shape['context']>)(run);
      const context = recordOf(run, { ...commonFields(run, settings), ...fields });
      interpreter.runHook(getProperty(run, definition, constant('run')), context, (result) => {
        if (hook.type !== 'mutate' || !isSameValue(result, object)) run.ending(() => reportResult(run, result));
      });
    } catch (error) {
      if (error !== stopped) throw error;
    }
  }
}
