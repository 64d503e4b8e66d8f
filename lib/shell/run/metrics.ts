import * as z from 'zod/mini';
import type { Logger } from '../../core/log.ts';
import { seenSecrets } from '../../core/redact.ts';
import { checkedOutput, jsonValues } from './output-files.ts';

const operationSchema = z.object({
  name: z.optional(z.string()),
  group: z.optional(z.string()),
  action: z.optional(z.string()),
  value: z.optional(z.number()),
  add: z.optional(z.number()),
  set: z.optional(z.number()),
  buckets: z.nullish(z.array(z.number())),
  labels: z.nullish(z.record(z.string(), z.string())),
});

export interface Sample {
  name: string;
  action: 'add' | 'set' | 'observe';
  value: number;
  labels: Record<string, string>;
  group?: string;
}

/** Keys of the record that CloudWatch reads, which a metric or a label would overwrite. */
const reserved = ['_aws', 'function', 'project', 'cluster', 'hook'];

function sampleOf(operation: z.output<typeof operationSchema>, action: Sample['action'], where: string): Sample {
  const { name, group, buckets, labels } = operation;
  const value = operation.value ?? operation.add ?? operation.set;
  if (!name || value === undefined) throw new Error(`${where}: "${action}" needs a name and a value`);
  if (reserved.includes(name)) throw new Error(`${where}: the name "${name}" is reserved`);
  if (action === 'observe' && (!buckets || group)) throw new Error(`${where}: "observe" needs buckets, and no group`);
  return { name, action, value, group, labels: labels ?? {} };
}

/** The samples in a metrics file. An operation that is not understood is skipped, with a warning. */
export function readMetrics(text: string, log: Logger): Sample[] {
  let samples: Sample[] = [];
  for (const [index, value] of [...jsonValues(text)].entries()) {
    const where = `metric ${index + 1}`;
    const operation = checkedOutput(operationSchema, value, where);
    const action = (['add', 'set'] as const).find((key) => operation[key] !== undefined) ?? operation.action;
    if (action === 'add' || action === 'set' || action === 'observe') samples.push(sampleOf(operation, action, where));
    else if (action === 'expire' && operation.group) samples = samples.filter(({ group }) => group !== operation.group);
    else log.warn(`METRICS_PATH: ${where} is skipped: expected the action add, set, observe, or expire with a group`);
  }
  return samples;
}

/** CloudWatch refuses an empty value, which to Prometheus is an absent label. */
const dimensionsOf = ({ name, labels }: Sample): Record<string, string> =>
  Object.fromEntries(
    Object.entries(labels)
      .filter(([, value]) => value !== '')
      .map(([key, value]) => [key === name || reserved.includes(key) ? `exported_${key}` : key, value]),
  );

/**
 * Each sample is a data point. A counter publishes its increase, which CloudWatch sums, so that no total has to be
 * stored, and runs in different processes cannot lose each other's counts.
 */
export function publishMetrics(samples: Sample[], log: Logger): void {
  for (const sample of samples) {
    const { name, action, value } = sample;
    const labels = Object.entries(dimensionsOf(sample)).map(([label, text]) => [label, seenSecrets.mask(text)]);
    log.child(Object.fromEntries(labels)).metrics({ name, value, unit: action === 'add' ? 'Count' : 'None' });
  }
}

const maxDescribed = 20;

/** Describes samples for the log, which is the only place where `podless dev` can show them. */
export function describeMetrics(samples: Sample[]): string {
  const described = samples.slice(0, maxDescribed).map(({ name, labels, action, value }) => {
    const pairs = Object.entries(labels).map(([key, text]) => `${key}=${JSON.stringify(text)}`);
    return `${name}${pairs.length > 0 ? `{${pairs.join(',')}}` : ''} ${action} ${value}`;
  });
  const more = samples.length - described.length;
  return `metrics: ${described.join(', ')}${more > 0 ? `, and ${more} more` : ''}`;
}
