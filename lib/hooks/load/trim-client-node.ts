import { readFile } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import type { OnResolveResult, Plugin } from 'esbuild';

/** What client-node's KubeConfig imports, but needs only for `makeApiClient` or a SOCKS proxy. */
const stubs: Record<string, string> = {
  './gen/index.js': 'export let createConfiguration, ServerConfiguration;',
  undici: 'export let Agent, ProxyAgent;',
  socks: 'export let SocksClient;',
  'socks-proxy-agent':
    'export function SocksProxyAgent(...args) { return new (require("socks-proxy-agent").SocksProxyAgent)(...args); }',
};

/**
 * We use client-node for kubeconfigs, credentials and TLS. Its KubeConfig also imports every generated API class and
 * a second HTTP client, which would take most of a cold start. This plugin stubs those private imports, so package.json
 * pins client-node to an exact version.
 */
export const trimClientNode: Plugin = {
  name: 'trim-client-node',
  setup(bundler) {
    // Only podless's own import is trimmed. A hook that imports client-node itself still gets all of it.
    const isOurs = (importer: string): boolean => /[/\\]kube[/\\][\w-]+\.[jt]s$/.test(importer);
    const trimmed = async (path: string, resolveDir: string): Promise<OnResolveResult> => ({
      path: basename(path),
      namespace: 'trimmed',
      pluginData: (await bundler.resolve(path, { kind: 'import-statement', resolveDir })).path,
    });
    bundler.onResolve({ filter: /^@kubernetes\/client-node\/dist\/config\.js$/ }, ({ path, importer, resolveDir }) =>
      isOurs(importer) ? trimmed(path, resolveDir) : undefined,
    );
    bundler.onResolve({ filter: /./, namespace: 'trimmed' }, ({ path, resolveDir }) => {
      if (Object.hasOwn(stubs, path)) return { path, namespace: 'stub', pluginData: resolveDir };
      // These two import each other.
      return /^\.\/(config|oidc_auth)\.js$/.test(path) ? trimmed(path, resolveDir) : undefined;
    });
    bundler.onLoad({ filter: /./, namespace: 'trimmed' }, async ({ pluginData: file }) => ({
      contents: await readFile(file),
      resolveDir: dirname(file),
    }));
    bundler.onLoad({ filter: /./, namespace: 'stub' }, ({ path, pluginData }) => ({
      contents: stubs[path],
      resolveDir: pluginData,
    }));
  },
};
