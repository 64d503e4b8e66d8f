import type { Logger } from '../../core/log.ts';
import { type HookContext, type Invocation, invocationOf } from '../../hooks/context.ts';
import type { Binding, Script } from './script.ts';

/** One run of one binding. */
export interface HookRun {
  script: Script;
  binding: Binding;
  invocation: Invocation;
  /** Adds the executable's and the binding's own names to each record. */
  log: Logger;
}

/** A run times out before its caller does, so that the hook is killed and the cause logged before Lambda freezes us. */
const marginMs = 100;

export function hookRunOf(script: Script, binding: Binding, context: HookContext): HookRun {
  const { deadline, ...rest } = invocationOf(context);
  const invocation = { ...rest, deadline: deadline.within(deadline.remainingMs - marginMs) };
  const log = invocation.environment.log.child({ hook: script.name, binding: binding.name });
  return { script, binding, invocation, log };
}

export const isWebhook = ({ definition: { type } }: Binding): boolean =>
  type === 'validate' || type === 'mutate' || type === 'convert';
