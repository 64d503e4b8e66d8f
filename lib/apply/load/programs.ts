/** The programs that render and decrypt manifests, fetched on first use. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { binFolder, downloadChecked, unpack } from '#launcher/programs.js';
import { condaPlatformOf, type Machine, thisMachine } from '../../core/programs.ts';

export const helmName = 'helm-3.19';

export async function helmPath(): Promise<string> {
  const folder = await binFolder({
    name: helmName,
    conda: ['kubernetes-helm=3.19'],
    async download(into) {
      const url = `https://get.helm.sh/helm-v3.19.0-${thisMachine.os}-${thisMachine.arch}.tar.gz`;
      unpack(await downloadChecked({ url, checksums: `${url}.sha256sum`, algorithm: 'sha256' }), join(into, 'bin'), 1);
    },
  });
  return join(folder, 'helm');
}

const sopsRelease = 'https://github.com/getsops/sops/releases/download/v3.13.1/sops-v3.13.1';

export async function sopsPath(machine: Machine = thisMachine): Promise<string> {
  const folder = await binFolder({
    name: `sops-3.13-${machine.os}-${machine.arch}`,
    conda: ['--platform', condaPlatformOf(machine), 'go-sops=3.13'],
    async download(into) {
      const release = {
        url: `${sopsRelease}.${machine.os}.${machine.arch}`,
        checksums: `${sopsRelease}.checksums.txt`,
      };
      const program = await downloadChecked({ ...release, algorithm: 'sha256' });
      writeFileSync(join(into, 'bin', 'sops'), program, { mode: 0o755 });
    },
  });
  return join(folder, 'sops');
}
