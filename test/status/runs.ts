import { afterEach, beforeAll, beforeEach, expect } from 'vitest';
import { applicationCrd } from '../../lib/status/application-crd.ts';
import { runStatus } from '../../lib/status/index.ts';
import { useCluster } from '../support/cluster.ts';
import { createNamespace } from '../support/objects.ts';
import { startProxy } from '../support/proxy.ts';
import { testRun } from '../support/run.ts';
import { createAll, installCrd } from './objects.ts';

// Importers see these change: each test has a namespace of its own.
export let cluster;
export let proxy;
export let ns;

/** An API server with these CRDs and that of Applications, behind a proxy. */
export function useStatusRuns(crds = []) {
  cluster = useCluster();
  beforeAll(async () => {
    await Promise.all([applicationCrd, ...crds].map((one) => installCrd(cluster.client, one)));
    proxy = await startProxy(cluster);
    return () => proxy.stop();
  });
  beforeEach(async () => {
    ns = await createNamespace(cluster.client);
  });
  afterEach(() => proxy.reset());
}

export const create = (...objects) => createAll(cluster.client, objects);
export const get = (kind, name) => cluster.client.get(kind, { name, namespace: ns });
export const edit = (kind, name, patch) => cluster.client.patch(kind, { name, namespace: ns }, patch);

/** One status run over this test's namespace. Returns the Applications by name. */
export async function runOnce(status = {}, { mode = 'write', hooks = [], deadlineMs = undefined } = {}) {
  proxy.requests = [];
  const written = JSON.parse(JSON.stringify({ namespaces: [ns], configNamespace: ns, ...status }));
  const run = testRun(proxy.client, { name: ns, status: written }, deadlineMs);
  const { applications, failures } = await runStatus(run, { hooks, mode });
  return { ...Object.fromEntries(applications.map((health) => [health.name, health])), applications, failures };
}

export const members = ({ components }) => components.map(({ resource, name }) => `${resource.kind} ${name}`).sort();
export const saying = (status, reason) => ({ status, reason: expect.stringContaining(reason) });

/** Does `interfere` after the lists, just before the first write whose URL has `part`. */
export function interferingBefore(part, interfere) {
  let done;
  proxy.fault = async ({ method, url }) => {
    if (method !== 'GET' && url.includes(part)) done ??= interfere();
    await done;
  };
}
