import { precedenceFault } from '../core/settings/constraints.ts';
import { Precedence } from '../health/status.ts';
import { hasCode } from '../kube/errors.ts';
import { ConfigMap } from '../kube/kinds.ts';
import type { Run } from '../kube/run.ts';
import { commaList } from './application.ts';

export const configName = 'kappnav-config';

export interface StatusConfig {
  precedence: Precedence;
  /** Empty means all. */
  namespaces: string[];
  /** Why the ConfigMap's precedence was ignored. */
  failures: string[];
  warnings: string[];
}

export const outOfScope = (subject: string): string =>
  `${subject} is not among status.namespaces in podless.yaml, or app-namespaces in ${configName}`;

export const inScope = ({ namespaces }: Pick<StatusConfig, 'namespaces'>, namespace = ''): boolean =>
  namespaces.length === 0 || namespaces.includes(namespace);

function parsedList(text: string | undefined): unknown {
  try {
    return text?.trim() ? JSON.parse(text.trim()) : undefined;
  } catch {
    return text;
  }
}

/** Merges podless.yaml's settings over kAppNav's ConfigMap. Only a read-only run goes on if the ConfigMap is forbidden. */
export async function readConfig(
  { client, settings }: Pick<Run, 'client' | 'settings'>,
  readOnly: boolean,
): Promise<StatusConfig> {
  const { precedence, unknown, namespaces, configNamespace } = settings.status;
  const where = `the ConfigMap ${configNamespace}/${configName}`;
  const warnings: string[] = [];
  const found = await client.get(ConfigMap, { name: configName, namespace: configNamespace }).catch((error) => {
    if (!(readOnly && hasCode(error, 403))) throw error;
    warnings.push(`you may not read ${where}, so its settings, if any, do not apply here`);
  });
  const data = found?.data ?? {};
  const config = { namespaces: namespaces ?? commaList(data['app-namespaces']), failures: [], warnings };
  if (precedence || unknown) return { ...config, precedence: new Precedence(precedence, unknown) };

  const order = parsedList(data['app-status-precedence']);
  const theirUnknown = data['status-unknown']?.trim() || undefined;
  const error = precedenceFault(order, theirUnknown);
  if (!error) return { ...config, precedence: new Precedence(order as string[] | undefined, theirUnknown) };
  return { ...config, precedence: new Precedence(), failures: [`${where}: ${error}; the default precedence is used`] };
}
