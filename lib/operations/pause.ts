import type { Configuration } from '../admission/registration/index.ts';
import { applyPause, readRegistration } from '../admission/registration/index.ts';
import type { Webhook } from '../admission/registration/webhooks.ts';
import { messageOf } from '../core/errors.ts';
import { projectLabel } from '../core/names.ts';
import { sortedUnique } from '../core/text.ts';
import { pausedPrefix } from '../hooks/match-rules.ts';
import { ensureStateNamespace, readStateNamespace } from '../kube/claim.ts';
import type { KubeClient } from '../kube/client.ts';
import { ConfigMap } from '../kube/kinds.ts';
import { type Pause, partsOf, pauseData, pauseOf, pauseTarget, readPause } from '../kube/pause.ts';
import { retryOnConflict } from '../kube/retry.ts';

export type PauseEdit = (pause: Pause) => Pause;

/** The hooks that a webhook's URL names, paused or not. */
export const hooksOfWebhook = ({ clientConfig }: Webhook): string[] =>
  clientConfig.url?.split('/').at(-1)?.replaceAll(pausedPrefix, '').split(',') ?? [];

export const registeredHooks = (configuration?: Configuration): string[] =>
  (configuration?.webhooks ?? []).flatMap(hooksOfWebhook);

/** Such as `the webhooks, the hook noPrivileged`; empty when nothing is paused. */
export function describePause(pause: Pause): string {
  const names: Record<string, string> = {
    all: 'everything but conversion',
    webhooks: 'the webhooks',
    apply: 'applying',
  };
  return partsOf(pause)
    .map((part) => {
      const name = names[part] ?? part.replace('hook/', 'the hook ');
      return pause.until?.[part] ? `${name} until ${pause.until[part]}` : name;
    })
    .join(', ');
}

/** Adds the parts of `more` to a pause. They resume at `end`, or without one when told to. Other parts keep their times. */
export function addToPause(before: Pause, more: Pause, end?: Date): Pause {
  const added = partsOf(more);
  const kept = Object.entries(before.until ?? {}).filter(([part]) => !added.includes(part));
  return {
    all: before.all || more.all,
    webhooks: before.webhooks || more.webhooks,
    apply: before.apply || more.apply,
    hooks: sortedUnique([...before.hooks, ...more.hooks]),
    until: Object.fromEntries([...kept, ...(end ? added.map((part) => [part, end.toISOString()]) : [])]),
  };
}

async function store(client: KubeClient, project: string, edit: PauseEdit): Promise<Pause> {
  await ensureStateNamespace(client, project);
  return retryOnConflict(client.api.deadline, async () => {
    const live = await client.get(ConfigMap, pauseTarget(project));
    const data = pauseData(edit(pauseOf(live?.data)));
    const metadata = live?.metadata ?? { ...pauseTarget(project), labels: { [projectLabel]: project } };
    const wanted = { apiVersion: 'v1', kind: 'ConfigMap', metadata, data };
    await (live ? client.replace(wanted) : client.create(wanted));
    return pauseOf(data);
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
