/** Keeps the Secrets that hooks handle out of what they print and return. */
import { printJson } from '../core/json.ts';
import { maskOutput } from '../core/output.ts';
import { isSecret, leavesOf, SecretMasker, seenSecrets } from '../core/redact.ts';
import type { AnyObject } from '../kube/objects.ts';
import type { CommonOptions } from './definition.ts';

/** Notes the Secrets among `objects`, which a hook is about to be given, so that logs mask their values. */
export function noteSecrets(objects: unknown[]): void {
  const secrets = objects.filter(isSecret);
  if (secrets.length === 0) return;
  seenSecrets.add(secrets);
  maskOutput();
}

/** By a hook's options, which are the same object in all its calls. */
const readByHook = new WeakMap<CommonOptions, SecretMasker>();

/** Like `noteSecrets`, for what a hook reads or writes itself. */
export function noteSecretsReadBy({ options }: { options: CommonOptions }, objects: unknown[]): void {
  const secrets = objects.filter(isSecret);
  if (secrets.length === 0) return;
  noteSecrets(secrets);
  readByHook.set(options, (readByHook.get(options) ?? new SecretMasker()).add(secrets));
}

/** What the author of an object wrote, plain and escaped. Of a Secret, only what cannot hold its values. */
function textOf(object: AnyObject): string {
  const { name, namespace, labels } = object.metadata ?? {};
  const shown = isSecret(object) ? { name, namespace, labels } : { ...object, status: undefined };
  return [printJson(shown), ...leavesOf(shown)].join('\n');
}

/**
 * Masks a message that a hook returns for a user, with the Secrets that this hook has read. What the message quotes of
 * its `subject` stays, or the subject's author could test guesses at those Secrets by having the hook echo them.
 */
export function withoutSecretsReadBy(
  { options }: { options: CommonOptions },
  message: string,
  subject?: AnyObject | null,
): string {
  let text: string | undefined;
  function isInSubject(match: string): boolean {
    text ??= subject ? textOf(subject) : '';
    return text.includes(match);
  }
  return readByHook.get(options)?.maskExcept(message, isInSubject) ?? message;
}
