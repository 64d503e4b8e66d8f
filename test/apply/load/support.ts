import { loadManifests } from '../../../lib/apply/load/load.ts';
import { sopsPath } from '../../../lib/apply/load/programs.ts';
import { objectsOf } from '../../../lib/apply/plan.ts';
import { runProgram } from '../../../lib/apply/run-program.ts';
import { printYaml } from '../../../lib/core/yaml/index.ts';
import { readCrds } from '../../../lib/kube/crd-files.ts';
import { scratchFolder, writeFiles } from '../../support/project.ts';
import { testSettings } from '../../support/run.ts';

export const under = (folder, files) =>
  Object.fromEntries(Object.entries(files).map(([name, content]) => [`${folder}/${name}`, content]));

export const writeManifests = (files) => writeFiles(scratchFolder(), under('manifests', files));
export const loadFrom = async (directory, settings = {}) =>
  loadManifests({ directory, crds: readCrds(directory) }, testSettings(settings));
export const load = (files, settings = {}) => loadFrom(writeManifests(files), settings);
export const objectsIn = async (...args) => objectsOf((await load(...args)).plan.items).map(({ object }) => object);
export const namesIn = async (...args) => (await objectsIn(...args)).map(({ metadata }) => metadata.name).join(' ');
export const bare = (name) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name } });

/** The files of a chart with these templates. */
export const chart = (templates, name = 'app') => ({
  'Chart.yaml': { apiVersion: 'v2', name, version: '1.0.0' },
  ...under('templates', templates),
});

/** A release of the chart in the folder beside it. */
export const localRelease = (more = {}) => ({ helmChart: { path: 'chart', releaseName: 'web', ...more } });

/** The text of an encrypted file. `keys` are flags of sops, such as `--age=…`. */
export async function encrypt(objects, keys, { only = '^(data|stringData)$', type = 'yaml' } = {}) {
  const input = type === 'json' ? JSON.stringify(objects[0]) : objects.map((each) => printYaml(each)).join('---\n');
  const args = ['encrypt', ...keys, `--encrypted-regex=${only}`, `--filename-override=secret.${type}`];
  return runProgram(await sopsPath(), args, { input });
}
