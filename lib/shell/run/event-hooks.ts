import { canonicalJson, type JsonRecord, parseJson } from '../../core/json.ts';
import type { HookContext } from '../../hooks/context.ts';
import type { ScheduleDefinition, StartupDefinition, WatchContext, WatchDefinition } from '../../hooks/events.ts';
import { type AnyObject, describeObject } from '../../kube/objects.ts';
import { contextFor, type Item, itemsFor } from './contexts.ts';
import { type Delivery, withDelivery } from './delivery.ts';
import { type HookRun, hookRunOf } from './hook-run.ts';
import { applyFilter } from './jq.ts';
import type { Runner } from './runner.ts';
import type { ScheduleBinding, Selection, StartupBinding, WatchBinding } from './script.ts';

/** Runs the hook, and logs `reason` as the cause of the run. */
function runFor(runner: Runner, hookRun: HookRun, reason: string, context: () => Promise<JsonRecord>): Promise<void> {
  const { group } = hookRun.binding;
  return runner.run(hookRun, {
    context() {
      hookRun.log.info(`running for ${reason}${group === undefined ? '' : `, as Group ${group}`}`);
      return context();
    },
  });
}

export function timedHook(
  runner: Runner,
  binding: StartupBinding | ScheduleBinding,
): StartupDefinition | ScheduleDefinition {
  const type = binding.definition.type === 'schedule' ? 'Schedule' : undefined;
  return withDelivery({
    ...binding.definition,
    run(context: HookContext) {
      const hookRun = hookRunOf(runner.script, binding, context);
      return runFor(runner, hookRun, type ?? 'onStartup', () => contextFor(hookRun, { type }));
    },
  });
}

async function fingerprints(jqFilter: string, objects: AnyObject[]): Promise<(string | Error)[]> {
  return (await applyFilter(jqFilter, objects)).map((result) =>
    result instanceof Error ? result : canonicalJson(result),
  );
}

export function watchHook(runner: Runner, binding: WatchBinding): WatchDefinition {
  const { script } = runner;
  const { selection } = binding;
  const { jqFilter, keepObjects } = script.selections[selection] as Selection;

  async function eventItem(hookRun: HookRun, { object, lastFingerprint }: WatchContext): Promise<Item | undefined> {
    if (lastFingerprint === undefined) return (await itemsFor(hookRun, selection, [object]))[0];
    return { object: keepObjects ? object : undefined, filterResult: parseJson(lastFingerprint) };
  }

  const hook = withDelivery<WatchDefinition & Delivery>({
    ...binding.definition,
    fingerprint: jqFilter === undefined ? undefined : (objects) => fingerprints(jqFilter, objects),
    async synchronize(context) {
      const hookRun = hookRunOf(script, binding, context);
      await runFor(runner, hookRun, `Synchronization, with ${context.objects.length} objects`, async () => {
        const objects = await itemsFor(hookRun, selection, context.objects);
        return contextFor(hookRun, { type: 'Synchronization', objects }, new Map([[selection, objects]]));
      });
    },
    run(context) {
      const hookRun = hookRunOf(script, binding, context);
      const { type: watchEvent, object } = context;
      return runFor(runner, hookRun, `${watchEvent} ${describeObject(object)}`, async () =>
        contextFor(hookRun, { type: 'Event', watchEvent, ...(await eventItem(hookRun, context)) }),
      );
    },
  });
  // Without any `synchronize`, existing objects would arrive as Added. This one does not count as a run of the group.
  return binding.onSynchronization ? hook : { ...hook, synchronize() {} };
}
