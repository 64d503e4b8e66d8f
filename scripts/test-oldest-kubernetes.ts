// Runs tests on the oldest Kubernetes that podless supports. Without arguments: those of admission, reconcile and apply.
import { spawnSync } from 'node:child_process';
import { binFolder } from '#launcher/programs.js';

/** Whole folders, so that a new test is not forgotten. */
const folders = [
  'test/admission/',
  'test/apply/',
  'test/conversion/',
  'test/e2e/',
  'test/reconcile/',
  'test/schema/agreement',
];

/** These rely on what differs between versions: the times in managedFields, and match conditions. */
const files = ['test/kube/lease.test.ts', 'test/events/wake.test.ts'];

/** Slow tests of what does not depend on the server's version. */
const leftOut = [
  // Rendering with Helm, kustomize and sops.
  'test/apply/load/**',
  'test/apply/rendering.test.ts',
  // Third-party manifests, which may need a later version.
  'test/apply/third-party.test.ts',
  // Installing from npm, and opening what an earlier release stored.
  'test/e2e/package/**',
  'test/e2e/upgrade.test.ts',
];

const assets = await binFolder({
  name: 'control-plane-1.30',
  conda: ['kubernetes-server=1.30', 'kubernetes-client=1.30', 'etcd'],
});
const chosen =
  process.argv.length > 2
    ? process.argv.slice(2)
    : [...folders, ...files, ...leftOut.map((path) => `--exclude=${path}`)];
const { status } = spawnSync(process.execPath, ['node_modules/vitest/vitest.mjs', 'run', ...chosen], {
  stdio: 'inherit',
  env: { ...process.env, KUBEBUILDER_ASSETS: assets },
});
process.exitCode = status ?? 1;
