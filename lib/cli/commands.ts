import type { Command } from 'commander';

interface Entry {
  summary: string;
  /** Loaded only for the command that was asked for, so that each starts quickly. */
  load(): Promise<{ define(command: Command): void }>;
}

export const commands: Record<string, Entry> = {
  init: { summary: 'write a working project', load: () => import('./commands/init.ts') },
  dev: {
    summary: 'run the functions on this machine, with a real API server',
    load: () => import('./commands/dev.ts'),
  },
  hooks: {
    summary: 'list the hooks in run order, and the conversion paths',
    load: () => import('./commands/hooks.ts'),
  },
  check: { summary: 'run files through the hooks, with no cluster', load: () => import('./commands/check.ts') },
  test: { summary: "run the project's tests on Lambda's version of Node", load: () => import('./commands/test.ts') },
  audit: { summary: 'run the validators over what already exists', load: () => import('./commands/audit.ts') },
  render: {
    summary: 'print the objects that would be applied, with no cluster',
    load: () => import('./commands/render.ts'),
  },
  diff: { summary: 'show what apply would change', load: () => import('./commands/diff.ts') },
  apply: { summary: 'apply the CRDs and manifests from this machine', load: () => import('./commands/apply.ts') },
  status: { summary: 'show the Applications, worst first', load: () => import('./commands/status.ts') },
  install: { summary: "create the functions' namespace and RBAC", load: () => import('./commands/install.ts') },
  uninstall: { summary: 'remove all that podless registered', load: () => import('./commands/uninstall.ts') },
  pause: { summary: 'stop everything, the webhooks, applying or one hook', load: () => import('./commands/pause.ts') },
  resume: { summary: 'undo a pause', load: () => import('./commands/resume.ts') },
  doctor: { summary: 'check that it is all working', load: () => import('./commands/doctor.ts') },
};
