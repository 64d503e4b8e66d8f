import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { binFolder, downloadChecked, unpack } from '#launcher/programs.js';

const version = 'v1.34.1';
const arch = process.arch.replace('x64', 'amd64');
const release = `https://github.com/kubernetes-sigs/controller-tools/releases/download/envtest-${version}`;

/** The folder that holds etcd, kube-apiserver and kubectl. */
export async function clusterPrograms(): Promise<string> {
  return (
    process.env.KUBEBUILDER_ASSETS ??
    binFolder({
      name: 'kubernetes-1.34',
      conda: ['kubernetes-server=1.34', 'kubernetes-client=1.34', 'etcd'],
      async download(folder) {
        const url = `${release}/envtest-${version}-${process.platform}-${arch}.tar.gz`;
        unpack(await downloadChecked({ url, checksums: `${url}.sha512`, algorithm: 'sha512' }), `${folder}/bin`, 2);
      },
    })
  );
}

/** The path of kube-controller-manager, which envtest's releases do not include. */
export async function controllerManager(): Promise<string> {
  const name = 'kube-controller-manager';
  const besideApiServer = join(await clusterPrograms(), name);
  if (existsSync(besideApiServer)) return besideApiServer;
  async function download(folder: string): Promise<void> {
    const url = `https://dl.k8s.io/${version}/bin/linux/${arch}/${name}`;
    const program = await downloadChecked({ url, checksums: `${url}.sha256`, algorithm: 'sha256' });
    writeFileSync(join(folder, 'bin', name), program, { mode: 0o755 });
  }
  const bin = await binFolder({
    name: `${name}-1.34`,
    conda: ['kubernetes-server=1.34'],
    // Kubernetes publishes its server programs for Linux only.
    download: process.platform === 'linux' ? download : undefined,
  });
  return join(bin, name);
}
