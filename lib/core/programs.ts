import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { binFolder, downloadChecked, unpack } from '#launcher/programs.js';

const managerName = 'kube-controller-manager';
const version = 'v1.34.1';
const arch = process.arch.replace('x64', 'amd64');
const release = `https://github.com/kubernetes-sigs/controller-tools/releases/download/envtest-${version}`;

/** The folder that holds etcd, kube-apiserver and kubectl. */
export async function clusterPrograms(): Promise<string> {
  return (
    process.env.KUBEBUILDER_ASSETS ??
    binFolder({
      name: 'control-plane-1.34',
      conda: ['kubernetes-server=1.34', 'kubernetes-client=1.34', 'etcd'],
      async download(folder) {
        const url = `${release}/envtest-${version}-${process.platform}-${arch}.tar.gz`;
        unpack(await downloadChecked({ url, checksums: `${url}.sha512`, algorithm: 'sha512' }), `${folder}/bin`, 2);
        // envtest has no controller manager, and Kubernetes publishes its server programs for Linux only.
        if (process.platform !== 'linux') return;
        const manager = `https://dl.k8s.io/${version}/bin/linux/${arch}/${managerName}`;
        const program = await downloadChecked({ url: manager, checksums: `${manager}.sha256`, algorithm: 'sha256' });
        writeFileSync(join(folder, 'bin', managerName), program, { mode: 0o755 });
      },
    })
  );
}

/** The path of the kube-controller-manager that came with the API server. Undefined if none did. */
export async function controllerManager(): Promise<string | undefined> {
  const path = join(await clusterPrograms(), managerName);
  return existsSync(path) ? path : undefined;
}

/** Spelled as in the names of release files. */
export interface Machine {
  os: string;
  arch: string;
}

export const thisMachine: Machine = { os: process.platform, arch };
/** Functions that hold programs, such as jq or sops, run on x86-64. */
export const lambdaMachine: Machine = { os: 'linux', arch: 'amd64' };

export const condaPlatformOf = ({ os, arch }: Machine): string =>
  `${os}-${arch}`.replace('darwin', 'osx').replace('amd64', '64').replace('linux-arm64', 'linux-aarch64');
