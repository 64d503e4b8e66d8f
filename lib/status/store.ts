import pMap from 'p-map';
import { messageOf } from '../core/errors.ts';
import { jsonEqual } from '../core/json.ts';
import { type Health, isBroken, isHealthy, type Precedence } from '../health/status.ts';
import { objectPath } from '../kube/discovery.ts';
import { hasCode } from '../kube/errors.ts';
import { groupOf } from '../kube/objects.ts';
import { recordEvent } from '../kube/record-event.ts';
import type { Run } from '../kube/run.ts';
import {
  Application,
  type ComponentStatus,
  detailsAnnotation,
  flyoverAnnotation,
  idOf,
  isApplication,
  translationAnnotation,
  valueAnnotation,
  wasStoredBy,
} from './application.ts';
import { maxStoredReasons } from './report.ts';
import type { ApplicationHealth } from './roll-up.ts';
import { concurrency } from './select.ts';

interface Details {
  format: 1;
  rank: number;
  /** The reasons of the worst components, by `link`. */
  reasons: Record<string, string>;
}

// With the longest names and reasons, this and `maxStoredReasons` keep the status and the annotations within their limits.
const maxStoredComponents = 500;

/** kAppNav's console takes the first item of the translation as a message key, and falls back on the flyover. */
export const healthAnnotations = ({ status, reason }: Health): Record<string, string> => ({
  [valueAnnotation]: status,
  [flyoverAnnotation]: reason,
  [translationAnnotation]: JSON.stringify(['podless.status.flyover', reason]),
});

const summaryOf = ({ ready, components, reason }: ApplicationHealth): string =>
  `${ready}/${components.length} ready: ${reason}`;

export function storedAnnotations(health: ApplicationHealth): Record<string, string> {
  const { status, rank, components } = health;
  const explained = components
    .filter((component) => !isHealthy(component.status) && !isApplication(component.resource))
    .slice(0, maxStoredReasons);
  const details: Details = { format: 1, rank, reasons: Object.fromEntries(explained.map((c) => [c.link, c.reason])) };
  return { ...healthAnnotations({ status, reason: summaryOf(health) }), [detailsAnnotation]: JSON.stringify(details) };
}

export const storedComponents = ({ components }: ApplicationHealth): ComponentStatus[] =>
  components.slice(0, maxStoredComponents).map(({ resource, name, link, status }) => ({
    group: groupOf(resource.apiVersion),
    kind: resource.kind,
    name,
    link,
    status,
  }));

/**
 * Calls `write` for each item until the deadline, and returns the failures; one failure does not stop the rest. No
 * checkpoint is needed, since the next run finds the same differences.
 */
export async function writeEach<T>(
  { deadline }: Run,
  items: T[],
  describe: (item: T) => string,
  write: (item: T) => Promise<unknown>,
): Promise<string[]> {
  const failures: string[] = [];
  let left = 0;
  async function attempt(item: T): Promise<void> {
    if (deadline.passed) left++;
    else await write(item).catch((error) => failures.push(`${describe(item)}: ${messageOf(error)}`));
  }
  await pMap(items, attempt, { concurrency });
  // A run that leaves old statuses in place must not count as a successful one.
  if (left > 0) failures.push(`out of time; ${left} writes are left for the next run`);
  return failures.sort();
}

type Status = NonNullable<Application['status']>;

interface Change {
  application: Application;
  health: ApplicationHealth;
  annotations: Record<string, string>;
  status: Status;
}

/** Keeps other controllers' conditions, and changes the Ready condition's timestamps only when it changes. */
function conditionsFor({ status }: Application, health: ApplicationHealth, unknown: string): Status['conditions'] {
  const conditions = status?.conditions ?? [];
  const old = conditions.find(({ type }) => type === 'Ready');
  const unhealthy = health.status === unknown ? 'Unknown' : 'False';
  const ready = {
    type: 'Ready',
    status: isHealthy(health.status) ? 'True' : unhealthy,
    reason: health.status.replaceAll(' ', ''),
    message: health.reason,
  };
  if (old?.status === ready.status && old.reason === ready.reason && old.message === ready.message) return conditions;
  const now = new Date().toISOString().replace(/\.\d+/, '');
  const lastTransitionTime = (old?.status === ready.status && old.lastTransitionTime) || now;
  return [{ ...ready, lastTransitionTime, lastUpdateTime: now }, ...conditions.filter((other) => other !== old)];
}

const differing = <T extends object>(wanted: T, live: T | undefined): T =>
  Object.fromEntries(Object.entries(wanted).filter(([key, value]) => !jsonEqual(value, live?.[key as keyof T]))) as T;

const isEmpty = (fields: object): boolean => Object.keys(fields).length === 0;

function changeFor(application: Application, health: ApplicationHealth, unknown: string): Change | undefined {
  const annotations = differing(storedAnnotations(health), application.metadata.annotations);
  const wanted: Status = {
    observedGeneration: application.metadata.generation,
    componentsReady: `${health.ready}/${health.components.length}`,
    components: storedComponents(health),
    conditions: conditionsFor(application, health, unknown),
  };
  const status = differing(wanted, application.status);
  return isEmpty(annotations) && isEmpty(status) ? undefined : { application, health, annotations, status };
}

/** A JSON Patch, since the status subresource ignores the UID in a merge patch. */
function statusPatch({ application, status }: Change): object[] {
  // The API server treats a test for null as a test that the field is absent.
  const expect = (path: string, value: unknown = null): object => ({ op: 'test', path, value });
  const sameObject = expect('/metadata/uid', application.metadata.uid);
  if (!application.status) return [sameObject, expect('/status'), { op: 'add', path: '/status', value: status }];
  return [
    sameObject,
    ...(status.conditions ? [expect('/status/conditions', application.status.conditions)] : []),
    ...Object.entries(status).map(([field, value]) => ({ op: 'add', path: `/status/${field}`, value })),
  ];
}

async function recordTransition({ client, log }: Run, { application, health }: Change): Promise<void> {
  const { status, reason } = health;
  const before = application.metadata.annotations?.[valueAnnotation];
  if (before === status || (!before && isHealthy(status))) return;
  const message = `${before ? `${before} → ` : ''}${status}: ${reason}`;
  const type = isBroken(status) ? 'Warning' : 'Normal';
  await recordEvent(client, log, { about: application, type, reason: 'StatusChanged', message });
}

/** True when the Application was deleted, replaced or given another status since it was read. */
async function changedSinceRead({ client }: Run, { metadata, status }: Application): Promise<boolean> {
  const live = await client.get(Application, metadata);
  return live?.metadata.uid !== metadata.uid || !jsonEqual(live?.status, status);
}

/** Writes the status last, so that a client waiting for Ready finds the annotations in place. */
async function writeChange(run: Run, change: Change): Promise<void> {
  const { application, annotations, status } = change;
  const { name, namespace, uid } = application.metadata;
  try {
    if (!isEmpty(annotations)) {
      await run.client.patch(Application, { name, namespace }, { metadata: { uid, annotations } });
      await recordTransition(run, change);
    }
    if (isEmpty(status)) return;
    // `client.patch` never retries a JSON Patch. This one only sets fields, so it is safe to retry.
    await run.client.api.request({
      method: 'PATCH',
      path: objectPath(Application, name, namespace, 'status'),
      body: statusPatch(change),
      contentType: 'application/json-patch+json',
    });
  } catch (error) {
    if (hasCode(error, 404, 409, 422) && (await changedSinceRead(run, application))) return;
    throw hasCode(error, 404) ? new Error('the Application CRD has no status subresource; add one to it') : error;
  }
}

/** Writes the annotations and status of each Application on which they differ, in order. Returns the failures. */
export function storeStatuses(
  run: Run,
  live: Application[],
  results: ApplicationHealth[],
  unknown: string,
): Promise<string[]> {
  const byId = new Map(live.map((application) => [idOf(application.metadata), application]));
  const changes = results.flatMap((health) => changeFor(byId.get(idOf(health)) as Application, health, unknown) ?? []);
  const describe = ({ health }: Change): string => `could not store the status of ${idOf(health)}`;
  return writeEach(run, changes, describe, (change) => writeChange(run, change));
}

/**
 * Sets the status to unknown on Applications that this project no longer checks, or they would keep their last one for
 * ever. A status that another project or controller stored is left alone. Returns the failures.
 */
export function withdrawStatuses(
  run: Run,
  unchecked: Application[],
  why: string,
  precedence: Precedence,
): Promise<string[]> {
  const { unknown: status } = precedence;
  const health = { status, reason: `not checked: ${why}`, rank: precedence.rank(status), ready: 0, components: [] };
  const ours = unchecked.filter((application) => wasStoredBy(application, run.client.api.scope.fieldManager));
  const results = ours.map(({ metadata: { name, namespace = '' } }) => ({ name, namespace, ...health }));
  return storeStatuses(run, ours, results, status);
}
