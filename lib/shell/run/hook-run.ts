import type { Logger } from '../../core/log.ts';
import { type HookContext, type Invocation, invocationOf } from '../../hooks/context.ts';
import type { Binding, Script } from './script.ts';

/** One run of one binding. */
export interface HookRun {
  script: Script;
  binding: Binding;
  invocation: Invocation;
  /** Its records name the executable and the binding, as the hook's author knows them. */
  log: Logger;
  /** The Secrets that the hook is shown, whose values are masked in its output. */
  secrets: unknown[];
}

/** We must give up before the caller does: Lambda freezes a function that has answered, and only we can say why. */
const marginMs = 100;

export function hookRunOf(script: Script, binding: Binding, context: HookContext): HookRun {
  const { deadline, ...rest } = invocationOf(context);
  const invocation = { ...rest, deadline: deadline.within(deadline.remainingMs - marginMs) };
  const log = invocation.environment.log.child({ hook: script.name, binding: binding.name });
  return { script, binding, invocation, log, secrets: [] };
}

export const isWebhook = ({ definition: { type } }: Binding): boolean =>
  type === 'validate' || type === 'mutate' || type === 'convert';
