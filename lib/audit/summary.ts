/** What an audit keeps in the cluster. A finished audit's summary does not grow with the number of objects or findings. */
import * as z from 'zod/mini';
import { type HookFinding, withTexts } from '../admission/findings.ts';
import { counted } from '../core/text.ts';
import type { Run } from '../kube/run.ts';
import { StateStore } from '../kube/state.ts';

const maxExamplesPerHook = 10;
const maxTextLength = 500;

const findingSchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  namespace: z.optional(z.string()),
  name: z.string(),
  hook: z.string(),
  verdict: z.enum(['deny', 'warn']),
  message: z.string(),
  field: z.optional(z.string()),
  url: z.optional(z.string()),
  /** The Pod, ReplicaSet or Job that has the finding, if it is reported under its workload. */
  foundIn: z.optional(z.object({ kind: z.string(), name: z.string() })),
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
  /** The first reason why a report is not up to date. */
  unreported: z.optional(z.string()),
  /** The cluster has the reports' CRD, and the function lacks the permissions for it. */
  mayNotReport: z.optional(z.boolean()),
});

/** What a report is about: an object, or the workload that it belongs to. */
const subjectSchema = z.extend(z.pick(findingSchema, { apiVersion: true, kind: true, namespace: true, name: true }), {
  uid: z.optional(z.string()),
});

const resultSchema = z.object({
  policy: z.string(),
  result: z.enum(['pass', 'fail', 'warn', 'error', 'skip']),
  message: z.optional(z.string()),
  properties: z.optional(z.record(z.string(), z.optional(z.string()))),
});

/** A report that is not written yet. The validators that ran and are not flagged have passed. */
const draftSchema = z.object({
  subject: subjectSchema,
  ran: z.array(z.string()),
  flagged: z.array(z.string()),
  results: z.array(resultSchema),
});

const positionSchema = z.object({
  /** The key of the target being audited. */
  subject: z.string(),
  /** The continue token of the current page. */
  from: z.optional(z.string()),
  /** The last object audited, as `namespace/name`. */
  after: z.optional(z.string()),
  /** By the report's namespace and name. */
  drafts: z.optional(z.record(z.string(), draftSchema)),
});

const progressSchema = z.object({
  summary: summarySchema,
  place: positionSchema,
  /** The keys of the finished targets. Where it is absent, they are those that sort before the current one. */
  done: z.optional(z.array(z.string())),
  /** See `Duplicates`. */
  seen: z.optional(z.array(z.string())),
});

const stateSchema = z.object({
  last: z.optional(summarySchema),
  current: z.optional(progressSchema),
});

export type AuditFinding = z.output<typeof findingSchema> & HookFinding;
export type Summary = z.output<typeof summarySchema>;
export type Progress = z.output<typeof progressSchema>;
export type Subject = z.output<typeof subjectSchema>;
export type Result = z.output<typeof resultSchema>;
export type Draft = z.output<typeof draftSchema>;

export const auditStore = ({ client, settings }: Run): StateStore<z.output<typeof stateSchema>> =>
  new StateStore(client, settings.name, 'audit', { version: 1, schema: stateSchema });

export const newProgress = (): Progress => ({
  summary: { startedAt: new Date().toISOString(), objects: 0, hooks: [], unread: [] },
  place: { subject: '' },
});

/** A finding as it is stored. The API server would replace half a surrogate pair, and the report never match again. */
export const shortened = <T extends AuditFinding>(finding: T): T => ({
  ...finding,
  ...withTexts(finding, (text) => text.slice(0, maxTextLength).toWellFormed()),
});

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
  if (tally.examples.length < maxExamplesPerHook) tally.examples.push(shortened(finding));
}

/** Why the audit is incomplete: failed lists and failed hooks. A denial is a result, not a failure. */
export const failuresOf = ({ unread, unreported, hooks }: Summary): string[] => [
  ...unread,
  ...(unreported ? [unreported] : []),
  ...hooks
    .filter(({ failures }) => failures > 0)
    .map(({ hook, failures }) => `${hook} failed on ${counted(failures, 'object')}`),
];

export const reportsHint = 'no reports are written, as the audit function lacks the permissions; run "podless install"';

// A timer may fire a moment before the clock reaches the deadline.
const clockSlackMs = 50;

/** An error at this time is no failure: the next run resumes the audit. */
export const isOutOfTime = ({ deadline }: Run): boolean => deadline.remainingMs < clockSlackMs;
