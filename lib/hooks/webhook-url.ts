/**
 * A webhook's URL is `<endpoint>/<function>/<cluster>/<token>/<scope>`. The API server shows it to any user whose call
 * fails, so the token signs the scope: an admission webhook's list of hooks, or a conversion webhook's CRD.
 */
import type { FunctionName, WebhookFunction } from '../core/names.ts';
import { tokenPrefix } from '../core/redact.ts';
import { type Endpoint, routeToken, sameToken } from '../core/route-token.ts';
import { pausedPrefix } from './match-rules.ts';

export interface Route {
  name: FunctionName;
  cluster: string;
  token: string;
  /** The path after the token, decoded. Its first segment is the scope. */
  segments: string[];
}

export const webhookUrl = ({ url, secret }: Endpoint, name: FunctionName, cluster: string, scope: string): string =>
  `${url}/${name}/${cluster}/${routeToken(secret, name, cluster, scope)}/${scope}`;

/** Takes a URL, or its path. Undefined unless it leads to the function `name`. */
export function parseRoute(name: FunctionName, url: string): Route | undefined {
  const [, cluster, token, rest = ''] = new RegExp(`/${name}/([^/]+)/(${tokenPrefix}[^/]+)/?(.*)`).exec(url) ?? [];
  try {
    return cluster && token ? { name, cluster, token, segments: rest.split('/').map(decodeURIComponent) } : undefined;
  } catch {
    return undefined;
  }
}

/** `podless pause` marks hooks in a URL without knowing the secret, so the marks are not signed. */
export const withoutPauses = (scope: string): string =>
  scope.replaceAll(new RegExp(`(?<=^|,)${pausedPrefix}`, 'g'), '');

/**
 * Whether the route's token was made from one of `secrets`. A token without a scope opens the whole function. The page
 * has one, and so do the URLs that the first release registered, which must work until `reconcile` has replaced them.
 */
export function isSigned({ name, cluster, token, segments: [scope = ''] }: Route, secrets: string[]): boolean {
  return secrets.some((secret) =>
    [withoutPauses(scope), undefined].some((signed) => sameToken(token, routeToken(secret, name, cluster, signed))),
  );
}

/** Whether a registered URL calls this endpoint with a token of its current secret. */
export function callsEndpoint(url: string | undefined, endpoint: Endpoint, name: WebhookFunction): boolean {
  const route = url?.startsWith(`${endpoint.url}/`) && parseRoute(name, url);
  return Boolean(route && isSigned(route, [endpoint.secret]));
}
