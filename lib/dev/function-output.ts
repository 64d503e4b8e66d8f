import { isRecord } from '../core/json.ts';
import type { LogRecord } from '../core/log.ts';
import type { FunctionName } from '../core/names.ts';

const repeatAfterMs = 60_000;

function recordOf(line: string): LogRecord | undefined {
  let value: unknown;
  try {
    value = JSON.parse(line);
  } catch {
    // A hook's own console.log.
  }
  if (isRecord(value) && '_aws' in value) return undefined;
  const isOurs = isRecord(value) && typeof value.message === 'string' && typeof value.level === 'string';
  return isOurs ? (value as LogRecord) : { level: 'info', message: line };
}

/** Parses the functions' output. It drops metrics, and shows a line that every run repeats only once a minute. */
export function functionOutput(onRecord: (record: LogRecord) => void): (name: FunctionName, line: string) => void {
  const shownAt = new Map<string, number>();
  return (name, line) => {
    const record = recordOf(line);
    if (!record) return;
    const isRoutine = record.function && !record.hook && (record.level !== 'info' || name !== 'reconcile');
    if (isRoutine && Date.now() - (shownAt.get(line) ?? 0) < repeatAfterMs) return;
    if (isRoutine) shownAt.set(line, Date.now());
    onRecord({ ...record, function: name });
  };
}
