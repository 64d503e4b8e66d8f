// Runs tests on the oldest Kubernetes that podless supports. Without arguments: those of admission, reconcile and apply.
import { spawnSync } from 'node:child_process';
import { binFolder } from '#launcher/programs.js';

const assets = await binFolder({
  name: 'control-plane-1.30',
  conda: ['kubernetes-server=1.30', 'kubernetes-client=1.30', 'etcd'],
});
const chosen =
  process.argv.length > 2
    ? process.argv.slice(2)
    : [
        'test/e2e/admission',
        'test/admission/prefilter',
        'test/reconcile',
        'test/apply/write',
        'test/apply/prune',
        'test/apply/crds',
      ];
const { status } = spawnSync(process.execPath, ['node_modules/vitest/vitest.mjs', 'run', ...chosen], {
  stdio: 'inherit',
  env: { ...process.env, KUBEBUILDER_ASSETS: assets },
});
process.exitCode = status ?? 1;
