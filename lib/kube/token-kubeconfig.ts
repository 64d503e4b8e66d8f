import type { JsonRecord } from '../core/json.ts';

/**
 * A kubeconfig with one context. `cluster` has a kubeconfig's own keys, such as `server`. It stands apart from
 * print-kubeconfig.ts so that a function which signs in to EKS need not load client-node.
 */
export const tokenKubeconfig = (cluster: JsonRecord, token: string, name = 'podless'): string =>
  JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    clusters: [{ name, cluster }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
  });
