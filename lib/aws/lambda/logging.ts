import type { MiddlewareObj } from '@middy/core';
import { Logger, type LogSink, type Metric, printRecord } from '../../core/log.ts';
import type { FunctionName } from '../../core/names.ts';
import { maskConsole, writeFully } from '../../core/output.ts';

// A bundle loads this before its hooks, whose top-level code may keep one of the console's methods.
maskConsole();

/** The CloudWatch namespace of every metric. */
export const metricNamespace = 'podless';

// CloudWatch's limits for one embedded-metrics record.
const maxMetrics = 100;
const maxDimensions = 30;

let unwritten = '';

/** Writes synchronously, as `process.stdout` may still hold output when Lambda freezes the process. */
export function flush(): void {
  writeFully(1, unwritten);
  unwritten = '';
}

function embeddedMetrics(metrics: Metric[], dimensions: Record<string, string>): string {
  const directive = {
    Namespace: metricNamespace,
    Dimensions: [Object.keys(dimensions).slice(0, maxDimensions)],
    Metrics: metrics.map(({ name, unit = 'Count' }) => ({ Name: name, Unit: unit })),
  };
  const record: Record<string, unknown> = {
    _aws: { Timestamp: Date.now(), CloudWatchMetrics: [directive] },
    ...dimensions,
  };
  for (const { name, value } of metrics) record[name] = value;
  return JSON.stringify(record);
}

const jsonLines: LogSink = {
  record(record) {
    if (record.level === 'debug' && process.env.PODLESS_LOG !== 'debug') return;
    unwritten += `${printRecord(record)}\n`;
    flush();
  },
  metrics(metrics, dimensions) {
    // Metrics can wait for the next record or the end of the call, which saves a review several writes.
    for (let start = 0; start < metrics.length; start += maxMetrics) {
      unwritten += `${embeddedMetrics(metrics.slice(start, start + maxMetrics), dimensions)}\n`;
    }
  },
};

export const functionLog = (name: FunctionName): Logger => new Logger(jsonLines, { function: name });

export const clusterFields = (settings: { name: string; cluster: { name: string } }): Record<string, string> => ({
  project: settings.name,
  cluster: settings.cluster.name,
});

/** Lambda may freeze the process as soon as the handler returns. */
export const flushLogs = (): MiddlewareObj => ({ after: flush, onError: flush });
