import type { MiddlewareObj } from '@middy/core';
import type { FunctionName } from '../../core/names.ts';
import { routeToken, sameToken } from '../../core/route-token.ts';
import type { Settings } from '../../core/settings/index.ts';
import { tokenSecrets } from './environment.ts';
import { HttpError, type HttpEvent, type HttpResult } from './http.ts';

export interface RoutedEvent extends HttpEvent {
  route: {
    settings: Settings;
    /** The path after the token, still URL-encoded. */
    rest: string;
  };
}

/** Lets through only `/<function>/<cluster>/<token>[/…]` with the token of that function and cluster. */
export function requireRouteToken(name: FunctionName, clusters: Settings[]): MiddlewareObj<RoutedEvent, HttpResult> {
  const path = new RegExp(`/${name}/([^/]+)/([^/]+)/?(.*)`);
  const tokens = new Map<Settings, string[]>();
  const tokensOf = (settings: Settings): string[] => {
    const known =
      tokens.get(settings) ?? tokenSecrets().map((secret) => routeToken(secret, name, settings.cluster.name));
    tokens.set(settings, known);
    return known;
  };
  return {
    before({ event }) {
      const [, cluster, given = '', rest = ''] = path.exec(event.rawPath) ?? [];
      const settings = clusters.find((candidate) => candidate.cluster.name === cluster);
      if (!settings || !tokensOf(settings).some((token) => sameToken(given, token))) {
        throw new HttpError(403, "the URL does not hold this route's token");
      }
      event.route = { settings, rest };
    },
  };
}
