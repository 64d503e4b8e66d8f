import type { HookFinding } from '../admission/findings.ts';
import type { LogRecord } from '../core/log.ts';
import type { UserInfo } from '../hooks/admission.ts';
import type { AnyObject, KubeObject } from '../kube/objects.ts';
import { admitOffline } from '../simulator/admit.ts';
import type { Write } from '../simulator/unsent-writes.ts';
import { clusterOf, type Hooks, hooksIn, type Setting } from './setting.ts';

export interface AdmitOptions extends Setting {
  /** Default: UPDATE if there is an `oldObject`, else CREATE. */
  operation?: 'CREATE' | 'UPDATE' | 'DELETE';
  oldObject?: AnyObject;
  userInfo?: UserInfo;
  dryRun?: boolean;
}

export interface Admitted<T> {
  allowed: boolean;
  /** The messages alone. `findings` also has the hook of each. */
  denials: string[];
  warnings: string[];
  findings: HookFinding[];
  /** With the API server's defaults, and what the mutators did. */
  object: T;
  writes: Write[];
  logs: LogRecord[];
}

/**
 * Runs an object through mutators, then validators, as `podless check` does. What is passed in is never edited.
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
  const { allowed, findings, object } = await admitOffline(cluster, {
    object: received,
    oldObject,
    operation,
    dryRun,
    userInfo: options.userInfo ?? { username: 'podless:test', groups: ['system:authenticated'] },
    onWrite: (write) => writes.push(write),
  });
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
