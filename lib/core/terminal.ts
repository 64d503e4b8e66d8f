/** Text for a person at a terminal, shared by the CLI and the Serverless plugin. */
import { styleText } from 'node:util';
import { printJson } from './json.ts';
import { Logger, type LogRecord, printRecord } from './log.ts';
import { unmasked } from './output.ts';
import { withoutTokens } from './redact.ts';

/** Text from a cluster or a file, with nothing in it that a terminal would obey. Call it before `paint`. */
export const plain = (text: string): string =>
  withoutTokens(text).replace(
    /[^\P{Cc}\n\t]/gu,
    (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, '0')}`,
  );

/** Colours only a terminal, and honours NO_COLOR and FORCE_COLOR. */
export const paint = (style: Parameters<typeof styleText>[0], text: string): string => styleText(style, text);

export function printLine(line = ''): void {
  unmasked(() => process.stdout.write(`${line}\n`));
}

/** For `--json`. */
export const printValue = (value: unknown): void => printLine(withoutTokens(printJson(value, 2)));

export function printProblem(level: 'error' | 'warning', message: string): void {
  const label = styleText(level === 'error' ? 'red' : 'yellow', `${level}:`, { stream: process.stderr });
  unmasked(() => process.stderr.write(`${label} ${plain(message)}\n`));
}

/** Rows as aligned columns. */
export function table(rows: string[][]): string[] {
  const widths: number[] = [];
  for (const row of rows) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, cell.length);
  }
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}

/** A log record as one readable line. */
export function describeRecord(record: LogRecord): string {
  const { level: _level, message, hook, ...fields } = JSON.parse(printRecord(record));
  const details = Object.entries(fields).map(
    ([key, value]) => ` ${key}=${typeof value === 'string' ? value : printJson(value)}`,
  );
  return `${hook ? `[${hook}] ` : ''}${message}${details.join('')}`;
}

/** For jobs and hooks run by the CLI. It writes to stderr, which leaves stdout to the result. */
export const terminalLog: Logger = new Logger({
  record(record) {
    if (record.level === 'debug' && process.env.PODLESS_LOG !== 'debug') return;
    if (record.level === 'error') printProblem('error', describeRecord(record));
    else if (record.level === 'warn') printProblem('warning', describeRecord(record));
    else unmasked(() => process.stderr.write(`${plain(describeRecord(record))}\n`));
  },
  metrics() {},
});
