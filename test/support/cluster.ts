import { afterAll, beforeAll } from 'vitest';
import { type ClusterOptions, type LocalCluster, startCluster } from '../../lib/dev/local/cluster.ts';

/** One real API server for the file or suite. Its fields are set once tests run. */
export function useCluster(options: ClusterOptions = {}): LocalCluster {
  const cluster = {} as LocalCluster;
  beforeAll(async () => {
    Object.assign(cluster, await startCluster(options));
  });
  afterAll(() => cluster.stop?.());
  return cluster;
}
