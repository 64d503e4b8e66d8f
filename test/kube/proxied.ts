import { afterAll, beforeAll, beforeEach } from 'vitest';
import { useCluster } from '../support/cluster.ts';
import { createNamespace } from '../support/objects.ts';
import { startProxy } from '../support/proxy.ts';

export const any = () => true;
export const isWrite = ({ method }) => method !== 'GET';

// Live bindings, set by `useProxiedCluster`.
export let proxy;
export let client;
export let namespace;

/** An API server for the file, a client that reaches it through the fault proxy, and a new namespace for each test. */
export function useProxiedCluster() {
  const cluster = useCluster();
  beforeAll(async () => {
    proxy = await startProxy(cluster);
    client = proxy.client;
  });
  afterAll(() => proxy.stop());
  beforeEach(async () => {
    proxy.reset();
    namespace = await createNamespace(cluster.client);
  });
  return cluster;
}
