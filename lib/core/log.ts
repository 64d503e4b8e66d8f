import { messageOf } from './errors.ts';
import { isRecord, type JsonRecord } from './json.ts';
import { isSecret, mask, seenSecrets, withoutTokens } from './redact.ts';

export type Level = 'debug' | 'info' | 'warn' | 'error';

export interface LogRecord extends JsonRecord {
  level: Level;
  message: string;
}

export type Unit = 'Count' | 'Milliseconds' | 'Seconds' | 'Bytes' | 'None';

export interface Metric {
  name: string;
  value: number;
  /** Default: Count. */
  unit?: Unit;
}

/** Where records go: JSON lines in a function, readable text in the CLI, a list in a test. */
export interface LogSink {
  record(record: LogRecord): void;
  metrics(metrics: Metric[], dimensions: Record<string, string>): void;
}

/**
 * Writes structured log records. The values of every Secret that a hook was given or has read are masked.
 *
 * @example
 * log.info('created a quota', { namespace });
 */
export class Logger {
  readonly #sink: LogSink;
  readonly #fields: Record<string, string>;

  constructor(sink: LogSink, fields: Record<string, string> = {}) {
    this.#sink = sink;
    this.#fields = fields;
  }

  /** A logger whose records carry more fields. They are its metrics' dimensions too, so keep their values few. */
  child(fields: Record<string, string>): Logger {
    return new Logger(this.#sink, { ...this.#fields, ...fields });
  }

  readonly debug = (message: string, fields?: JsonRecord): void => this.#write('debug', message, fields);
  readonly info = (message: string, fields?: JsonRecord): void => this.#write('info', message, fields);
  readonly warn = (message: string, fields?: JsonRecord): void => this.#write('warn', message, fields);
  readonly error = (message: string, fields?: JsonRecord): void => this.#write('error', message, fields);

  /** Publishes figures as CloudWatch metrics. */
  metrics(...metrics: Metric[]): void {
    this.#sink.metrics(metrics, this.#fields);
  }

  #write(level: Level, message: string, fields?: JsonRecord): void {
    const head = { level, message: seenSecrets.isEmpty ? message : seenSecrets.mask(messageOf(message)) };
    this.#sink.record(Object.assign({ ...head }, fields && maskedFields(fields), this.#fields, head));
  }
}

function maskedValue(_key: string, value: unknown): unknown {
  if (typeof value === 'string') return seenSecrets.mask(value);
  const holdsSecret = (text: string): boolean => seenSecrets.mask(text) !== text;
  if (typeof value === 'number') return holdsSecret(String(value)) ? mask : value;
  if (!isRecord(value)) return value;
  // JSON gives a Buffer as a list of its bytes.
  if (value.type === 'Buffer' && Array.isArray(value.data))
    return holdsSecret(Buffer.from(value.data).toString('base64')) ? mask : value;
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [seenSecrets.mask(key), field]));
}

/** A short value could occur in an `errorId` by chance, and masking it would make the record impossible to find. */
function maskedFields({ errorId, ...fields }: JsonRecord): JsonRecord {
  const id = errorId === undefined ? {} : { errorId };
  return { ...(seenSecrets.isEmpty ? fields : JSON.parse(printRecord(fields), maskedValue)), ...id };
}

export const silentLog = new Logger({ record() {}, metrics() {} });

function loggable(_key: string, value: unknown): unknown {
  if (typeof value === 'bigint') return String(value);
  if (value instanceof Error) return messageOf(value);
  if (!isSecret(value)) return value;
  // Even its annotations can hold the values, in kubectl's last-applied copy.
  const { name, namespace } = (value as { metadata?: JsonRecord }).metadata ?? {};
  return { kind: 'Secret', name, namespace, data: mask };
}

/** One line of JSON with no Secret's contents and no route token in it. */
export function printRecord(record: JsonRecord): string {
  try {
    return withoutTokens(JSON.stringify(record, loggable));
  } catch (error) {
    // A field that cannot be printed must not fail the hook that logged it.
    return printRecord({ level: record.level, message: messageOf(record.message), fieldsLost: messageOf(error) });
  }
}
