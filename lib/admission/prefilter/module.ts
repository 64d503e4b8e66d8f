import type { AnyNode } from 'acorn';
import { builtInNamed } from './builtins/index.ts';
import { stopped } from './execution.ts';
import { Interpreter, type TopLevel } from './interpreter.ts';
import type { Mutations } from './mutations.ts';
import { changeable } from './scope.ts';
import { type Binding, importOf, type Source } from './source.ts';
import { unknown, type Value } from './values.ts';

/** The bundle's top-level declarations. */
export class Module implements TopLevel {
  readonly source: Source;
  readonly mutations: Mutations;
  readonly #values = new Map<Binding, Value>();

  constructor(source: Source, mutations: Mutations) {
    this.source = source;
    this.mutations = mutations;
  }

  /** No value comes from running the module, whose clock, environment and network differ between the build and Lambda. */
  lookUp(binding: Binding): Value {
    if (!this.#values.has(binding)) {
      this.#values.set(binding, changeable);
      this.#values.set(binding, this.#load(binding));
    }
    return this.#values.get(binding) as Value;
  }

  #load(binding: Binding): Value {
    const imported = importOf(binding);
    if (imported) {
      const hint = 'return before this line for objects that comply';
      return (
        builtInNamed(`${imported.from}.${imported.name}`) ??
        unknown(`${binding.name} from the package ${imported.from}`, hint)
      );
    }
    const [definition, ...others] = binding.defs;
    const isReassigned = binding.references.some((reference) => reference.isWrite() && !reference.init);
    const isTopLevel = this.source.program.body.includes((definition?.parent ?? definition?.node) as never);
    if (!definition || others.length > 0 || isReassigned || !isTopLevel) return changeable;
    const interpreter = new Interpreter(this, definition.node.range?.[0] ?? 0);
    try {
      const value = interpreter.declaration(definition.node as unknown as AnyNode, binding);
      if (interpreter.run.calls.length === 0) return value;
    } catch (error) {
      if (error !== stopped) throw error;
    }
    const obstacle = interpreter.run.calls[0]?.obstacle;
    return obstacle
      ? { kind: 'unknown', obstacle }
      : unknown(`the value of ${binding.name}`, 'make it a plain constant');
  }
}
