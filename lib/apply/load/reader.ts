/** Reads manifest files and renders charts, and notes what the plan has to know about them. */

import { isUtf8 } from 'node:buffer';
import { readFileSync } from 'node:fs';
import { relative } from 'node:path';
import { decodeText, readText } from '../../core/text-file.ts';
import { parseYaml, printYaml } from '../../core/yaml/index.ts';
import { parseObjects } from '../../kube/object-files.ts';
import type { EncryptedFile } from '../plan.ts';
import { isEncrypted, refuseEncrypted, yamlFileIn } from './config-files.ts';
import { chartOf, type Release, readRelease } from './helm/chart.ts';
import { type HelmProject, renderRelease } from './helm/render.ts';
import { merged } from './kluctl/filters.ts';
import { foldersUpTo } from './kluctl/jinja.ts';
import type { FileRole } from './kustomize.ts';
import { readEncrypted } from './sops.ts';

/** What all the folders of one cluster's manifests share. */
export interface Load extends HelmProject {
  /** The folder that the setting `manifests` names. */
  root: string;
  /** The folder that files are named relative to. */
  base: string;
  /** Leaves what SOPS has encrypted as it is, with its `sops` key, for a caller that decrypts nothing. */
  keepsCiphertext?: boolean;
  emptyFiles: Set<string>;
  encrypted: Map<string, EncryptedFile>;
}

/** Blank, or a `List` with no items, which is what `kubectl get -o yaml` prints when it finds nothing. */
function isEmpty(text: string, file: string): boolean {
  if (!/^[ \t]*(?!---\s*$)[^\s#]/m.test(text)) return true;
  // This spares all other files a second parse.
  if (text.length > 4096 || !text.includes('List')) return false;
  try {
    return parseObjects(text, file).length === 0;
  } catch {
    // It is a template, a patch, or a file whose error is reported when it is loaded.
    return false;
  }
}

export type Template = (text: string, path: string) => string;

export interface RenderedRelease {
  release: Release;
  chart: string;
  /** Two, if they differ. */
  renders: string[];
}

/** Reads the files of one item of deployment.yaml, or of a plain folder. */
export class Reader {
  /** The files whose content is not what is on disk. */
  readonly changed = new Set<string>();
  readonly load: Load;
  readonly #template: Template;

  constructor(load: Load, template: Template = (text) => text) {
    this.load = load;
    this.#template = template;
  }

  nameOf(path: string): string {
    return relative(this.load.base, path);
  }

  /** A manifest, or a file that a kustomization uses. */
  readonly read = (path: string, role: FileRole): string | Buffer => {
    const file = this.nameOf(path);
    if (role === 'secret' || role === 'data') {
      // A generator may read any bytes, and takes them as they are.
      const bytes = readFileSync(path);
      if (role === 'secret') refuseEncrypted(bytes.toString(), file);
      const text = bytes.includes('{') && isUtf8(bytes) ? decodeText(bytes, file) : '';
      const rendered = this.#template(text, path);
      return rendered === text ? bytes : this.#noteChange(path, rendered);
    }
    const text = readText(path, file);
    if (isEmpty(text, file)) this.load.emptyFiles.add(file);
    if (!isEncrypted(text) || this.load.keepsCiphertext) {
      const rendered = this.#template(text, path);
      return rendered === text ? text : this.#noteChange(path, rendered);
    }
    const { encrypted, objects } = readEncrypted(text, file);
    this.load.encrypted.set(file, encrypted);
    return this.#noteChange(path, objects);
  };

  release(path: string): Release {
    return readRelease(this.#template(readText(path, this.nameOf(path)), path), path, this.load.base);
  }

  /** `paths` are the files of values. Several are merged as Helm merges them, so the last one wins. */
  async render(release: Release, namespace: string | undefined, paths?: string[]): Promise<RenderedRelease> {
    const { root, directory } = this.load;
    const files = (paths ?? [yamlFileIn(release.folder, 'helm-values') ?? []].flat()).map((path) => {
      const written = readText(path, this.nameOf(path));
      refuseEncrypted(written, this.nameOf(path));
      const text = this.#template(written, path);
      // Helm would report a syntax error without the file's name.
      return { text, value: parseYaml(text, this.nameOf(path))[0]?.value ?? {} };
    });
    const values =
      files.length > 1 ? printYaml(files.map(({ value }) => value).reduce(merged)) : (files[0]?.text ?? '');
    const chart = await chartOf(release, [...foldersUpTo(release.folder, root), directory]);
    return { release, chart, renders: await renderRelease({ release, chart, values, namespace }, this.load) };
  }

  #noteChange(path: string, text: string): string {
    this.changed.add(path);
    return text;
  }
}
