import pDebounce from 'p-debounce';
import * as z from 'zod/mini';
import type { Run } from '../kube/run.ts';
import { StateStore } from '../kube/state.ts';
import { retrySchema } from './queue/backoff.ts';

const schema = z.object({
  startup: z.object({ contentId: z.string(), done: z.array(z.string()), retry: z.optional(retrySchema) }),
  schedules: z.array(
    z.object({
      hook: z.string(),
      /** A digest of when it runs. */
      timing: z.string(),
      /** The latest due time that was handled, or else when the schedule was first seen. */
      last: z.number(),
      retry: z.optional(retrySchema),
    }),
  ),
  /** The hooks that may have a checkpoint. */
  watches: z.array(z.string()),
  /** The hooks that were running alone when a run died. */
  crashes: z.optional(z.array(z.object({ hook: z.string(), contentId: z.string(), retry: retrySchema }))),
});

/** The stored state of the hooks, apart from the checkpoints of watches. Edit it, then call `save`. */
export interface Progress extends z.output<typeof schema> {
  /** Saves run one at a time. Those that are asked for meanwhile share the next one. */
  save(): Promise<void>;
}

export async function loadProgress({ client, settings }: Run): Promise<Progress> {
  const store = new StateStore(client, settings.name, 'events', { version: 1, schema });
  const stored = (await store.load()) ?? { startup: { contentId: '', done: [] }, schedules: [], watches: [] };
  const write = (): Promise<void> => {
    const { startup, schedules, watches, crashes } = progress;
    return store.save({ startup, schedules, watches, crashes: crashes?.length ? crashes : undefined });
  };
  const progress: Progress = { ...stored, save: pDebounce.promise(write, { after: true }) };
  return progress;
}
