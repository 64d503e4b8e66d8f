import { createHmac, timingSafeEqual } from 'node:crypto';
import type { FunctionName } from './names.ts';
import { tokenPrefix } from './redact.ts';

/** The token for one function of one cluster, or for one `scope` within it. */
export function routeToken(secret: string, route: FunctionName, cluster: string, scope?: string): string {
  const signed = scope === undefined ? `${route}/${cluster}` : `${route}/${cluster}/${scope}`;
  return tokenPrefix + createHmac('sha256', secret).update(signed).digest('base64url').slice(0, 32);
}

export function sameToken(given: string, expected: string): boolean {
  const [a, b] = [Buffer.from(given), Buffer.from(expected)];
  return a.length === b.length && timingSafeEqual(a, b);
}

/** Where a deployment answers. */
export interface Endpoint {
  /** With no trailing slash. */
  url: string;
  /** The secret whose tokens are registered. */
  secret: string;
  /** Base64 PEM. Absent where public roots sign the certificate, as on API Gateway. */
  caBundle?: string;
}

/** Opens the whole function, so it is only for the status page. A webhook's URL comes from `webhookUrl`. */
export const routeUrl = ({ url, secret }: Endpoint, route: FunctionName, cluster: string): string =>
  `${url}/${route}/${cluster}/${routeToken(secret, route, cluster)}`;
