import type { Command } from 'commander';

export interface ProjectFlags {
  project: string;
  cluster?: string;
  json?: boolean;
}

export interface ClusterFlags extends ProjectFlags {
  kubeconfig?: string;
  context?: string;
}

export const withProjectFlags = (command: Command): Command =>
  command
    .option('--project <dir>', 'the folder that holds podless.yaml', '.')
    .option('--cluster <name>', 'use an entry of `clusters`, with its overrides')
    .option('--json', 'print machine-readable output');

export const withClusterFlags = (command: Command): Command =>
  withProjectFlags(command)
    .option('--kubeconfig <file>', 'default: KUBECONFIG, else ~/.kube/config')
    .option('--context <name>', "default: the kubeconfig's current context");

export const withExamples = (command: Command, ...examples: string[]): Command =>
  command.addHelpText('after', `\nExamples:\n${examples.map((example) => `  ${example}`).join('\n')}`);

/** Collects the values of a flag that may be given several times. */
export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];
