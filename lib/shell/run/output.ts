import { isRecord, type JsonRecord } from '../../core/json.ts';
import type { Level, Logger } from '../../core/log.ts';
import { seenSecrets } from '../../core/redact.ts';
import { permissionHint } from './cluster.ts';
import type { Stream } from './process.ts';

const maxLineLength = 16_384;
const maxLines = 10_000;
/** A line is masked before it is cut, or half of a value would show. So the buffer is larger than any Secret. */
const maxHeldLength = 2 * 1024 * 1024;

function levelOf(given: unknown): Level {
  const name = String(given).toLowerCase();
  if (/^(debug|trace)$/.test(name)) return 'debug';
  if (/^warn(ing)?$/.test(name)) return 'warn';
  return /^(err|error|fatal|panic|critical)$/.test(name) ? 'error' : 'info';
}

function recordIn(line: string): JsonRecord | undefined {
  try {
    const value: unknown = line.startsWith('{') && JSON.parse(line);
    return isRecord(value) && typeof (value.msg ?? value.message) === 'string' ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Logs each line that a hook prints as one record. It accepts any amount of output, in bounded memory. */
export class OutputLog {
  readonly #log: Logger;
  readonly #open: Record<Stream, { text: string; length: number }> = {
    stdout: { text: '', length: 0 },
    stderr: { text: '', length: 0 },
  };
  readonly #hints = new Set<string>();
  #lines = 0;

  constructor(log: Logger) {
    this.#log = log;
  }

  readonly write = (stream: Stream, text: string): void => {
    if (this.#lines > maxLines) return;
    const line = this.#open[stream];
    for (const [index, part] of text.split('\n').entries()) {
      if (index > 0) this.#endLine(stream);
      line.text += part.slice(0, maxHeldLength - line.text.length);
      line.length += part.length;
    }
  };

  close(): void {
    this.#endLine('stdout');
    this.#endLine('stderr');
    for (const hint of this.#hints) this.#log.warn(hint);
  }

  #endLine(stream: Stream): void {
    const { text, length } = this.#open[stream];
    Object.assign(this.#open[stream], { text: '', length: 0 });
    if (text.trim() === '') return;
    this.#lines++;
    if (this.#lines === maxLines + 1) this.#log.warn(`printed over ${maxLines} lines; the rest is not logged`);
    if (this.#lines > maxLines) return;
    const masked = seenSecrets.mask(text.trimEnd());
    const more = masked.length - maxLineLength + length - text.length;
    this.#record(more > 0 ? `${masked.slice(0, maxLineLength)}… (${more} more characters)` : masked, stream);
  }

  #record(line: string, stream: Stream): void {
    const { level, msg, message = line, ...rest } = recordIn(line) ?? {};
    // Nested, so that a hook's fields cannot overwrite podless's own or be read as a metric.
    const fields = Object.keys(rest).length > 0 ? rest : undefined;
    this.#log[levelOf(level)](String(msg ?? message), {
      ...(stream === 'stderr' && { stream }),
      ...(fields && { fields }),
    });
    const hint = permissionHint(line);
    if (hint) this.#hints.add(hint);
  }
}
