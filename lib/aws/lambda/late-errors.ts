/**
 * A hook that forgets an `await`, or throws in a timer, fails after it has answered. Node would end the process, and
 * with it the call in progress, which is by then another hook's.
 */
import { AsyncLocalStorage } from 'node:async_hooks';
import { messageOf } from '../../core/errors.ts';
import type { Logger } from '../../core/log.ts';
import type { FunctionName } from '../../core/names.ts';
import type { HookContext } from '../../hooks/context.ts';
import { type Hook, hooksRunBy } from '../../hooks/index.ts';
import { flush, functionLog } from './logging.ts';

const hookLog = new AsyncLocalStorage<Logger>();

function report(log: Logger, error: unknown): void {
  log.error(`uncaught error, as from a forgotten await: ${messageOf(error)}`);
  log.metrics({ name: 'HookFailures', value: 1 });
  flush();
}

/** Logs an uncaught error through the logger, which masks Secrets as Node's own report would not. */
export function logUncaughtErrors(name: FunctionName): void {
  // Some versions of Lambda's runtime have listeners of their own, which exit.
  process.removeAllListeners('unhandledRejection').removeAllListeners('uncaughtException');
  process.on('uncaughtException', (error) => {
    const log = hookLog.getStore();
    report(log ?? functionLog(name), error);
    // Unless it came from a tracked hook, podless's own state may be broken.
    if (!log) process.exit(1);
  });
}

/** Each of these takes the hook's context as its last argument. */
const entryPoints = ['run', 'up', 'down'];

function tracked<H extends Hook>(hook: H): H {
  const wrappers = Object.entries(hook)
    .filter(([key, code]) => entryPoints.includes(key) && code)
    .map(([key, code]) => [key, (...args: unknown[]) => hookLog.run((args.at(-1) as HookContext).log, code, ...args)]);
  return { ...hook, ...Object.fromEntries(wrappers) };
}

/**
 * The function's hooks, whose late errors are logged under their names and end nothing. It is not for `events`, where
 * ending the run is what gets the lost work retried.
 */
export function catchingLateErrors<Name extends Exclude<FunctionName, 'events'>>(
  name: Name,
  hooks: Hook[],
): ReturnType<typeof hooksRunBy<Name>> {
  logUncaughtErrors(name);
  process.on('unhandledRejection', (error) => report(hookLog.getStore() ?? functionLog(name), error));
  return hooksRunBy(name, hooks).map(tracked);
}
