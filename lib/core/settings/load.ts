import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import validVersion from 'semver/functions/valid.js';
import { InputError } from '../errors.ts';
import { isRecord, type JsonRecord } from '../json.ts';
import { checked, suggestion } from '../schema-check.ts';
import { readText } from '../text-file.ts';
import { parseYaml } from '../yaml/index.ts';
import { placeOfPath } from '../yaml/place.ts';
import { clusterEntrySchema, type Settings, type SettingsFile, settingsFileSchema } from './index.ts';

export const settingsFileName = 'podless.yaml';

export interface ProjectSettings {
  /** The project's folder, absolute. */
  directory: string;
  /** With no cluster's overrides, for a cluster named `default`: what dev and the CLI use without `--cluster`. */
  settings: Settings;
  /** The entries of `clusters`, of every stage. */
  clusters: Settings[];
  deploy: SettingsFile['deploy'];
}

/** Maps merge, key by key; anything else is replaced. */
function overridden(base: unknown, override: unknown): unknown {
  if (!isRecord(base) || !isRecord(override)) return override === undefined ? base : override;
  const keys = new Set([...Object.keys(base), ...Object.keys(override)]);
  return Object.fromEntries([...keys].map((key) => [key, overridden(base[key], override[key])]));
}

/** A key whose entries are all commented out reads as null, and means nothing. An empty entry of `clusters` is kept. */
function withoutEmptyKeys(value: unknown, parent?: string): unknown {
  if (!isRecord(value) || parent === 'values') return value;
  const kept = Object.entries(value).filter(([, field]) => field !== null || parent === 'clusters');
  return Object.fromEntries(kept.map(([key, field]) => [key, withoutEmptyKeys(field ?? {}, key)]));
}

function documentIn(source: string, file: string): unknown {
  const [first, second] = parseYaml(source, file, { uniqueKeys: true });
  if (second) throw new InputError(`${file}:${second.line}: a second document starts here, but the file holds one`);
  return first?.value ?? {};
}

function revisionOf(given: string | undefined, directory: string): string {
  const fromPackage = given === undefined && existsSync(join(directory, 'package.json'));
  const text = fromPackage
    ? (documentIn(readText(join(directory, 'package.json')), 'package.json') as JsonRecord).version
    : given;
  const revision = validVersion(String(text ?? '0.0.0'));
  if (revision) return revision;
  const where = fromPackage ? 'package.json: version' : `${settingsFileName}: revision`;
  throw new InputError(`${where}: "${text}" is not a semantic version such as 1.4.0`);
}

/** Checks settings as a person wrote them, and works out those of each cluster. `source` gives lines to errors. */
export function resolveSettings(written: unknown, directory: string, source = ''): ProjectSettings {
  const raw = withoutEmptyKeys(written);
  const placeOf = (path: PropertyKey[]): string => placeOfPath(settingsFileName, source, path);
  const { name, deploy } = checked(settingsFileSchema, raw, placeOf);
  const { name: _name, deploy: _deploy, clusters = {}, ...shared } = raw as JsonRecord;

  function settingsOf(cluster: string, entry: unknown): Settings {
    const merged = checked(clusterEntrySchema, overridden(shared, entry), `${settingsFileName}: clusters.${cluster}`);
    const { stage, eks, kubeconfigPrefix, context, revision, ...rest } = merged;
    const address = { name: cluster, stage, eks, kubeconfigPrefix, context };
    return { name, ...rest, revision: revisionOf(revision, directory), cluster: address };
  }

  return {
    directory,
    deploy,
    settings: settingsOf('default', {}),
    clusters: Object.entries(clusters as JsonRecord).map(([cluster, entry]) => settingsOf(cluster, entry)),
  };
}

export function loadSettings(folder: string): ProjectSettings {
  const directory = resolve(folder);
  if (!existsSync(join(directory, settingsFileName))) {
    throw new InputError(`no ${settingsFileName} in ${directory}: pass --project, or start one with "podless init"`);
  }
  const source = readText(join(directory, settingsFileName), settingsFileName);
  return resolveSettings(documentIn(source, settingsFileName), directory, source);
}

/** The settings for `--cluster NAME`, or without a name those with no overrides. */
export function settingsFor({ settings, clusters }: ProjectSettings, name?: string): Settings {
  const chosen = name === undefined ? settings : clusters.find(({ cluster }) => cluster.name === name);
  if (chosen) return chosen;
  const known = clusters.map(({ cluster }) => cluster.name);
  throw new InputError(`${settingsFileName} has no cluster "${name}"${suggestion(name ?? '', known)}`);
}

/** The clusters that one Serverless stage serves. */
export const clustersOfStage = ({ clusters }: ProjectSettings, stage: string): Settings[] =>
  clusters.filter(({ cluster }) => (cluster.stage ?? stage) === stage);
