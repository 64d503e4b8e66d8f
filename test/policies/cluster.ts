import { join } from 'node:path';
import { clusterPrograms } from '../../lib/core/programs.ts';
import { exec } from '../support/cli.ts';
import { useCluster } from '../support/cluster.ts';

const { stdout } = await exec(join(await clusterPrograms(), 'kube-apiserver'), ['--version']);

/** Of the API server, which drops the fields that are newer than itself. */
export const minor = Number(/v1\.(\d+)/.exec(stdout)[1]);

export const useClusterWithImageVolumes = () =>
  useCluster({ flags: minor >= 33 ? ['--feature-gates=ImageVolume=true'] : [] });
