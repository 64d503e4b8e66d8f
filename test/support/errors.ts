/** What a failure looks like outside the function. */
export const errorReference = /see error ([\da-f]{8}) in the log/;

/** The log's message for the error that `text` refers to. `log` holds records, or a function's lines. */
export function loggedCause(text, log): string | undefined {
  const id = errorReference.exec(text)?.[1];
  const records = log.map((entry) => (typeof entry === 'string' && entry.startsWith('{') ? JSON.parse(entry) : entry));
  return id && records.findLast(({ errorId }) => errorId === id)?.message;
}
