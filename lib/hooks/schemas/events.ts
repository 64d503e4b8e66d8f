import * as z from 'zod';
import { durationMs } from '../../core/duration.ts';
import { InputError, messageOf } from '../../core/errors.ts';
import { labelKeyPattern } from '../../core/names.ts';
import { kindSchema } from '../../core/settings/access.ts';
import { type AnyKind, groupKind } from '../../kube/objects.ts';
import type { Fields } from '../../kube/selectors.ts';
import { type Timing, timetableOf } from '../cron.ts';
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

export const startupOptions = commonOptions.extend({
  /** Lower runs first. Default: 0. */
  order: z.number().optional(),
});

export const startupSchema = z.looseObject({ options: startupOptions, run: code });

function isTimeZone(timeZone: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat('en', { timeZone }));
  } catch {
    return false;
  }
}

function checkCron({ cron, everyMs, bothDays }: Omit<Timing, 'options'>): void {
  // croner also accepts a date, as a single run.
  const never = timetableOf({ cron, everyMs, bothDays, options: {} }).next(Date.now()) === Number.POSITIVE_INFINITY;
  if (never || (!everyMs && cron.includes(':'))) throw new Error(`"${cron}" names no time that recurs`);
}

export const scheduleOptions = commonOptions.extend({
  /** An IANA name, such as `Europe/Berlin`. Default: UTC. */
  timeZone: z.string().refine(isTimeZone, 'expected an IANA time zone such as Europe/Berlin').optional(),
});

export const scheduleSchema = z
  .looseObject({
    cron: z.string('expected a cron pattern such as "0 3 * * *"'),
    options: scheduleOptions,
    run: code,
  })
  .superRefine(passes(checkCron, ['cron']));

const fields: z.ZodType<unknown, Fields> = z.union(
  [
    z.record(z.string().min(1), z.string()),
    z.array(z.strictObject({ field: z.string().min(1), value: z.string(), operator: z.enum(['=', '!=']).optional() })),
  ],
  'expected fields such as { "status.phase": "Running" }, or a list of { field, operator?, value }',
);

const finalizerHelp = 'expected true, or a name with a domain such as example.com/cleanup';
const finalizerName = z.string().refine((name) => name.includes('/') && labelKeyPattern.test(name), finalizerHelp);

const anyKind = z.looseObject(
  { apiVersion: z.string(), kind: z.string().min(1) },
  'expected a kind, such as Pod or { apiVersion, kind }',
);

const otherKind: z.ZodType<unknown, AnyKind> = anyKind.pipe(kindSchema);

export const referenceFilters = z.strictObject({
  /** Default: the hook's own `namespaces`. */
  namespaces: names.optional(),
  names: names.optional(),
  labels: labels.optional(),
  fields: fields.optional(),
});

/** What `referenced` returns. */
export interface Reference extends z.input<typeof referenceFilters> {
  kind: AnyKind;
  map(context: never): unknown;
}

const reference: z.ZodType<unknown, Reference> = referenceFilters.extend({
  kind: otherKind,
  map: code as z.ZodType<unknown, Reference['map']>,
});

export const watchOptions = commonOptions
  .extend({
    /** The types of change to run for. Default: all. */
    events: z.array(z.enum(['Added', 'Modified', 'Deleted'])).optional(),
    /** Only objects in these namespaces. The function's RBAC rules are narrowed to match. */
    namespaces: names.optional(),
    /** Only objects in namespaces with these labels. */
    namespaceSelector: labels.optional(),
    /** Only objects with these names. The function's RBAC rules are narrowed to match. */
    names: names.optional(),
    /** A label selector, such as `{ app: 'web' }`. */
    labels: labels.optional(),
    /** A field selector, such as `{ 'status.phase': 'Failed' }`. */
    fields: fields.optional(),
    /** A change to an object of these kinds runs the hook, as Modified, for each owner in its `ownerReferences`. */
    owns: z.array(otherKind).optional(),
    /** Objects that the watched ones refer to and do not own, each made by `referenced`. */
    references: z.array(reference).optional(),
    /**
     * `latest` skips to an object's latest state, and `each` gives every state that a listening run sees. Default: `latest`
     * for a hook that has `owns`, `references`, `finalizer` or `resync`, or that writes its own kind.
     */
    delivery: z.enum(['latest', 'each']).optional(),
    /** Skips a change that leaves `metadata.generation` as it was, such as one of the status or the labels. */
    generationChanged: z.boolean().optional(),
    /** A write to the kind starts the `events` function at once. Default: true for the project's own kinds. */
    wake: z.boolean().optional(),
    /** How many objects the hook handles at a time. Default: 16. */
    concurrency: z.int().min(1).max(256).optional(),
    /** Runs the hook, as Modified, for any object that it has not seen for this long: seconds, or text such as `1h`. */
    resync: z.union([z.number(), z.string()]).superRefine(passes(durationMs)).optional(),
    /** Adds a finalizer to each object, and removes it once the hook has handled Deleted. A string names it. */
    finalizer: z.union([z.boolean(), finalizerName], finalizerHelp).optional(),
  })
  .refine(({ finalizer, events }) => !finalizer || events?.includes('Deleted') !== false, {
    path: ['finalizer'],
    message: 'needs Deleted among `events`',
  });

export const watchSchema = z
  .looseObject({ kind: anyKind, looseKind: z.boolean().optional(), options: watchOptions, run: code })
  .superRefine(({ kind, looseKind, options }, context) => {
    if (options.wake && /^secrets?$/i.test(kind.kind) && !kind.apiVersion.includes('/')) {
      context.addIssue({
        code: 'custom',
        path: ['options', 'wake'],
        message: 'would send the values of Secrets to a function that has no use for them',
      });
    }
    if (looseKind) return;
    for (const { path, message } of kindSchema.safeParse(kind).error?.issues ?? []) {
      context.addIssue({ code: 'custom', path: ['kind', ...path], message });
    }
    if (kind.namespaced === false && (options.namespaces || options.namespaceSelector)) {
      const message = `a ${kind.kind} is in no namespace: choose by \`names\` or \`labels\``;
      context.addIssue({ code: 'custom', path: ['options'], message });
    }
  });

type FinalizingHook = { file: string; name: string; kind: AnyKind; options: z.input<typeof watchOptions> };

/** The first hook to finish would remove a shared finalizer, whether or not the other had cleaned up. */
export function refuseSharedFinalizers(hooks: FinalizingHook[]): void {
  const holders = new Map<string, string>();
  for (const { file, name, kind, options } of hooks) {
    if (typeof options.finalizer !== 'string') continue;
    const claim = `objects of kind ${groupKind(kind)} by the finalizer ${options.finalizer}`;
    const holder = holders.get(claim);
    if (holder) throw new InputError(`${file}: ${name}: ${holder} already holds ${claim}; give each hook its own`);
    holders.set(claim, name);
  }
}
