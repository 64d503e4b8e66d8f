/** Keeps the Secrets that hooks handle out of what they print and return. */
import { format, inspect } from 'node:util';
import { isSecret, SecretMasker, seenSecrets } from '../core/redact.ts';
import type { CommonOptions } from './definition.ts';

/** Notes the Secrets among `objects`, which a hook is about to be given, so that logs mask their values. */
export function noteSecrets(objects: unknown[]): void {
  seenSecrets.add(objects.filter(isSecret));
}

/** By a hook's options, which are the same object in all its calls. */
const readByHook = new WeakMap<CommonOptions, SecretMasker>();

/** Like `noteSecrets`, for what a hook reads or writes itself. */
export function noteSecretsReadBy({ options }: { options: CommonOptions }, objects: unknown[]): void {
  const secrets = objects.filter(isSecret);
  if (secrets.length === 0) return;
  seenSecrets.add(secrets);
  readByHook.set(options, (readByHook.get(options) ?? new SecretMasker()).add(secrets));
}

/**
 * Masks a message that a hook returns for a user. It uses only the Secrets that this hook has read: with all that the
 * process has seen, a user could test guesses at another's Secret by having the hook echo them.
 */
export const withoutSecretsReadBy = ({ options }: { options: CommonOptions }, message: string): string =>
  readByHook.get(options)?.mask(message) ?? message;

const maskedKey = Symbol.for('podless.masked');

/** Makes `console` mask as `log` does. Its other methods, such as `table` and `assert`, print through these. */
export function maskConsole(): void {
  if (maskedKey in console) return;
  Object.defineProperty(console, maskedKey, { value: true });
  for (const method of ['log', 'info', 'warn', 'error', 'debug', 'trace'] as const) {
    const print = console[method].bind(console);
    console[method] = (...values) =>
      seenSecrets.isEmpty ? print(...values) : print(seenSecrets.mask(format(...values)));
  }
  console.dir = (value, options) => console.log(inspect(value, options));
}
