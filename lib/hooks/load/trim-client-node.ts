/** Bundler plugins that keep unused code from being loaded. */
import { readFile } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import type { OnResolveResult, Plugin } from 'esbuild';

/** What client-node's KubeConfig imports, but needs only for `makeApiClient` or a SOCKS proxy. */
const standIns: Record<string, string> = {
  './gen/index.js': 'export let createConfiguration, ServerConfiguration;',
  undici: 'export let Agent, ProxyAgent;',
  socks: 'export let SocksClient;',
  'socks-proxy-agent':
    'export function SocksProxyAgent(...args) { return new (require("socks-proxy-agent").SocksProxyAgent)(...args); }',
};

/**
 * We use client-node for kubeconfigs, credentials and TLS. Its KubeConfig also imports every generated API class and
 * a second HTTP client, which would take most of a cold start.
 */
export const trimClientNode: Plugin = {
  name: 'trim-client-node',
  setup(bundler) {
    // Ours is a copy in a namespace of its own, so that a hook which imports client-node itself still gets all of it.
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
      if (Object.hasOwn(standIns, path)) return { path, namespace: 'stand-in', pluginData: resolveDir };
      // These two import each other.
      return /^\.\/(config|oidc_auth)\.js$/.test(path) ? trimmed(path, resolveDir) : undefined;
    });
    bundler.onLoad({ filter: /./, namespace: 'trimmed' }, async ({ pluginData: file }) => ({
      contents: await readFile(file),
      resolveDir: dirname(file),
    }));
    bundler.onLoad({ filter: /./, namespace: 'stand-in' }, ({ path, pluginData }) => ({
      contents: standIns[path],
      resolveDir: pluginData,
    }));
  },
};

const withLazyExports = ['crypto', 'events', 'fs', 'http', 'net', 'timers', 'tls', 'util'];

/** The bundler drops the lines that an importer does not use. */
function builtInExports(id: string): string {
  const names = Object.keys(process.getBuiltinModule(id) ?? {}).filter((name) => name !== 'default');
  return [
    `const all = /* @__PURE__ */ process.getBuiltinModule(${JSON.stringify(id)}), get = (name) => all[name];`,
    'export default all;',
    ...names.map((name) => `const _${name} = /* @__PURE__ */ get("${name}"); export { _${name} as ${name} };`),
  ].join('\n');
}

/** Importing a built-in module evaluates all its exports: for node:http, a whole second HTTP client. */
export const lazyBuiltIns: Plugin = {
  name: 'lazy-built-ins',
  setup(bundler) {
    bundler.onResolve({ filter: new RegExp(`^(node:)?(${withLazyExports.join('|')})$`) }, ({ path, kind, importer }) =>
      // A copy for each importer, as a shared one would be a file more to load.
      kind === 'import-statement' ? { path, namespace: 'built-in', suffix: `?${basename(importer)}` } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: 'built-in' }, ({ path }) => ({ contents: builtInExports(path) }));
  },
};
