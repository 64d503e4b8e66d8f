import * as z from 'zod';
import { durationMs } from '../../core/duration.ts';
import { InputError, messageOf } from '../../core/errors.ts';
import { kindSchema } from '../../core/settings/access.ts';
import { groupKind } from '../../kube/objects.ts';
import { timetableOf } from '../cron.ts';
import type { WatchHook } from '../events.ts';
import { code, commonOptions, labels, names } from './common.ts';

/** Turns what `check` throws into an issue. */
const passes =
  <T>(check: (value: T) => unknown, path: string[] = []) =>
  (value: T, context: z.RefinementCtx<T>): void => {
    try {
      check(value);
    } catch (error) {
      context.addIssue({ code: 'custom', path, message: messageOf(error).replace(/^CronPattern: /, '') });
    }
  };

export const startupSchema = z.looseObject({
  options: commonOptions.extend({ order: z.number().optional() }),
  run: code,
});

function isTimeZone(timeZone: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat('en', { timeZone }));
  } catch {
    return false;
  }
}

function checkCron({ cron, everyMs, bothDays }: { cron: string; everyMs?: number; bothDays?: boolean }): void {
  // The library would take a date for a single run.
  const never = timetableOf({ cron, everyMs, bothDays, options: {} }).next(Date.now()) === Number.POSITIVE_INFINITY;
  if (never || (!everyMs && cron.includes(':'))) throw new Error(`"${cron}" names no time that recurs`);
}

export const scheduleSchema = z
  .looseObject({
    cron: z.string('expected a cron pattern such as "0 3 * * *"'),
    options: commonOptions.extend({
      timeZone: z.string().refine(isTimeZone, 'expected an IANA time zone such as Europe/Berlin').optional(),
    }),
    run: code,
  })
  .superRefine(passes(checkCron, ['cron']));

const fields = z.union(
  [
    z.record(z.string().min(1), z.string()),
    z.array(z.strictObject({ field: z.string().min(1), value: z.string(), operator: z.enum(['=', '!=']).optional() })),
  ],
  'expected fields such as { "status.phase": "Running" }, or a list of { field, operator?, value }',
);

const finalizerName = /^[a-z\d]([a-z\d.-]{0,251}[a-z\d])?\/[A-Za-z\d]([\w.-]{0,61}[A-Za-z\d])?$/;
const finalizerHelp = 'expected true, or a name with a domain such as example.com/cleanup';

const anyKind = z.looseObject(
  { apiVersion: z.string(), kind: z.string().min(1) },
  'expected a kind, such as Pod or { apiVersion, kind }',
);

const watchOptions = commonOptions
  .extend({
    events: z.array(z.enum(['Added', 'Modified', 'Deleted'])).optional(),
    namespaces: names.optional(),
    namespaceSelector: labels.optional(),
    names: names.optional(),
    labels: labels.optional(),
    fields: fields.optional(),
    owns: z.array(anyKind.pipe(kindSchema)).optional(),
    resync: z.union([z.number(), z.string()]).superRefine(passes(durationMs)).optional(),
    finalizer: z.union([z.boolean(), z.string().regex(finalizerName, finalizerHelp)], finalizerHelp).optional(),
  })
  .refine(({ finalizer, events }) => !finalizer || events?.includes('Deleted') !== false, {
    path: ['finalizer'],
    message: 'needs Deleted among `events`',
  });

export const watchSchema = z
  .looseObject({ kind: anyKind, looseKind: z.boolean().optional(), options: watchOptions, run: code })
  .superRefine(({ kind, looseKind, options }, context) => {
    if (looseKind) return;
    for (const { path, message } of kindSchema.safeParse(kind).error?.issues ?? []) {
      context.addIssue({ code: 'custom', path: ['kind', ...path], message });
    }
    if (kind.namespaced === false && (options.namespaces || options.namespaceSelector)) {
      const message = `a ${kind.kind} is in no namespace: choose by \`names\` or \`labels\``;
      context.addIssue({ code: 'custom', path: ['options'], message });
    }
  });

/** The first hook to finish would release the object, whether or not the other had cleaned up. */
export function refuseSharedFinalizers(hooks: WatchHook[]): void {
  const holders = new Map<string, string>();
  for (const { file, name, kind, options } of hooks) {
    if (typeof options.finalizer !== 'string') continue;
    const claim = `objects of kind ${groupKind(kind)} by the finalizer ${options.finalizer}`;
    const holder = holders.get(claim);
    if (holder) throw new InputError(`${file}: ${name}: ${holder} already holds ${claim}; give each hook its own`);
    holders.set(claim, name);
  }
}
