import { binFolder, downloadChecked, unpack } from '#launcher/programs.js';

const release = 'https://github.com/kubernetes-sigs/controller-tools/releases/download/envtest-v1.34.1';

/** The folder that holds etcd, kube-apiserver and kubectl. */
export async function clusterPrograms(): Promise<string> {
  return (
    process.env.KUBEBUILDER_ASSETS ??
    binFolder({
      name: 'kubernetes-1.34',
      conda: ['kubernetes-server=1.34', 'kubernetes-client=1.34', 'etcd'],
      async download(folder) {
        const url = `${release}/envtest-v1.34.1-${process.platform}-${process.arch.replace('x64', 'amd64')}.tar.gz`;
        unpack(await downloadChecked({ url, checksums: `${url}.sha512`, algorithm: 'sha512' }), `${folder}/bin`, 2);
      },
    })
  );
}
