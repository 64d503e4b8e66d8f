import type { Deadline } from '../core/deadline.ts';
import { messageOf } from '../core/errors.ts';
import { cloneJson } from '../core/json.ts';
import { memoize } from '../core/memoize.ts';
import { TimeoutError, timeLimited } from '../core/time-limit.ts';
import { isBuiltIn } from '../health/built-in/index.ts';
import { oneLine, syncedOnly } from '../health/conditions.ts';
import { annotatedHealth, healthOf } from '../health/index.ts';
import { type Health, result } from '../health/status.ts';
import type { ServedResource } from '../kube/discovery.ts';
import { ignoring } from '../kube/errors.ts';
import { CustomResourceDefinition, StorageClass } from '../kube/kinds.ts';
import { type AnyObject, describeObject, groupKind, groupOf, type KubeObject, versionOf } from '../kube/objects.ts';
import { type HookEnvironment, hookContext } from './context.ts';
import { hookError, PublicError } from './failure.ts';
import type { HealthHook } from './health.ts';
import type { Backend } from './kube.ts';
import { noteSecretsReadBy, withoutSecretsReadBy } from './secrets.ts';

/** What a custom kind can report, going by discovery and by its CRD. */
async function reportingOf(backend: Backend, apiVersion: string, kind: string): Promise<'nothing' | 'Synced' | 'more'> {
  const { plural, subresources } = (await backend.resource({ apiVersion, kind })) as Partial<ServedResource>;
  // A caller that may not read CRDs relies on discovery alone.
  const name = `${plural}.${groupOf(apiVersion)}`;
  const crd = await backend.get(CustomResourceDefinition, { name }).catch(ignoring(403));
  const version = crd?.spec.versions.find((candidate) => candidate.name === versionOf(apiVersion));
  // Some kinds have a status but no subresource for it.
  if (subresources?.includes('status') === false && !version?.schema?.openAPIV3Schema?.properties?.status)
    return 'nothing';
  const columns = (version?.additionalPrinterColumns ?? []).map((column) => column.name.toLowerCase());
  return columns.includes('synced') && !columns.some((column) => /ready|available|health/.test(column))
    ? 'Synced'
    : 'more';
}

const isUnusedClaim = (object: AnyObject): boolean =>
  groupKind(object) === 'PersistentVolumeClaim' &&
  Boolean(object.spec?.storageClassName) &&
  !object.spec.volumeName &&
  !object.metadata.annotations?.['volume.kubernetes.io/selected-node'];

/** Some objects look Pending but are healthy, which only their CRD or StorageClass shows. Each of those is read once. */
function pendingResolver(open: () => Promise<Backend>): (object: AnyObject, pending: Health) => Promise<Health> {
  const reporting = memoize(async (apiVersion: string, kind: string) => reportingOf(await open(), apiVersion, kind));
  const storageClass = memoize(async (name: string) => (await open()).get(StorageClass, { name }));

  async function healthyReason(object: AnyObject, pending: Health): Promise<string | false> {
    if (isUnusedClaim(object)) {
      const waits = (await storageClass(object.spec.storageClassName))?.volumeBindingMode === 'WaitForFirstConsumer';
      return waits && 'idle: it binds when a Pod first uses it';
    }
    if (isBuiltIn(object) || (object.status && pending.reason !== syncedOnly)) return false;
    const reports = await reporting(object.apiVersion, object.kind);
    return object.status ? reports === 'Synced' && 'Synced is True' : reports === 'nothing' && 'exists';
  }

  return (object, pending) =>
    healthyReason(object, pending).then(
      (reason) => (reason ? result('Normal', reason) : pending),
      (error) => ({ ...pending, reason: oneLine(`${pending.reason} (${messageOf(error)})`) }),
    );
}

export type HealthChecker = (object: KubeObject) => Promise<Health>;

const hookTimeoutMs = 5000;

function checkedAnswer(hook: HealthHook, answer: unknown, object: AnyObject): Health | undefined {
  if (answer === undefined || answer === null) return undefined;
  const { status, reason = `set by the hook ${hook.name}` } = answer as Partial<Health>;
  if (typeof status !== 'string' || !status || typeof reason !== 'string') {
    throw new PublicError('it must return { status, reason } or nothing');
  }
  return { status: oneLine(status, 63), reason: oneLine(withoutSecretsReadBy(hook, reason, object)) };
}

/**
 * Checks an object's health by its annotation, else by the first of its kind's hooks that answers, else by `healthOf`.
 * The check never rejects: a hook that fails gives Unknown.
 */
export function healthChecker(hooks: HealthHook[], environment: HookEnvironment, deadline: Deadline): HealthChecker {
  const hooksByKind = Map.groupBy(hooks, (hook) => groupKind(hook.kind));
  const backend = async () => environment.backend({ deadline });
  const resolvePending = pendingResolver(backend);
  // A hook that timed out is not called again, or it would use its whole timeout on each object.
  const timeouts = new Map<HealthHook, TimeoutError>();

  async function callHook(hook: HealthHook, object: AnyObject): Promise<Health | undefined> {
    if (timeouts.has(hook)) throw timeouts.get(hook);
    const sameVersion = hook.kind.apiVersion === object.apiVersion;
    const input = sameVersion ? cloneJson(object) : await (await backend()).get(hook.kind, object.metadata);
    if (!input) return undefined;
    noteSecretsReadBy(hook, [input]);
    const limit = deadline.within(hookTimeoutMs);
    const context = hookContext({ hook, environment, deadline: limit }, {});
    return checkedAnswer(hook, await timeLimited(() => hook.run(input, context), limit), object);
  }

  async function hookedHealth(hook: HealthHook, object: AnyObject): Promise<Health | undefined> {
    try {
      return await callHook(hook, object);
    } catch (error) {
      if (error instanceof TimeoutError) timeouts.set(hook, error);
      const { cause, errorId, publicText } = hookError(error, hook.name, object.metadata.uid);
      if (publicText !== cause)
        environment.log.error(`failed on ${describeObject(object)}: ${cause}`, { hook: hook.name, errorId });
      return result('Unknown', oneLine(`the hook ${hook.name} failed: ${publicText}`));
    }
  }

  return async (object) => {
    const annotated = annotatedHealth(object);
    if (annotated) return annotated;
    for (const hook of hooksByKind.get(groupKind(object)) ?? []) {
      const answer = await hookedHealth(hook, object);
      if (answer) return answer;
    }
    const health = healthOf(object);
    return health.status === 'Pending' ? resolvePending(object, health) : health;
  };
}
