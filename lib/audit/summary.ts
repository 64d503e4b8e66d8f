/** What an audit keeps in the cluster. Its size does not grow with the number of objects or findings. */
import * as z from 'zod/mini';
import type { HookFinding } from '../admission/findings.ts';
import { counted } from '../core/text.ts';
import type { Run } from '../kube/run.ts';
import { StateStore } from '../kube/state.ts';

const maxExamplesPerHook = 10;
const maxMessageLength = 500;

const findingSchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  namespace: z.optional(z.string()),
  name: z.string(),
  hook: z.string(),
  verdict: z.enum(['deny', 'warn']),
  message: z.string(),
});

const tallySchema = z.object({
  hook: z.string(),
  denials: z.number(),
  warnings: z.number(),
  /** Those of the warnings that an exception approves. Absent if there are none. */
  excepted: z.optional(z.number()),
  /** Objects on which it threw or ran out of time. */
  failures: z.number(),
  examples: z.array(findingSchema),
});

const summarySchema = z.object({
  startedAt: z.string(),
  finishedAt: z.optional(z.string()),
  objects: z.number(),
  hooks: z.array(tallySchema),
  /** The resources that could not be read, each with the cause. */
  unread: z.array(z.string()),
});

const positionSchema = z.object({
  /** The key of the target being audited. */
  subject: z.string(),
  /** The continue token of the current page. */
  from: z.optional(z.string()),
  /** The last object audited, as `namespace/name`. */
  after: z.optional(z.string()),
});

const stateSchema = z.object({
  last: z.optional(summarySchema),
  current: z.optional(z.object({ summary: summarySchema, place: positionSchema })),
});

export type AuditFinding = z.output<typeof findingSchema> & HookFinding;
export type Summary = z.output<typeof summarySchema>;
export type Position = z.output<typeof positionSchema>;

export const auditStore = ({ client, settings }: Run): StateStore<z.output<typeof stateSchema>> =>
  new StateStore(client, settings.name, 'audit', { version: 1, schema: stateSchema });

export const newSummary = (): Summary => ({ startedAt: new Date().toISOString(), objects: 0, hooks: [], unread: [] });

export function tallyOf({ hooks }: Summary, hook: string): Summary['hooks'][number] {
  const known = hooks.find((tally) => tally.hook === hook);
  if (known) return known;
  const tally = { hook, denials: 0, warnings: 0, failures: 0, examples: [] };
  hooks.push(tally);
  return tally;
}

export function count(summary: Summary, { failed, softened, ...finding }: AuditFinding): void {
  const tally = tallyOf(summary, finding.hook);
  if (failed) tally.failures++;
  else tally[finding.verdict === 'deny' ? 'denials' : 'warnings']++;
  if (!failed && softened === 'exception') tally.excepted = (tally.excepted ?? 0) + 1;
  if (tally.examples.length < maxExamplesPerHook) {
    tally.examples.push({ ...finding, message: finding.message.slice(0, maxMessageLength) });
  }
}

/** Why the audit is incomplete: failed lists and failed hooks. A denial is a result, not a failure. */
export const failuresOf = ({ unread, hooks }: Summary): string[] => [
  ...unread,
  ...hooks
    .filter(({ failures }) => failures > 0)
    .map(({ hook, failures }) => `${hook} failed on ${counted(failures, 'object')}`),
];
