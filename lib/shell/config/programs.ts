import { chmodSync, constants, copyFileSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { basename, delimiter, dirname, isAbsolute, join } from 'node:path';
import { binFolder, downloadChecked } from '#launcher/programs.js';
import { InputError } from '../../core/errors.ts';
import { clusterPrograms, condaPlatformOf, lambdaMachine, type Machine, thisMachine } from '../../core/programs.ts';

export type Program = 'jq' | 'kubectl';
export type Platform = 'lambda' | 'local';

const jqRelease = 'https://github.com/jqlang/jq/releases/download/jq-1.8.1';
const kubectlRelease = 'https://dl.k8s.io/release/v1.34.1/bin';

function releaseOf(program: Program, { os, arch }: Machine): { url: string; checksums: string } {
  if (program === 'jq') {
    return { url: `${jqRelease}/jq-${os.replace('darwin', 'macos')}-${arch}`, checksums: `${jqRelease}/sha256sum.txt` };
  }
  const url = `${kubectlRelease}/${os}/${arch}/kubectl`;
  return { url, checksums: `${url}.sha256` };
}

/** The path of a program that runs on `platform`, fetched on first use. */
export async function programPath(program: Program, platform: Platform): Promise<string> {
  const machine = platform === 'lambda' ? lambdaMachine : thisMachine;
  const isNative = machine.os === thisMachine.os && machine.arch === thisMachine.arch;
  if (program === 'kubectl' && isNative) return join(await clusterPrograms(), program);
  const folder = await binFolder({
    name: `${program === 'jq' ? 'jq-1.8' : 'kubectl-1.34'}-${machine.os}-${machine.arch}`,
    conda: ['--platform', condaPlatformOf(machine), program === 'jq' ? 'jq=1.8' : 'kubernetes-client=1.34'],
    async download(into) {
      const bytes = await downloadChecked({ ...releaseOf(program, machine), algorithm: 'sha256' });
      writeFileSync(join(into, 'bin', program), bytes, { mode: 0o755 });
    },
  });
  return join(folder, program);
}

/** conda-forge's jq finds these in `../lib`. jq's own release needs none. */
const jqLibraries = ['libjq.so.1', 'libonig.so.5', 'libjq.1.dylib', 'libonig.5.dylib'];

function copyExecutable(from: string, to: string): void {
  mkdirSync(dirname(to), { recursive: true });
  copyFileSync(from, to, constants.COPYFILE_FICLONE);
  chmodSync(to, 0o755);
}

/** Copies a program, with the libraries that it needs, into a `bin` folder. */
export function copyProgram(path: string, bin: string): void {
  copyExecutable(path, join(bin, basename(path)));
  for (const name of basename(path) === 'jq' ? jqLibraries : []) {
    const library = join(dirname(path), '../lib', name);
    if (existsSync(library)) copyExecutable(library, join(bin, '../lib', name));
  }
}

/** The programs of Lambda's Node.js runtime that a hook might call. It is built on Amazon Linux 2023's minimal image. */
const lambdaPrograms = `
  bash awk gawk grep egrep fgrep sed curl gpg getconf getent iconv ldd locale npm npx
  [ arch b2sum base32 base64 basename basenc cat chgrp chmod chown cksum comm cp csplit cut date dd df dir dirname du
  echo env expand expr factor false fmt fold groups head hostid id install join link ln logname ls md5sum mkdir mkfifo
  mknod mktemp mv nice nl nohup nproc numfmt od paste pathchk pr printenv printf pwd readlink realpath rm rmdir seq
  sha1sum sha224sum sha256sum sha384sum sha512sum shred shuf sleep sort split stat stdbuf stty sum sync tac tail tee
  test timeout touch tr true truncate tsort tty uname unexpand uniq unlink users wc who whoami yes`
  .trim()
  .split(/\s+/);

/** Finds on this machine the programs that Lambda has, and those that its layers bring. Returns their paths by name. */
export function findLambdaPrograms(fromLayers: string[]): Record<string, string> {
  const folders = (process.env.PATH ?? '').split(delimiter).filter(isAbsolute);
  const found = Object.fromEntries(
    [...lambdaPrograms, ...fromLayers].flatMap((name) => {
      const path = folders.map((folder) => join(folder, name)).find(existsSync);
      return path ? [[name, path]] : [];
    }),
  );
  const absent = ['bash', ...fromLayers].find((name) => !found[name]);
  if (absent) throw new InputError(`shell hooks need ${absent}, and it is not on this machine's PATH`);
  return { ...found, sh: found.bash as string, node: process.execPath };
}
