import type { HookFinding } from '../admission/findings.ts';
import type { LogRecord } from '../core/log.ts';
import type { UserInfo } from '../hooks/admission.ts';
import type { AnyObject, KubeObject } from '../kube/objects.ts';
import { simulateAdmission } from '../simulator/admit.ts';
import type { Write } from '../simulator/environment.ts';
import { clusterOf, type Hooks, hooksIn, type TestOptions } from './fixture.ts';

/** The options of `admit`. */
export interface AdmitOptions extends TestOptions {
  /** Default: UPDATE if there is an `oldObject`, else CREATE. */
  operation?: 'CREATE' | 'UPDATE' | 'DELETE';
  /** The object before an UPDATE. */
  oldObject?: AnyObject;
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
  /** The object with the API server's defaults and the mutators' changes. */
  object: T;
  writes: Write[];
  logs: LogRecord[];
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
  const { operation = options.oldObject ? 'UPDATE' : 'CREATE', dryRun = false } = options;
  if ((operation === 'UPDATE') !== Boolean(options.oldObject))
    throw new Error('an UPDATE, and only that, takes oldObject');
  const received = cluster.receive(written);
  const oldObject = options.oldObject && cluster.receive(options.oldObject);
  if (operation !== 'CREATE') cluster.store.put(oldObject ?? received);
  const writes: Write[] = [];
  const { userInfo = { username: 'podless:test', groups: ['system:authenticated'] } } = options;
  const request = { object: received, oldObject, operation, dryRun, userInfo };
  const { allowed, findings, object } = await simulateAdmission(cluster, request, (write) => writes.push(write));
  const messages = (wanted: string): string[] =>
    findings.filter(({ verdict }) => verdict === wanted).map(({ message }) => message);
  return {
    allowed,
    denials: messages('deny'),
    warnings: messages('warn'),
    findings,
    object: object as T,
    writes,
    logs,
  };
}
