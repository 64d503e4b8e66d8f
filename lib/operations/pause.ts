import type { Configuration } from '../admission/registration/index.ts';
import { applyPause, readRegistration } from '../admission/registration/index.ts';
import { messageOf } from '../core/errors.ts';
import { projectLabel } from '../core/names.ts';
import { pausedPrefix } from '../hooks/match-rules.ts';
import { ensureStateNamespace, readStateNamespace } from '../kube/claim.ts';
import type { KubeClient } from '../kube/client.ts';
import { ConfigMap } from '../kube/kinds.ts';
import { type Pause, pauseData, pauseOf, pauseTarget, readPause } from '../kube/pause.ts';
import { retryOnConflict } from '../kube/retry.ts';

export type PauseEdit = (pause: Pause) => Pause;

/** The hooks that a configuration's URLs name, paused or not. */
export const registeredHooks = (configuration?: Configuration): string[] =>
  (configuration?.webhooks ?? []).flatMap(
    ({ clientConfig }) => clientConfig.url?.split('/').at(-1)?.replaceAll(pausedPrefix, '').split(',') ?? [],
  );

/** Such as `the webhooks, the hook noPrivileged`; empty when nothing is paused. */
export function describePause({ all, webhooks, apply, hooks }: Pause): string {
  const parts = [all && 'everything but conversion', webhooks && 'the webhooks', apply && 'applying'];
  return [...parts.filter(Boolean), ...hooks.map((hook) => `the hook ${hook}`)].join(', ');
}

async function store(client: KubeClient, project: string, edit: PauseEdit): Promise<Pause> {
  await ensureStateNamespace(client, project);
  return retryOnConflict(client.api.deadline, async () => {
    const live = await client.get(ConfigMap, pauseTarget(project));
    const pause = edit(pauseOf(live?.data));
    const metadata = live?.metadata ?? { ...pauseTarget(project), labels: { [projectLabel]: project } };
    const wanted = { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: pauseData(pause) };
    await (live ? client.replace(wanted) : client.create(wanted));
    return pause;
  });
}

const settleMs = 500;
const maxAttempts = 5;

/** Stores the pause, where the scheduled functions look for it, and puts it into the live registration. */
export async function changePause(client: KubeClient, project: string, edit: PauseEdit): Promise<Pause> {
  const [namespace, { mutate, validate }] = await Promise.all([
    readStateNamespace(client, project),
    readRegistration(client, project),
  ]);
  if (!namespace && !mutate && !validate) {
    throw new Error(`the project "${project}" is not in the cluster at ${client.connection.server.origin}`);
  }
  for (let attempt = 1; ; attempt++) {
    try {
      const pause = await store(client, project, edit);
      await applyPause(client, project, pause);
      return pause;
    } catch (error) {
      // The project's own webhooks may have refused the write. Pause them first: no webhook reviews a webhook
      // configuration.
      await applyPause(client, project, edit(await readPause(client, project)));
      if (attempt === maxAttempts) {
        throw new Error(`the webhooks were changed, but the next reconcile will undo that: ${messageOf(error)}`);
      }
      await client.api.deadline.sleep(settleMs);
    }
  }
}
