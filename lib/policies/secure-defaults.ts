import * as z from 'zod/mini';
import { mutate } from '../index.ts';
import { type Container, Pod } from '../kinds.ts';
import { containersOf } from './containers.ts';
import { checkOptions, listOf, type MutatorOptions, mutatorOptionNames, oneOf } from './options.ts';

const fields = ['runAsNonRoot', 'allowPrivilegeEscalation', 'capabilities', 'seccompProfile'] as const;

type Field = (typeof fields)[number];

/** The options of `secureDefaults`, with those of `mutate`. */
export interface SecureDefaultsOptions extends MutatorOptions {
  /** The user of containers that name none. Without it, an image whose own user is root does not start. */
  runAsUser?: number;
  /** The fields of `securityContext` to leave unset. */
  skip?: Field[];
}

type PodParts = Pick<Pod, 'spec'> & { metadata: { annotations?: Record<string, string> } };

const seccompAnnotation = 'container.seccomp.security.alpha.kubernetes.io/';

function defaultUser(container: Container, { spec }: PodParts, runAsUser: number | undefined): void {
  const own = container.securityContext;
  const nonRoot = own?.runAsNonRoot ?? spec?.securityContext?.runAsNonRoot;
  const user = own?.runAsUser ?? spec?.securityContext?.runAsUser;
  const windowsUser = own?.windowsOptions?.runAsUserName ?? spec?.securityContext?.windowsOptions?.runAsUserName;
  // The kubelet would refuse to start a container that asks for root and is marked as not being root.
  if (nonRoot === false || user === 0 || windowsUser?.toLowerCase() === 'containeradministrator') return;
  if (nonRoot === undefined) container.securityContext = { ...container.securityContext, runAsNonRoot: true };
  if (user === undefined && runAsUser !== undefined && spec?.os?.name !== 'windows') {
    container.securityContext = { ...container.securityContext, runAsUser };
  }
}

function defaultLinuxFields(container: Container, { spec, metadata }: PodParts, skip: Field[]): void {
  const own = container.securityContext;
  const added = own?.capabilities?.add ?? [];
  // With SYS_ADMIN a process can always gain privileges, and the API server refuses a Pod that says otherwise.
  const isAdmin = added.some((name) => name === 'SYS_ADMIN' || name === 'CAP_SYS_ADMIN' || name === 'ALL');
  if (own?.allowPrivilegeEscalation === undefined && !isAdmin && !skip.includes('allowPrivilegeEscalation')) {
    container.securityContext = { ...container.securityContext, allowPrivilegeEscalation: false };
  }
  // A runtime drops ALL after it adds ALL, and before it adds single capabilities.
  if (!own?.capabilities?.drop && !added.includes('ALL') && !skip.includes('capabilities')) {
    container.securityContext = { ...container.securityContext, capabilities: { ...own?.capabilities, drop: ['ALL'] } };
  }
  if (own?.seccompProfile || spec?.securityContext?.seccompProfile || skip.includes('seccompProfile')) return;
  // The API server requires the field to agree with the old annotation.
  const annotated = metadata.annotations?.[seccompAnnotation + container.name] ?? 'runtime/default';
  if (annotated === 'runtime/default' || annotated === 'docker/default') {
    container.securityContext = { ...container.securityContext, seccompProfile: { type: 'RuntimeDefault' } };
  }
}

/**
 * Gives containers what the restricted Pod Security Standard requires, wherever neither they nor their Pod say otherwise.
 *
 * @example
 * export const secure = secureDefaults({ runAsUser: 65532 });
 */
export function secureDefaults(given: SecureDefaultsOptions = {}): ReturnType<typeof mutate> {
  const userId = 'expected a user ID from 1 to 2147483647';
  checkOptions(
    'secureDefaults',
    given,
    {
      runAsUser: z.optional(z.int32(userId).check(z.positive(userId))),
      skip: z.optional(listOf(oneOf(fields), 'fields of securityContext')),
    },
    mutatorOptionNames,
  );
  const { runAsUser, skip = [], ...options } = given;
  if (runAsUser !== undefined && skip.includes('runAsNonRoot')) {
    throw new Error('secureDefaults: runAsUser: has no effect when runAsNonRoot is skipped');
  }

  // All is set on the containers, because adding an ephemeral one cannot change the Pod's own securityContext.
  return mutate(Pod, { operations: ['CREATE'], ...options }, ({ object }) => {
    for (const container of containersOf(object)) {
      const own = container.securityContext;
      const isHostProcess =
        own?.windowsOptions?.hostProcess ?? object.spec?.securityContext?.windowsOptions?.hostProcess;
      if (own?.privileged || isHostProcess) continue;
      if (!skip.includes('runAsNonRoot')) defaultUser(container, object, runAsUser);
      if (object.spec?.os?.name !== 'windows') defaultLinuxFields(container, object, skip);
    }
  });
}
