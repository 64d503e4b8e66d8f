import type { HookFinding } from '../admission/findings.ts';
import type { LogRecord } from '../core/log.ts';
import type { Operation, UserInfo } from '../hooks/admission.ts';
import { subresources } from '../hooks/subresources.ts';
import { type AnyKind, type AnyObject, groupKind, type KubeObject } from '../kube/objects.ts';
import { builtInKinds } from '../kube/rest-mapper.ts';
import { simulateAdmission } from '../simulator/admit.ts';
import type { Write } from '../simulator/environment.ts';
import type { OfflineCluster } from '../simulator/offline-cluster.ts';
import type { SimulatedRequest } from '../simulator/review.ts';
import { clusterOf, type Hooks, hooksIn, type TestOptions } from './fixture.ts';

/** The options of `admit`. */
export interface AdmitOptions extends TestOptions {
  /** Default: the subresource's own; else UPDATE if there is an `oldObject`, and CREATE if not. */
  operation?: 'CREATE' | 'UPDATE' | 'DELETE';
  /** The object before an UPDATE. */
  oldObject?: AnyObject;
  /** Sends the request to this subresource of the object, such as `status`, `scale`, `exec` or `eviction`. */
  subresource?: string;
  /** The fields of what that subresource takes, such as `{ command: ['sh'] }` or `{ spec: { replicas: 50 } }`. */
  body?: Record<string, unknown>;
  /** Default: the user `podless:test`. */
  userInfo?: UserInfo;
  dryRun?: boolean;
}

/** The result of `admit`. */
export interface Admitted<T> {
  allowed: boolean;
  /** The messages of the denials. `findings` also names the hook behind each denial and warning. */
  denials: string[];
  warnings: string[];
  findings: HookFinding[];
  /** What was assumed of the objects that were needed and not in `objects`, such as the Namespace. */
  assumptions: string[];
  /** The object with the API server's defaults and the mutators' changes. */
  object: T;
  writes: Write[];
  logs: LogRecord[];
}

type Subresource = NonNullable<ReturnType<typeof subresources.get>>;
type Request = Omit<SimulatedRequest, 'userInfo' | 'dryRun'>;

/** What kubectl would send for a subresource that takes another kind than its parent's. */
function sentTo(parent: AnyObject, sends: AnyKind, operation: Operation, body: object = {}): Request {
  const { name, namespace } = parent.metadata;
  const kind = sends.kind === 'PodProxyOptions' ? `${parent.kind}ProxyOptions` : sends.kind;
  const head = { ...sends, kind } as AnyObject;
  if (operation === 'CONNECT') return { object: { ...head, ...body }, operation, parent };
  const metadata = { name, namespace, ...(body as Partial<AnyObject>).metadata };
  if (kind !== 'Scale') return { object: { ...head, ...body, metadata }, operation, parent };
  const [spec, status] = [parent.spec, parent.status].map((part) => ({ replicas: part?.replicas ?? 0 }));
  const oldObject = { ...head, metadata: { name, namespace }, spec, status };
  return { object: { ...oldObject, ...body, metadata }, oldObject, operation, parent };
}

function subresourceNamed(name: string, parent: KubeObject): Subresource {
  const found = subresources.get(name);
  const isCustom = !builtInKinds.some((kind) => groupKind(kind) === groupKind(parent));
  if (found && (!found.of || found.of.includes(parent.kind) || (isCustom && name === 'scale'))) return found;
  throw new Error(`${parent.kind} has no subresource "${name}"`);
}

/** Throws for a request that no API server would send, since no hook would match it and the test would pass. */
function requestOf(cluster: OfflineCluster, written: KubeObject, options: AdmitOptions): Request {
  const { subresource, body } = options;
  const known = subresource ? subresourceNamed(subresource, written) : undefined;
  const operation: Operation = options.operation ?? known?.operation ?? (options.oldObject ? 'UPDATE' : 'CREATE');
  if (known && operation !== known.operation) throw new Error(`the operation of ${subresource} is ${known.operation}`);
  if (body && !known?.sends)
    throw new Error('body is for a subresource that takes its own kind, such as scale or exec');
  if ((operation === 'UPDATE' && !known?.sends) !== Boolean(options.oldObject)) {
    throw new Error('an UPDATE of the object itself, and only that, takes oldObject');
  }
  const object = cluster.receive(written);
  if (known?.sends) return { ...sentTo(object, known.sends, operation, body), subresource };
  return { object, oldObject: options.oldObject && cluster.receive(options.oldObject), operation, subresource };
}

/**
 * Runs an object through mutators, then validators, as `podless check` does. The arguments are never edited.
 *
 * @example
 * const { denials } = await admit(noPrivileged, pod);
 */
export async function admit<T extends KubeObject = AnyObject>(
  hooks: Hooks,
  written: T,
  options: AdmitOptions = {},
): Promise<Admitted<T & AnyObject>> {
  const { cluster, logs } = clusterOf(hooksIn(hooks, 'validate', 'mutate'), options);
  const { userInfo = { username: 'podless:test', groups: ['system:authenticated'] }, dryRun = false } = options;
  const request = requestOf(cluster, written, options);
  const existing = request.parent ?? request.oldObject ?? (request.operation === 'DELETE' && request.object);
  if (existing) cluster.store.put(existing);
  const writes: Write[] = [];
  const onWrite = (write: Write): unknown => writes.push(write);
  const { allowed, findings, object } = await simulateAdmission(cluster, { ...request, userInfo, dryRun }, { onWrite });
  const assumptions = [...cluster.store.assumptions].sort();
  const messages = (wanted: string): string[] =>
    findings.filter(({ verdict }) => verdict === wanted).map(({ message }) => message);
  return {
    allowed,
    denials: messages('deny'),
    warnings: messages('warn'),
    findings,
    assumptions,
    object: object as T,
    writes,
    logs,
  };
}
