import { canonicalJson, type JsonRecord, parseJson } from '../../core/json.ts';
import type { HookContext } from '../../hooks/context.ts';
import type { ScheduleDefinition, StartupDefinition, WatchContext, WatchDefinition } from '../../hooks/events.ts';
import { type AnyObject, describeObject } from '../../kube/objects.ts';
import { contextFor, itemsFor } from './contexts.ts';
import { applyFilter } from './jq.ts';
import { type Occasion, occasionOf } from './occasion.ts';
import type { Runner } from './runner.ts';
import type { ScheduleBinding, Selection, StartupBinding, WatchBinding } from './script.ts';
import type { Item } from './snapshots.ts';

/** `reason` is for the log, so that no run is a mystery. */
function runFor(runner: Runner, occasion: Occasion, reason: string, context: () => Promise<JsonRecord>): Promise<void> {
  const { group } = occasion.binding;
  return runner.run(occasion, {
    context() {
      occasion.log.info(`running for ${reason}${group === undefined ? '' : `, as Group ${group}`}`);
      return context();
    },
  });
}

export function timedHook(
  runner: Runner,
  binding: StartupBinding | ScheduleBinding,
): StartupDefinition | ScheduleDefinition {
  const type = binding.definition.type === 'schedule' ? 'Schedule' : undefined;
  return {
    ...binding.definition,
    run(context: HookContext) {
      const occasion = occasionOf(runner.script, binding, context);
      return runFor(runner, occasion, type ?? 'onStartup', () => contextFor(occasion, { type }));
    },
  };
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

  async function eventItem(occasion: Occasion, { object, lastFingerprint }: WatchContext): Promise<Item | undefined> {
    if (lastFingerprint === undefined) return (await itemsFor(occasion, selection, [object]))[0];
    return { object: keepObjects ? object : undefined, filterResult: parseJson(lastFingerprint) };
  }

  return {
    ...binding.definition,
    fingerprint: jqFilter === undefined ? undefined : (objects) => fingerprints(jqFilter, objects),
    // Present even when it does nothing, as what exists at the start must not arrive as Added.
    async synchronize(context) {
      if (!binding.onSynchronization) return;
      const occasion = occasionOf(script, binding, context);
      await runFor(runner, occasion, `Synchronization, with ${context.objects.length} objects`, async () => {
        const objects = await itemsFor(occasion, selection, context.objects);
        return contextFor(occasion, { type: 'Synchronization', objects }, new Map([[selection, objects]]));
      });
    },
    run(context) {
      const occasion = occasionOf(script, binding, context);
      const { type: watchEvent, object } = context;
      return runFor(runner, occasion, `${watchEvent} ${describeObject(object)}`, async () =>
        contextFor(occasion, { type: 'Event', watchEvent, ...(await eventItem(occasion, context)) }),
      );
    },
  };
}
