import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const source = (path) => fileURLToPath(new URL(path, import.meta.url));

export default defineConfig({
  resolve: {
    alias: [
      { find: /^podless$/, replacement: source('lib/index.ts') },
      { find: /^podless\/kinds$/, replacement: source('lib/kinds.ts') },
      { find: /^podless\/policies$/, replacement: source('lib/policies/index.ts') },
      { find: /^podless\/testing$/, replacement: source('lib/testing/index.ts') },
    ],
  },
  test: {
    include: ['test/**/*.test.ts', 'examples/**/*.test.ts'],
    globalSetup: ['test/support/global-setup.ts'],
    setupFiles: ['test/support/setup.ts'],
    // Many files start a real API server, which needs most of a core.
    maxWorkers: 2,
    testTimeout: 120_000,
    hookTimeout: 180_000,
    expect: { requireAssertions: true, poll: { timeout: 60_000, interval: 100 } },
    env: { AWS_EC2_METADATA_DISABLED: 'true' },
  },
});
