import { deny, type Finding } from 'podless';

class Refusal extends Error {}

/** Ends the review: the first rule that fails gives the message. */
export function refuse(message: string): never {
  throw new Refusal(message);
}

/** Makes a validator of rules that call `refuse`. */
export const firstRefusal =
  <Context>(rules: (context: Context) => Promise<void>) =>
  (context: Context): Promise<Finding | undefined> =>
    rules(context).then(
      () => undefined,
      (error) => {
        if (error instanceof Refusal) return deny(error.message);
        throw error;
      },
    );

/** Turns a failed read into a refusal. The result is safe to await later or never: it is no unhandled rejection. */
export function required<T>(read: Promise<T>, prefix = ''): Promise<T> {
  const result = read.catch((error: Error) => refuse(prefix + error.message));
  result.catch(() => {});
  return result;
}
