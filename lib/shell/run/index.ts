import { define } from '../../hooks/definition.ts';
import { timedHook, watchHook } from './event-hooks.ts';
import { Runner } from './runner.ts';
import type { AdmissionBinding, Binding, ConversionBinding, ScheduleBinding, Script, WatchBinding } from './script.ts';
import { admissionHook, conversionHook } from './webhooks.ts';

function definitionOf(runner: Runner, binding: Binding): Binding['definition'] {
  switch (binding.definition.type) {
    case 'onStartup':
    case 'schedule':
      return timedHook(runner, binding as ScheduleBinding);
    case 'watch':
      return watchHook(runner, binding as WatchBinding);
    case 'validate':
    case 'mutate':
      return admissionHook(runner, binding as AdmissionBinding);
    case 'convert':
      return conversionHook(runner, binding as ConversionBinding);
  }
}

/** Makes an ordinary hook of each of an executable's bindings, in order. The executable's generated module calls this. */
export function shellHooks(script: Script): Binding['definition'][] {
  const runner = new Runner(script);
  return script.bindings.map((binding) => define({ ...definitionOf(runner, binding), shell: true }));
}
