import * as z from 'zod/mini';
import { jsonEqual } from '../core/json.ts';
import { compareText } from '../core/text.ts';
import { ensureStateNamespace } from '../kube/claim.ts';
import { ignoring } from '../kube/errors.ts';
import type { Run } from '../kube/run.ts';
import { StateStore } from '../kube/state.ts';
import { bumpAnnotation, type Stamp, stampedAnnotations } from './component-stamps.ts';
import type { Component } from './model.ts';
import { healthAnnotations } from './stored.ts';
import type { Survey } from './survey.ts';
import { writeEach } from './write-each.ts';

const stateSchema = z.object({ annotated: z.array(z.object({ link: z.string(), uid: z.optional(z.string()) })) });

type Annotated = z.output<typeof stateSchema>['annotated'][number];

const annotatedStore = ({ client, settings }: Run): StateStore<z.output<typeof stateSchema>> =>
  new StateStore(client, settings.name, 'status', { version: 1, schema: stateSchema });

/** An object that is gone, replaced or changed since we read it is looked at again on the next run. */
const patchMetadata = ({ client }: Run, path: string, metadata: object): Promise<unknown> =>
  client.api
    .request({ method: 'PATCH', path, body: { metadata }, contentType: 'application/merge-patch+json' })
    .catch(ignoring(404, 409, 422));

function annotate(run: Run, [component, { uid, bump }]: [Component, Stamp]): Promise<unknown> {
  const annotations = { ...healthAnnotations(component), [bumpAnnotation]: bump && String(bump.generation) };
  return patchMetadata(run, component.link, { uid, resourceVersion: bump?.resourceVersion, annotations });
}

const removal = Object.fromEntries([...stampedAnnotations, bumpAnnotation].map((key) => [key, null]));

const inOrder = (entries: Annotated[]): { annotated: Annotated[] } => ({
  annotated: entries.toSorted((a, b) => compareText(a.link, b.link)),
});

/** Keeps the status annotations on the components, and takes them off those that left. Gives the failures. */
export async function annotateComponents(run: Run, { stamps, failures }: Survey): Promise<string[]> {
  const store = annotatedStore(run);
  const known = await store.load();
  if (!known && stamps.size === 0) return [];
  if (!known) await ensureStateNamespace(run.client, run.settings.name);
  const members = [...stamps].map(([{ link }, { uid }]) => ({ link, uid }));
  const uids = new Set(members.map(({ uid }) => uid));
  const absent = new Set(known?.annotated.filter(({ uid }) => !uids.has(uid)));
  // Noted before they are written, so that a run which is killed leaves none unaccounted for.
  await store.save(inOrder([...members, ...absent]));

  const outdated = [...stamps].filter(
    ([component, stamp]) => !jsonEqual(healthAnnotations(component), stamp.annotations),
  );
  // After a failed list, what is absent may not have left.
  const leavers = failures.size > 0 ? [] : [...absent];
  const failed = [
    ...(await writeEach(
      run,
      outdated,
      ([{ link }]) => `could not annotate ${link}`,
      (entry) => annotate(run, entry),
    )),
    ...(await writeEach(
      run,
      leavers,
      ({ link }) => `could not clear ${link}`,
      (leaver) =>
        patchMetadata(run, leaver.link, { uid: leaver.uid, annotations: removal }).then(() => absent.delete(leaver)),
    )),
  ];
  await store.save(inOrder([...members, ...absent]));
  return failed;
}
